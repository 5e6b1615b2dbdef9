"""A trained model, and the one prediction function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.config import Activation
from core.features.encoding import Encoding, encode, standardise, within_range
from core.features.history import History
from core.features.lookups import for_texts
from core.intervals import SHARE_SCORES, SHARES, Residuals, interpolate_quantiles, widen
from core.losses import Objective
from core.network import Network, outputs
from core.profile import Profile, RowFilter
from core.table import LARGEST, Array, Column, Indices, Mask, Table

CHUNK_SIGNALS = 2**18  # rows are predicted in chunks that stay in the processor's cache
BUFFER = 128  # NumPy first copies what it broadcasts along fewer rows than its buffer holds
LARGEST_SUM = 1e30
LOWEST_Z, HIGHEST_Z = (np.array(sign * LARGEST_SUM, np.float32) for sign in (-1, 1))
TEXT_COST, CHARACTER_COST = 200_000, 10_000  # tokenising, in multiply-adds of equal time


class FutureResiduals(NamedTuple):
    """The wider residuals of rows whose time is past the last of training."""

    column: int
    last: float
    residuals: Residuals


class ColdStart(NamedTuple):
    """A cold-start model, for rows whose id is unseen. It has no target encoding of that id."""

    column: int
    known: Annotated[Array, "ids"]  # rising
    model: Model

    def is_unseen(self, table: Table) -> Mask:
        ids = table.values[:, self.column]
        return np.asarray(self.known.take(self.known.searchsorted(ids), mode="clip") != ids)


@dataclass(frozen=True, slots=True)
class Model:
    columns: tuple[Column, ...]
    encoding: Encoding
    network: Network  # the sum of the members' outputs is the ensemble's
    activation: Activation
    objective: Objective
    low: Annotated[Array, "columns"]  # the values beyond which a cell is far outside
    high: Annotated[Array, "columns"]
    trend: Annotated[Array, "numbers"] | None = None  # the slope of z past a number's range
    exposure: int | None = None  # the column that multiplies the prediction
    residuals: Residuals | None = None  # of a regression
    quantile_model: Model | None = None  # where among those residuals each row's own lie
    future: FutureResiduals | None = None
    cold_start: ColdStart | None = None
    profile: Profile | None = None  # of the training table; files of format 1 have none
    row_filter: RowFilter | None = None  # its training rows, for a fair comparison with the next
    history: History | None = None  # of a forecaster


class Prediction(NamedTuple):
    values: Array | Indices  # the class index, or the number
    probabilities: Array | None  # (rows, classes)
    outside: NDArray[np.bool_]  # (rows, columns): far outside the training range

    @property
    def scores(self) -> Array:
        """The probabilities, or else the numbers."""
        return np.asarray(self.values if self.probabilities is None else self.probabilities)


def predict(model: Model, table: Table) -> Prediction:
    if model.cold_start is None:
        return _predict(model, table)
    return Prediction(*by_id(model, table, lambda own, part, _: _predict(own, part)))


def by_id(
    model: Model, table: Table, answer: Callable[[Model, Table, Mask | slice], Sequence[Any]]
) -> Sequence[Any]:
    """Route each row to the main model, or to the cold-start model if its id is unseen.

    `answer` gets a model, its rows and their places, and returns arrays by row, or None for some.
    """
    if model.cold_start is None or not (new := model.cold_start.is_unseen(table)).any():
        return answer(model, table, slice(None))
    theirs = answer(model.cold_start.model, table.take(new), new)
    if new.all():
        return theirs
    order = np.argsort(new, kind="stable").argsort()
    pairs = zip(answer(model, table.take(~new), ~new), theirs, strict=True)
    return [None if pair[0] is None else np.concatenate(pair)[order] for pair in pairs]


@np.errstate(over="ignore", invalid="ignore")
def _predict(model: Model, table: Table) -> Prediction:
    cells = table.values
    if model.history:
        predictions = np.ascontiguousarray(_forecast(model, model.history, table, ())[:, 0])
    else:
        z = np.fmin(np.fmax(sums(model, table), LOWEST_Z), HIGHEST_Z)  # never NaN
        predictions = to_predictions(model, z, cells)
    outside = np.ascontiguousarray((cells < model.low) | (cells > model.high))
    if model.objective.classes:
        return Prediction(predictions.argmax(axis=1), predictions, outside)
    return Prediction(predictions, None, outside)


def _forecast(model: Model, history: History, table: Table, levels: Sequence[float]) -> Array:
    """Return, for each row, the mean and then the quantiles at these levels."""
    index = history.index(table.values)
    scaled = model.objective.predict(sums(model, table))
    quantiles = interpolate_quantiles(widen(scaled[:, 1:], history.spread), levels)
    scaled = np.hstack([scaled[:, :1], quantiles])
    forecast = history.centre[index][:, None] + history.scale[index][:, None] * scaled
    return np.asarray(forecast.clip(history.floor, LARGEST))


def baseline_forecast(history: History, table: Table) -> tuple[Array, Array]:
    """Return each row's seasonal naive forecast, and that forecast's usual error for its series."""
    index = history.index(table.values)
    return history.naive[index], history.naive_error[index[0]]


def to_predictions(model: Model, z: Array, cells: Array) -> Array:
    predictions = np.ascontiguousarray(model.objective.predict(z))
    if model.exposure is None:
        return predictions
    return np.asarray((predictions * np.fmax(cells[:, model.exposure], 0)).clip(-LARGEST, LARGEST))


def members(model: Model) -> list[Model]:
    """Return each member of the ensemble as a model of its own."""
    weights, biases, *_, shortcut = model.network
    count = len(weights[0])
    shortcut = None if shortcut is None else shortcut * count

    def own(layers: tuple[Array, ...], k: int) -> tuple[Array, ...]:
        *hidden, last = (each[k : k + 1] for each in layers)
        return *hidden, last * count

    networks = (Network(own(weights, k), own(biases, k), shortcut=shortcut) for k in range(count))
    return [replace(model, network=network) for network in networks]


def with_texts_read(model: Model, table: Table) -> Model:
    """Return a model with this table's texts already tokenised, for repeated predictions."""
    lookups = (for_texts(k, table.values[:, k.column], table.texts) for k in model.encoding.lookups)
    model = replace(model, encoding=replace(model.encoding, lookups=tuple(lookups)))
    if not model.cold_start:
        return model
    theirs = with_texts_read(model.cold_start.model, table)
    return replace(model, cold_start=model.cold_start._replace(model=theirs))


def cost(model: Model) -> int:
    """Return the multiply-adds that one row takes, apart from reading its texts."""
    return sum(W.size for W in model.network.weights)


def text_cost(table: Table) -> int:
    return sum(TEXT_COST + CHARACTER_COST * len(text) for text in table.texts)


def sums(model: Model, table: Table) -> Array:
    """Return the last layer's z as (outputs, rows). Huge cells overflow on the way, harmlessly."""
    cells = table.values
    if len(cells) == 1:
        return _chunk_sums(model, cells, table.texts)
    members, units, inputs = model.network.weights[0].shape
    chunk = max(32, CHUNK_SIGNALS // (inputs + members * (units + model.objective.outputs)))
    z = np.empty((model.objective.outputs, len(cells)), np.float32)
    with np.errstate():  # restores the buffer
        np.setbufsize(BUFFER)
        for at in range(0, len(cells), chunk):
            z[:, at : at + chunk] = _chunk_sums(model, cells[at : at + chunk], table.texts)
    return z


def _chunk_sums(model: Model, cells: Array, texts: Sequence[str]) -> Array:
    e = model.encoding
    if model.history:
        cells = model.history.inputs(cells, model.history.index(cells))
    numbers = standardise(e, cells)
    inside = within_range(e, numbers)
    each = outputs(model.network, model.activation, encode(e, cells, texts, inside))
    z: Array = np.add.reduce(each) if len(each) > 1 else each[0]
    if model.trend is not None and np.count_nonzero(past := numbers - inside):
        # The network is flat past the range it saw. A straight line goes on for one range more.
        width = e.high - e.low
        z += model.objective.extrapolate(model.trend @ np.minimum(np.maximum(past, -width), width))
    return z


def with_predictions(table: Table, predictions: Array, read: Sequence[Column]) -> Table:
    """Return what a quantile model reads: some of the columns, and then the prediction."""
    names = {column.name for column in read}
    unread = [j for j, column in enumerate(table.columns) if column.name not in names]
    columns = (*(replace(each, exposure=False) for each in table.columns), Column("prediction"))
    return Table(columns, np.column_stack([table.values, predictions])).without(unread)


@np.errstate(over="ignore")
def quantiles(model: Model, table: Table, predictions: Array, shares: Sequence[float]) -> Array:
    """Return the predicted quantiles at these shares, as (rows, shares)."""
    if model.history:
        return _forecast(model, model.history, table, shares)[:, 1:]

    def of(own: Model, part: Table, rows: Mask | slice) -> list[Array]:
        if own.residuals is None:
            raise ValueError("Only a regression has quantiles.")
        levels: Any = shares
        if own.quantile_model:
            inputs = with_predictions(part, predictions[rows], own.quantile_model.columns[:-1])
            scores = predict(own.quantile_model, inputs).scores
            levels = np.interp(interpolate_quantiles(scores[:, 1:], shares), SHARE_SCORES, SHARES)
        residuals = own.residuals.at(predictions[rows], levels)
        if own.future:
            within = part.values[:, own.future.column, None] <= own.future.last
            residuals = np.where(
                within, residuals, own.future.residuals.at(predictions[rows], levels)
            )
        if own.exposure is not None:
            # With no exposure the amount is surely 0.
            residuals[part.values[:, own.exposure] == 0] = 0
        return [(predictions[rows, None] + residuals).clip(model.objective.floor, LARGEST)]

    return np.asarray(by_id(model, table, of)[0])


def intervals(model: Model, table: Table, predictions: Array, coverage: float) -> Array:
    """Return central prediction intervals, as (rows, 2)."""
    low, high = quantiles(model, table, predictions, [0.5 - coverage / 2, 0.5 + coverage / 2]).T
    # The mean of a very skewed amount may lie beyond them, but an interval holds its prediction.
    return np.stack([np.minimum(low, predictions), np.maximum(high, predictions)], axis=1)
