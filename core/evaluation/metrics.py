"""Metrics of classification and regression. Rows count by weight; what is undefined is None."""

from math import inf
from typing import Any

import numpy as np

from core.table import Array, Indices, Mask, Target, unit_of

Metrics = dict[str, Any]

ROUND_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
JACKKNIFE_GROUPS, JACKKNIFE_ROWS, STUDENT_T = 20, 20_000, 2.09
# Of the metrics that do not lie between 0 and 1.
RANGES = {"log_loss": (0, inf), "rmse": (0, inf), "mae": (0, inf), "r2": (-inf, 1)}


def measure(
    predictions: Array, target: Target, predicted: Indices | None = None, brief: bool = False
) -> Metrics:
    """Score (rows, classes) probabilities, or one number for each row.

    `predicted` are the classes that were given out, if the target's threshold does not tell them.
    A `brief` result has only the metrics that are one number each.
    """
    shares = target.shares()
    with np.errstate(all="ignore"):  # what is undefined comes out as NaN
        if predictions.ndim == 1:
            return _of_numbers(predictions, target.values, shares)
        if predicted is None:
            predicted = decide(predictions, target.positive, target.threshold)
        return _of_classes(predictions, predicted, target, shares, brief)


def confidence_intervals(predictions: Array, target: Target) -> dict[str, tuple[float, float]]:
    """Return a 95% interval for each metric, by a jackknife that leaves out groups of rows."""
    rows = len(predictions)
    sample = np.random.default_rng(0).permutation(rows)[:JACKKNIFE_ROWS]
    if rows < JACKKNIFE_GROUPS:
        return {}
    kept = (np.delete(sample, slice(k, None, JACKKNIFE_GROUPS)) for k in range(JACKKNIFE_GROUPS))
    scores = [measure(predictions[some], target.take(some), brief=True) for some in kept]
    intervals = {}
    for name, value in measure(predictions, target, brief=True).items():
        if value is not None and None not in (others := [each[name] for each in scores]):
            error = np.std(others) * np.sqrt((JACKKNIFE_GROUPS - 1) * len(sample) / rows)
            low, high = RANGES.get(name, (0, 1))
            # A share that no row has yet contradicted is still uncertain, by the rule of three.
            reach = float(max(STUDENT_T * error, 3 / rows * (name not in RANGES)))
            intervals[name] = max(value - reach, low), min(value + reach, high)
    return intervals


def calibration(predictions: Array, target: Target) -> list[Metrics]:
    """Return a reliability curve: mean prediction and outcome in each tenth of the predictions.

    Of many classes, those are the likeliest one's probability and how often it is right.
    """
    predicted, actual = predictions, target.values
    if target.classes:
        watched = target.positive if target.classes == 2 else predictions.argmax(axis=1)
        predicted, actual = predictions[np.arange(len(actual)), watched], (actual == watched) * 1.0
    bands = np.array_split(predicted.argsort(), np.clip(len(actual) // 20, 1, 10))
    return [
        {"rows": len(band)} | _finite(predicted=predicted[band].mean(), actual=actual[band].mean())
        for band in bands
    ]


def decide(probabilities: Array, positive: int, threshold: float | None) -> Indices:
    """Return the likeliest class; or of two, `positive` where it reaches the threshold."""
    if threshold is None:
        return np.asarray(probabilities.argmax(axis=1))
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def log_losses(probabilities: Array, actual: Indices) -> Array:
    """Return each row's log loss."""
    likelihood = probabilities[np.arange(len(actual)), actual].astype(np.float64)
    return np.asarray(-np.log(likelihood.clip(1e-7, 1)))


def row_losses(target: Target, *predictions: Array) -> tuple[float, Array]:
    """Return a unit of the target, and each row's log loss or squared error for each prediction."""
    if target.classes:
        return 1.0, np.array(
            [log_losses(each, target.values.astype(np.intp)) for each in predictions]
        )
    unit = float(unit_of(float(np.abs([target.values, *predictions]).max())))
    return unit, np.square(np.array(predictions) / unit - target.values / unit)


def _of_numbers(predicted: Array, actual: Array | Indices, shares: Array) -> Metrics:
    unit = unit_of(float(max(np.abs(actual).max(), np.abs(predicted).max())))
    errors, actual = predicted / unit - actual / unit, actual / unit
    squared, variance = shares @ errors**2, shares @ (actual - shares @ actual) ** 2
    return _finite(
        rmse=unit * np.sqrt(squared),
        mae=unit * (shares @ np.abs(errors)),
        r2=np.round(1 - squared / variance, 12) + 0 if np.ptp(actual) else np.nan,  # 0, not 2e-16
    )


def _of_classes(
    probabilities: Array, predicted: Indices, target: Target, shares: Array, brief: bool
) -> Metrics:
    """AUC and F1 are those of `positive` among two classes, or else the mean over the classes."""
    classes, positive, actual = probabilities.shape[1], target.positive, target.values.astype(int)
    hits = np.bincount(actual, shares * (predicted == actual), classes)
    present, claimed = np.bincount(actual, shares, classes), np.bincount(predicted, shares, classes)
    f1 = 2 * hits / (present + claimed)
    per_class = [
        _finite(precision=hits[k] / claimed[k], recall=hits[k] / present[k], f1=f1[k])
        for k in range(classes)
    ]
    metrics = _finite(
        accuracy=hits.sum() / present.sum(), log_loss=shares @ log_losses(probabilities, actual)
    )
    if classes == 2:
        scores, cases = probabilities[:, positive], actual == positive
        tally = _tally(scores, cases, shares)
        metrics |= _finite(auc=_auc(*tally), average_precision=_average_precision(*tally))
        misses = 1 - hits / present
        metrics |= per_class[positive]
        metrics |= _finite(
            false_positive_rate=misses[1 - positive], false_negative_rate=misses[positive]
        )
        if not brief:
            metrics["thresholds"] = _thresholds(scores, cases, shares, target.threshold)
            metrics |= {} if target.threshold is None else {"threshold": target.threshold}
    else:
        tallies = (_tally(probabilities[:, k], actual == k, shares) for k in present.nonzero()[0])
        metrics |= _finite(auc=np.mean([_auc(*tally) for tally in tallies]), f1=np.nanmean(f1))
    if brief:
        return metrics
    counts = np.bincount(actual * classes + predicted, minlength=classes**2)
    return metrics | {
        "per_class": per_class,
        "confusion_matrix": counts.reshape(classes, classes).tolist(),  # [actual][predicted]
    }


def _tally(scores: Array, cases: Mask, shares: Array) -> tuple[Array, Array]:
    """Return the weight of positive and of negative rows at each score, highest first."""
    order = scores.argsort()[::-1]
    starts = np.flatnonzero(np.diff(scores[order], prepend=inf))
    shares, cases = shares[order], cases[order]
    return np.add.reduceat(shares * cases, starts), np.add.reduceat(shares * ~cases, starts)


def _auc(cases: Array, others: Array) -> float:
    """The area under the ROC curve: the chance that a positive row outscores a negative one."""
    chance = others @ (cases.cumsum() - cases / 2) / (cases.sum() * others.sum())
    return float(chance.clip(max=1))  # rounding can carry a perfect score past 1


def _average_precision(cases: Array, others: Array) -> float:
    """The mean, over positive rows, of the precision at the threshold that just catches each."""
    precision = cases.cumsum() / (cases + others).cumsum()
    return float((np.nansum(cases * precision) / cases.sum()).clip(max=1))


def _thresholds(scores: Array, cases: Mask, shares: Array, own: float | None) -> list[Metrics]:
    """Precision and recall at round thresholds, and at each tenth of the positive rows."""
    tenths = np.quantile(scores[cases], np.arange(0.05, 1, 0.1)) if cases.any() else ()
    table = []
    for threshold in sorted(
        {*ROUND_THRESHOLDS, own or 0.5, *(float(f"{tenth:.2g}") for tenth in tenths)}
    ):
        flagged = scores >= threshold
        caught, raised = shares[flagged & cases].sum(), shares[flagged].sum()
        recall, share = caught / shares[cases].sum(), raised / shares.sum()
        table.append(
            _finite(threshold=threshold, precision=caught / raised, recall=recall, flagged=share)
        )
    return table


def _finite(**metrics: Any) -> Metrics:
    return {name: float(value) if np.isfinite(value) else None for name, value in metrics.items()}


def mase(predicted: Array, actual: Array | Indices, naive_errors: Array) -> float | None:
    """The mean absolute scaled error. Series that never changed have no scale, and are left out."""
    scaled = np.abs(predicted - actual)[naive_errors > 0] / naive_errors[naive_errors > 0]
    return float(scaled.mean()) if len(scaled) else None
