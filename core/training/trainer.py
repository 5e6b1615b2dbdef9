"""From a table to a trained model, with out-of-fold predictions and feature importances."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import ceil, inf
from time import monotonic
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from core.config import Config, adapt
from core.features.pipeline import Plan, fit_features, make_plan
from core.folds import cross_validation_folds
from core.model import Model, to_predictions
from core.network import EMBEDDING_WIDTH, Layout, fold_scales, forward, with_embeddings
from core.notices import FitError
from core.table import LARGEST, Array, Indices, Table, Target
from core.training.batches import Setup, training_data
from core.training.ensemble import Curve, OnProgress, train_ensemble, within_budget
from core.training.export import MIN_ROWS_TO_PRUNE, export_model, inverse_temperature, prune
from core.training.loop import member_outputs

PILOT_ROWS = 500
FEATURES_SHARE = 0.25  # of a time limit, for one fit of the features; `fit` makes several


class Budget(NamedTuple):
    """What a training may spend."""

    deadline: float = inf  # by `time.monotonic`
    threads: int = 1
    max_parameters: float = inf
    max_work: float = inf

    @classmethod
    def of(
        cls,
        time_limit: float | None = None,
        threads: int = 1,
        max_parameters: float = inf,
        max_work: float = inf,
    ) -> Budget:
        """The time limit starts now, and leaves a tenth for what follows the last training."""
        deadline = inf if time_limit is None else monotonic() + 0.9 * time_limit
        return cls(deadline, threads, max_parameters, max_work)


UNLIMITED = Budget()


class FitResult(NamedTuple):
    model: Model
    rows: Indices  # of the table: those held out, or if none were, some training rows
    predictions: Array  # for these rows: (rows, classes) probabilities, or numbers
    validated: bool  # whether they were held out
    config: Config  # as it was adapted to the table
    curve: Curve  # from epoch 0
    time_limited: bool
    importance: Array  # each column's share


def train_model(
    table: Table,
    target: Target,
    config: Config,
    plan: Plan,
    rng: Generator,
    budget: Budget,
    on_progress: OnProgress | None = None,
) -> FitResult:
    deadline, threads, max_parameters, max_work = budget
    exposure = _exposure(table)
    table, target, counted = weighted(table, target)
    features = fit_features(table, target, config, plan, rng)
    data, objective = training_data(features), features.objective
    embeddings = [len(keys) + 1 for _, keys in features.target_encoding.embeddings]
    inputs = len(data.input_means) + EMBEDDING_WIDTH * len(embeddings)
    widths = inputs, *config.hidden, objective.outputs
    shortcut = data.shortcut() if config.learn_scales else None
    layout = Layout(widths, config.learn_scales, sum(embeddings), shortcut)
    config = replace(config, loss=objective.loss)
    config = within_budget(config, layout, len(counted), max_parameters, max_work)
    setup = Setup(data, layout, config)
    folds = cross_validation_folds(features.rows, features.fold_of_row, config)
    parameters, curve, time_limited = train_ensemble(
        setup, folds, rng, deadline, threads, on_progress
    )

    validated = len(folds[0].held_out) > 0
    own = [f.held_out if validated else f.train[: 2**22 // objective.outputs] for f in folds]
    z, rows = member_outputs(setup, parameters, own), np.concatenate(own)
    factor = inverse_temperature(data, rows, z) if validated and target.classes else 1.0
    model = replace(export_model(setup, table.columns, parameters, factor), exposure=exposure)
    may_prune = config.loss != "quantile" and not config.monotone
    if validated and len(counted) >= MIN_ROWS_TO_PRUNE and may_prune:
        error = objective.errors(factor * z, data.targets(rows)).mean()
        model = prune(model, table.take(data.sample(1024)), float(error))
    with np.errstate(over="ignore"):
        predictions = to_predictions(model, factor * z, table.values[rows])
    shares = importance(setup, parameters, exposure)
    return FitResult(
        model, counted[rows], predictions, validated, config, curve, time_limited, shares
    )


def plan_for(table: Table, target: Target, config: Config) -> tuple[Config, Plan]:
    """Return the config adapted to the table, and the feature plan for all trainings on it."""
    config = adapt(config, len(table.values), target.classes, _exposure(table) is not None)
    return config, make_plan(*weighted(table, target)[:2], config)


def affordable_rows(table: Table, target: Target, config: Config, deadline: float) -> int:
    """Return how many rows leave time for the network once their features are fitted.

    A network stops at a deadline. The features cannot, so they are timed on growing samples.
    """
    count, size, spare = len(table.values), PILOT_ROWS, FEATURES_SHARE * (deadline - monotonic())
    if deadline == inf or count <= 2 * size:
        return count
    rng = np.random.default_rng(0)
    order = rng.permutation(count)
    while True:
        began, sample = monotonic(), (table.take(order[:size]), target.take(order[:size]))
        with suppress(FitError):  # the fit itself reports what holds of all rows
            fit_features(*sample, *plan_for(*sample, config), rng)
        affordable = max(int(size * spare / (monotonic() - began)), 2 * PILOT_ROWS)
        if affordable >= count or 16 * size > affordable:
            return min(affordable, count)
        size *= 4


def _exposure(table: Table) -> int | None:
    return next((j for j, column in enumerate(table.columns) if column.exposure), None)


def weighted(table: Table, target: Target) -> tuple[Table, Target, Indices]:
    """Return the rows that count, with class weights and exposure in their weights and values."""
    if target.class_weights is not None:
        factors = target.class_weights[target.values.astype(np.intp)]
        target = replace(target, weights=target.shares() * factors, class_weights=None)
    if (exposure := _exposure(table)) is not None:
        target = _as_rates(target, table.values[:, exposure])
    counted = _counted(target)
    if len(counted) < len(table.values):
        table, target = table.take(counted), target.take(counted)
    return table, target, counted


@np.errstate(over="ignore")
def _as_rates(target: Target, exposures: Array) -> Target:
    """Turn amounts into rates, with each row's exposure as its weight."""
    known = exposures > 0
    if not known.any():
        raise FitError("exposure", "No row has an exposure above 0.")
    rates = (target.values / np.where(known, exposures, 1)).clip(-LARGEST, LARGEST)
    return replace(target, values=rates, weights=target.shares() * np.where(known, exposures, 0))


def _counted(target: Target) -> Indices:
    """Return the rows whose weight is not too small to count."""
    if target.weights is not None and not target.weights.any():
        raise FitError("weight", "Every row has a weight of 0: give some rows more.")
    return np.flatnonzero(target.shares() > 1e-30)


@dataclass
class Trainer:
    """Runs the trainings of one fit, and shares its time limit and its progress among them.

    An effort is what a training costs, where the final one costs 1.
    """

    config: Config
    budget: Budget
    on_progress: OnProgress | None
    planned: float
    spent: float = 0
    time_limited: bool = False
    curve: Curve = field(default_factory=list)  # of the final training

    def train_final(self, table: Table, target: Target, plan: Plan, rng: Generator) -> FitResult:
        result = self._train(table, target, self.config, plan, rng, 1)
        self.curve = result.curve[1:]
        return result

    def train_briefly(
        self,
        table: Table,
        target: Target,
        plan: Plan,
        rng: Generator,
        effort: float,
        alone: bool = False,
    ) -> FitResult:
        """Train the same network for fewer epochs; a member `alone` can afford more of them."""
        members = 1 if alone else self.config.members
        share = effort / self.effort_of(members)
        epochs = ceil(self.config.epochs * min(share, 1))
        config = replace(self.config, members=members, epochs=epochs, checkpoints=4)
        return self._train(table, target, config, plan, rng, effort)

    def effort_of(self, members: int) -> float:
        """The effort of so many members over all epochs. Members share NumPy's calls."""
        return float((members / self.config.members) ** 0.75)

    def _train(
        self,
        table: Table,
        target: Target,
        config: Config,
        plan: Plan,
        rng: Generator,
        effort: float,
    ) -> FitResult:
        def show(done: float, curve: Curve) -> None:
            if self.on_progress:
                shown = curve if config is self.config else self.curve
                self.on_progress((self.spent + effort * done) / self.planned, shown)

        now, part = monotonic(), effort / (self.planned - self.spent)
        budget = self.budget._replace(deadline=now + part * (self.budget.deadline - now))
        result = train_model(table, target, config, plan, rng, budget, self.on_progress and show)
        self.spent += effort
        self.time_limited |= result.time_limited
        return result


def importance(setup: Setup, flat: Array, exposure: int | None) -> Array:
    """Return feature importances by gradient times input, at the cost of one backward pass.

    Summed over the inputs of a column, that is to first order what the output would lose if the
    column were replaced by its mean.
    """
    data, layout, config = setup
    features, network = data.features, layout.view(flat)
    rows = data.sample(min(512, layout.piece_rows(len(flat))))
    inputs = data.inputs(np.tile(rows, (len(flat), 1)))
    z, backward = forward(network, config.activation, inputs)
    # Follow the first output, or among many classes each row's winner against the mean of all.
    outputs = np.arange(z.shape[1])[:, None]
    lead = (outputs == 0) * 1.0
    if features.objective.classes > 2:
        lead = (outputs == z.sum(axis=0).argmax(axis=0)) - 1 / len(outputs)
    lead = np.broadcast_to(lead, z.shape).astype(z.dtype)
    delta = backward(lead, layout.view(flat.copy()))
    slopes, x = fold_scales(network).weights[0].mT @ delta, with_embeddings(network, inputs)
    if network.shortcut is not None:
        slopes[:, : network.shortcut.shape[1]] += network.shortcut.T @ lead
    moves = (slopes * (x - x.mean(axis=2, keepdims=True))).mean(axis=0)
    sources = [
        *features.sources,
        *np.repeat([v.column for v in features.target_encoding.embeddings], EMBEDDING_WIDTH),
    ]
    effects = np.zeros((features.cells.shape[1], len(rows)))
    for column, move in zip(sources, moves, strict=True):
        effects[column] += move
    if exposure is not None:  # under a log link, its logarithm joins the output
        logarithms = np.log(features.cells[rows, exposure])
        effects[exposure] = logarithms - logarithms.mean()
    sizes = np.abs(effects).mean(axis=1)
    return sizes / sizes.sum() if 0 < sizes.sum() < np.inf else np.full(len(sizes), 1 / len(sizes))
