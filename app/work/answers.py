"""A model's answers: for many small tables at once, or for one large table piece by piece."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import core
from app.limits import MIB
from app.tables.formats.writing import Values
from core.explanation import Explanation, explain
from core.table import Mask

NUMBER_BYTES = 24  # the longest number, as text
PIECE_BYTES = 2 * MIB
KEPT_BYTES = 128 * MIB  # an output that is longer as text is worked out again as it is sent

Counts = NDArray[np.integer] | None  # for each column; None may stand for all zeros


class Predicted:
    """Some rows and their prediction. What several outputs need is a cached property here."""

    def __init__(self, model: core.Model, table: core.Table) -> None:
        self.model, self.table = model, table
        self.prediction = core.predict(model, table)

    @cached_property
    def explanation(self) -> Explanation:
        return explain(self.model, self.table, self.prediction)


@dataclass(frozen=True, slots=True, eq=False)
class Output:
    """Something that a reply gives for each row, whatever other rows come with it."""

    columns: Sequence[str]  # its names in CSV, one for each value that a row gets
    of: Callable[[Predicted], Values]
    value_bytes: int = NUMBER_BYTES
    passes: int = 0  # through the network, for each row, beyond the prediction itself

    @property
    def row_bytes(self) -> int:
        return len(self.columns) * self.value_bytes


class Answers(NamedTuple):
    pieces: Sequence[Mapping[Output, Values]]  # of consecutive rows
    outside: Counts  # of cells far outside the training range
    gaps: Counts

    def parts(self, output: Output) -> Iterator[Values]:
        return (piece[output] for piece in self.pieces)


def together(
    model: core.Model, outputs: Sequence[Output], tables: Sequence[core.Table]
) -> list[Answers]:
    if len(tables) == 1:
        return [_alone(model, outputs, tables[0])]
    predicted = Predicted(model, core.join(tables))
    whole = [(output, output.of(predicted)) for output in outputs]
    parts = list(starmap(slice, pairwise([0, *accumulate(len(each.values) for each in tables)])))
    outside = _counts_by_part(predicted.prediction.outside, parts)
    gaps = _counts_by_part(np.isnan(predicted.table.values), parts)
    return [
        Answers([{output: values[rows] for output, values in whole}], outside[at], gaps[at])
        for at, rows in enumerate(parts)
    ]


def _alone(model: core.Model, outputs: Sequence[Output], table: core.Table) -> Answers:
    predicted = Predicted(model, table)
    piece = {output: output.of(predicted) for output in outputs}
    return Answers([piece], _counts(predicted.prediction.outside), _counts(np.isnan(table.values)))


def in_pieces(model: core.Model, outputs: Sequence[Output], table: core.Table) -> Answers:
    """Answer in memory that does not grow with the size of the answers."""
    height, step = len(table.values), rows_in_a_piece(outputs)
    kept = [output for output in outputs if height * output.row_bytes <= KEPT_BYTES]
    pieces, (outside, gaps) = [], np.zeros((2, len(table.columns)), int)
    for start in range(0, height, step):
        piece = _Piece(model, table.take(slice(start, start + step)))
        answers = _alone(model, kept, piece.table)
        piece.update(answers.pieces[0])
        pieces.append(piece)
        outside += 0 if answers.outside is None else answers.outside
        gaps += 0 if answers.gaps is None else answers.gaps
    return Answers(pieces, outside, gaps)


def rows_in_a_piece(outputs: Sequence[Output]) -> int:
    return 1 + PIECE_BYTES // sum(output.row_bytes for output in outputs)


def _counts(cells: Mask) -> Counts:
    """Count the marked cells, at almost no cost if there are none."""
    return cells.sum(axis=0) if np.count_nonzero(cells) else None


def _counts_by_part(cells: Mask, parts: Sequence[slice]) -> list[Counts]:
    if not np.count_nonzero(cells):
        return [None] * len(parts)
    marked: Any = cells.any(axis=1).tolist()
    return [cells[rows].sum(axis=0) if True in marked[rows] else None for rows in parts]


class _Piece(dict[Output, Values]):
    def __init__(self, model: core.Model, table: core.Table) -> None:
        self.model, self.table = model, table

    def __missing__(self, output: Output) -> Values:
        return output.of(Predicted(self.model, self.table))
