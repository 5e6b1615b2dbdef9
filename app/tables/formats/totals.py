"""Rows that sum up other rows: a report's subtotals, totals and averages.

A title alone proves little, as `average` may be a grade and `Total` is a company. So a row is taken
for a summary when its numbers are the sums or means of the rows beside it.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from app.tables.cells.amounts import amount, settle
from app.tables.cells.spelling import Cell, fold, text
from app.tables.formats.header import HEAD, Hints, is_number
from app.tables.sheet import Sheet
from core.table import Array, Indices, Mask

_MEANS = "average|avg|mean|mittelwert|moyenne|平均"
_SUM = re.compile(
    r"\b(?:(?:sub|grand)?total[est]?|(?:sub|eind)?totaal|(?:zwischen|gesamt)?summ[ae]|suma?|somme"
    r"|gesamt|(?:gesamt)?ergebnis|razem|celkem|toplam|итого)\b|[合小総总][計计]"
)
_MEAN = re.compile(rf"(?<![a-z])(?:{_MEANS})(?![a-z])")
_TITLE = re.compile(f"{_SUM.pattern}|{_MEAN.pattern}")
_SHORT_SUM = re.compile(rf"^(?:\w+ )?(?:{_SUM.pattern})(?: \w+)?:?$")
# The margins of a pivot table are called All.
_LOOSE_TITLE = re.compile(rf"{_TITLE.pattern}|^(?:over)?all(?: \w+)?$", re.MULTILINE)
# Every title has one of these in it, and they are far quicker to look for.
_STEMS = f"tota|sum|somme|gesamt|ergebnis|razem|celkem|toplam|итого|計|计|{_MEANS}".split("|")
_STEMS += ["\nall", "overall"]
_LONGEST_TITLE = 80
_MAX_LEVELS = 4  # of summaries that follow each other


class Suspects(NamedTuple):
    """Rows that may be summaries."""

    rows: Indices
    titles: Indices  # a code for each row's title. Those that occur once, as `East Total`, share 0
    of_means: Mask


def find_totals(sheet: Sheet, hints: Hints) -> tuple[Indices, Indices]:
    """The rows that are proven to sum up others, and the rows that only their title says so of."""
    none: Indices = np.empty(0, np.intp)
    if sheet.height < 3:
        return none, none
    columns = _title_columns(sheet)
    proofs = (_proven(sheet, each) for each in _suspects(sheet, columns, hints) if each.rows.size)
    proven = next(filter(len, proofs), none)
    if sheet.height - 1 not in proven and _ends_with_sums(sheet, proven):
        proven = np.append(proven, sheet.height - 1)
    titled = _titled(sheet, columns, _SHORT_SUM, hints).rows if columns else none
    return proven, np.setdiff1d(titled, proven)


def _title_columns(sheet: Sheet) -> list[int]:
    # A report shows its first subtotal early, or its last one at the end.
    edges = sheet.rows(0, HEAD) + sheet.rows(max(sheet.height - HEAD, HEAD), sheet.height)
    if not _has_title(chain.from_iterable(edges)):
        return []
    return [at for at, cells in enumerate(zip(*edges, strict=True)) if _has_title(cells)]


def _has_title(cells: Iterable[Cell]) -> bool:
    joined = "\n".join(["", *(cell for cell in cells if isinstance(cell, str))]).lower()
    return any(map(joined.__contains__, _STEMS)) and bool(_LOOSE_TITLE.search(joined))


def _suspects(sheet: Sheet, columns: list[int], hints: Hints) -> Iterator[Suspects]:
    """Ever narrower sets of rows to try: a row of data among them spoils the sums of the others."""
    if columns:
        yield (loose := _titled(sheet, columns, _LOOSE_TITLE, hints))
        if len((strict := _titled(sheet, columns, _TITLE, hints)).rows) < len(loose.rows):
            yield strict
        if strict.titles.any():
            lone = strict.titles == 0
            yield Suspects(strict.rows[lone], strict.titles[lone], strict.of_means[lone])
    # A summary with no title leaves one of the first columns blank.
    last_rows = sheet.rows(sheet.height - 2, sheet.height)
    for at, cells in zip(range(3), zip(*last_rows, strict=True), strict=False):
        if not all(map(text, cells)):
            rows = np.flatnonzero(sheet.column(at).reads(""))
            if 2 < len(rows) < sheet.height / 2:
                yield Suspects(rows, np.zeros_like(rows), np.zeros(len(rows), bool))


def _titled(sheet: Sheet, columns: list[int], pattern: re.Pattern[str], hints: Hints) -> Suspects:
    titles: dict[str, int] = {"": 0}
    codes = np.zeros(sheet.height, np.intp)
    for at in columns:
        cells, rows = sheet.column(at).distinct()
        own = ["" if (t := _title(cell, pattern)) and hints.knows(t) else t for cell in cells]
        numbered = [titles.setdefault(title, len(titles)) for title in own]
        codes = np.maximum(codes, np.array(numbered)[rows])
    rows = np.flatnonzero(codes)
    codes = codes[rows]
    of_means = np.array([bool(_MEAN.search(title)) for title in titles])[codes]
    return Suspects(rows, codes * (np.bincount(codes)[codes] > 1), of_means)


def _title(cell: Cell, pattern: re.Pattern[str]) -> str:
    title = fold(cell) if isinstance(cell, str) and len(cell) <= _LONGEST_TITLE else ""
    return title if pattern.search(title) else ""


def _proven(sheet: Sheet, suspects: Suspects) -> Indices:
    """The suspects that sum up the rows above them, or in a table that starts with one, below."""
    cells = (sheet.column(at).take(suspects.rows).distinct()[0] for at in range(sheet.width))
    columns = [at for at, each in enumerate(cells) if any(map(is_number, each))]
    found = _summing_up((_numbers(sheet, at) for at in columns), suspects, sheet.height)
    if found.size or suspects.rows[0] > 0:
        return found
    last = sheet.height - 1
    upturned = Suspects(last - suspects.rows[::-1], suspects.titles[::-1], suspects.of_means[::-1])
    found = _summing_up((_numbers(sheet, at)[::-1] for at in columns), upturned, sheet.height)
    return last - found[::-1]


def _summing_up(columns: Iterable[Array], suspects: Suspects, height: int) -> Indices:
    """Those whose title mostly stands beside the sums or means of the rows above."""
    rows, titles, of_means = suspects
    at_the_end = rows + np.arange(len(rows), 0, -1) == height
    starts = _group_starts(rows)
    spans = np.array([starts, np.where(at_the_end, 0, starts)])  # its own group, or all above
    telling, sums, fitting, fractions, wrong = np.zeros((5, len(rows)), np.intp)
    for values in columns:
        tells, is_sum, is_mean = _compare(values, rows, spans)
        telling += tells
        sums += tells & is_sum
        fitting += tells & (is_sum | is_mean)
        fractions += tells & (values[rows] % 1 != 0)
        wrong += ~np.isnan(values[rows]) & ~is_sum & ~is_mean
    # A whole number is near a mean too often, as a grade of 3 is among those from 1 to 5.
    are_means = (fitting == telling) & (at_the_end | (fractions > 0))
    right = np.where(of_means, are_means, (sums > 0) & (2 * fitting >= telling))
    # One row may add up by chance, so most with its title must. A group of one proves nothing.
    votes = np.bincount(titles, np.where(right, 1, -1) * (telling > 0))
    return rows.compress((votes[titles] > 0) & ((right & (telling > 0)) | (wrong == 0)))


def _group_starts(rows: Indices) -> Indices:
    """Where the group of each summary begins. One right after another covers a wider group."""
    order = np.arange(len(rows))
    levels = order - np.maximum.accumulate(np.where(np.diff(rows, prepend=-2) > 1, order, 0))
    starts = np.zeros_like(rows)
    for level in range(_MAX_LEVELS):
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
        # Each term was rounded too, as when 33, 33 and 33 make 100.
        of_terms = np.minimum(slack * np.sqrt(counts[rows] - counts[spans]), 0.02 * abs(claimed))
        is_sum = (abs(sums - claimed) <= slack + of_terms).any(axis=0)
        is_mean = (abs(means - claimed) <= slack).any(axis=0)
    return ~np.isnan(claimed) & (claimed != 0) & (claimed != latest), is_sum, is_mean


def _ends_with_sums(sheet: Sheet, proven: Indices) -> bool:
    """Whether two or more numbers in the last row are all sums, whatever title it has to itself."""
    (last,) = sheet.rows(sheet.height - 1, sheet.height)
    words = [at for at, cell in enumerate(last) if amount(cell) is None]
    numbers = [at for at, cell in enumerate(last) if is_number(cell)]
    if len(words) > 1 or len(numbers) < 2 or sheet.height < 5:
        return False
    columns = (np.nan_to_num(np.delete(_numbers(sheet, at), proven)) for at in numbers)
    return all(map(_ends_with_sum, columns)) and not any(
        sheet.column(at).reads(text(last[at])).sum() > 1 for at in words
    )


def _ends_with_sum(values: Array) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        total = values[:-1].sum()
    return int(np.count_nonzero(values[:-1])) > 2 and math.isclose(total, values[-1], rel_tol=1e-4)


def _numbers(sheet: Sheet, position: int) -> Array:
    column = sheet.column(position)
    if (values := column.numbers(sheet.decimal)) is not None:
        return values
    cells, codes = column.distinct()
    read = [settle(n, sheet.decimal or ".") if n else math.nan for n in map(amount, cells)]
    return np.array(read, np.float64)[codes]
