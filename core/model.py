"""A trained model, and the answers it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.calibration import Errors
from core.inputs.encoding import Encoding, encode, standardise, within_range
from core.inputs.lookups import for_texts
from core.network import Network, outputs
from core.objectives import Objective
from core.recipe import Activation
from core.remembering.memory import Seen
from core.remembering.profile import Profile
from core.table import LARGEST, Array, Column, Indices, Mask, Table

CHUNK_SIGNALS = 2**18  # rows are answered in chunks that stay in the processor's cache
BUFFER = 128  # NumPy first copies what it broadcasts along fewer rows than its buffer holds
LARGEST_SUM = 1e30
TEXT_COST, CHARACTER_COST = 200_000, 10_000  # reading takes as long as so many multiply-adds


class Horizon(NamedTuple):
    """Where the training's times end. Past it, errors are larger."""

    column: int
    last: float
    errors: Errors


class Newcomers(NamedTuple):
    """A model for rows with an unseen id, whom the main one would mistake for somebody else.

    It looks up no id, but reads the size of one that is a number.
    """

    column: int
    known: Annotated[Array, "ids"]  # rising
    model: Model

    def among(self, table: Table) -> Mask:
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
    exposure: int | None = None  # the column that multiplies the answer
    errors: Errors | None = None  # of a regression
    horizon: Horizon | None = None
    newcomers: Newcomers | None = None
    profile: Profile | None = None  # of the training table; format 1 has none
    seen: Seen | None = None  # its rows, for a fair comparison with the next model


class Prediction(NamedTuple):
    values: Array | Indices  # the class index, or the number
    probabilities: Array | None  # (rows, classes)
    outside: NDArray[np.bool_]  # (rows, columns): far outside the training range

    @property
    def answers(self) -> Array:
        """The probabilities, or else the numbers."""
        return np.asarray(self.values if self.probabilities is None else self.probabilities)


def predict(model: Model, table: Table) -> Prediction:
    if model.newcomers is None:
        return _predict(model, table)
    return Prediction(*by_id(model, table, lambda own, part, _: _predict(own, part)))


def by_id(
    model: Model, table: Table, answer: Callable[[Model, Table, Mask | slice], Sequence[Any]]
) -> Sequence[Any]:
    """Have each row answered by the model for its id.

    `answer` gets a model, its rows and their places, and returns arrays by row, or None for some.
    """
    if model.newcomers is None or not (new := model.newcomers.among(table)).any():
        return answer(model, table, slice(None))
    theirs = answer(model.newcomers.model, table.take(new), new)
    if new.all():
        return theirs
    order = np.argsort(new, kind="stable").argsort()
    pairs = zip(answer(model, table.take(~new), ~new), theirs, strict=True)
    return [None if pair[0] is None else np.concatenate(pair)[order] for pair in pairs]


@np.errstate(over="ignore", invalid="ignore")
def _predict(model: Model, table: Table) -> Prediction:
    cells = table.values
    z = np.fmin(np.fmax(sums(model, table), -LARGEST_SUM), LARGEST_SUM)  # never NaN
    answers = to_answers(model, z, cells)
    outside = np.ascontiguousarray((cells < model.low) | (cells > model.high))
    if model.objective.classes:
        return Prediction(answers.argmax(axis=1), answers, outside)
    return Prediction(answers, None, outside)


def to_answers(model: Model, z: Array, cells: Array) -> Array:
    answers = np.ascontiguousarray(model.objective.answers(z))
    if model.exposure is None:
        return answers
    return np.asarray((answers * np.fmax(cells[:, model.exposure], 0)).clip(-LARGEST, LARGEST))


def members(model: Model) -> list[Model]:
    """Return each member of the ensemble as a model of its own."""
    weights, biases, *_ = model.network
    count = len(weights[0])

    def own(layers: tuple[Array, ...], k: int) -> tuple[Array, ...]:
        *hidden, last = (each[k : k + 1] for each in layers)
        return *hidden, last * count

    return [replace(model, network=Network(own(weights, k), own(biases, k))) for k in range(count)]


def with_texts_read(model: Model, table: Table) -> Model:
    """Return a model with this table's texts already tokenised, for repeated predictions."""
    lookups = (for_texts(k, table.values[:, k.column], table.texts) for k in model.encoding.lookups)
    model = replace(model, encoding=replace(model.encoding, lookups=tuple(lookups)))
    if not model.newcomers:
        return model
    theirs = with_texts_read(model.newcomers.model, table)
    return replace(model, newcomers=model.newcomers._replace(model=theirs))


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
    numbers = standardise(e, cells)
    inside = within_range(e, numbers)
    z: Array = np.add.reduce(
        outputs(model.network, model.activation, encode(e, cells, texts, inside))
    )
    if model.trend is not None and np.count_nonzero(past := numbers - inside):
        # The network is flat past the range it saw. A straight line goes on for one range more.
        width = e.high - e.low
        z += model.objective.onward(model.trend @ np.minimum(np.maximum(past, -width), width))
    return z
