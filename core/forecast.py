"""`fit_forecaster`: one network for all series and all steps ahead, with a backtest.

It is trained on windows drawn from the past, under the quantile loss. The served model stores the
lag features of each series at the last step, and so predicts row by row as any other does.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from core.config import Config, for_forecasting
from core.evaluation.compare import Evidence
from core.evaluation.forecast_backtest import (
    MAX_BACKTEST_WINDOWS,
    Backtest,
    backtest_from,
    calibrated_spread,
    held_out_rows,
    last_trained_step,
    rolling_origins,
    with_forecast_metrics,
)
from core.evaluation.holdout import HeldOut
from core.evaluation.report import Report, report
from core.features.dates import DAY_OF_MONTH, DAY_OF_YEAR, TREND
from core.features.history import History
from core.features.lags import FARTHEST, Timeline, Windows, lag_features, seasonal_naive
from core.features.pipeline import Plan, make_plan
from core.features.series import Examples, Sample, Series, SeriesSpec, to_series
from core.model import Model, predict
from core.notices import FitError
from core.profile import fit_profile
from core.table import LARGEST, Array, Indices, Table, Target
from core.training.ensemble import OnProgress
from core.training.trainer import UNLIMITED, Budget, Trainer

WINDOWS_PER_MEMBER = 8_000
WINDOWS_PER_VALUE = 4  # more would only repeat the same targets
MIN_STEPS = 6
BACKTEST_EFFORT = 0.3
FOLD_STEPS = 8  # neighbouring targets share their luck, so they share a fold
CHUNK_CELLS = 2**22
STORED_FEATURES = 45  # about so many for each series and step


def fit_forecaster(
    table: Table,
    target: Target,
    spec: SeriesSpec,
    config: Config,
    *,
    seed: int = 0,
    budget: Budget = UNLIMITED,
    max_cells: int = 50_000_000,
    on_progress: OnProgress | None = None,
    since: float | None = None,
) -> tuple[Model, Report]:
    """Train a forecaster, or raise FitError. The other arguments are those of `fit`."""
    rng, series = np.random.default_rng(seed), to_series(table, target, spec)
    _check_size(series, spec.horizon, max_cells)
    sample = series.sample(rng)
    windows = _training_windows(sample, spec.horizon, WINDOWS_PER_MEMBER * config.members, rng)
    examples = sample.examples(windows)
    scaled, config = _scaled_target(examples, windows), for_forecasting(config, len(windows.series))
    plan = _plan(examples.inputs, scaled, spec, len(table.columns), config)
    trainer = Trainer(config, budget, on_progress, planned=1 + BACKTEST_EFFORT)

    replay_origin = _origin_at(series, since)
    cut = last_trained_step(series.steps, spec.horizon, replay_origin)
    before = (windows.target <= cut) | np.all(windows.target > cut)
    earlier = examples.inputs.take(before), scaled.take(before)
    brief = trainer.train_briefly(*earlier, plan, rng, BACKTEST_EFFORT, alone=True).model
    tested = backtest_from(brief, sample, rolling_origins(sample, cut, spec.horizon), series.floor)
    result = trainer.train_final(examples.inputs, scaled, plan, rng)

    history = _history(series, sample, tested)
    width = len(table.columns)
    low, high = result.model.low[:width].copy(), result.model.high[:width].copy()
    low[spec.time], high[spec.time] = -LARGEST, LARGEST
    model = replace(result.model, columns=table.columns, low=low, high=high, history=history)
    model = _with_profile(model, history, sample, rng)

    replayed = None
    if replay_origin is not None:
        replayed = held_out_rows(backtest_from(brief, sample, [replay_origin], series.floor), table)
    evidence = Evidence(held_out_rows(tested, table).take(slice(0)), replayed=replayed, since=since)
    importance = _importance(result.importance, spec, series, width)
    result = result._replace(importance=importance, time_limited=trainer.time_limited)
    actual = Target(tested.examples.actual)
    rows = np.arange(len(tested.means))
    held = HeldOut("time", table.columns[spec.time].name, rows, tested.means, tested.naive)
    return model, with_forecast_metrics(
        report(result, actual, held, [], evidence, []), tested, spec
    )


def _check_size(series: Series, horizon: int, max_cells: int) -> None:
    if series.steps < max(MIN_STEPS, horizon + 1):
        raise FitError(
            "short_history",
            f"The table spans {series.steps:,} steps, and a forecast needs {MIN_STEPS}, and "
            f"more than its `horizon` of {horizon:,}. Send a longer history, or forecast less far.",
        )
    if (cells := len(series.keys) * horizon * STORED_FEATURES) > max_cells:
        raise FitError(
            "too_many_cells",
            f"{len(series.keys):,} series over {horizon:,} steps take {cells:,} cells, past the "
            f"limit of {max_cells:,} (MOONFIT_MAX_CELLS). Shorten `horizon`, or raise the limit.",
        )


def _training_windows(sample: Sample, horizon: int, most: int, rng: Generator) -> Windows:
    """Draw targets with a lean toward recent ones, each at a random distance from its origin."""
    is_known = ~np.isnan(sample.panel.values)
    starts = is_known.argmax(axis=1)
    is_known[np.arange(len(starts)), starts] = False  # a first value has no past
    series, steps = np.nonzero(is_known)
    if not len(series):
        raise FitError("short_history", "No series has two values. Check `series` and `step`.")
    chances = np.exp(steps / steps.max())
    count = min(most, len(series) * min(horizon, WINDOWS_PER_VALUE) + 200)
    chosen = rng.choice(len(series), count, p=chances / chances.sum())
    series, steps = series[chosen], steps[chosen]
    ahead = rng.integers(1, np.minimum(horizon, steps - starts[series]) + 1)
    return Windows(series, steps - ahead, steps)


@np.errstate(invalid="ignore", divide="ignore")
def _scaled_target(examples: Examples, windows: Windows) -> Target:
    """Windows count by their scale within their series, as errors do, and more if recent."""
    centre, scale, _ = examples.lagged
    values = np.nan_to_num((examples.actual - centre) / scale * (scale > 0)).clip(
        -FARTHEST, FARTHEST
    )
    usual = np.bincount(windows.series, scale) / np.bincount(windows.series)
    weights = np.nan_to_num(scale / usual[windows.series]).clip(1e-6, 4)
    weights *= np.exp(windows.target / (1.5 * windows.target.max()))
    block = min(FOLD_STEPS, windows.target.max() // 10 + 1)
    return Target(values, weights=weights, groups=windows.target // block)


def _plan(inputs: Table, target: Target, spec: SeriesSpec, width: int, config: Config) -> Plan:
    """The lags know the trend, the year and the series. The calendar adds weekdays and holidays."""
    plan = make_plan(inputs, target, config)
    ids = tuple(each for each in plan.ids if each.column < width and each.column not in spec.keys)
    disabled = tuple((spec.time, part) for part in (TREND, DAY_OF_MONTH, DAY_OF_YEAR))
    return Plan(plan.loss, ids, disabled=disabled)


def _origin_at(series: Series, since: float | None) -> int | None:
    """The live model's last step, if this table goes on from it, and lies mostly before it."""
    if since is None:
        return None
    origin = int(series.spec.step.index_of(np.array([since]))[0]) - series.first
    return origin if series.steps / 2 <= origin < series.steps - 1 else None


def _history(series: Series, sample: Sample, tested: Backtest) -> History:
    spec, last = series.spec, series.steps - 1
    parts = zip(*_at_the_end(series, sample.timeline), strict=True)
    stored = (_with_mean(np.concatenate(each)) for each in parts)
    usual_known, centre, scale, features, naive, naive_error = stored
    origin = tested.windows.origin.max()
    final = tested.windows.take(np.flatnonzero(tested.windows.origin == origin))
    backtest = np.full((len(series.keys), last - origin), np.nan, np.float32)
    places = sample.chosen[final.series], final.target - origin - 1
    backtest[places] = tested.means[tested.windows.origin == origin]
    shown = max(4 * spec.horizon, 3 * spec.step.season, 40)
    return History(
        step=spec.step,
        last_time=spec.step.time_of(np.array([series.first + last])).item(),
        time=spec.time,
        key_columns=np.array(spec.keys, np.intp),
        known_columns=series.known_columns,
        keys=series.keys,
        hashes=series.hashes,
        constants=np.vstack([series.constants.values, series.constants.values[:1]]),
        usual_known=usual_known,
        centre=centre,
        scale=scale,
        features=features,
        naive=naive,
        naive_error=naive_error,
        recent=series.values[:, -shown:].astype(np.float32),
        backtest=backtest,
        floor=series.floor,
        spread=calibrated_spread(tested),
    )


def _at_the_end(series: Series, timeline: Timeline) -> Iterator[tuple[Array, ...]]:
    """Yield what a history stores by series, for a few series at a time, which bounds memory."""
    count, horizon, last = len(series.keys), series.spec.horizon, series.steps - 1
    size = CHUNK_CELLS // (series.steps + 100 * horizon) + 1
    for chosen in np.array_split(np.arange(count), -(-count // size)):
        part, own = Sample.of(series, chosen, timeline), np.arange(len(chosen))
        targets = np.tile(last + np.arange(1, horizon + 1), len(own))
        windows = Windows(own.repeat(horizon), np.full(len(targets), last), targets)
        naive = seasonal_naive(part.panel, series.spec.step.season, windows)
        by_step = (*lag_features(part.panel, timeline, windows), naive)
        yield (
            part.usual_known(own, np.full(len(own), last)),
            *(each.reshape(len(own), horizon, *each.shape[1:]) for each in by_step),
            part.naive_errors,
        )


def _with_mean(rows: Array) -> Array:
    mean = np.mean(rows, axis=0, dtype=np.float64, keepdims=True)
    return np.concatenate([rows, mean], dtype=rows.dtype)


def _with_profile(model: Model, history: History, sample: Sample, rng: Generator) -> Model:
    """Profile rows like those to come: the horizon, with known columns as they were of late."""
    count = min(len(sample.chosen), MAX_BACKTEST_WINDOWS // history.horizon + 1)
    own = rng.permutation(len(sample.chosen))[:count]
    future = history.rows(model.columns, sample.chosen[own])
    steps = sample.panel.values.shape[1]
    past = rng.integers(max(steps - history.recent.shape[1], 0), steps, len(future.values))
    future.values[:, history.known_columns] = sample.known_at(own.repeat(history.horizon), past)

    def forecast(rows: Table) -> Array:
        return predict(model, rows).scores

    means = forecast(future)
    return replace(model, profile=fit_profile(forecast, future, Target(means), means, rng))


def _importance(shares: Array, spec: SeriesSpec, series: Series, width: int) -> Array:
    """That of the row's columns, then of the constants. The lags count for the series' name."""
    known, constants = series.known_columns, len(series.constants.columns)
    own, changes, lags = np.split(shares.copy(), np.cumsum([width + constants, len(known)]))
    own[known] += changes
    holders: Indices = np.array(spec.keys or (spec.time,))
    own[holders] += lags.sum() / len(holders)
    return own
