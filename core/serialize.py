"""Serialisation: a model as named arrays of plain types, and back.

`PARTS` fixes the name that each class and field has in a file, whatever it is called in Python. The
type hints say what a field holds: an array, a scalar, another part, a tuple of these, or None.
`Annotated[Array, "rows", 1]` gives an array's axes, and within a part, axes of one name have one
size. A field with a default may be missing from a file, so adding one needs no migration.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import astuple
from functools import cache
from inspect import Parameter, signature
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from core import losses
from core.features.encoding import Encoding
from core.features.history import History
from core.features.lookups import Lookup
from core.features.steps import Step
from core.features.text import Tokeniser
from core.intervals import Residuals
from core.model import LARGEST_SUM, ColdStart, FutureResiduals, Model, intervals, predict, sums
from core.network import Network
from core.profile import Histograms, Profile, RowFilter
from core.table import Array, Column, Indices, Kind, Table

Arrays = Mapping[str, NDArray[Any]]

MAY_BE_MISSING = ("history.keys", ".constants", ".recent", ".backtest")
SCALARS = {bool: "b", int: "i", float: "f", str: "U"}  # with NumPy's letter for each


class Part(NamedTuple):
    name: str
    fields: Mapping[str, str]  # from Python's name to the file's


def _part(name: str, same: str = "", **renamed: str) -> Part:
    return Part(name, {field: field for field in same.split()} | renamed)


PARTS: Mapping[type, Part] = {
    Model: _part(
        "Model",
        "columns encoding network activation objective low high trend exposure profile history "
        "quantile_model",
        residuals="errors",
        future="horizon",
        cold_start="newcomers",
        row_filter="seen",
    ),
    Encoding: _part(
        "Encoding",
        "numbers dates centre spread low high softness lookups",
        bin_number="ramp_number",
        bin_start="ramp_start",
        bin_slope="ramp_slope",
        one_hot_column="flag_column",
        one_hot_value="flag_value",
    ),
    Lookup: _part("Lookup", "column keys entries tokeniser holiday share"),
    Tokeniser: _part("Tokeniser", "characters normalises ngrams"),
    Network: _part("Network", "weights biases shortcut"),
    losses.SquaredError: _part("SquaredError", "centre spread floor"),
    losses.Poisson: _part("Poisson", "mean spread"),
    losses.Tweedie: _part("Tweedie", "mean spread"),
    losses.Logistic: _part("Logistic"),
    losses.Softmax: _part("Softmax", "classes"),
    losses.OneSigmoid: _part("OneSigmoid"),
    losses.Sigmoids: _part("Sigmoids", "classes"),
    losses.Pinball: _part("Pinball"),
    History: _part(
        "History",
        "step last_time time key_columns known_columns keys hashes constants usual_known centre "
        "scale features naive naive_error recent backtest floor spread",
    ),
    Step: _part("Step", "length offset slack months first_month weekmask is_date"),
    Residuals: _part("Errors", "unit levels shares quantiles"),
    FutureResiduals: _part("Horizon", "column last", residuals="errors"),
    ColdStart: _part("Newcomers", "column known model"),
    Profile: _part(
        "Profile",
        "columns positive whole",
        references="accounts",
        background_cells="stand_in_cells",
        background_missing="stand_in_gaps",
    ),
    Histograms: _part("Histograms", "counts typical novelty", edges="marks"),
    RowFilter: _part("Seen", "bits last_time"),
}


def to_arrays(model: Model) -> dict[str, NDArray[Any]]:
    return {name: np.asarray(value, order="C") for name, value in _flatten("model", model)}


def from_arrays(arrays: Arrays, file_format: int = 3) -> Model:
    """Rebuild a model. Raise ValueError unless the arrays are complete, consistent and finite."""
    try:
        arrays = _from_format_1(arrays) if file_format < 2 else arrays
        model: Model = _read(_from_format_2(arrays) if file_format < 3 else arrays, "model", Model)
        if model.profile:
            suits = model.profile.suits(model.columns, model.objective.classes)
            _require(suits, "model.profile", "is not of these columns")
        cells = np.stack([model.low, model.high, 0 * model.low, np.nan * model.low, model.low])
        z = _smoke_test(model, Table(model.columns, cells))
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"The arrays do not make a model: {error}") from error
    if not (np.abs(z) < LARGEST_SUM).all():
        raise ValueError("The arrays hold weights so large that answers are not finite.")
    return model


@np.errstate(over="ignore", invalid="ignore")
def _smoke_test(model: Model, table: Table) -> Array:
    """Use each part of a model, as they may not fit together. Return its networks' sums."""
    z = sums(model, table)
    if model.residuals:
        intervals(model, table, predict(model, table).scores, 0.5)
    if model.history:
        future = model.history.rows(model.columns, np.array([0, -1]))
        intervals(model, future, predict(model, future).scores, 0.5)
    if model.cold_start:
        model.cold_start.is_unseen(table)
        z = np.hstack([z, _smoke_test(model.cold_start.model, table)])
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
        part = PARTS[type(value)]
        yield name, part.name
        for field, stored in part.fields.items():
            yield from _flatten(f"{name}.{stored}", getattr(value, field))


def _read(arrays: Arrays, name: str, hint: Any, sizes: dict[str, int] | None = None) -> Any:
    array, origin, choices = arrays[name], get_origin(hint), get_args(hint)
    sizes = {} if sizes is None else sizes
    if hint == tuple[Column, ...]:
        return _columns(json.loads(str(array)))
    if origin is Union:
        named = [each for each in choices if each in PARTS and str(array) == PARTS[each].name]
        return _read(arrays, name, (named or choices)[0], sizes)
    if origin is Annotated:
        kind, *axes = (each for each in choices if each != ())  # which stands for no axis
        _require(array.ndim == len(axes), name, "has the wrong shape")
        for axis, size in zip(axes, array.shape, strict=True):
            wanted = sizes.setdefault(axis, size) if isinstance(axis, str) else axis
            _require(size == wanted, name, "has the wrong shape")
        return _read(arrays, name, kind)
    if hint in (Array, Indices):
        _require(array.dtype.char in ("ilIL" if hint == Indices else "efd"), name, "has a bad type")
        sound = array >= 0 if hint == Indices else np.isfinite(array)
        sound |= name.endswith(MAY_BE_MISSING) and np.isnan(array)
        # A missing indicator compares with infinity.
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
    _require(word in (choices if origin is Literal else [PARTS[hint].name]), name, "is not known")
    if origin is Literal:
        return word
    sizes = {}
    return hint(
        **{
            field: _read(arrays, f"{name}.{stored}", kind, sizes)
            for field, stored, kind, required in _fields(hint)
            if required or f"{name}.{stored}" in arrays
        }
    )


def _columns(listed: Any) -> tuple[Column, ...]:
    columns = tuple(Column(str(name), kind, int(n), any(more)) for name, kind, n, *more in listed)
    _require(all(column.kind in get_args(Kind) for column in columns), "columns", "has a bad kind")
    return columns


@cache
def _fields(part: Any) -> list[tuple[str, str, Any, bool]]:
    """Each field's name, its name in a file, its type, and whether it lacks a default."""
    hints, parameters = get_type_hints(part, include_extras=True), signature(part).parameters
    return [
        (field, stored, hints[field], parameters[field].default is Parameter.empty)
        for field, stored in PARTS[part].fields.items()
    ]


def _from_format_1(old: Arrays) -> Arrays:
    """That format kept a regression's centre, spread, trend and errors together as its scale."""
    depth = sum(name.startswith("weights.") for name in old)
    new: dict[str, Any] = {"encoding": "Encoding", "network": "Network"}
    new |= {"network.weights": depth, "network.biases": depth}
    new |= {"network." * name.startswith(("weights", "biases")) + name: old[name] for name in old}
    if classes := int(old["classes"]):
        new |= _flatten("objective", losses.for_classes(old["loss"].item(), classes))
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


def _from_format_2(old: Arrays) -> Arrays:
    """That format had no tokeniser, and showed the cold-start model every new id as missing."""
    new: dict[str, Any] = dict(old)
    for name in old:
        if name.endswith(".characters") and old[name]:
            tokeniser = name.replace(".characters", ".tokeniser")
            new |= _flatten(tokeniser, Tokeniser(old[name].item(), normalises=False))
    if "model.newcomers" in old:  # the id's missing indicator was always 1, so it becomes a bias
        own = "model.newcomers.model."
        first = len(old[own + "encoding.centre"]) + len(old[own + "encoding.ramp_number"])
        of_id = old[own + "encoding.flag_column"] == old["model.newcomers.column"]
        indicators = first + np.flatnonzero(of_id)
        weights = new[own + "network.weights.0"] = old[own + "network.weights.0"].copy()
        shift = weights[..., indicators].sum(axis=2, keepdims=True)
        new[own + "network.biases.0"] = old[own + "network.biases.0"] + shift
        weights[..., indicators] = 0
    return {name: np.asarray(value) for name, value in new.items()}


def _require(condition: Any, name: str, complaint: str) -> None:
    if not condition:
        raise ValueError(f"{name!r} {complaint}.")
