"""The trainings of one fit, which share its time, its random numbers and its report of progress."""

from dataclasses import dataclass, field, replace
from math import ceil
from time import monotonic

from numpy.random import Generator

from core.learning.ensemble import Curve, OnProgress
from core.learning.learn import Allowance, Learnt, learn
from core.recipe import OPTIONS, Recipe
from core.studying.study import Plan
from core.table import Table, Target


@dataclass
class Teacher:
    """An effort is what a training costs, where the first, which is the model's own, costs 1."""

    recipe: Recipe
    plan: Plan
    rng: Generator
    allowance: Allowance
    on_progress: OnProgress | None
    planned: float
    spent: float = 0
    hurried: bool = False
    curve: Curve = field(default_factory=list)  # of the first

    def in_full(self, table: Table, target: Target) -> Learnt:
        learnt = self._teach(table, target, self.recipe, self.plan, 1)
        self.recipe, self.curve = learnt.recipe, learnt.curve[1:]
        return learnt

    def in_brief(
        self,
        table: Table,
        target: Target,
        effort: float,
        alone: bool = False,
        plan: Plan | None = None,
    ) -> Learnt:
        """Train the same network for fewer epochs; a member `alone` can afford more of them."""
        members = 1 if alone else self.recipe.members
        share = effort * (self.recipe.members / members) ** 0.75  # members share NumPy's calls
        recipe = replace(
            self.recipe,
            members=members,
            epochs=ceil(self.recipe.epochs * min(share, 1)),
            checkpoints=4,
            pinned=frozenset(OPTIONS),
        )
        return self._teach(table, target, recipe, plan or self.plan, effort)

    def _teach(
        self, table: Table, target: Target, recipe: Recipe, plan: Plan, effort: float
    ) -> Learnt:
        def show(done: float, curve: Curve) -> None:
            if self.on_progress:
                self.on_progress((self.spent + effort * done) / self.planned, self.curve or curve)

        now, part = monotonic(), effort / (self.planned - self.spent)
        allowance = self.allowance._replace(deadline=now + part * (self.allowance.deadline - now))
        watcher = self.on_progress and show
        learnt = learn(table, target, recipe, plan, self.rng, allowance, watcher)
        self.spent += effort
        self.hurried |= learnt.hurried
        return learnt
