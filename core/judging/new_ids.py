"""Tables with several rows for each patient or customer, who is either known or new."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from core.judging.held_out import HeldOut, own_rows, with_errors
from core.judging.teacher import Teacher
from core.judging.trials import try_out
from core.model import Model, Newcomers
from core.studying.study import Plan
from core.table import Indices, Key, Table, Target


def meet_new_ids(
    model: Model,
    table: Table,
    target: Target,
    ids: Key,
    teacher: Teacher,
    plan: Plan,
    rng: Generator,
    effort: float,
) -> tuple[Model, HeldOut | None]:
    """Measure the kind of id, known or new, that the model's own held-out rows did not have.

    A model that held rows out at random has learnt to tell people by any column that is theirs,
    such as an income. It takes a stranger for one of them, so strangers get a model of their own.
    """
    if target.groups is not None:
        rows = np.arange(len(target.values)) if target.copies is None else target.copies
        scored = rng.random(len(rows))[rows] < 0.2
        return model, try_out(
            "random", None, [(~scored, scored)], table, target, teacher, plan, rng, effort
        )
    column = [each.name for each in table.columns].index(ids.name)
    grouped = replace(target, groups=groups_of(ids))
    learnt = teacher.in_brief(table, grouped, plan.without(column), rng, effort)
    held, known = own_rows(learnt, grouped), np.unique(ids.values[~np.isnan(ids.values)])
    newcomers = Newcomers(column, known, with_errors(learnt.model, held, target))
    return replace(model, newcomers=newcomers), held


def with_entity(table: Table, target: Target, name: str) -> Target:
    """A model that is not told the id must take every row for a new one's, as with `group`."""
    for own in filter(None, [table, target.ignored]):
        for column, cells in zip(own.columns, own.values.T, strict=True):
            if column.name == name:
                ids = Key(name, cells)
                return replace(target, ids=ids, groups=None if own is table else groups_of(ids))
    return target


def groups_of(ids: Key) -> Indices:
    """Number the ids. A row without one is a group of its own."""
    _, groups = np.unique(ids.values, return_inverse=True)
    return np.where(np.isnan(ids.values), len(groups) + np.arange(len(groups)), groups)
