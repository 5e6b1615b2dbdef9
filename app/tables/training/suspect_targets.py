"""Numbers that may be no real target: markers of missing values, a cap, or ids."""

import json
import re

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import name_words, quote
from app.tables.column import RawColumn
from core.table import Array

_ID_NAME = re.compile(r"\b(id|key|number|no|nr)$")
_MARKER = re.compile(r"-200|-999\.25|(?:-99|999)9*(?:\.9+)?")
_ENDS = 3  # how many of the lowest and of the highest values may be markers
_MIN_FOR_A_CAP = 20  # different values


def refuse_markers(name: str, values: Array, known: tuple[object, ...]) -> None:
    """Ask about a pile at a sentinel, such as -999, far from all else. `known` mean missing."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ends = np.unique([*distinct[counts > 1][:_ENDS], *distinct[counts > 1][-_ENDS:]])
    suspects = [value for value in ends.tolist() if _MARKER.fullmatch(f"{value:.12g}")]
    if len(rest := np.setdiff1d(distinct, suspects)) < 2:
        return
    low, high = float(rest[0]), float(rest[-1])
    markers = [
        int(value) if value.is_integer() else value
        for value in suspects
        if max(low - value, value - high) > high - low or value < 0 <= low
    ]
    if markers:
        missing, real = {name: [*known, *markers]}, {name: [*known]}
        raise BadInput(
            "ambiguous_target",
            f"The target {quote(name)} is {quote(*markers)} in {np.isin(values, markers).sum():,} "
            f"rows, and otherwise lies from {low:g} to {high:g}. If that means missing, send "
            f"`gaps: {json.dumps(missing, ensure_ascii=False)}` to leave those rows out. If it is "
            f"real, send `gaps: {json.dumps(real, ensure_ascii=False)}`.",
            column=name,
            choices=[{"gaps": missing}, {"gaps": real}],
        )


def warn_of_cap(column: RawColumn, values: Array) -> None:
    """Point out rows that pile up at the highest value, as they do nowhere near it."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) > _MIN_FOR_A_CAP and counts[-1] >= max(
        len(values) / 200, 5 * counts[-6:-1].mean()
    ):
        message = (
            f"has {counts[-1]:,} rows at its highest value, {quote(float(distinct[-1]))}, which "
            'looks like a cap and is learnt as it is. If it means "missing", name it in `gaps`'
        )
        column.warn("capped_target", message, count=int(counts[-1]))


def warn_of_id(column: RawColumn, values: Array) -> None:
    """Whole numbers that all differ are ids if they leave few out, or if their name says so."""
    if len(values) < _MIN_FOR_A_CAP or (values[:99] % 1).any() or (values % 1).any():
        return
    is_likely = np.ptp(values) < 2 * len(values) or _ID_NAME.search(name_words(column.name))
    if is_likely and len(np.unique(values)) == len(values):
        message = (
            "looks like an id: each row has a whole number of its own. Choose another `target`"
        )
        column.warn("target_is_id", message)
