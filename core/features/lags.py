"""Lag features: what the past of a series says about one of its future steps.

A window is a series, an origin (the last step that is known) and a target step after it. Nearly
every feature is a simple forecast of the target, less the window's centre and over its scale, so
that one network serves series of any size. Nothing here reads a value after a window's origin.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from core.features.dates import DAY, HOLIDAYS, read_calendar
from core.features.steps import WEEK, Step
from core.table import Array, Indices, Mask

CYCLES, MANY_CYCLES = 6, 16  # of a season, that are looked back on
FARTHEST = 30  # in scales from the centre
ALL = 10**9  # as the width of a rolling mean
SURE_HOLIDAY = 2.5  # in mean absolute anomalies


class Windows(NamedTuple):
    series: Indices
    origin: Indices
    target: Indices

    def take(self, some: Indices | slice) -> Windows:
        return Windows(*(each[some] for each in self))


class Lagged(NamedTuple):
    centre: Array  # a robust forecast for each window, which the network corrects
    scale: Array  # 0 for a series that never changed
    features: Array  # (windows, features), in half precision


class Panel:
    """Series side by side, as (series, steps) with NaN where missing, and their rolling means."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self._sums = _running(np.nan_to_num(values), np.float64)
        self._counts = _running(~np.isnan(values), np.int32)

    def at(self, series: Indices | int, steps: Indices) -> Array:
        cells = self.values.take(series * self.values.shape[1] + steps, mode="clip")
        return np.asarray(np.where(steps >= 0, cells, np.nan))

    def count(self, series: Indices | int, last: Indices, width: int) -> Array:
        return _between(self._counts, series, last, width)

    def mean(self, series: Indices | int, last: Indices, width: int) -> Array:
        """Over `width` steps up to `last`; NaN if none of them is known."""
        with np.errstate(invalid="ignore"):
            sums = _between(self._sums, series, last, width)
            return np.asarray(sums / self.count(series, last, width))

    def latest(self, series: Indices, last: Indices) -> Indices:
        """The last step up to `last` that is known."""
        steps = np.arange(self.values.shape[1], dtype=np.int32)
        return np.asarray(np.maximum.accumulate(~np.isnan(self.values) * steps, 1)[series, last])


class Timeline(NamedTuple):
    """What all series of a table share."""

    step: Step
    first: int  # the number of the panel's first step
    common: Panel  # one series: the mean of all, each over its own slow level

    @classmethod
    @np.errstate(invalid="ignore", divide="ignore")
    def of(cls, panel: Panel, step: Step, first: int) -> Timeline:
        series, steps = np.ix_(*map(np.arange, panel.values.shape))
        slow = panel.mean(series, steps, 12 * step.period)
        return cls(step, first, Panel(_mean(np.where(slow > 0, panel.values / slow, np.nan))[None]))


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def lag_features(panel: Panel, timeline: Timeline, windows: Windows) -> Lagged:
    step, (series, _, target) = timeline.step, windows
    origin = panel.latest(series, windows.origin)  # a series that has paused goes on from there
    windows, period = Windows(series, origin, target), step.period
    level, lags = panel.mean(series, origin, period), _seasonal_lags(windows, step)
    analogues = _analogues(panel, windows, lags[:CYCLES], period)
    centre = _or(_median(analogues), level)
    if step.length < DAY and len(step.seasons) > 1:  # hours differ by weekday, too
        centre = _or(_median(panel.at(series, target - _lags(windows, step.seasons[1]))), centre)
    holiday = _holiday(panel, timeline, windows)
    forecasts = [
        *(centre, holiday),
        *_recent(panel, windows, period, centre),
        *_seasonal(panel, windows, lags, period),
        *(analogues[0], _mean(analogues), _median(analogues)),
        *_from_common(panel, timeline, windows, lags),
        *(centre + each for each in _longer_season(panel, windows, step)),
    ]
    centre = _or(holiday, centre)

    changes = _changes(panel, step.season)
    usual, ever = (changes.mean(series, origin, width) for width in (12 * max(period, 7), ALL))
    scale = _or(0.8 * _or(usual, ever) + 0.2 * ever, np.abs(level) / 4)
    # Errors are larger where a season is high, as by day and not by night.
    height = np.abs(_median(panel.at(series, target - lags[:CYCLES])))
    height /= np.abs(panel.mean(series, origin, CYCLES * period))
    scale *= 0.3 + 0.7 * _or(height, 1).clip(0, 4)
    others = [
        np.log(target - origin + 0.5),
        np.log(panel.count(series, origin, CYCLES * period) + 0.5),
        np.arcsinh(level / scale),
        np.arcsinh(centre / scale),
        np.sqrt(_mean((analogues - centre) ** 2)) / scale,
        changes.mean(series, origin, max(period, 7)) / scale,
    ]
    features = np.array([*((each - centre) / scale for each in forecasts), *others], np.float32)
    features = np.nan_to_num(features).clip(-FARTHEST, FARTHEST)
    return Lagged(centre, scale, features.T.astype(np.float16))


def seasonal_naive(panel: Panel, season: int, windows: Windows) -> Array:
    """The latest value at the target's phase of the season, or else the latest of all."""
    series, origin, target = windows
    candidates = panel.at(series, target - _lags(windows, season))
    latest = np.take_along_axis(candidates, np.isnan(candidates).argmin(axis=0)[None], 0)[0]
    return _or(latest, panel.at(series, panel.latest(series, origin)))


def _recent(panel: Panel, windows: Windows, period: int, centre: Array) -> Iterator[Array]:
    """The last values, rolling means, and the centre with the drift of recent seasons."""
    series, origin, target = windows
    yield from (panel.at(series, origin - lag) for lag in range(4))
    yield from (panel.mean(series, origin, n * period) for n in (1, 2, 4, 12))
    level, ahead = panel.mean(series, origin, period), target - origin + (period - 1) / 2
    for back in (period, 3 * period, 8 * period):
        yield centre + ahead * (level - panel.mean(series, origin - back, period)) / back


def _seasonal(panel: Panel, windows: Windows, lags: Indices, period: int) -> Iterator[Array]:
    """The target's phase in past seasons: as it was, and as a move from the level before it."""
    series, origin, target = windows
    same_phase = panel.at(series, target - lags[:CYCLES])
    yield from (*same_phase[:2], _median(same_phase))
    from_recent = _analogues(panel, windows, lags[:CYCLES], 3)
    yield from (from_recent[0], _median(from_recent))
    yield _mean(_analogues(panel, windows, lags[:CYCLES], 1))
    growth = panel.mean(series, origin, period) / panel.mean(series, origin - lags, period)
    factor = np.where(growth > 0, growth, 1).clip(0.5, 2)  # for seasons that multiply
    yield from (_mean(_analogues(panel, windows, lags, n, factor)) for n in (1, period, 3 * period))
    around = panel.mean(series, np.minimum(target - lags[:CYCLES] + 1, origin), 3)
    moves = around - panel.mean(series, origin - lags[:CYCLES], period)
    yield panel.mean(series, origin, period) + _mean(moves)


def _from_common(
    panel: Panel, timeline: Timeline, windows: Windows, lags: Indices
) -> Iterator[Array]:
    """Forecasts of the common series, which is far less noisy, times this series' share of it."""
    (step, _, common), (series, origin, target) = timeline, windows
    period, shared = step.period, windows._replace(series=0 * series)

    def share(width: int) -> Array:
        return panel.mean(series, origin, width) / common.mean(0, origin, width)

    by_level, by_recent = (_analogues(common, shared, lags[:CYCLES], n) for n in (period, 3))
    yield from (share(period) * _median(each) for each in (by_level, by_recent))
    yield from (
        share(period) * (_median(by_level) + e) for e in _longer_season(common, shared, step)
    )
    earlier = target - lags[:8]
    own_season = _mean(panel.at(series, earlier) / common.at(0, earlier)) / share(8 * period)
    for width in (period, 4 * period):
        yield from (share(width) * _mean(by_recent) * each for each in (1, own_season))


def _longer_season(panel: Panel, windows: Windows, step: Step) -> Iterator[Array]:
    """What the shorter season missed one longer season ago: a week for hours, a year for days."""
    series, origin, target = windows
    for longer in step.seasons[1:]:
        lags, short = _lags(windows, longer, step.season), _lags(windows, step.season, cycles=4)
        usual = _median(panel.at(series, target - lags - short[:, None]))
        errors = panel.at(series, target - lags) - usual
        yield from (errors[0], _median(errors))
        around = np.minimum(target - lags + step.season // 2, origin)
        before = panel.mean(series, origin - lags, 4 * step.season)
        yield _mean(panel.mean(series, around, step.season) - before)


def _holiday(panel: Panel, timeline: Timeline, windows: Windows) -> Array:
    """A forecast from the same day of earlier years, where that stood out in most; else NaN."""
    (step, first, common), (series, origin, target) = timeline, windows
    forecast = np.full(len(series), np.nan)
    if not step.is_date or step.length > DAY:
        return forecast
    week = step.season if step.weekmask else round(WEEK / step.length)
    steps = np.arange(common.values.shape[1])
    usual = _median(common.at(0, steps - week * np.arange(1, 5)[:, None]))
    anomalies = Panel(common.values - usual)
    threshold = SURE_HOLIDAY * Panel(np.abs(anomalies.values)).mean(0, origin, ALL)
    times = step.time_of(first + np.arange(target.max() + 1))
    for row in HOLIDAYS:
        earlier = _earlier_with(read_calendar(row, times) * DAY + times % DAY)[:, target]
        earlier[earlier > origin] = -1
        then = anomalies.at(0, earlier)
        size = np.abs(_median(then))
        agree = np.count_nonzero(np.sign(_median(then)) * then > threshold, axis=0)
        is_holiday = (size > threshold) & (agree >= 2)
        ratios = panel.at(series, earlier) / panel.mean(series, earlier - 1, 2 * week)
        level = panel.mean(series, origin, 2 * week)
        forecast = np.where(is_holiday & (level > 0), level * _median(ratios), forecast)
        threshold = np.where(is_holiday, size, threshold)
    return forecast


def _earlier_with(codes: Array) -> Indices:
    """For each step, as (cycles, steps), the last steps before it with its code, or -1."""
    order = np.argsort(codes, kind="stable")
    earlier = np.full((CYCLES, len(codes)), -1)
    for back, own in enumerate(earlier, start=1):
        is_same = codes[order[back:]] == codes[order[:-back]]
        own[order[back:][is_same]] = order[:-back][is_same]
    return earlier


def _seasonal_lags(windows: Windows, step: Step) -> Indices:
    return _lags(windows, step.seasons[0] if step.seasons else 1, cycles=MANY_CYCLES)


def _lags(windows: Windows, season: float, multiple: int = 1, cycles: int = CYCLES) -> Indices:
    """The lags, as (cycles, windows), that give the target's phase at or before the origin.

    They are rounded to a `multiple`, so that a year back keeps the weekday.
    """
    ahead = np.ceil((windows.target - windows.origin) / multiple) * multiple
    lags = (np.ceil((ahead - multiple / 2 + 1e-3) / season) + np.arange(cycles)[:, None]) * season
    return np.asarray(np.round(lags / multiple).astype(int) * multiple)


def _analogues(
    panel: Panel, windows: Windows, lags: Indices, width: int, factor: Array | float = 1
) -> Array:
    """For each lag: the mean of the last `width` steps, plus the move that followed it then."""
    series, origin, target = windows
    move = panel.at(series, target - lags) - panel.mean(series, origin - lags, width)
    return np.asarray(panel.mean(series, origin, width) + factor * move)


def _changes(panel: Panel, season: int) -> Panel:
    """The mean of the absolute changes over one step and over one season."""
    values, changes = panel.values, np.full((2, *panel.values.shape), np.nan)
    for own, lag in zip(changes, (1, season), strict=True):
        own[:, lag:] = np.abs(values[:, lag:] - values[:, :-lag])
    return Panel(_mean(changes))


def _running(values: Array | Mask, dtype: type) -> Array:
    sums: Array = np.zeros((len(values), values.shape[1] + 1), dtype)
    np.cumsum(values, axis=1, dtype=dtype, out=sums[:, 1:])
    return sums


def _between(running: Array, series: Indices | int, last: Indices, width: int) -> Array:
    start, end = series * running.shape[1], np.maximum(last + 1, 0)
    return np.asarray(running.take(start + end) - running.take(start + np.maximum(end - width, 0)))


def _or(values: Array, fallback: Array | float) -> Array:
    return np.where(np.isnan(values), fallback, values)


def _mean(values: Array) -> Array:
    """Over the first axis, of what is known. NumPy's own warns where nothing is."""
    return np.asarray(np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0))


def _median(values: Array) -> Array:
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)[None]
    lower, upper = (np.take_along_axis(ordered, at, 0)[0] for at in ((count - 1) // 2, count // 2))
    return np.asarray((lower + upper) / 2)
