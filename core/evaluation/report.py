"""The report of a training: its metrics beside the baseline's, and its warnings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.config import OPTIONS
from core.evaluation.compare import Evidence
from core.evaluation.holdout import HeldOut
from core.evaluation.metrics import Metrics, measure, row_losses
from core.notices import Notice
from core.table import Array, Target
from core.training.ensemble import Curve, diagnose
from core.training.trainer import FitResult

CONSTANT = Notice("constant_target", "The target is constant, so the model always answers it.")
TIME_LIMITED = Notice(
    "time_limit", "Training took fewer epochs or rows to fit time_limit; more time may do better."
)
NO_BETTER = Notice(
    "no_better_than_baseline",
    "The model is no better than the baseline, which ignores the columns."
    " There may be too few rows, or nothing in the columns that tells of the target.",
)
NO_LATER_ROWS = Notice(
    "time_not_measured", "No later rows could be held out, so the metrics may be too good."
)
SAMPLE = 200


@dataclass(frozen=True, slots=True)
class Report:
    """Every value but the evidence is ready for JSON."""

    metrics: Metrics
    other_metrics: list[Metrics]  # of other ways to hold rows out
    baseline: Metrics  # of always predicting the class frequencies, or the mean
    beats_baseline: bool
    curve: Curve
    network: dict[str, Any]  # the options as they were really used
    importance: list[float]
    sample: list[list[float]] | None  # some [actual, predicted] pairs of a regression
    warnings: list[Notice]
    helpful_texts: list[str]  # of the candidates for selection
    evidence: Evidence  # for the promotion gate
    sampled_rows: int | None = None  # if a time limit allowed only some


def report(
    result: FitResult,
    target: Target,
    validation: HeldOut,
    other_splits: Sequence[HeldOut],
    evidence: Evidence,
    helpful_texts: list[str],
) -> Report:
    """The headline metrics are the backtest's where there is one, as later rows come next."""
    first, *others = sorted([validation, *other_splits], key=lambda held: held.split != "time")
    truth = target.take(first.rows)
    baseline = measure(first.baseline, truth, brief=True)
    beats_baseline = _beats_baseline(first, validation, target)
    warnings = [CONSTANT]
    if target.classes or np.any(target.values != target.values[0]):
        losses = [point["loss"] for point in result.curve]
        warnings = diagnose(losses, result.config, _beats_baseline(validation, validation, target))
        warnings += [NO_BETTER] * (not beats_baseline) + [TIME_LIMITED] * result.time_limited
        warnings += [NO_LATER_ROWS] * (target.times is not None and first.split != "time")
    some = slice(None, None, len(first.rows) // SAMPLE or 1)
    pairs = None if target.classes else np.c_[truth.values[some], first.predictions[some]][:SAMPLE]
    return Report(
        _metrics(first, target),
        [_metrics(held, target) for held in others],
        baseline,
        beats_baseline,
        result.curve[1:],
        {name: getattr(result.config, name) for name in OPTIONS}
        | {"hidden": list(result.config.hidden)},
        result.importance.tolist(),
        None if pairs is None else pairs.tolist(),
        warnings,
        helpful_texts,
        evidence,
    )


def _metrics(held: HeldOut, target: Target) -> Metrics:
    if held.split is None:
        how: Metrics = {"measured_on": "training", "split": None, "split_column": None}
    else:
        how = {"measured_on": "validation", "split": held.split, "split_column": held.column}
    skill, error = _skill(held, target)
    scores = measure(held.predictions, target.take(held.rows))
    return how | scores | {"skill": skill, "skill_error": error}


def _beats_baseline(held: HeldOut, validation: HeldOut, target: Target) -> bool:
    """Whether the gain on these rows is more than chance.

    A backtest may show none for being short, or for one odd season. So it overrules cross-
    validation only if it falls clearly short of that, and neither of its halves shows a gain.
    """
    (gain, noise), (validation_gain, _) = _gain(held, target), _gain(validation, target)
    if gain > _chance_gain(held):
        return True
    if held is validation or not target.times or validation_gain <= _chance_gain(validation):
        return False
    halves = map(held.take, np.array_split(target.times.values[held.rows].argsort(), 2))
    return validation_gain < gain + 2 * noise or any(
        _gain(h, target)[0] > _chance_gain(h) for h in halves
    )


def _chance_gain(held: HeldOut) -> float:
    """The gain that so few rows can show by chance."""
    return min(max(8 / len(held.rows), 0.01), 0.25)


def _skill(held: HeldOut, target: Target) -> tuple[float, float]:
    """Return the share of the baseline's loss that is saved, and its standard error."""
    truth = target.take(held.rows)
    shares, (losses, baseline_losses) = truth.shares(), _losses(held, truth)
    if (whole := shares @ baseline_losses) < 1e-100:
        return 0.0, 0.0
    ratio = shares @ losses / whole
    return float(1 - ratio), float(
        np.linalg.norm(shares * (losses - ratio * baseline_losses)) / whole
    )


def _gain(held: HeldOut, target: Target) -> tuple[float, float]:
    """The skill and its standard error, in terms of the log loss or the RMSE."""
    (skill, error), power = _skill(held, target), 1 if target.classes else 0.5
    return 1 - (1 - skill) ** power, (1 - skill + error) ** power - (1 - skill) ** power


def _losses(held: HeldOut, truth: Target) -> Array:
    """Return each row's loss, for the model and for the baseline."""
    predictions = held.predictions
    if truth.class_weights is not None:  # undo the shift that the class weights were meant to make
        predictions = predictions / truth.class_weights
        predictions /= predictions.sum(axis=1, keepdims=True)
    _, losses = row_losses(truth, predictions, held.baseline)
    return losses
