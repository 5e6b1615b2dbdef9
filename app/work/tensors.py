"""Inference in the Open Inference Protocol (V2), with its binary tensor extension."""

import math
import struct
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt
from simdjson import Array

import core
from app import tables
from app.errors import BadInput
from app.limits import Limits
from app.store.modelfile import Loaded
from app.tables.sheet import check_size
from app.work.payload import Payload, members, parse_json, plain, validate
from app.work.predicting import Reply, Rows, outputs, to_json, warnings_of

HEADER_LENGTH = "Inference-Header-Content-Length"
DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype("?"),
    "BYTES": np.dtype("O"),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
LABEL_DATATYPES = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
TEXT_LENGTH = struct.Struct("<I")


class Parameters(BaseModel):
    """Those that moonfit acts on. Clients add others of their own, which are let through."""

    binary_data_size: NonNegativeInt | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False


class Input(BaseModel):
    name: str
    shape: list[Annotated[int, Field(ge=1)]] = Field(min_length=1, max_length=2)
    datatype: str = Field(json_schema_extra={"enum": list(DTYPES)})
    parameters: Parameters | None = None
    data: Any = Field(None, description="Row-major, flat or nested; left out when sent as binary.")


class Output(BaseModel):
    name: str
    parameters: Parameters | None = None


class InferRequest(BaseModel):
    id: str | None = None
    parameters: Parameters | None = None
    inputs: list[Input] = Field(min_length=1)
    outputs: list[Output] | None = None

    def binary_by_output(self, offered: list[str]) -> dict[str, bool]:
        """The outputs to send, and for each whether to send it as binary."""
        default = bool(self.parameters and self.parameters.binary_data_output)
        wanted = {}
        for output in self.outputs or ():
            if output.name not in offered:
                raise BadInput("unknown_output", f"This model's outputs are {', '.join(offered)}.")
            own = output.parameters and output.parameters.binary_data
            wanted[output.name] = default if own is None else bool(own)
        return wanted or dict.fromkeys(offered, default)


def input_metadata(schema: tables.Schema) -> list[dict[str, Any]]:
    if all(column.kind == "number" for column in schema.columns):
        return [{"name": "X", "datatype": "FP64", "shape": [-1, len(schema.columns)]}]
    return [
        {"name": c.name, "datatype": "FP64" if c.kind == "number" else "BYTES", "shape": [-1]}
        for c in schema.columns
    ]


def output_metadata(schema: tables.Schema) -> list[dict[str, Any]]:
    if not schema.classes:
        return [{"name": "predictions", "datatype": "FP64", "shape": [-1]}]
    kinds = {type(label) for label in schema.classes}
    labels = LABEL_DATATYPES[kinds.pop() if len(kinds) == 1 else float]
    return [
        {"name": "predictions", "datatype": labels, "shape": [-1]},
        {"name": "probabilities", "datatype": "FP32", "shape": [-1, len(schema.classes)]},
    ]


@dataclass(slots=True)
class Infer:
    header_length: str | None
    request: InferRequest | None = None

    def read(self, payload: Payload, schema: tables.Schema, limits: Limits) -> Rows:
        header, binary = self._split(payload.read())
        request = _parse_request(header)
        shapes = [tensor.shape for tensor in request.inputs]
        check_size(max(shape[0] for shape in shapes), sum(math.prod(s[1:]) for s in shapes), limits)
        arrays = {}
        for tensor in request.inputs:
            size = tensor.parameters.binary_data_size if tensor.parameters else None
            arrays[tensor.name] = _decode(tensor, None if size is None else binary[:size])
            binary = binary[size or 0 :]
        if len(binary) or len(arrays) < len(request.inputs):
            raise BadInput("bad_tensor", "An input is given twice, or binary data is left over.")
        rows = Rows.of(_sheet(arrays, schema), schema)
        self.request = request
        return rows

    def reply(self, loaded: Loaded, rows: Rows, prediction: core.Prediction) -> Reply:
        assert self.request is not None
        values = outputs(loaded.trained, prediction)
        datatypes = {o["name"]: o["datatype"] for o in output_metadata(loaded.trained.schema)}
        tensors, blobs = [], []
        for name, binary in self.request.binary_by_output(list(datatypes)).items():
            array = np.asarray(values[name], DTYPES[datatypes[name]])
            tensor: dict[str, Any] = {
                "name": name,
                "datatype": datatypes[name],
                "shape": array.shape,
            }
            if binary:
                blobs.append(_to_bytes(array))
                tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
            else:
                tensor["data"] = array.tolist() if array.dtype == object else array.ravel()
            tensors.append(tensor)
        reply: dict[str, Any] = {
            "model_name": loaded.name,
            "model_version": str(loaded.version),
            "outputs": tensors,
        }
        if self.request.id is not None:
            reply["id"] = self.request.id
        if warnings := [notice.to_json() for notice in warnings_of(rows, prediction)]:
            reply["parameters"] = {"warnings": to_json(warnings).decode()}  # values must be scalars
        header = to_json(reply)
        if not blobs:
            return Reply(header)
        lengths = {HEADER_LENGTH: str(len(header))}
        return Reply(b"".join([header, *blobs]), "application/octet-stream", lengths)

    def _split(self, body: bytes) -> tuple[bytes, memoryview]:
        declared = self.header_length or str(len(body))
        if not (declared.isdecimal() and len(declared) < 12 and int(declared) <= len(body)):
            raise BadInput("bad_tensor", f"{HEADER_LENGTH} must be the length of the body's JSON.")
        return body[: int(declared)], memoryview(body)[int(declared) :]


def _parse_request(header: bytes) -> InferRequest:
    """Validate all but the tensors' data, which stays unparsed."""
    fields = members(parse_json(header))
    if isinstance(fields.get("inputs"), Array):
        fields["inputs"] = [
            {key: value if key == "data" else plain(value) for key, value in members(t).items()}
            for t in fields["inputs"]
        ]
    return validate(InferRequest, {key: plain(value) for key, value in fields.items()})


def _decode(tensor: Input, binary: memoryview | None) -> NDArray[Any]:
    if (dtype := DTYPES.get(tensor.datatype)) is None:
        raise BadInput("bad_tensor", f"A tensor's datatype must be one of {', '.join(DTYPES)}.")
    try:
        if binary is None:
            return _from_json(tensor.data).reshape(tensor.shape)
        if tensor.datatype == "BYTES":
            return np.array(_texts(binary), object).reshape(tensor.shape)
        return np.frombuffer(binary, dtype).reshape(tensor.shape)
    except (ValueError, struct.error):
        raise BadInput(
            "bad_tensor",
            f"The data of input {tensor.name[:64]!r} is not {math.prod(tensor.shape)} values of "
            f"{tensor.datatype}, as its shape {tensor.shape} says.",
        ) from None


def _from_json(data: Any) -> NDArray[Any]:
    if not isinstance(data, Array):
        raise ValueError("no data")
    if len(data) and not isinstance(data[0], Array):
        try:
            return np.frombuffer(data.as_buffer(of_type="d"))
        except TypeError:  # text, booleans or gaps
            pass
    return np.array(plain(data), object)


def _texts(binary: memoryview) -> list[str]:
    texts, end = [], 0
    while end < len(binary):
        start = end + TEXT_LENGTH.size
        end = start + TEXT_LENGTH.unpack_from(binary, end)[0]
        texts.append(str(binary[start:end], "utf-8"))
    if end > len(binary):
        raise ValueError("the last text is cut short")
    return texts


def _to_bytes(array: NDArray[Any]) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    return b"".join(TEXT_LENGTH.pack(len(text)) + text for text in map(str.encode, array))


def _sheet(arrays: dict[str, NDArray[Any]], schema: tables.Schema) -> tables.Sheet:
    (name, first), *others = arrays.items()
    if not others and (name == "X" or first.size > len(first)):
        is_one_row = first.ndim == 1 and len(schema.columns) > 1
        return tables.from_matrix(first.reshape(1 if is_one_row else len(first), -1))
    if any(array.size != len(array) or len(array) != len(first) for array in arrays.values()):
        raise BadInput(
            "bad_tensor",
            "Send one tensor X of shape [rows, features], or one of shape [rows] for each column.",
        )
    return tables.from_columns({name: array.ravel() for name, array in arrays.items()})
