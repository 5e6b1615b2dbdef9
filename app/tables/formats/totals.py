"""Rows that sum up other rows: a report's subtotals, totals and averages.

A title alone proves little, as `average` may be a grade and `Total` is a company. So a row is taken
for a summary when its numbers are the sums or means of the rows above it.
"""

import math
import re
from collections.abc import Iterable
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from app.tables.cells.amounts import quantity, settle
from app.tables.cells.spelling import Cell, fold
from app.tables.formats.heading import HEAD, Hints, is_number
from app.tables.sheet import Cells, Sheet
from core.table import Array, Indices

Mask = NDArray[np.bool_]

_SUMS = (
    "(?:sub-?)?(?:total[es]?|totaal)|(?:zwischen|gesamt)?summe|suma?|somme|gesamt|ergebnis|итого"
)
_IN_CHINESE_SCRIPT = "合計|合计|小計|小计|総計|总计"
_SUM = re.compile(rf"\b(?:{_SUMS}|gesamtergebnis)\b|{_IN_CHINESE_SCRIPT}")
_MEAN = re.compile(r"\b(?:average|avg|mean|mittelwert|moyenne)\b|平均")
_BARE_SUM = re.compile(rf"(?:grand )?(?:{_SUM.pattern})(?: ?[:(].*| general| result)?")
# Every title has one of these in it, and they are far quicker to look for.
_STEMS = ("tota", "sum", "somme", "gesamt", "ergebnis", "итого", "計", "计")
_MEAN_STEMS = ("average", "avg", "mean", "mittelwert", "moyenne", "平均")
_MOST_LEVELS = 4  # of summaries that follow each other


def find_totals(sheet: Sheet, hints: Hints) -> Indices:
    """The rows that summarise others. Where each row is to get an answer, only proven ones."""
    found: Indices = np.empty(0, np.intp)
    if sheet.height < 3:
        return found
    if titles := _titles(sheet, hints):
        found = _proven(sheet, *titles)
    if not hints.schema and sheet.height - 1 not in found and _ends_with_total(sheet, found):
        found = np.append(found, sheet.height - 1)
    return found


def _titles(sheet: Sheet, hints: Hints) -> tuple[Indices, Indices, Mask] | None:
    """The rows with a title; a code for each one's title; and whether that speaks of a mean."""
    # A report shows its first subtotal early, or its last one at the end.
    edges = sheet.rows(0, HEAD) + sheet.rows(max(sheet.height - HEAD, HEAD), sheet.height)
    if not _may_have_title(chain.from_iterable(edges)):
        return None
    titles: dict[str, int] = {}
    codes = np.empty(0, np.intp)
    for at, shown in enumerate(zip(*edges, strict=True)):
        if _may_have_title(shown):
            cells, rows = sheet.column(at).distinct()
            own = [
                titles.setdefault(title, len(titles))
                if (_SUM.search(title) or _MEAN.search(title)) and not hints.knows(title)
                else -1
                for title in map(fold, cells)
            ]
            codes = np.maximum(np.array(own)[rows], codes if codes.size else -1)
    if not titles:
        return None
    rows = np.flatnonzero(codes >= 0)
    return rows, codes[rows], np.array([bool(_MEAN.search(title)) for title in titles])[codes[rows]]


def _may_have_title(cells: Iterable[Cell]) -> bool:
    joined = " ".join([cell for cell in cells if isinstance(cell, str)]).lower()
    return any(map(joined.__contains__, _STEMS + _MEAN_STEMS))


def _proven(sheet: Sheet, rows: Indices, titles: Indices, of_means: Mask) -> Indices:
    """Those of the titled rows whose title mostly stands beside the right sums or means."""
    starts = _group_starts(rows)
    telling, sums, fitting = np.zeros((3, len(rows)), np.intp)
    for at in range(sheet.width):
        values = _numbers(sheet.column(at), sheet.decimal)
        tells, is_sum, is_mean = _compare(values, rows, starts)
        telling += tells
        sums += tells & is_sum
        fitting += tells & (is_sum | is_mean)
    right = np.where(of_means, fitting == telling, (sums > 0) & (2 * fitting >= telling))
    votes = np.bincount(titles, np.where(right, 1, -1) * (telling > 0))[titles]
    # The total of a group of one tells nothing, and goes with the others.
    silent = (np.bincount(titles, telling)[titles] == 0) & ~of_means & (votes > 0).any()
    return rows.compress((votes > 0) | silent)


def _group_starts(rows: Indices) -> Indices:
    """Where the group of each summary begins. One right after another covers a wider group."""
    order = np.arange(len(rows))
    levels = order - np.maximum.accumulate(np.where(np.diff(rows, prepend=-2) > 1, order, 0))
    starts = np.zeros_like(rows)
    for level in range(_MOST_LEVELS):
        peers = np.flatnonzero(levels == level)
        starts[peers[1:]] = rows[peers[:-1]]
    return starts


def _compare(values: Array, rows: Indices, starts: Indices) -> tuple[Mask, Mask, Mask]:
    """For a column's cell in each titled row: whether it tells anything, is a sum, is a mean."""
    is_data = ~np.isnan(values)
    is_data[rows] = False
    claimed = values[rows]
    latest = values[np.maximum.accumulate(np.where(is_data, np.arange(len(values)), 0))[rows]]
    with np.errstate(all="ignore"):
        totals, counts = (
            np.append(0, np.cumsum(x)) for x in (np.where(is_data, values, 0), is_data)
        )
        spans = np.array([starts, np.zeros_like(starts)])  # its own group, or all above
        sums = totals[rows] - totals[spans]
        means = sums / (counts[rows] - counts[spans])
        rounding = np.select([claimed.round(d) == claimed for d in range(3)], [0.5, 0.05, 0.005])
        slack = np.maximum(rounding, 1e-4 * abs(claimed))
        is_sum = (abs(sums - claimed) <= np.maximum(slack, 1e-3 * abs(claimed))).any(axis=0)
        is_mean = (abs(means - claimed) <= slack).any(axis=0)
    return ~np.isnan(claimed) & (claimed != 0) & (claimed != latest), is_sum, is_mean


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
