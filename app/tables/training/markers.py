"""Piles in a target that may not be real: a marker such as -999 for "missing", or a cap."""

import json
import re

import numpy as np

from app.errors import BadInput
from app.tables.cells.spelling import quote
from app.tables.column import RawColumn
from core.table import Array

_MARKER = re.compile(r"-200|-999\.25|(?:-99|999)9*(?:\.9+)?")
_ENDS = 3  # how many of the lowest and of the highest values may be markers
_FEWEST_FOR_A_CAP = 20  # different values


def refuse_markers(name: str, values: Array, known: tuple[object, ...]) -> None:
    """Ask about a pile at a classic marker that lies far from all else. `known` are gaps."""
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
    if len(distinct) > _FEWEST_FOR_A_CAP and counts[-1] >= max(
        len(values) / 200, 5 * counts[-6:-1].mean()
    ):
        message = (
            f"has {counts[-1]:,} rows at its highest value, {quote(float(distinct[-1]))}, which "
            'looks like a cap and is learnt as it is. If it means "missing", name it in `gaps`'
        )
        column.warn("capped_target", message, count=int(counts[-1]))
