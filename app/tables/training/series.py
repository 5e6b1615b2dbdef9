"""The shape of a table to forecast: its time, its series, and what is known of the future."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from app.errors import BadInput
from app.tables import kinds
from app.tables.cells.spelling import quote
from app.tables.column import RawColumn
from app.tables.schema import Feature, Schema
from app.tables.sheet import Sheet
from app.tables.training.inputs import Input, ignored, infer
from app.tables.training.roles import ColumnOptions, Roles
from app.tables.training.steps import find_step, name_of, named_step
from core import Notice, SeriesSpec
from core.features.dates import DAY
from core.features.series import number_series
from core.features.steps import HOUR, Step
from core.table import Array, Column, Indices, Mask, Table

NOT_KNOWN = "It is not known in advance. If it is, name it in `known`."
SEARCHED_ROWS = 200_000
MIN_ROWS_PER_SERIES = 4
SMALL_COUNTS = 0.01  # the share of ones from which a table without zeros must have left them out


class Forecast(BaseModel):
    """What a forecaster was told, or found."""

    horizon: int
    step: str
    time: str = Field(description="The column of times.")
    series: list[str] = Field(description="The columns that together name a series.")
    known: list[str] = Field(description="The columns whose future values callers send.")
    static: list[str] = Field(description="Constant within a series, and stored with the model.")
    absent: Literal["zero", "missing"] = Field(description="What a step with no row means.")
    summed: bool = Field(description="Whether `step` was given, so rows within a step add up.")
    last: str | int | float = Field(description="The last time of the history.")
    count: int = Field(description="Of the series.")


class Shape(NamedTuple):
    forecast: Forecast
    step: Step
    static: Table
    rows: Mask  # those that count

    def spec(self, schema: Schema) -> SeriesSpec:
        about, place = self.forecast, schema.names.index
        keys, is_zero = tuple(map(place, about.series)), about.absent == "zero"
        static = self.static.take(self.rows)
        return SeriesSpec(
            about.horizon, self.step, place(about.time), keys, static, is_zero, about.summed
        )


def find_shape(
    inputs: dict[int, Input],
    sheet: Sheet,
    roles: Roles,
    options: ColumnOptions,
    target: Array | Indices,
    warnings: list[Notice],
) -> Shape:
    """Also rewrites `inputs` to the columns of a row to forecast: series, time and known ones."""
    time = _find_time(inputs, roles)
    feature, times = inputs[time]
    assert times is not None
    if np.isnan(times).any():
        problem = "has no time. Give every row one, or remove the row"
        raise RawColumn.at(sheet, time).refuse(
            "invalid_time", int(np.isnan(times).argmax()), problem
        )
    is_date = feature.kind == "date"
    found = find_step(np.unique(times), is_date)
    step = named_step(options.step, found, is_date) if options.step else found
    if step is None:
        raise BadInput(
            "irregular_times",
            f"The times in {quote(feature.name)} are not evenly spaced. Give a `step`, such as day "
            "or week, to sum the rows within each.",
            column=feature.name,
        )

    known = _positions(options.known, "known", roles, {time})
    if options.series is None:
        others = {at: each for at, each in inputs.items() if at not in {time, *known}}
        keys = _find_series(others, (found or step).index_of(times)) if found else None
    else:
        keys = _positions(options.series, "series", roles, {time, *known})
    if keys is None and options.step and any(map(_may_name_series, inputs.values())):
        message = "All rows are summed into one series. For one for each product, give `series`."
        warnings.append(Notice("one_series", message))
    keys = keys or []
    for at in (at for at in keys if inputs[at].feature.kind != "category"):
        inputs[at] = infer(RawColumn.at(sheet, at), "category")
    keys = [at for at in keys if inputs[at].values is not None]
    distinct, series = number_series(_stack(inputs, keys, np.arange(len(times))))
    steps = step.index_of(times)
    rows_in_a_step = _count_rows(series, steps)
    if not options.step and rows_in_a_step.max() > 1:
        _refuse_repeats(
            sheet, feature, times, series, step, [inputs[at].feature.name for at in keys]
        )

    rows = np.ones(len(times), bool)
    if step is not found:
        rows = _without_partial_steps(step, times, steps, feature, warnings)
    static = _leave_out_others(inputs, {time, *keys, *known}, series)
    is_counts = (
        target.min() >= 1 and not (target % 1).any() and np.mean(target == 1) >= SMALL_COUNTS
    )
    is_log = rows_in_a_step.max() > 1 and np.mean(rows_in_a_step == 1) >= SMALL_COUNTS
    forecast = Forecast(
        horizon=options.horizon or 0,
        step=name_of(step),
        time=feature.name,
        series=[inputs[at].feature.name for at in keys],
        known=_known_names(inputs, known),
        static=[column.name for column in static.columns],
        absent=options.absent or ("zero" if is_counts or (options.step and is_log) else "missing"),
        summed=bool(options.step),
        last=kinds.spell(feature, step.time_of(steps[rows].max(keepdims=True)).item()) or 0,
        count=len(distinct) if rows.all() else len(np.unique(series[rows])),
    )
    return Shape(forecast, step, static, rows)


def looks_like_series(inputs: Mapping[int, Input]) -> bool:
    """Whether a table has one row for each series and step, so that a forecast can be offered."""
    for at, (feature, times) in inputs.items():
        if feature.kind == "date" and times is not None and not np.isnan(times).any():
            distinct = np.unique(times)
            if len(distinct) >= 12 and (step := find_step(distinct, is_date=True)):
                others = {other: each for other, each in inputs.items() if other != at}
                return _find_series(others, step.index_of(times)) is not None
    return False


def _find_time(inputs: Mapping[int, Input], roles: Roles) -> int:
    """The column named in `time`, or else the date with the most distinct values, or a year."""
    usable = {at: each.values for at, each in inputs.items() if each.values is not None}
    dates = [at for at in usable if inputs[at].feature.kind == "date"]
    numbers = [at for at in usable if inputs[at].feature.kind == "number"]
    years = [
        at
        for at in numbers
        if 1500 < usable[at].min() < usable[at].max() < 2200 and not (usable[at] % 1).any()
    ]
    if roles.time is not None and roles.time in dates + numbers:
        return roles.time
    if roles.time is None and (candidates := dates or years):
        return max(candidates, key=lambda at: len(np.unique(usable[at][-SEARCHED_ROWS:])))
    detail = (
        "A forecast needs a column of dates, or of numbers that count steps. Name it in `time`."
    )
    raise BadInput("invalid_time", detail)


def _positions(
    names: Sequence[str] | None, option: str, roles: Roles, taken: set[int]
) -> list[int]:
    positions = list(dict.fromkeys(roles.header.require(name, option) for name in names or ()))
    for at in {roles.target, *taken, *roles.ignored}.intersection(positions):
        name = roles.header.names[at or 0]
        detail = f"{quote(name)} has another role, and cannot be in `{option}` as well."
        raise BadInput("conflicting_options", detail, column=name)
    return positions


def _may_name_series(read: Input) -> bool:
    if read.values is None or read.feature.kind not in ("category", "number", "text"):
        return False
    return not np.nansum(read.values[:SEARCHED_ROWS] % 1)


def _find_series(inputs: Mapping[int, Input], steps: Indices) -> list[int] | None:
    """The fewest columns that tell apart the rows of each step, or None if no series show.

    It starts from all, and drops each that is not needed: first those whose values come and go.
    """
    candidates = [at for at, each in inputs.items() if _may_name_series(each)]
    share = min(SEARCHED_ROWS / len(steps), 1)
    latest = np.flatnonzero(steps >= np.quantile(steps[:: len(steps) // 10_007 + 1], 1 - share))
    cells, steps = _stack(inputs, candidates, latest), steps[latest]

    def is_key(columns: list[int]) -> bool:
        _, series = number_series(cells[:, columns])
        # Clocks that go back repeat an hour.
        return bool(np.mean(_count_rows(series, steps) > 1) < 0.001)

    def steadiness(column: int) -> tuple[float, int]:
        values, series = number_series(cells[:, [column]])
        pairs = len(_count_rows(series, steps))
        return round(pairs / len(values) / len(np.unique(steps)), 1), len(values)

    kept = list(range(len(candidates)))
    for column in sorted(kept, key=steadiness):
        if is_key(fewer := [each for each in kept if each != column]):
            kept = fewer
    count = len(number_series(cells[:, kept])[0])
    if not is_key(kept) or len(steps) < min(MIN_ROWS_PER_SERIES, len(np.unique(steps)) / 2) * count:
        return None
    return [candidates[each] for each in kept]


def _stack(inputs: Mapping[int, Input], positions: Sequence[int], rows: Indices) -> Array:
    cells = np.empty((len(rows), len(positions)), np.float64, order="F")
    for column, at in zip(cells.T, positions, strict=True):
        np.take(np.asarray(inputs[at].values), rows, out=column, mode="clip")
    return cells


def _count_rows(series: Indices, steps: Indices) -> Indices:
    """Of each series and step that has any."""
    places = series * (np.ptp(steps) + 1)
    places += steps
    places.sort()
    if (is_new := places[1:] != places[:-1]).all():
        return np.ones(len(places), np.int8)
    return np.diff(np.flatnonzero(np.r_[True, is_new, True]))


def _refuse_repeats(
    sheet: Sheet, feature: Feature, times: Array, series: Indices, step: Step, names: list[str]
) -> None:
    """A series has one row a step, but for the night on which clocks go back."""
    steps = step.index_of(times)
    order = np.lexsort([steps, series])
    repeats = order[1:][(np.diff(series[order]) == 0) & (np.diff(steps[order]) == 0)]
    if step.is_date and step.length <= HOUR:
        is_sunday_night = (times[repeats] // DAY % 7 == 3) & (times[repeats] % DAY < 4 * HOUR)
        repeats = repeats[~is_sunday_night]
    if len(repeats):
        row, when = int(sheet.row_numbers()[repeats.min()]), times[repeats.min()].item()
        whose = f" and {quote(*names)}" if names else ""
        raise BadInput(
            "repeated_times",
            f"Row {row} has the same time, {kinds.spell(feature, when)},{whose} as an earlier row. "
            "Name the columns that tell series apart in `series`, or give a `step`, such as "
            f"{name_of(step)}, to sum the rows within each.",
            row=row,
        )


def _without_partial_steps(
    step: Step, times: Array, steps: Indices, feature: Feature, warnings: list[Notice]
) -> Mask:
    """The sum of a first or last step that the table covers in part would pass for a slump."""
    distinct = np.unique(times)
    indices = step.index_of(distinct)
    own, starts = np.unique(indices, return_index=True)
    before = distinct[starts] - step.time_of(own)
    after = step.time_of(own + 1) - distinct[np.r_[starts[1:], len(distinct)] - 1]
    rows = np.ones(len(times), bool)
    for end, uncovered in ((0, before), (-1, after)) if len(own) > 4 else ():
        if uncovered[end] > np.quantile(uncovered[1:-1], 0.95) + 0.02 * step.length:
            rows &= steps != own[end]
            label = kinds.spell(feature, step.time_of(own[[end]]).item())
            message = f"The table covers only part of the step {label}, which is left out."
            warnings.append(Notice("partial_step", message, count=int(np.sum(steps == own[end]))))
    return rows


def _leave_out_others(inputs: dict[int, Input], kept: set[int], series: Indices) -> Table:
    """Ignore all columns but `kept`, and return those of them that are constant within a series."""
    a_row = np.empty(series.max() + 1, np.intp)
    a_row[series] = np.arange(len(series))
    columns, cells = [], []
    for at, (feature, values) in inputs.items():
        if at in kept or values is None or feature.kind == "ignored":
            continue
        inputs[at] = ignored(feature.name, NOT_KNOWN)
        is_constant = np.array_equal(values, values[a_row][series], equal_nan=True)
        if is_constant and feature.kind in ("number", "category"):
            inputs[at] = Input(replace(ignored(feature.name, "").feature, static=feature.kind))
            columns.append(Column(feature.name, feature.kind, len(feature.categories)))
            cells.append(values)
    return Table(tuple(columns), np.array(cells).reshape(-1, len(series)).T)


def _known_names(inputs: Mapping[int, Input], known: list[int]) -> list[str]:
    features = [inputs[at].feature for at in known]
    for feature in features:
        if feature.kind == "text":
            detail = f"`known` column {quote(feature.name)} is free text, which no forecast reads."
            raise BadInput("conflicting_options", detail, column=feature.name)
    return [feature.name for feature in features if feature.kind != "ignored"]
