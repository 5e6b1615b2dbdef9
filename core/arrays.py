"""A model as named arrays of plain types, for a file, and back."""

import json
from collections.abc import Mapping
from dataclasses import astuple, fields
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from core.encoding import CALENDAR, Encoding
from core.losses import Objective
from core.model import Model, Scale
from core.network import Network
from core.recipe import Activation, Loss
from core.table import Column, Kind

Arrays = Mapping[str, NDArray[Any]]


def to_arrays(model: Model) -> dict[str, NDArray[Any]]:
    arrays: dict[str, Any] = {"activation": model.activation, **model.objective._asdict()}
    arrays |= {"low": model.low, "high": model.high}
    arrays["columns"] = json.dumps([astuple(column)[:3] for column in model.columns])
    for prefix, part in ("encoding", model.encoding), ("scale", model.scale):
        if part is not None:
            arrays |= {f"{prefix}.{f.name}": getattr(part, f.name) for f in fields(part)}
    for layer, (W, b) in enumerate(zip(model.network.weights, model.network.biases, strict=True)):
        arrays |= {f"weights.{layer}": W, f"biases.{layer}": b}
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def from_arrays(arrays: Arrays) -> Model:
    """Rebuild a model. Raise ValueError unless the arrays are complete, consistent and finite."""
    sizes: dict[str, int] = {"1": 1}

    def read(name: str, dtype: type, *axes: str) -> Any:
        """Return an array. Axes that go by the same name must have the same size everywhere."""
        _require(name in arrays, name, "is missing")
        array = arrays[name]
        _require(np.issubdtype(array.dtype, dtype), name, "has the wrong type")
        shape = tuple(map(sizes.setdefault, axes, array.shape))
        _require(array.ndim == len(axes) and array.shape == shape, name, "has the wrong shape")
        if dtype is not np.str_:
            # A flag compares with infinity to find a gap.
            sound = ~np.isnan(array) if name == "encoding.flag_value" else np.isfinite(array)
            _require(sound.all(), name, "is not finite")
        return array

    def choice(name: str, choices: Any) -> Any:
        value = read(name, np.str_).item()
        _require(value in get_args(choices), name, "is not a known choice")
        return value

    def indices(name: str, axis: str, bound: str) -> Any:
        array = read(name, np.int64, axis)
        _require(((array >= 0) & (array < sizes[bound])).all(), name, "points out of range")
        return array

    columns = _columns(read("columns", np.str_).item())
    sizes["columns"] = len(columns)
    low, high = (read(name, np.float64, "columns") for name in ("low", "high"))
    numbers = indices("encoding.numbers", "plain", "columns")
    dates = indices("encoding.dates", "dates", "columns")
    sizes["numbers"] = len(numbers) + CALENDAR * len(dates)
    encoding = Encoding(
        numbers,
        dates,
        read("encoding.centre", np.float64, "numbers", "1"),
        read("encoding.spread", np.float64, "numbers", "1"),
        read("encoding.low", np.float32, "numbers", "1"),
        read("encoding.high", np.float32, "numbers", "1"),
        read("encoding.softness", np.float32),
        indices("encoding.ramp_number", "ramps", "numbers"),
        read("encoding.ramp_start", np.float32, "ramps", "1"),
        read("encoding.ramp_slope", np.float32, "ramps", "1"),
        indices("encoding.flag_column", "flags", "columns"),
        read("encoding.flag_value", np.float64, "flags", "1"),
    )
    _require((encoding.spread > 0).all(), "encoding.spread", "is not positive")
    _require(encoding.softness >= 0, "encoding.softness", "is negative")

    objective = Objective(choice("loss", Loss), int(read("classes", np.int64)))
    _require(objective.classes == 0 or objective.classes > 1, "classes", "is not a count")
    depth = max(1, sum(name.startswith("weights.") for name in arrays))
    sizes |= {"layer 0": len(encoding.sources), f"layer {depth}": objective.outputs}
    layers = [(k, "members", f"layer {k + 1}") for k in range(depth)]
    network = Network(
        tuple(read(f"weights.{k}", np.float32, *axes, f"layer {k}") for k, *axes in layers),
        tuple(read(f"biases.{k}", np.float32, *axes, "1") for k, *axes in layers),
    )
    _require(all(W.size for W in network.weights), "weights", "is empty")

    scale = None
    if not objective.classes:
        scale = Scale(
            read("scale.centre", np.float64),
            read("scale.spread", np.float64),
            read("scale.trend", np.float32, "numbers"),
            read("scale.levels", np.float64, "levels"),
            read("scale.error_sizes", np.float64, "levels"),
            read("scale.error_quantiles", np.float64, "quantiles"),
        )
        _require(sizes["levels"] and sizes["quantiles"], "scale", "is empty")
    activation = choice("activation", Activation)
    return Model(columns, encoding, network, activation, objective, low, high, scale)


def _columns(text: str) -> tuple[Column, ...]:
    try:
        columns = tuple(Column(str(name), kind, int(n)) for name, kind, n in json.loads(text))
    except (TypeError, OverflowError, RecursionError) as error:
        raise ValueError("The array 'columns' does not list columns.") from error
    _require(all(column.kind in get_args(Kind) for column in columns), "columns", "has a bad kind")
    return columns


def _require(condition: Any, name: str, complaint: str) -> None:
    if not condition:
        raise ValueError(f"The array {name!r} {complaint}.")
