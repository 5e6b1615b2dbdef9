"""A table in any form, as the body of a request."""

import io
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from moonfit.cells import as_list, cell, cells, is_a
from moonfit.connection import JSON, Body
from moonfit.frames import NOT_FOR_PARQUET, Frame, frame_of, is_categorical

Options = dict[str, Any]


@contextmanager
def opened(file: Any) -> Iterator[Body]:
    """A path, bytes or an open file, as a body that can be sent more than once."""
    if isinstance(file, bytes):
        yield Body(file)
    elif isinstance(file, str | os.PathLike):
        with Path(file).expanduser().open("rb") as binary, opened(binary) as body:
            yield body
    elif isinstance(file, io.TextIOBase):
        yield Body(file.read().encode())
    elif isinstance(file, io.BufferedReader) and file.seekable() and file.tell() == 0:
        yield Body(file)
    else:  # such as a pipe, which may pause for longer than the service waits for a body
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield Body(copy)


@contextmanager
def packed(rows: Any, options: Options) -> Iterator[tuple[Options, Body]]:
    """The options for the query, and a body with the rows and any `y` and `X_test`."""
    options = {key: value for key, value in options.items() if value is not None}
    fields: Options = {key: options.pop(key) for key in ("y", "X_test") if key in options}
    if rows is None:
        yield options, Body(b"{}", JSON)
    elif frame := frame_of(rows):
        yield _pack_frame(frame, options, fields)
    elif isinstance(rows, str | bytes | os.PathLike) or hasattr(rows, "read"):
        if fields:
            raise TypeError("A file takes no `y` or `X_test`. Name its labels with `target`.")
        with opened(rows) as body:
            yield options, body
    else:
        yield options, _as_json({"X": _listed(rows)}, fields)


def declared_types(rows: Any, options: Options) -> Options:
    """The training options that say which columns are categorical, under the caller's own."""
    frame = frame_of(rows)
    columns = zip(frame.names, frame.columns, strict=True) if frame else ()
    categorical = [name for name, column in columns if is_categorical(column)]
    has_classes = _folded(options.get("target")) in map(_folded, categorical)
    if options.get("task") is None and (has_classes or is_categorical(options.get("y"))):
        options = options | {"task": "classification"}
    roles = [options.get(role) for role in ("target", "group", "weight", "exposure", "time")]
    spoken_for = set(map(_folded, [*roles, *as_list(options.get("ignore"))]))
    if types := {name: "category" for name in categorical if _folded(name) not in spoken_for}:
        return options | {"types": types | cell(options.get("types") or {})}
    return options


def unlike(name: str, taken: Collection[str]) -> str:
    """The name, with as many `_` after it as tell it from these."""
    return unlike(f"{name}_", taken) if _folded(name) in map(_folded, taken) else name


def _pack_frame(frame: Frame, options: Options, fields: Options) -> tuple[Options, Body]:
    """As Parquet, which is many times quicker to write and to read, or else as JSON."""
    added = {}
    if "y" in fields and "target" not in options and len(fields["y"]) == len(frame.native):
        name = unlike(str(getattr(fields["y"], "name", None) or "y"), frame.names)
        added, options = {name: _labels(fields.pop("y"))}, options | {"target": name}
    if not fields:
        with suppress(*NOT_FOR_PARQUET):
            frame.write_parquet(file := io.BytesIO(), added)
            return options, Body(file.getvalue())
    rows = list(zip(*map(cells, frame.columns), *added.values(), strict=True))
    return options, _as_json({"X": rows, "columns": [*frame.names, *added]}, fields)


def _as_json(table: Options, fields: Options) -> Body:
    read = {"y": _labels, "X_test": _listed}
    document = table | {key: read[key](value) for key, value in fields.items()}
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return Body(text.encode(errors="replace"), JSON)


def _listed(rows: Any) -> Any:
    """Rows as JSON arrays, or as records if their columns have names."""
    if frame := frame_of(rows):
        rows = dict(zip(frame.names, frame.columns, strict=True))
    elif is_a(rows, "numpy", "ndarray") and rows.dtype.names:
        rows = {name: rows[name] for name in rows.dtype.names}
    elif is_a(rows, "pandas", "Series"):  # a frame's row
        rows = rows.to_dict()
    if not isinstance(rows, Mapping):
        return cells(rows)
    if not all(isinstance(v, Collection) and not isinstance(v, str) for v in rows.values()):
        return cell(rows)  # one record
    header, columns = list(map(str, rows)), list(map(cells, rows.values()))
    if len(set(map(len, columns))) > 1:
        raise ValueError("The columns differ in length. Give each one value for every row.")
    return [dict(zip(header, row, strict=True)) for row in zip(*columns, strict=True)]


def _labels(y: Any) -> list[Any]:
    """One label for each row, also from a table of one column."""
    if (frame := frame_of(y)) and len(frame.columns) == 1:
        return cells(frame.columns[0])
    return cells(y.ravel() if is_a(y, "numpy", "ndarray") and y.shape[1:] == (1,) else y)


def _folded(name: object) -> str:
    """To the service, letter case and outer spaces do not tell columns apart."""
    return str(name).strip().casefold()
