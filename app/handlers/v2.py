"""Inference in the Open Inference Protocol (V2): a model's tensors, and the reply."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from app import tables
from app.errors import BadInput
from app.handlers.outputs import Predictions, plain_fields
from app.handlers.payload import Payload
from app.handlers.predict import Rows, Serving, read_rows, warnings_of
from app.handlers.replies import BINARY, Reply, gathered, json_in_parts, to_json
from app.handlers.tensors import (
    DTYPES,
    HEADER_LENGTH,
    NO_PARAMETERS,
    TEXT_LENGTH,
    InferRequest,
    read_tensors,
)
from app.limits import MIB, Limits
from app.store.modelfile import Loaded
from app.tables.formats.write_csv import Values

LABEL_DATATYPES = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
MAX_MIXED_JSON = 64 * MIB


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
class Tensors(Rows):
    request: InferRequest


class Infer(Serving[Tensors]):
    def __init__(self, loaded: Loaded, is_public: bool) -> None:
        self.fields = plain_fields(loaded.trained, loaded.threshold)
        self.datatypes = {o["name"]: o["datatype"] for o in output_metadata(loaded.trained.schema)}
        super().__init__(loaded, self.fields, is_public)

    def read(self, payload: Payload, limits: Limits) -> Tensors:
        request, sheet = read_tensors(payload, self.trained.schema, limits)
        for output in request.outputs or ():
            if output.name not in self.datatypes:
                offered = ", ".join(self.datatypes)
                raise BadInput("unknown_output", f"This model's outputs are {offered}.")
            if output.parameters.classification and not self.trained.schema.classes:
                raise BadInput("invalid_option", "`class_count` is for a model that has classes.")
        rows = read_rows(self.trained, sheet)
        return Tensors(sheet, rows.table, rows.warnings, request)

    def reply(self, rows: Tensors, predictions: Predictions) -> Reply:
        request, tensors, blobs = rows.request, [], []
        asked = {output.name: output.parameters for output in request.outputs or ()}
        for name, parameters in (asked or dict.fromkeys(self.datatypes, NO_PARAMETERS)).items():
            datatype, shape, parts = self._tensor(name, parameters.classification, predictions)
            shape.insert(0, rows.height)
            tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": shape}
            binary = parameters.binary_data
            if request.parameters.binary_data_output if binary is None else binary:
                size = math.prod(shape) * DTYPES[datatype].itemsize
                if datatype == "BYTES":
                    size = sum(len(_to_bytes(part)) for part in parts())
                tensor["parameters"] = {"binary_data_size": size}
                blobs.append(map(_to_bytes, parts()))
            else:
                tensor["data"] = parts()
            tensors.append(tensor)
        reply: dict[str, Any] = {
            "model_name": self.name,
            "model_version": str(self.version),
            "outputs": tensors,
        }
        if request.id is not None:
            reply["id"] = request.id
        warnings = warnings_of(self.trained, rows, predictions)
        if visible := self.visible(warnings):
            reply["parameters"] = {"warnings": to_json(visible).decode()}  # scalars only
        header = json_in_parts(reply, iter)
        if not blobs:
            return Reply(gathered(header), warnings=warnings)
        # The length comes first, so outputs that stay JSON beside binary ones cannot stream.
        if not isinstance(whole := gathered(header, MAX_MIXED_JSON), bytes):
            raise BadInput(
                "reply_too_large",
                f"Beside binary outputs, those in JSON may take {MAX_MIXED_JSON:,} bytes. "
                "Ask for all as binary, or for all as JSON.",
            )
        lengths = {HEADER_LENGTH: str(len(whole))}
        body = gathered(chain([whole], *blobs))
        return Reply(body, BINARY, lengths, warnings)

    def _tensor(
        self, name: str, class_count: int, predictions: Predictions
    ) -> tuple[str, list[int], Callable[[], Iterator[Values]]]:
        """An output's datatype, the shape of one row, and what gives its flat data in parts."""
        classes, datatype = self.trained.schema.classes or [], self.datatypes[name]

        def flat() -> Iterator[Values]:
            for part in predictions.parts(self.fields[name]):
                yield part if datatype == "BYTES" else np.asarray(part, DTYPES[datatype]).ravel()

        def likeliest() -> Iterator[Values]:
            for part in predictions.parts(self.fields["probabilities"]):
                ranked = np.argsort(np.negative(part), kind="stable")[:, :class_count].tolist()
                for shares, best in zip(part, ranked, strict=True):
                    yield [f"{shares[index]:f}:{index}:{classes[index]}" for index in best]

        if class_count:
            return "BYTES", [min(class_count, len(classes))], likeliest
        return datatype, [len(classes)] if name == "probabilities" else [], flat


def _to_bytes(flat: Values) -> bytes:
    if isinstance(flat, np.ndarray):
        return flat.tobytes()
    return b"".join(TEXT_LENGTH.pack(len(text)) + text for text in map(str.encode, flat))
