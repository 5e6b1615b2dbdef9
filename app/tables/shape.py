"""Refusing a table for its shape: too large, empty or ragged."""

from collections.abc import Sequence

from app.errors import BadInput, TooLarge
from app.limits import Limits
from app.tables.cells.spelling import Cell, quote


def check_size(height: int, width: int, limits: Limits) -> None:
    if width > limits.max_columns:
        raise _too_many("columns", width, limits.max_columns)
    check_cells(height * width, limits)
    if height > limits.max_rows:
        raise _too_many("rows", height, limits.max_rows)
    if not height or not width:
        raise no_rows()


def check_cells(count: int, limits: Limits) -> None:
    if count > limits.max_cells:
        raise _too_many("cells", count, limits.max_cells)


def check_expanded(size: int, limits: Limits) -> None:
    if size > limits.max_train_bytes:
        raise TooLarge(
            "body_too_large",
            f"The file expands to {size:,} bytes, past the limit of {limits.max_train_bytes:,} "
            "(MOONFIT_MAX_TRAIN_BYTES). Send fewer rows, or raise the limit.",
        )


def no_rows(header: Sequence[Cell] | None = None) -> BadInput:
    found = f"a header, {quote(*header)}, and 0 rows under it" if header else "0 rows with values"
    return BadInput("no_rows", f"The table has {found}. Send at least 1.")


def ragged(row: int, found: int, expected: int) -> BadInput:
    return BadInput(
        "ragged_rows",
        f"Row {row} has {found} values where {expected} are expected. Give every row one value "
        "for each column, and leave a missing one null or empty.",
        row=row,
    )


def _too_many(what: str, count: int, limit: int) -> BadInput:
    return BadInput(
        f"too_many_{what}",
        f"The table has at least {count:,} {what}, past the limit of {limit:,} "
        f"(MOONFIT_MAX_{what.upper()}). Send fewer, or raise the limit.",
    )
