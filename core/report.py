"""What a training tells about its model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from core.diagnosis import diagnose
from core.encoding import unit_of
from core.ensemble import Curve
from core.learning import Learnt
from core.metrics import Metrics, measure
from core.notices import Notice
from core.recipe import OPTIONS
from core.table import Array, Target

CONSTANT = Notice("constant_target", "The target is constant, so the model always answers it.")
HURRIED = Notice("time_limit", "Training was shortened to fit time_limit; more time may do better.")
NO_BETTER = Notice(
    "no_better_than_baseline",
    "The model is no better than the baseline, which ignores the columns."
    " There may be too few rows, or nothing in the columns that tells of the target.",
)


@dataclass(frozen=True, slots=True)
class Report:
    """Every value is ready for JSON."""

    metrics: Metrics
    baseline: Metrics  # of always answering the class frequencies, or the mean
    beats_baseline: bool
    curve: Curve
    network: dict[str, Any]  # the options as they were really used
    importance: list[float]
    sample: list[list[float]] | None  # some [actual, predicted] pairs of a regression
    warnings: list[Notice]


def report(learnt: Learnt, target: Target) -> Report:
    _, rows, answers, validated, recipe, curve, hurried, importance = learnt
    truth = target.take(rows)
    metrics, baseline = measure(answers, truth), measure(_guess(target, answers), truth)
    baseline.pop("confusion_matrix", None)
    key = "log_loss" if truth.classes else "rmse"
    luck = min(max(8 / len(answers), 0.01), 0.25)  # the gain that few rows can show by chance
    beats_baseline = (metrics[key] or 0) < (1 - luck) * (baseline[key] or 0)

    warnings = [CONSTANT]
    if target.classes or truth.values.min() < truth.values.max():
        warnings = diagnose([point["loss"] for point in curve], recipe, beats_baseline)
        warnings += [NO_BETTER] * (not beats_baseline) + [HURRIED] * hurried
    return Report(
        {"measured_on": "validation" if validated else "training", **metrics},
        baseline,
        beats_baseline,
        curve[1:],
        {name: getattr(recipe, name) for name in OPTIONS} | {"hidden": list(recipe.hidden)},
        importance.tolist(),
        None if truth.classes else np.stack([truth.values[:200], answers[:200]], axis=1).tolist(),
        warnings,
    )


def _guess(target: Target, answers: Array) -> Array:
    """The baseline's answers, in the shape of the model's."""
    weights = None if target.weights is None else target.weights / target.weights.max()
    if not target.classes:
        unit = unit_of(float(np.abs(target.values).max()))
        return np.full(answers.shape, np.average(target.values / unit, weights=weights) * unit)
    totals = np.bincount(target.values.astype(int), weights, target.classes)
    return np.broadcast_to(totals / totals.sum(), answers.shape)
