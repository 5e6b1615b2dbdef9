"""A reply's bytes: whole if they are few, and otherwise in chunks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
from pydantic import BaseModel

from app.handlers.outputs import CHUNK_BYTES, Predictions
from app.tables.formats.write_csv import Values
from core import Notice

Body = bytes | Iterator[bytes]

JSON, CSV, BINARY = "application/json", "text/csv", "application/octet-stream"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
HOLE = b"\0"  # which JSON text never holds


class Reply(NamedTuple):
    body: Body
    media_type: str = JSON
    headers: Mapping[str, str] | None = None
    warnings: Sequence[Notice] = ()  # of a prediction, to be counted

    @classmethod
    def of(cls, reply: BaseModel) -> Reply:
        return cls(to_json(reply.model_dump(exclude_unset=True)))


def to_json(value: Any, default: Callable[[Any], Any] | None = None) -> bytes:
    return orjson.dumps(
        value, default, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS
    )


def shown(warnings: Iterable[Notice]) -> list[dict[str, Any]]:
    return [notice.to_json() for notice in warnings]


def predictions_as_json(document: Any, predictions: Predictions) -> Body:
    """JSON with each `Output` of the document replaced by its values."""
    if len(predictions.chunks) > 1:
        return gathered(json_in_parts(document, predictions.parts))
    chunk = predictions.chunks[0]
    # orjson also hands over an array that is not contiguous.
    return to_json(document, lambda own: own.copy() if type(own) is np.ndarray else chunk[own])


def json_in_parts(document: Any, parts_of: Callable[[Any], Iterable[Values]]) -> Iterator[bytes]:
    """JSON in which each object that it has no form for is a list, made of `parts_of` it."""
    lists = []

    def leave_a_hole(item: Any) -> orjson.Fragment:
        lists.append(item)
        return orjson.Fragment(b"[" + HOLE + b"]")

    first, *others = to_json(document, leave_a_hole).split(HOLE)
    yield first
    for item, following in zip(lists, others, strict=True):
        for count, part in enumerate(parts_of(item)):
            items = to_json(part, np.ascontiguousarray)[1:-1]
            yield b"," + items if count else items
        yield following


def gathered(parts: Iterable[bytes], chunk_bytes: int = CHUNK_BYTES) -> Body:
    """Join parts into chunks that are worth sending, or into one body if they fill none."""
    rest = iter(parts)

    def next_chunk() -> bytes:
        taken, size = [], 0
        for part in rest:
            taken.append(part)
            if (size := size + len(part)) >= chunk_bytes:
                break
        return b"".join(taken)

    first = next_chunk()
    return first if len(first) < chunk_bytes else chain([first], iter(next_chunk, b""))
