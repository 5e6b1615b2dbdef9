"""Large CSV files, split by Arrow into the same cells as the standard library would give."""

import csv
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv

from app.tables.cells.amounts import proven_decimal, quantity
from app.tables.cells.spelling import GAPS
from app.tables.formats.arrow_cells import ArrowCells
from app.tables.formats.layout import Heading, fit_row, is_blank
from app.tables.sheet import Cells, Listed, Row, Sheet

_GAPS = [spell(gap) for gap in GAPS for spell in (str.lower, str.upper, str.title)] + ["NaN"]


def read_large(
    data: bytes, separator: str, decimal: str, heading: Heading, sample: list[Row]
) -> Sheet | None:
    """Read the rows under the heading, or give None for a file that is too irregular for Arrow."""
    quoted = b'"' in data
    if not sample or (quoted and data.count(b'"') % 2):  # Arrow lets an open quote pass
        return None
    width = len(heading.names or sample[0])
    if len(sample[0]) != width:
        return None
    names = [str(position) for position in range(width)]
    misfits: dict[int, str] = {}  # rows with another number of cells, by their number

    def pass_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        misfits[row.number] = row.text.replace(separator, "").strip() and row.text
        return "error" if misfits[row.number] else "skip"

    def read(fractions: list[str]) -> pa.Table:
        # The streaming reader holds one raw block at a time, where read_csv holds them all.
        return pyarrow.csv.open_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows_after_names=heading.start,
                block_size=max(2**20, 2**12 * width),
                use_threads=False,  # with threads, a misfit's row number is not known
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=pass_if_blank,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string())
                | dict.fromkeys(fractions, pa.float64()),
                null_values=_GAPS,
                decimal_point=decimal or ".",
            ),
        ).read_all()

    # Fractions take far less room as numbers, unless a later word sends them back to text. The
    # first column stays text, to tell a blank row from one of `NA`.
    columns = zip(*(row for row in sample[:20] if len(row) == width), strict=True)
    fractions = [str(at) for at, cells in enumerate(columns) if at and _is_fraction(cells, decimal)]
    for as_numbers in [fractions, []] if fractions else [[]]:
        with suppress(pa.ArrowInvalid):
            return _sheet(read(as_numbers).columns, heading, list(misfits))
        if any(misfits.values()):
            break
    with suppress(csv.Error):
        for number, line in misfits.items():
            if line and not is_blank(row := next(csv.reader([line], delimiter=separator))):
                fit_row(row, number, heading, width)  # refuses it, unless only blank cells differ
    return None


def _is_fraction(cells: Row, decimal: str) -> bool:
    """Whether these cells are bare numbers, with a decimal mark that cannot be mistaken."""
    bare = Listed(cells).numbers(decimal) is not None
    return bare and bool(proven_decimal(map(quantity, cells)))


def _sheet(arrays: list[pa.ChunkedArray], heading: Heading, skipped: list[int]) -> Sheet:
    height = len(arrays[0])
    lines = np.arange(height + len(skipped)) + heading.start + 1
    lines = np.delete(lines, np.array(skipped, np.intp) - heading.start - 1)
    blank = np.flatnonzero(ArrowCells(arrays[0]).blank())
    for index in range(1, len(arrays)):
        if blank.size:
            blank = blank[ArrowCells(arrays[index]).take(blank).blank()]
    # Fractions move to NumPy one column at a time, so that they are never all held twice.
    columns: list[Cells] = []
    while arrays:
        column = ArrowCells(arrays.pop(0))
        columns.append(column.as_numeric() if column.native else column)
        if column.whole.nbytes > 2**22:
            pa.default_memory_pool().release_unused()
    sheet = Sheet(None, height, len(columns), tuple(columns), lines, typed=False)
    return sheet.take(np.delete(np.arange(sheet.height), blank)) if blank.size else sheet
