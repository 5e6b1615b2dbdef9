"""A request in the Open Inference Protocol (V2): its tensors, as JSON or binary, to a sheet."""

import math
import re
import struct
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt
from simdjson import Array

from app import tables
from app.errors import BadInput
from app.handlers.payload import Payload, members, parse_json, plain_cells, plain_options, validate
from app.limits import Limits
from app.tables.sheet import Header
from app.tables.sizes import check_size

HEADER_LENGTH = "Inference-Header-Content-Length"
DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype("?"),
    "BYTES": np.dtype("O"),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
TEXT_LENGTH = struct.Struct("<I")
TEXT_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN')


class Parameters(BaseModel):
    """Those that moonfit acts on. Clients add others of their own, which are let through."""

    binary_data_size: NonNegativeInt | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    classification: NonNegativeInt = Field(0, description="Give this many likeliest classes.")


NO_PARAMETERS = Parameters()
Given = Annotated[
    Parameters,
    BeforeValidator(lambda given: given or {}),
    Field(default_factory=lambda: NO_PARAMETERS),
]


class RequestInput(BaseModel):
    name: str
    shape: list[Annotated[int, Field(ge=1)]] = Field(min_length=1, max_length=2)
    datatype: str = Field(json_schema_extra={"enum": list(DTYPES)})
    parameters: Given
    data: Any = Field(None, description="Row-major, flat or nested; left out when sent as binary.")


class RequestedOutput(BaseModel):
    name: str
    parameters: Given


class InferRequest(BaseModel):
    id: str | None = None
    parameters: Given
    inputs: list[RequestInput] = Field(min_length=1)
    outputs: list[RequestedOutput] | None = None


def read_tensors(
    payload: Payload, schema: tables.Schema, limits: Limits
) -> tuple[InferRequest, tables.Sheet]:
    body = payload.read()
    declared = payload.json_length or str(len(body))
    if not (declared.isdecimal() and len(declared) < 12 and int(declared) <= len(body)):
        raise BadInput("bad_tensor", f"{HEADER_LENGTH} must be the length of the body's JSON.")
    request = _parse_request(body[: int(declared)], limits)
    binary = memoryview(body)[int(declared) :]
    shapes = [tensor.shape for tensor in request.inputs]
    check_size(max(shape[0] for shape in shapes), sum(math.prod(s[1:]) for s in shapes), limits)
    arrays = {}
    for tensor in request.inputs:
        size = tensor.parameters.binary_data_size
        arrays[tensor.name] = _decode(tensor, None if size is None else binary[:size])
        binary = binary[size or 0 :]
    if len(binary) or len(arrays) < len(request.inputs):
        raise BadInput("bad_tensor", "An input is given twice, or binary data is left over.")
    return request, _sheet(arrays, schema)


def _parse_request(header: bytes, limits: Limits) -> InferRequest:
    """Validate all but the tensors' data, which stays unparsed."""
    if b"NaN" in header:  # as Python writes a missing value, and so Triton's client does
        header = TEXT_OR_NAN.sub(lambda found: found[1] or b"null", header)
    fields = members(parse_json(header))
    inputs = fields.pop("inputs") if isinstance(fields.get("inputs"), Array) else None
    request = plain_options(fields)
    if inputs is not None:
        check_size(1, len(inputs) or 1, limits)
        request["inputs"] = [plain_options(members(t), but="data") for t in inputs]
    return validate(InferRequest, request)


def _decode(tensor: RequestInput, binary: memoryview | None) -> NDArray[Any]:
    if (dtype := DTYPES.get(tensor.datatype)) is None:
        raise BadInput("bad_tensor", f"A tensor's datatype must be one of {', '.join(DTYPES)}.")
    try:
        if binary is None:
            return _from_json(tensor.data, math.prod(tensor.shape)).reshape(tensor.shape)
        if tensor.datatype == "BYTES":
            return np.array(_texts(binary, math.prod(tensor.shape)), object).reshape(tensor.shape)
        return np.frombuffer(binary, dtype).reshape(tensor.shape)
    except ValueError, struct.error:
        raise BadInput(
            "bad_tensor",
            f"The data of input {tensor.name[:64]!r} is not {math.prod(tensor.shape)} values of "
            f"{tensor.datatype}, as its shape {tensor.shape} says.",
        ) from None


def _from_json(data: Any, count: int) -> NDArray[Any]:
    if not isinstance(data, Array) or not 0 < len(data) <= count:
        raise ValueError("no data, or too much")
    if not isinstance(data[0], Array):
        with suppress(TypeError):  # text, booleans or nulls
            return np.frombuffer(data.as_buffer(of_type="d"))
        return np.fromiter(plain_cells(data), object)
    if len({len(row) if isinstance(row, Array) else None for row in data}) > 1:
        raise ValueError("the rows differ in length")
    return np.fromiter(plain_cells(chain.from_iterable(cast(Any, data))), object)


def _texts(binary: memoryview, count: int) -> list[str]:
    texts, end = [], 0
    for _ in range(count):
        start = end + TEXT_LENGTH.size
        end = start + TEXT_LENGTH.unpack_from(binary, end)[0]
        texts.append(str(binary[start:end], "utf-8"))
    if end != len(binary):
        raise ValueError("the texts end before their bytes do, or after")
    return texts


def _sheet(arrays: dict[str, NDArray[Any]], schema: tables.Schema) -> tables.Sheet:
    (name, first), *others = arrays.items()
    if not others and (name == "X" or first.size > len(first) or not _is_a_column(name, schema)):
        is_one_row = first.ndim == 1 and len(schema.columns) > 1
        return tables.from_matrix(first.reshape(1 if is_one_row else len(first), -1))
    if any(array.size != len(array) or len(array) != len(first) for array in arrays.values()):
        raise BadInput(
            "bad_tensor",
            "Send one tensor X of shape [rows, features], or one of shape [rows] for each column.",
        )
    return tables.from_columns({name: array.ravel() for name, array in arrays.items()})


def _is_a_column(name: str, schema: tables.Schema) -> bool:
    return Header([feature.name for feature in schema.inputs]).find(name) is not None
