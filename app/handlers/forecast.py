"""What is particular to a forecaster's requests: the rows that it takes, and a series to draw."""

import numpy as np
from pydantic import BaseModel, Field

import core
from app import tables
from app.errors import BadInput
from app.limits import Limits
from app.store.modelfile import Loaded, Trained
from app.tables import kinds
from app.tables.cells.spelling import Cell, quote
from app.tables.schema import Feature
from app.tables.sizes import check_size
from core.features.history import History
from core.table import Array, Indices, Table

LISTED_SERIES = 1_000
DRAWN_COVERAGE = 0.8


class SeriesReply(BaseModel):
    """One series, as lists of equal length. Each is null where it has no value."""

    model: str
    version: int
    series: list[list[Cell]] = Field(description="The first 1,000; `index` is a place among them.")
    times: list[Cell]
    actual: list[float | None]
    backtest: list[float | None]
    forecast: list[float | None]
    low: list[float | None] = Field(description="With `high`, the 80% interval.")
    high: list[float | None]


def check_forecast_rows(trained: Trained, sheet: tables.Sheet, table: Table) -> None:
    """Refuse a row of an unknown series, or at a time outside the horizon."""
    if (history := trained.model.history) is None:
        return
    series, ahead = history.locate(table.values)
    if (series < 0).any():
        row = int(sheet.row_numbers()[series.argmin()])
        names = [trained.schema.names[at] for at in history.key_columns]
        detail = (
            f"Row {row} has values of {quote(*names)} that name no series of the training table. "
            "A series is forecast from its own history, so train again with it."
        )
        raise BadInput("unknown_series", detail, row=row, column=names[0])
    if (is_outside := (ahead < 1) | (ahead > history.horizon)).any():
        row = int(sheet.row_numbers()[is_outside.argmax()])
        feature = trained.schema.used[history.time]
        first, last = _spelled(feature, history.times(1, history.horizon)[[0, -1]])
        detail = (
            f"Row {row} has a time outside the horizon, which runs from {first} to {last}. "
            "Send times within it, or train again with newer rows or a longer `horizon`."
        )
        raise BadInput("outside_horizon", detail, row=row, column=feature.name)


def check_one_row_a_step(history: History, sheet: tables.Sheet, table: Table) -> None:
    """Refuse to score single orders against the forecast of their sum."""
    series, ahead = history.index(table.values)
    _, first = np.unique(series * history.horizon + ahead, return_index=True)
    if len(first) < sheet.height:
        row = int(np.delete(sheet.row_numbers(), first)[0])
        detail = (
            f"Row {row} has the series and the step of an earlier row, and the model forecasts "
            "their sum. Send one row for each series and step, with the summed target."
        )
        raise BadInput("repeated_times", detail, row=row)


def whole_horizon(trained: Trained, history: History, limits: Limits) -> tuple[tables.Sheet, Table]:
    """The rows of every series and step. The sheet has their series and times."""
    schema, count = trained.schema, len(history.keys)
    check_size(count * history.horizon, len(schema.used), limits)
    order = _in_order(trained, history)
    names = np.array(_names(trained, history, order), object).reshape(count, -1)
    columns = {
        schema.names[at]: names[:, k].repeat(history.horizon)
        for k, at in enumerate(history.key_columns)
    }
    times = _spelled(schema.used[history.time], history.times(1, history.horizon))
    columns[schema.names[history.time]] = np.tile(np.array(times, object), count)
    return tables.from_columns(columns), history.rows(trained.model.columns, order)


def series_to_draw(loaded: Loaded, index: int) -> SeriesReply:
    trained, model = loaded.trained, loaded.trained.model
    if (history := model.history) is None:
        raise BadInput("no_forecast", f"{loaded.name!r} is no forecaster: it has no `horizon`.")
    order = _in_order(trained, history)
    if index >= len(order):
        raise BadInput("unknown_series", f"`index` is from 0 to {len(order) - 1} for this model.")
    rows = history.rows(model.columns, order[[index]])
    means = core.predict(model, rows).scores
    low, high = core.intervals(model, rows, means, DRAWN_COVERAGE).T
    past = history.recent.shape[1]

    def placed(values: Array, end: int) -> list[float | None]:
        padded = np.full(past + history.horizon, np.nan)
        padded[max(end - len(values), 0) : end] = values[-end:]
        return [None if np.isnan(value) else float(f"{value:.7g}") for value in padded]

    future = past + history.horizon
    return SeriesReply(
        model=loaded.name,
        version=loaded.version,
        series=_names(trained, history, order[:LISTED_SERIES]),
        times=_spelled(trained.schema.used[history.time], history.times(1 - past, history.horizon)),
        actual=placed(history.recent[order[index]], past),
        backtest=placed(history.backtest[order[index]], past),
        forecast=placed(means, future),
        low=placed(low, future),
        high=placed(high, future),
    )


def _in_order(trained: Trained, history: History) -> Indices:
    """The series, sorted by their names."""
    names = _names(trained, history, np.arange(len(history.keys)))
    keys = [[(name is None, name or 0) for name in each] for each in names]
    return np.array(sorted(range(len(names)), key=keys.__getitem__))


def _names(trained: Trained, history: History, series: Indices) -> list[list[Cell]]:
    """Each series' cells. Ids that are all whole numbers are given as numbers."""
    columns = []
    for at, codes in zip(history.key_columns, history.keys[series].T, strict=True):
        texts = trained.schema.used[at].categories
        are_whole = all(each.isdecimal() and str(int(each[:15])) == each for each in texts)
        cells: list[Cell] = [*(map(int, texts) if are_whole else texts), None]
        columns.append([cells[code] for code in np.nan_to_num(codes, nan=-1).astype(int).tolist()])
    return [[column[k] for column in columns] for k in range(len(series))]


def _spelled(feature: Feature, values: Array) -> list[Cell]:
    return [kinds.spell(feature, value) for value in values.tolist()]
