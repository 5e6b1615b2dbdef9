"""A model as one ONNX graph, from raw cells to labels. It mirrors `core.predict`, step by step."""

from collections.abc import Sequence

import numpy as np
from onnx import helper

import core
from app.errors import BadInput
from app.onnx.graph import DOUBLE, FLOAT, Graph
from app.onnx.inputs import encode, find, read_cells
from app.tables.schema import Feature, Label
from core.losses import Poisson, Sigmoids, SquaredError


def export(
    model: core.Model,
    features: Sequence[Feature],
    classes: Sequence[Label] | None,
    positive: int = 1,
    threshold: float | None = None,
) -> bytes:
    """`features` describe the model's columns."""
    if model.history:
        raise BadInput("no_onnx_forecast", "ONNX export does not cover forecasters.")
    for feature in features:
        if feature.kind == "text":
            raise BadInput(
                "text_column",
                f"ONNX export does not cover text, and column {feature.name!r} holds some."
                " Train with `ignore` naming it.",
                column=feature.name,
            )
    g = Graph([feature.name for feature in features])
    cells = read_cells(g, model, features)
    predictions = _predictions(g, model, cells)
    if model.cold_start:
        position, ids, theirs = model.cold_start
        known = g("Less", find(g, ids, g("Gather", cells, position)), len(ids))
        known = g("Unsqueeze", known, [1]) if model.objective.classes else known
        predictions = g("Where", known, predictions, _predictions(g, theirs, cells))
    if model.objective.classes:
        _classify(g, predictions, classes or range(model.objective.classes), positive, threshold)
    else:
        g.output("predictions", predictions, DOUBLE)
    return g.serialise()


def _predictions(g: Graph, model: core.Model, cells: str) -> str:
    """Return (rows, classes) probabilities, or a number for each row."""
    inputs, overshoot = encode(g, model.encoding, cells)
    sums = _network(g, model, inputs)
    if overshoot and model.trend is not None:
        sums = g("Add", sums, _onward(g, model, g("MatMul", model.trend[None], overshoot)))
    if not isinstance(model.objective, SquaredError | Poisson):
        return _probabilities(g, model, sums)
    number = _number(g, model.objective, g("Cast", g("Squeeze", sums, [0]), to=DOUBLE))
    if model.exposure is None:
        return number
    return g("Mul", number, g("Max", g("Gather", cells, model.exposure), 0.0))


def _onward(g: Graph, model: core.Model, rise: str) -> str:
    if not isinstance(model.objective, Poisson):
        return rise
    spread, zero, one = np.array([model.objective.spread, 0, 1], np.float32)
    straight = g("Div", g("Log", g("Add", g("Mul", g("Max", rise, zero), spread), one)), spread)
    return g("Min", rise, straight)


def _number(g: Graph, objective: SquaredError | Poisson, z: str) -> str:
    if isinstance(objective, Poisson):
        exponent = g("Clip", g("Mul", z, objective.spread), *objective.REACH)
        return g("Mul", g("Exp", exponent), objective.mean)
    return g("Max", g("Add", g("Mul", z, objective.spread), objective.centre), objective.floor)


def _network(g: Graph, model: core.Model, a: str) -> str:
    weights, biases, *_ = model.network
    for layer, (W, b) in enumerate(zip(weights, biases, strict=True)):
        if layer:
            a = g(model.activation.capitalize(), a)
        a = g("Add", g("MatMul", W, a), b)
    return g("ReduceSum", a, [0], keepdims=0)


def _probabilities(g: Graph, model: core.Model, sums: str) -> str:
    z = g("Transpose", sums)
    if model.objective.classes == 2:
        y = g("Sigmoid", z)
        return g("Concat", g("Sub", np.float32(1), y), y, axis=1)
    if isinstance(model.objective, Sigmoids):
        # Sigmoids over their sum, as a softmax of log sigmoid(z), which is exact far below zero.
        return g("Softmax", g("Neg", g("Softplus", g("Neg", z))))
    return g("Softmax", z)


def _classify(
    g: Graph, probabilities: str, classes: Sequence[Label], positive: int, threshold: float | None
) -> None:
    labels = np.array(classes)
    if labels.dtype.kind in "UO":  # text, or whole numbers too large for 64 bits
        labels = np.array([str(label) for label in classes], object)
    chosen = g("ArgMax", probabilities, axis=1, keepdims=0)
    if threshold is not None:
        chance = g("Gather", probabilities, positive, axis=1)
        chosen = g(
            "Where", g("GreaterOrEqual", chance, np.float32(threshold)), positive, 1 - positive
        )
    best = g("Gather", labels, chosen)
    g.output("predictions", best, helper.np_dtype_to_tensor_dtype(labels.dtype))
    g.output("probabilities", probabilities, FLOAT, len(classes))
