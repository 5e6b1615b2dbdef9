"""A forecaster's rolling-origin backtest, and the metrics and calibration that come of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.evaluation.compare import HeldOutRows
from core.evaluation.metrics import Metrics, mase
from core.evaluation.report import NO_BETTER, Report
from core.features.lags import FARTHEST, Windows, seasonal_naive
from core.features.series import Examples, Sample, SeriesSpec
from core.intervals import widen
from core.losses import pinball
from core.model import Model, sums
from core.notices import FitError, Notice
from core.table import Array, Indices, Table, Target

MAX_BACKTEST_WINDOWS = 20_000
SPREADS = np.geomspace(0.8, 3, 20)
NO_BETTER_THAN_NAIVE = Notice(
    NO_BETTER.code, "In the backtest, the forecast is no better than repeating the last season."
)


class Backtest(NamedTuple):
    """Windows after the cut, with what the network that was trained before it forecast."""

    windows: Windows
    examples: Examples
    scaled: Array  # (windows, outputs)
    means: Array
    naive: Array
    naive_errors: Array


def last_trained_step(steps: int, horizon: int, replay_origin: int | None) -> int:
    """The last step that the backtest's network is trained on."""
    tested = min(max(horizon, min(3 * horizon, steps // 5)), steps // 2)
    return min(steps - 1 - tested, steps if replay_origin is None else replay_origin)


def rolling_origins(sample: Sample, cut: int, horizon: int) -> list[int]:
    """Spread from the last that has a whole horizon after it back to the cut."""
    count, steps = sample.panel.values.shape
    last, most = max(steps - 1 - horizon, cut), MAX_BACKTEST_WINDOWS // (count * horizon)
    return sorted({*np.linspace(last, cut, min(max(most, 1), 12)).astype(int).tolist()})


def backtest_from(model: Model, sample: Sample, origins: list[int], floor: float) -> Backtest:
    panel, spec = sample.panel, sample.spec
    count, steps = panel.values.shape
    grid = np.meshgrid(np.arange(count), origins, np.arange(1, spec.horizon + 1), indexing="ij")
    series, origin, ahead = (each.ravel() for each in grid)
    windows = Windows(series, origin, origin + ahead).take(np.flatnonzero(origin + ahead < steps))
    has_actual = ~np.isnan(panel.at(windows.series, windows.target))
    has_past = panel.count(windows.series, windows.origin, steps) > 0
    if not (has_actual & has_past).any():
        raise FitError("short_history", "No series goes on long enough to test a forecast on it.")
    windows = windows.take(np.flatnonzero(has_actual & has_past))
    examples = sample.examples(windows)
    scaled = model.objective.predict(sums(model, examples.inputs))
    means = np.maximum(examples.lagged.centre + examples.lagged.scale * scaled[:, 0], floor)
    naive = seasonal_naive(panel, spec.step.season, windows)
    return Backtest(windows, examples, scaled, means, naive, sample.naive_errors[windows.series])


def calibrated_spread(tested: Backtest) -> float:
    """Calibration: half of the widening with the least pinball loss, as a backtest is short."""
    centre, scale, _ = tested.examples.lagged
    some = np.flatnonzero(scale > 0)[:MAX_BACKTEST_WINDOWS]
    actual = ((tested.examples.actual - centre)[some] / scale[some]).clip(-FARTHEST, FARTHEST)

    def loss(factor: float) -> float:
        return float(pinball(widen(tested.scaled[some, 1:], factor).T, actual).sum())

    return float(np.sqrt(min(SPREADS, key=loss))) if len(some) else 1.0


def held_out_rows(tested: Backtest, table: Table) -> HeldOutRows:
    cells = tested.examples.inputs.values[:, : len(table.columns)]
    actual = Target(tested.examples.actual)
    rows = HeldOutRows(Table(table.columns, cells), actual, tested.means, tested.naive)
    return rows.take(slice(None, None, len(cells) // MAX_BACKTEST_WINDOWS + 1))


def with_forecast_metrics(plain: Report, tested: Backtest, spec: SeriesSpec) -> Report:
    actual, ahead = tested.examples.actual, tested.windows.target - tested.windows.origin

    def errors(predicted: Array, rows: Indices | slice) -> Metrics:
        scaled = mase(predicted[rows], actual[rows], tested.naive_errors[rows])
        return {"mae": float(np.abs(predicted - actual)[rows].mean()), "mase": scaled}

    by_step = []
    for step in np.unique(ahead).tolist():
        rows = np.flatnonzero(ahead == step)
        by_step += [
            {"step": step, **errors(tested.means, rows), "baseline": errors(tested.naive, rows)}
        ]
    warnings = [NO_BETTER_THAN_NAIVE if each is NO_BETTER else each for each in plain.warnings]
    if ahead.max() < spec.horizon:
        message = f"The history is so short that only {ahead.max()} steps ahead could be tested."
        warnings = [*warnings, Notice("short_history", message)]
    return replace(
        plain,
        metrics=plain.metrics | errors(tested.means, slice(None)) | {"by_step": by_step},
        baseline=plain.baseline | errors(tested.naive, slice(None)),
        warnings=warnings,
    )
