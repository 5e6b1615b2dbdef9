"""A model as one ONNX graph, from raw cells to labels. It mirrors `core.predict`, step by step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

import core
from app.errors import BadInput
from app.tables.schema import Label
from core.encoding import GAP
from core.objectives import Sigmoids, SquaredError
from core.table import UNSEEN, Array

OUTPUTS = ("predictions", "probabilities")
FLOAT, DOUBLE, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.STRING


class Graph:
    """Collects nodes. Calling it adds one, and returns the name of its result."""

    def __init__(self, input_names: Sequence[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []
        self._taken = {"", *input_names, *OUTPUTS}

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """An operand is the name of an earlier result, or else a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        result = self._unique(f"{operator}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def input(self, name: str, element: int, width: int) -> str:
        if name in ("", *OUTPUTS):  # inputs and outputs share one namespace
            name = self._unique(name)
        self.inputs.append(helper.make_tensor_value_info(name, element, ["rows", width]))
        return name

    def output(self, name: str, result: str, element: int, *widths: int) -> None:
        self.nodes.append(helper.make_node("Identity", [result], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, element, ["rows", *widths]))

    def serialise(self) -> bytes:
        graph = helper.make_graph(self.nodes, "moonfit", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=8, producer_name="moonfit"
        )
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        name = self._unique(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _unique(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def export(
    model: core.Model, categories: Mapping[str, Sequence[str]], classes: Sequence[Label] | None
) -> bytes:
    """`categories` lists each category column's strings in the order of their codes."""
    for column in model.columns:
        if column.kind == "date":
            raise BadInput(
                "date_column",
                f"ONNX export does not cover dates, and column {column.name!r} is one."
                " Train without it, or give it as a number.",
                column=column.name,
            )
    g = Graph([column.name for column in model.columns])
    answers = _answers(g, model, cells := _cells(g, model, categories))
    if model.newcomers:
        position, ids, theirs = model.newcomers
        known = _is_among(g, g("Gather", cells, position), ids)
        known = g("Unsqueeze", known, [1]) if model.objective.classes else known
        blanked = g("Where", np.arange(len(model.columns))[:, None] == position, np.nan, cells)
        answers = g("Where", known, answers, _answers(g, theirs, blanked))
    if model.objective.classes:
        _classify(g, answers, classes or range(model.objective.classes))
    else:
        g.output("predictions", answers, DOUBLE)
    return g.serialise()


def _answers(g: Graph, model: core.Model, cells: str) -> str:
    """Return (rows, classes) probabilities, or a number for each row."""
    inputs, overshoot = _encode(g, model, cells)
    sums, objective = _network(g, model, inputs), model.objective
    if not isinstance(objective, SquaredError):
        return _probabilities(g, model, sums)
    if overshoot and model.trend is not None:
        sums = g("Add", sums, g("MatMul", model.trend[None], overshoot))
    output = g("Cast", g("Squeeze", sums, [0]), to=DOUBLE)
    return g("Add", g("Mul", output, objective.spread), objective.centre)


def _is_among(g: Graph, ids: str, known: Array) -> str:
    """Look each id up in a table that maps the known to themselves, and the rest to one of them."""
    keys = np.unique(known.clip(-(2**53), 2**53).astype(np.int64)).tolist()
    table = {"keys_int64s": keys, "values_int64s": keys, "default_int64": keys[0]}
    found = g("LabelEncoder", g("Cast", ids, to=TensorProto.INT64), domain="ai.onnx.ml", **table)
    return g("Equal", g("Cast", found, to=DOUBLE), ids)


def _cells(g: Graph, model: core.Model, categories: Mapping[str, Sequence[str]]) -> str:
    """Declare the inputs, and join them as (columns, rows) doubles."""
    e = model.encoding
    # Single precision cannot hold a timestamp to the second, nor a very large or small unit.
    blurred = (np.abs(e.centre) / 1e5 > e.spread) | (np.abs(np.log10(e.spread)) > 30)
    doubles = set(e.numbers[blurred[:, 0]].tolist())
    if model.newcomers and np.abs(model.newcomers.known).max() >= 2**24:  # nor a long id
        doubles.add(model.newcomers.column)
    if len(e.numbers) == len(model.columns):
        parts = [g.input("X", DOUBLE if doubles else FLOAT, len(model.columns))]
    else:
        parts = [
            _codes(g, g.input(column.name, STRING, 1), categories[column.name])
            if column.kind == "category"
            else g.input(column.name, DOUBLE if j in doubles else FLOAT, 1)
            for j, column in enumerate(model.columns)
        ]
    return g("Transpose", g("Concat", *(g("Cast", part, to=DOUBLE) for part in parts), axis=1))


def _codes(g: Graph, strings: str, categories: Sequence[str]) -> str:
    codes = {name: float(code) for code, name in enumerate(categories)} | {"": np.nan}
    return g(
        "LabelEncoder",
        strings,
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_floats=list(codes.values()),
        default_float=float(UNSEEN),
    )


def _encode(g: Graph, model: core.Model, cells: str) -> tuple[str, str | None]:
    """Return the network's inputs, and how far each number lies past its training range."""
    e, zero, one = model.encoding, np.float32(0), np.float32(1)
    parts, overshoot = [], None
    if len(e.numbers):
        z = g(
            "Cast", g("Div", g("Sub", g("Gather", cells, e.numbers), e.centre), e.spread), to=FLOAT
        )
        z = g("Where", g("IsNaN", z), zero, z)
        inside, width = g("Min", g("Max", z, e.low), e.high), e.high - e.low
        overshoot = g("Min", g("Max", g("Sub", z, inside), -width), width)
        square = g("Mul", g("Mul", e.softness, inside), inside)
        parts.append(g("Div", inside, g("Sqrt", g("Add", one, square))))
    if len(e.ramp_number):
        shifted = g("Sub", g("Gather", parts[0], e.ramp_number), e.ramp_start)
        parts.append(g("Clip", g("Mul", shifted, e.ramp_slope), zero, one))
    if len(e.flag_column):
        keys = g("Gather", g("Where", g("IsNaN", cells), GAP, cells), e.flag_column)
        parts.append(g("Cast", g("Equal", keys, e.flag_value), to=FLOAT))
    return g("Concat", *parts, axis=0), overshoot


def _network(g: Graph, model: core.Model, a: str) -> str:
    weights, biases, _ = model.network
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


def _classify(g: Graph, probabilities: str, classes: Sequence[Label]) -> None:
    labels = np.array(classes)
    if labels.dtype.kind in "UO":  # text, or whole numbers too large for 64 bits
        labels = np.array([str(label) for label in classes], object)
    best = g("Gather", labels, g("ArgMax", probabilities, axis=1, keepdims=0))
    g.output("predictions", best, helper.np_dtype_to_tensor_dtype(labels.dtype))
    g.output("probabilities", probabilities, FLOAT, len(classes))
