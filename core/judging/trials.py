"""Brief trainings on some of the rows, which show how the model will fare on others."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from core.judging.held_out import HeldOut, Split, guesses
from core.judging.teacher import Teacher
from core.model import predict
from core.studying.study import Plan
from core.table import Mask, Table, Target

FEWEST_LEARNT, FEWEST_SCORED, MOST_SCORED = 20, 5, 10_000


def try_out(
    split: Split,
    column: str | None,
    divisions: Sequence[tuple[Mask, Mask]],
    table: Table,
    target: Target,
    teacher: Teacher,
    plan: Plan,
    rng: Generator,
    effort: float,
) -> HeldOut | None:
    """For each division, learn from its first rows and answer its second, if they are enough."""
    most, parts = min(MOST_SCORED, 2**21 // (target.classes or 1)), []
    for learnt, scored in divisions:
        if learnt.sum() < FEWEST_LEARNT or scored.sum() < FEWEST_SCORED:
            continue
        rows, known = rng.permutation(np.flatnonzero(scored))[:most], target.take(learnt)
        brief = teacher.in_brief(
            table.take(learnt), known, plan, rng, effort / len(divisions), alone=True
        )
        answers = predict(brief.model, table.take(rows)).answers
        parts.append((rows, answers, guesses(known, len(rows))))
    if not parts:
        return None
    return HeldOut(split, column, *map(np.concatenate, zip(*parts, strict=True)))
