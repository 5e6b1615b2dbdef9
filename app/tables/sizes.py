"""The limits on a table's size."""

from app.errors import BadInput, TooLarge
from app.limits import Limits
from app.tables.sheet import no_rows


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


def _too_many(what: str, count: int, limit: int) -> BadInput:
    return BadInput(
        f"too_many_{what}",
        f"The table has at least {count:,} {what}, past the limit of {limit:,} "
        f"(MOONFIT_MAX_{what.upper()}). Send fewer, or raise the limit.",
    )
