"""Rows that sum up other rows: a report's subtotals, totals and averages.

A title alone proves little, as `average` may be a grade and `Total` is a company. So a row is taken
for a summary when its numbers are the sums or means of the rows above it.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.tables.cells.amounts import quantity, settle
from app.tables.cells.spelling import Cell, fold, text
from app.tables.formats.heading import HEAD, Hints, is_number
from app.tables.sheet import Cells, Sheet
from core.table import Array, Indices

Mask = NDArray[np.bool_]

_SUM = re.compile(
    r"\b(?:(?:sub|grand)?total[est]?|(?:sub|eind)?totaal|(?:zwischen|gesamt)?summ[ae]|suma?|somme"
    r"|gesamt|(?:gesamt)?ergebnis|итого)\b|[合小総总][計计]"
)
_MEAN = re.compile(r"\b(?:average|avg|mean|mittelwert|moyenne)\b|平均")
_BARE_SUM = re.compile(rf"(?:grand |sub-)?(?:{_SUM.pattern})(?: ?[:(].*| general| result)?")
# Every title has one of these in it, and they are far quicker to look for.
_STEMS = ("tota", "sum", "somme", "gesamt", "ergebnis", "итого", "計", "计")
_MEAN_STEMS = ("average", "avg", "mean", "mittelwert", "moyenne", "平均")
_LONGEST_TITLE = 80
_MOST_LEVELS = 4  # of summaries that follow each other


class Titled(NamedTuple):
    """Rows that may be summaries."""

    rows: Indices
    titles: Indices  # a code for each row's title. Those that occur once, as `East Total`, share 0
    of_means: Mask


def find_totals(sheet: Sheet, hints: Hints) -> Indices:
    """The rows that summarise others. Where each row is to get an answer, only proven ones."""
    found: Indices = np.empty(0, np.intp)
    if sheet.height < 3:
        return found
    columns = _title_columns(sheet)
    for titled in _suspects(sheet, columns, hints):
        if titled.rows.size and (found := _proven(sheet, titled)).size:
            break
    if hints.schema:
        return found
    found = np.union1d(found, _named_after_groups(sheet, columns)).astype(np.intp)
    if sheet.height - 1 not in found and _ends_with_total(sheet, found):
        found = np.append(found, sheet.height - 1)
    return found


def _title_columns(sheet: Sheet) -> list[int]:
    # A report shows its first subtotal early, or its last one at the end.
    edges = sheet.rows(0, HEAD) + sheet.rows(max(sheet.height - HEAD, HEAD), sheet.height)
    if not _may_have_title(chain.from_iterable(edges)):
        return []
    return [at for at, cells in enumerate(zip(*edges, strict=True)) if _may_have_title(cells)]


def _suspects(sheet: Sheet, columns: list[int], hints: Hints) -> Iterator[Titled]:
    """Sets of rows to try. A row of data among them would spoil the sums of the others."""
    if columns:
        yield (titled := _titled(sheet, columns, hints))
        if titled.titles.any():
            yield Titled(*(each[titled.titles == 0] for each in titled))
    last = [] if hints.schema else sheet.rows(sheet.height - 2, sheet.height)
    if not all(text(row[0]) for row in last):  # totals may have no title
        rows = np.flatnonzero(sheet.column(0).reads(""))
        if len(rows) > 2:
            yield Titled(rows, np.zeros_like(rows), np.zeros(len(rows), bool))


def _may_have_title(cells: Iterable[Cell]) -> bool:
    joined = " ".join([cell for cell in cells if isinstance(cell, str)]).lower()
    return any(map(joined.__contains__, _STEMS + _MEAN_STEMS))


def _titled(sheet: Sheet, columns: list[int], hints: Hints) -> Titled:
    titles: dict[str, int] = {"": 0}
    codes = np.zeros(sheet.height, np.intp)
    for at in columns:
        cells, rows = sheet.column(at).distinct()
        own = [titles.setdefault(_title(cell, hints), len(titles)) for cell in cells]
        codes = np.maximum(codes, np.array(own)[rows])
    rows = np.flatnonzero(codes)
    codes = codes[rows]
    of_means = np.array([bool(_MEAN.search(title)) for title in titles])[codes]
    return Titled(rows, codes * (np.bincount(codes)[codes] > 1), of_means)


def _title(cell: Cell, hints: Hints) -> str:
    title = fold(cell) if isinstance(cell, str) and len(cell) <= _LONGEST_TITLE else ""
    return title if (_SUM.search(title) or _MEAN.search(title)) and not hints.knows(cell) else ""


def _proven(sheet: Sheet, titled: Titled) -> Indices:
    """Those of the rows whose title mostly stands beside the right sums or means."""
    rows, titles, of_means = titled
    at_the_end = rows + np.arange(len(rows), 0, -1) == sheet.height
    starts = _group_starts(rows)
    spans = np.array([starts, np.where(at_the_end, 0, starts)])  # its own group, or all above
    telling, sums, fitting, fractions = np.zeros((4, len(rows)), np.intp)
    for at in range(sheet.width):
        values = _numbers(sheet.column(at), sheet.decimal)
        tells, is_sum, is_mean = _compare(values, rows, spans)
        telling += tells
        sums += tells & is_sum
        fitting += tells & (is_sum | is_mean)
        fractions += tells & (values[rows] % 1 != 0)
    # A whole number is near a mean too often, as a grade of 3 is among those from 1 to 5.
    are_means = (fitting == telling) & (at_the_end | (fractions > 0))
    right = np.where(of_means, are_means, (sums > 0) & (2 * fitting >= telling))
    # The total of a group of one tells nothing, and goes with the others.
    votes = np.bincount(titles, np.where(right, 1, -1) * (telling > 0))
    return rows.compress((votes[titles] > 0) & (right | (telling == 0) | (titles > 0)))


def _group_starts(rows: Indices) -> Indices:
    """Where the group of each summary begins. One right after another covers a wider group."""
    order = np.arange(len(rows))
    levels = order - np.maximum.accumulate(np.where(np.diff(rows, prepend=-2) > 1, order, 0))
    starts = np.zeros_like(rows)
    for level in range(_MOST_LEVELS):
        peers = np.flatnonzero(levels == level)
        starts[peers[1:]] = rows[peers[:-1]]
    return starts


def _compare(values: Array, rows: Indices, spans: Indices) -> tuple[Mask, Mask, Mask]:
    """For a column's cell in each titled row: whether it tells anything, is a sum, is a mean."""
    is_data = ~np.isnan(values)
    is_data[rows] = False
    claimed = values[rows]
    latest = values[np.maximum.accumulate(np.where(is_data, np.arange(len(values)), 0))[rows]]
    with np.errstate(all="ignore"):
        totals = np.append(0, np.cumsum(np.where(is_data, values, 0)))
        counts = np.append(0, np.cumsum(is_data))
        sums = totals[rows] - totals[spans]
        means = sums / (counts[rows] - counts[spans])
        rounding = np.select([claimed.round(d) == claimed for d in range(3)], [0.5, 0.05, 0.005])
        slack = np.maximum(rounding, 1e-4 * abs(claimed))
        is_sum = (abs(sums - claimed) <= np.maximum(slack, 1e-3 * abs(claimed))).any(axis=0)
        is_mean = (abs(means - claimed) <= slack).any(axis=0)
    return ~np.isnan(claimed) & (claimed != 0) & (claimed != latest), is_sum, is_mean


def _named_after_groups(sheet: Sheet, columns: list[int]) -> list[int]:
    """Rows such as the only `East Total`, right under an `East`, whatever their numbers are."""
    found = []
    for at in columns:
        cells, codes = sheet.column(at).distinct()
        for row in np.flatnonzero(np.bincount(codes)[codes[1:]] == 1).tolist():
            if title := _title(cells[codes[row + 1]], Hints()):
                group = _MEAN.sub("", _SUM.sub("", title)).strip(" :-")
                found += [row + 1] * (group == fold(cells[codes[row]]) != "")
    return found


def _ends_with_total(sheet: Sheet, found: Indices) -> bool:
    """Whether the last row is a total by its bare title alone, or by its sums alone."""
    (last,) = sheet.rows(sheet.height - 1, sheet.height)
    words = [at for at, cell in enumerate(last) if quantity(cell) is None]
    if len(words) > 1:
        return False
    if words and _BARE_SUM.fullmatch(title := fold(last[words[0]])):
        cells, codes = sheet.column(words[0]).distinct()
        return bool(np.array([fold(cell) == title for cell in cells])[codes].sum() == 1)
    numbers = [at for at, cell in enumerate(last) if is_number(cell)]
    columns = (np.delete(_numbers(sheet.column(at), sheet.decimal), found) for at in numbers)
    return len(numbers) > 1 and sheet.height > 4 and all(map(_ends_with_sum, columns))


def _ends_with_sum(values: Array) -> bool:
    parts = np.nan_to_num(values[:-1])
    with np.errstate(over="ignore", invalid="ignore"):
        total = parts.sum()
    return int(np.count_nonzero(parts)) > 1 and math.isclose(total, values[-1], rel_tol=1e-4)


def _numbers(column: Cells, decimal: str) -> Array:
    if (values := column.numbers(decimal)) is not None:
        return values
    cells, codes = column.distinct()
    read = [settle(n, decimal or ".") if n else math.nan for n in map(quantity, cells)]
    return np.array(read, np.float64)[codes]
