"""Large CSV files, split by Arrow into the same cells as the standard library would give."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.csv

from app.tables.cells.amounts import amount, proven_decimal
from app.tables.cells.spelling import MISSING_SPELLINGS, has_padded_fractions, text
from app.tables.formats.arrow import ArrowCells
from app.tables.formats.csv import Dialect
from app.tables.sheet import Cells, Listed, Row, Sheet

_MISSING_CELLS = [
    spell(gap) for gap in MISSING_SPELLINGS for spell in (str.lower, str.upper, str.title)
] + ["NaN"]


def read_regular(data: bytes, dialect: Dialect, start: int, verbatim: bool) -> Sheet | None:
    """Read the rows from `start` on, or give None for a file that is too irregular for Arrow."""
    # Only quotes can hide a line break, and looking out for those takes a core of its own.
    first_line = data.find(b"\n", 0, 2**20) + 1
    quoted = data.find(b'"', first_line) >= 0 or b"\r" in data[: max(first_line - 2, 0)]
    if data.count(b'"', 0, len(data) if quoted else first_line) % 2:
        return None  # Arrow lets an open quote pass
    names, decimal = [str(position) for position in range(dialect.width)], dialect.decimal
    # Empty lines at the very end are no rows.
    tail = data[-(2**16) :]
    end = len(data) - len(tail) + len(tail.rstrip(b"\r\n"))

    def read(fractions: list[str]) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(data)[:end]),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows_after_names=start,
                block_size=max(2**20, 2**12 * dialect.width),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string())
                | dict.fromkeys(fractions, pa.float64()),
                null_values=_MISSING_CELLS,
                decimal_point=decimal or ".",
            ),
        )

    # Fractions take far less room as numbers, unless a later word sends them back to text. The
    # first column stays text, to tell a blank row from one of `NA`.
    columns = zip(*(row for row in dialect.sample[:20] if len(row) == len(names)), strict=True)
    fractions = [str(at) for at, cells in enumerate(columns) if at and _is_fraction(cells, decimal)]
    for as_numbers in [fractions, []] if fractions and not verbatim else [[]]:
        with suppress(pa.ArrowInvalid):
            return _sheet(read(as_numbers).columns)
    return None


def _is_fraction(cells: Row, decimal: str) -> bool:
    """Whether these are bare numbers with an unmistakable mark, and are no codes such as 250.10."""
    bare = Listed(cells).numbers(decimal) is not None
    varied = len({text(cell).rpartition(decimal or ".")[2] for cell in cells}) > len(cells) / 2
    is_code = not varied or has_padded_fractions(cells)
    return bare and not is_code and bool(proven_decimal(map(amount, cells)))


def _sheet(arrays: list[pa.ChunkedArray]) -> Sheet:
    height = len(arrays[0])
    # Fractions move to NumPy one column at a time, so that they are never all held twice.
    columns: list[Cells] = []
    while arrays:
        column = ArrowCells(arrays.pop(0))
        columns.append(column.as_numeric() if column.native else column)
        if column.whole.nbytes > 2**22:
            pa.default_memory_pool().release_unused()
    return Sheet(None, height, len(columns), tuple(columns), typed=False)
