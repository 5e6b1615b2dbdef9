"""A model as named arrays of plain types, for a file, and back.

The type hints are the format. A part is a dataclass or a named tuple whose fields hold arrays,
scalars, parts, tuples of these, or None. `Annotated[Array, "rows", 1]` gives an array's axes, and
within a part, axes of one name have one size. A field with a default may be missing from a file.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import astuple, replace
from functools import cache
from inspect import Parameter, signature
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from core.intervals import intervals
from core.model import LARGEST_SUM, Model, Newcomers, predict, sums
from core.network import Network
from core.objectives import for_classes
from core.table import Array, Column, Indices, Kind, Table

Arrays = Mapping[str, NDArray[Any]]

SCALARS = {bool: "b", int: "i", float: "f", str: "U"}  # with NumPy's letter for each


def to_arrays(model: Model) -> dict[str, NDArray[Any]]:
    return {name: np.asarray(value, order="C") for name, value in _flatten("model", model)}


def from_arrays(arrays: Arrays, file_format: int = 3) -> Model:
    """Rebuild a model. Raise ValueError unless the arrays are complete, consistent and finite."""
    try:
        model: Model = _read(_from_format_1(arrays) if file_format < 2 else arrays, "model", Model)
        if file_format < 3 and model.newcomers:
            model = replace(model, newcomers=_from_format_2(model.newcomers))
        if model.profile:
            suits = model.profile.suits(model.columns, model.objective.classes)
            _require(suits, "model.profile", "is not of these columns")
        cells = np.stack([model.low, model.high, 0 * model.low, np.nan * model.low, model.low])
        z = _try(model, Table(model.columns, cells))
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"The arrays do not make a model: {error}") from error
    if not (np.abs(z) < LARGEST_SUM).all():
        raise ValueError("The arrays hold weights so large that answers are not finite.")
    return model


@np.errstate(over="ignore", invalid="ignore")
def _try(model: Model, table: Table) -> Array:
    """Use each part of a model, as they may not fit together. Return its networks' sums."""
    z = sums(model, table)
    if model.errors:
        intervals(model, table, predict(model, table).answers, 0.5)
    if model.newcomers:
        model.newcomers.among(table)
        z = np.hstack([z, _try(model.newcomers.model, table)])
    return z


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if type(value) is tuple and value and isinstance(value[0], Column):  # there may be thousands
        yield name, json.dumps([astuple(column) for column in value])
    elif isinstance(value, np.ndarray | np.generic | bool | int | float | str):
        yield name, value
    elif type(value) is tuple:
        yield name, len(value)
        for k, each in enumerate(value):
            yield from _flatten(f"{name}.{k}", each)
    elif value is not None:
        yield name, type(value).__name__
        for field, _, _ in _fields(value.__class__):
            yield from _flatten(f"{name}.{field}", getattr(value, field))


def _read(arrays: Arrays, name: str, hint: Any, sizes: dict[str, int] | None = None) -> Any:
    array, origin, choices = arrays[name], get_origin(hint), get_args(hint)
    sizes = {} if sizes is None else sizes
    if hint == tuple[Column, ...]:
        return _columns(json.loads(str(array)))
    if origin is Union:
        named = [each for each in choices if np.array_equal(array, each.__name__)]
        return _read(arrays, name, (named or choices)[0], sizes)
    if origin is Annotated:
        kind, *axes = (each for each in choices if each != ())  # which stands for no axis
        _require(array.ndim == len(axes), name, "has the wrong shape")
        for axis, size in zip(axes, array.shape, strict=True):
            wanted = sizes.setdefault(axis, size) if isinstance(axis, str) else axis
            _require(size == wanted, name, "has the wrong shape")
        return _read(arrays, name, kind)
    if hint in (Array, Indices):
        _require(array.dtype.char in ("ilIL" if hint == Indices else "fd"), name, "has a bad type")
        sound = array >= 0 if hint == Indices else np.isfinite(array)
        # A flag compares with infinity to find a gap.
        _require((sound | (name.endswith("flag_value") & (array > 0))).all(), name, "is unsound")
        return array
    if hint in SCALARS:
        _require(array.dtype.kind == SCALARS[hint] and not array.ndim, name, "has a bad type")
        _require(
            hint is str or (np.isfinite(array) and (hint is float or array >= 0)),
            name,
            "is unsound",
        )
        return array.item()
    if origin is tuple:
        count = _read(arrays, name, int)
        return tuple(_read(arrays, f"{name}.{k}", choices[0]) for k in range(count))
    word = _read(arrays, name, str)
    _require(word in (choices if origin is Literal else [hint.__name__]), name, "is not known")
    if origin is Literal:
        return word
    sizes = {}
    return hint(
        **{
            field: _read(arrays, f"{name}.{field}", kind, sizes)
            for field, kind, required in _fields(hint)
            if required or f"{name}.{field}" in arrays
        }
    )


def _columns(listed: Any) -> tuple[Column, ...]:
    columns = tuple(Column(str(name), kind, int(n), any(more)) for name, kind, n, *more in listed)
    _require(all(column.kind in get_args(Kind) for column in columns), "columns", "has a bad kind")
    return columns


@cache
def _fields(part: Any) -> list[tuple[str, Any, bool]]:
    """Each field's name and type, and whether it lacks a default."""
    hints = get_type_hints(part, include_extras=True)
    fields = signature(part).parameters.values()
    return [(each.name, hints[each.name], each.default is Parameter.empty) for each in fields]


def _from_format_1(old: Arrays) -> Arrays:
    """That format kept a regression's centre, spread, trend and errors together as its scale."""
    depth = sum(name.startswith("weights.") for name in old)
    new: dict[str, Any] = {"encoding": "Encoding", "network": "Network"}
    new |= {"network.weights": depth, "network.biases": depth}
    new |= {"network." * name.startswith(("weights", "biases")) + name: old[name] for name in old}
    if classes := int(old["classes"]):
        new |= _flatten("objective", for_classes(old["loss"].item(), classes))
    else:
        centre, spread = old["scale.centre"], old["scale.spread"]
        new |= {"objective": "SquaredError", "objective.centre": centre, "objective.spread": spread}
        new |= {"trend": old["scale.trend"], "errors": "Errors", "errors.unit": spread or 1.0}
        new["errors.levels"] = old["scale.levels"] + centre / (spread or 1)
        # Its errors had no sign, so they are mirrored.
        sizes, ratios = old["scale.error_sizes"] * (spread > 0), old["scale.error_quantiles"]
        new["errors.shares"] = np.linspace(0, 1, 2 * len(ratios) - 1)
        new["errors.quantiles"] = np.outer(sizes, np.r_[-ratios[:0:-1], 0, ratios[1:]])
    return {"model": np.array("Model")} | {f"model.{name}": np.asarray(new[name]) for name in new}


def _from_format_2(old: Newcomers) -> Newcomers:
    """That format blanked a new id, so the flag for its gap was always 1. It becomes a bias."""
    e, (weights, biases, *_) = old.model.encoding, old.model.network
    flags = e.ramps.stop + np.flatnonzero(e.flag_column == old.column)
    first, bias = weights[0].copy(), biases[0] + weights[0][..., flags].sum(axis=2, keepdims=True)
    first[..., flags] = 0
    network = Network((first, *weights[1:]), (bias, *biases[1:]))
    return old._replace(model=replace(old.model, network=network))


def _require(condition: Any, name: str, complaint: str) -> None:
    if not condition:
        raise ValueError(f"{name!r} {complaint}.")
