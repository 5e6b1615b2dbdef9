"""The trainings of one fit, which share its time, its random numbers and its report of progress."""

from dataclasses import dataclass, field, replace
from math import ceil
from time import monotonic

from numpy.random import Generator

from core.learning.ensemble import Curve, OnProgress
from core.learning.learn import Allowance, Learnt, learn
from core.recipe import Recipe
from core.studying.study import Plan
from core.table import Table, Target


@dataclass
class Teacher:
    """An effort is what a training costs, where the model's own costs 1."""

    recipe: Recipe
    allowance: Allowance
    on_progress: OnProgress | None
    planned: float
    spent: float = 0
    hurried: bool = False
    curve: Curve = field(default_factory=list)  # of the model's own training

    def in_full(self, table: Table, target: Target, plan: Plan, rng: Generator) -> Learnt:
        learnt = self._teach(table, target, self.recipe, plan, rng, 1)
        self.curve = learnt.curve[1:]
        return learnt

    def in_brief(
        self,
        table: Table,
        target: Target,
        plan: Plan,
        rng: Generator,
        effort: float,
        alone: bool = False,
    ) -> Learnt:
        """Train the same network for fewer epochs; a member `alone` can afford more of them."""
        members = 1 if alone else self.recipe.members
        share = effort / self.effort_of(members)
        epochs = ceil(self.recipe.epochs * min(share, 1))
        recipe = replace(self.recipe, members=members, epochs=epochs, checkpoints=4)
        return self._teach(table, target, recipe, plan, rng, effort)

    def effort_of(self, members: int) -> float:
        """That of so many members over all epochs. Members share NumPy's calls."""
        return float((members / self.recipe.members) ** 0.75)

    def _teach(
        self,
        table: Table,
        target: Target,
        recipe: Recipe,
        plan: Plan,
        rng: Generator,
        effort: float,
    ) -> Learnt:
        def show(done: float, curve: Curve) -> None:
            if self.on_progress:
                shown = curve if recipe is self.recipe else self.curve
                self.on_progress((self.spent + effort * done) / self.planned, shown)

        now, part = monotonic(), effort / (self.planned - self.spent)
        allowance = self.allowance._replace(deadline=now + part * (self.allowance.deadline - now))
        learnt = learn(table, target, recipe, plan, rng, allowance, self.on_progress and show)
        self.spent += effort
        self.hurried |= learnt.hurried
        return learnt
