"""From raw cells to the network's inputs, as `core.inputs.encoding` has it."""

from collections.abc import Sequence
from itertools import count

import numpy as np

import core
from app.onnx.graph import DOUBLE, FLOAT, INT64, STRING, Graph
from app.tables.cells.spelling import text
from app.tables.schema import Feature
from core.features.dates import CYCLE, DAY, PARTS, calendar
from core.features.encoding import MISSING, Encoding
from core.table import UNSEEN, Array

WHOLE_FLOATS = 2**24  # single precision holds every whole number up to this


def read_cells(g: Graph, model: core.Model, features: Sequence[Feature]) -> str:
    """Declare the inputs, and join them as (columns, rows) doubles."""
    precise = _needs_doubles(model)
    if all(feature.kind == "number" for feature in features):
        parts = [g.input("X", DOUBLE if precise else FLOAT, len(features))]
    else:
        parts = [
            _codes(g, g.input(feature.name, STRING, 1), feature)
            if feature.kind == "category"
            else g.input(feature.name, DOUBLE if j in precise else FLOAT, 1)
            for j, feature in enumerate(features)
        ]
    cells = g("Concat", *(g("Cast", part, to=DOUBLE) for part in parts), axis=1)
    for k in range(max(len(feature.markers) for feature in features)):
        markers = np.array([(*each.markers[k:], np.nan)[0] for each in features])
        with np.errstate(over="ignore"):  # a single input holds the marker rounded
            for spelling in markers, markers.astype(np.float32).astype(float):
                cells = g("Where", g("Equal", cells, spelling), np.nan, cells)
    return g("Transpose", cells)


def encode(g: Graph, e: Encoding, cells: str) -> tuple[str, str | None]:
    """Return the network's inputs, and how far each number lies past its training range."""
    zero, one = np.float32(0), np.float32(1)
    parts, overshoot = [], None
    if len(e.numbers):
        z = g("Cast", g("Div", g("Sub", _numbers(g, e, cells), e.centre), e.spread), to=FLOAT)
        z = g("Where", g("IsNaN", z), zero, z)
        inside, width = g("Min", g("Max", z, e.low), e.high), e.high - e.low
        overshoot = g("Min", g("Max", g("Sub", z, inside), -width), width)
        square = g("Mul", g("Mul", e.softness, inside), inside)
        parts.append(g("Div", inside, g("Sqrt", g("Add", one, square))))
    if len(e.bin_number):
        shifted = g("Sub", g("Gather", parts[0], e.bin_number), e.bin_start)
        parts.append(g("Clip", g("Mul", shifted, e.bin_slope), zero, one))
    if len(e.one_hot_column):
        keys = g("Gather", g("Where", g("IsNaN", cells), MISSING, cells), e.one_hot_column)
        parts.append(g("Cast", g("Equal", keys, e.one_hot_value), to=FLOAT))
    for lookup in e.lookups:
        keys = g("Gather", cells, lookup.column)
        slots = find(
            g, lookup.keys, _read_calendar(g, lookup.holiday, keys) if lookup.holiday else keys
        )
        parts.append(g("Gather", lookup.entries, slots, axis=1))
    return g("Concat", *parts, axis=0), overshoot


def _needs_doubles(model: core.Model) -> set[int]:
    """Single precision cannot hold a timestamp or a long code, nor a very large or small unit."""
    e = model.encoding
    blurred = (np.abs(e.centre) / 1e5 > e.spread) | (np.abs(np.log10(e.spread)) > 30)
    codes = [(each.column, each.keys) for each in e.lookups]
    codes += [model.cold_start[:2]] if model.cold_start else []
    long = [column for column, keys in codes if np.abs(keys).max() >= WHOLE_FLOATS]
    return {*e.numbers[blurred[: len(e.numbers), 0]].tolist(), *e.dates.tolist(), *long}


def _codes(g: Graph, strings: str, feature: Feature) -> str:
    codes = {name: float(code) for code, name in enumerate(feature.categories)}
    codes |= dict.fromkeys(["", *map(text, feature.gaps)], np.nan)
    return g.look_up(
        strings,
        keys_strings=list(codes),
        values_floats=list(codes.values()),
        default_float=float(UNSEEN),
    )


def _numbers(g: Graph, e: Encoding, cells: str) -> str:
    numbers = g("Gather", cells, e.numbers)
    if not len(e.dates):
        return numbers
    seconds = g("Gather", cells, e.dates)
    time = g("Sub", seconds, g("Mul", g("Floor", g("Div", seconds, DAY)), DAY))
    places = (_read_calendar(g, row, seconds) for row in range(PARTS - 1))
    return g("Concat", numbers, time, *places, axis=0)


def _read_calendar(g: Graph, row: int, seconds: str) -> str:
    days = g("Floor", g("Div", seconds, DAY))
    day = g("Mod", g("Cast", days, to=INT64), CYCLE)
    return g("Add", g("Cast", g("Gather", calendar()[row], day), to=DOUBLE), g("Mul", days, 0.0))


def find(g: Graph, keys: Array, cells: str) -> str:
    """Return each cell's place among some whole numbers, or else their count."""
    whole, unknown = g("Cast", cells, to=INT64), len(keys)
    places = dict(zip(keys.clip(-(2**53), 2**53).astype(np.int64).tolist(), count()))
    slots = g.look_up(
        whole, keys_int64s=list(places), values_int64s=list(places.values()), default_int64=unknown
    )
    return g("Where", g("Equal", g("Cast", whole, to=DOUBLE), cells), slots, unknown)
