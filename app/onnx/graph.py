"""Building an ONNX graph by calling its operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

OUTPUTS = ("predictions", "probabilities")
FLOAT, DOUBLE, STRING = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.STRING
INT64 = TensorProto.INT64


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

    def look_up(self, keys: str, **mapping: Any) -> str:
        return self("LabelEncoder", keys, domain="ai.onnx.ml", **mapping)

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
