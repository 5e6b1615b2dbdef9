"""One method for each route. Keywords are the route's options, which only the service declares."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, overload
from urllib.parse import quote

from moonfit import tables
from moonfit.cells import as_list, cell
from moonfit.connection import JSON, Body, Call, Connection
from moonfit.errors import warn
from moonfit.frames import Frame, frame_maker, frame_of
from moonfit.jobs import Job
from moonfit.replies import Drift, Evaluation, Monitoring, Reply, Report

PIECE_BYTES = 2**16
MEDIA_TYPES = {
    "csv": "text/csv",
    "json": JSON,
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class Client:
    """A moonfit service, by default the one at MOONFIT_URL, with the key in MOONFIT_API_KEY.

    `rows` are a pandas or Polars frame, an Arrow table, a NumPy array, records, lists, a mapping
    of columns, or a file: its path, its bytes, or open. Without a `timeout`, in seconds, a reply
    may take as long as it needs.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        local = f"127.0.0.1:{os.environ.get('MOONFIT_PORT') or 8000}"
        url = url or os.environ.get("MOONFIT_URL") or local
        key = os.environ.get("MOONFIT_API_KEY", "") if api_key is None else api_key
        self._connection = Connection(url, key.strip(), timeout, retries)
        self.url = self._connection.url

    def __repr__(self) -> str:
        return f"moonfit.Client({self.url!r})"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @overload
    def train(
        self, rows: Any, y: Any = None, *, wait: Literal[True] = True, **options: Any
    ) -> Report: ...

    @overload
    def train(self, rows: Any, y: Any = None, *, wait: Literal[False], **options: Any) -> Job: ...

    def train(self, rows: Any, y: Any = None, *, wait: bool = True, **options: Any) -> Report | Job:
        """Train on the labels in `y`, or in the column that `target` names. Ctrl-C cancels.

        `progress` shows or hides the bar. With `wait=False` the job is returned at once.
        """
        progress = options.pop("progress", None)
        options = tables.declared_types(rows, options | {"y": y})
        if options.get("store") is False:  # there is then no job to follow
            return Report(self._ask("/train", rows, options | {"wait": wait}, quiet=True))
        with tables.packed(rows, options | {"wait": False}) as request:
            call = Call("POST", "/train", *request, repeatable=False)
            job = Job(self._connection.json(call), self._connection)
        return job.wait(progress) if wait else job

    def predict(self, model: str, rows: Any = None, **options: Any) -> Any:
        """For a frame, a frame of its kind with a row for each of its own. Else, a `Reply`.

        With no rows, a forecaster gives its whole horizon: as a frame, given pandas or Polars.
        """
        options["model"] = model
        if frame := frame_of(rows):
            return self._predict_frame(frame, options)
        if rows is None and (new_frame := frame_maker()):
            reply = self._ask("/predict", None, options | {"column_names": True})
            return new_frame(reply["kept"] | dict(_columns(reply, reply["column_names"])))
        return Reply(self._ask("/predict", rows, options))

    @contextmanager
    def predict_file(
        self, model: str, rows: Any = None, format: str = "csv", **options: Any
    ) -> Iterator[Iterator[bytes]]:
        """The predictions as the pieces of a `csv`, `xlsx` or `json` file.

        It is fetched whole first, so that its reader may take as long as it likes.
        """
        with (
            tempfile.TemporaryFile() as file,
            tables.packed(rows, options | {"model": model}) as request,
            self._connection.stream(
                Call("POST", "/predict", *request, MEDIA_TYPES[format])
            ) as reply,
        ):
            warn(json.loads(reply.headers.get("Moonfit-Warnings", "[]")))
            file.writelines(reply.iter_bytes())
            reply.close()
            file.seek(0)
            yield iter(partial(file.read, PIECE_BYTES), b"")

    def evaluate(self, model: str, rows: Any, y: Any = None, **options: Any) -> Evaluation:
        """Score a version on labelled rows."""
        return Evaluation(self._ask(_path(model, "/evaluate"), rows, options | {"y": y}))

    def drift(self, model: str, rows: Any, **options: Any) -> Drift:
        """Compare rows with those that a version was trained on."""
        return Drift(self._ask(_path(model, "/drift"), rows, options))

    def effects(self, model: str, rows: Any, column: Any, **options: Any) -> Reply:
        """Partial dependence: the mean prediction for these rows, as one column varies."""
        return Reply(self._ask(_path(model, "/effects"), rows, options | {"column": column}))

    def outcomes(self, model: str, rows: Any, y: Any = None, *, id: Any, **options: Any) -> Reply:
        """Join true labels, by the column `id`, to the predictions that were logged under it."""
        return Reply(self._ask(_path(model, "/outcomes"), rows, options | {"y": y, "id": id}))

    def monitor(self, model: str, **options: Any) -> Monitoring:
        """A model's use, drift and metrics by period, and the verdict."""
        return Monitoring(self._connection.json(Call("GET", _path(model, "/monitor"), options)))

    def set_threshold(self, model: str, threshold: float | None) -> Report:
        """Set the probability from which a model predicts `positive`, or with None remove it."""
        body = Body(json.dumps({"threshold": cell(threshold)}).encode(), JSON)
        return Report(self._connection.json(Call("PUT", _path(model, "/threshold"), body=body)))

    def series(self, model: str, **options: Any) -> Reply:
        """One series of a forecaster, by its `index`: recent history, backtest and forecast."""
        return Reply(self._connection.json(Call("GET", _path(model, "/series"), options)))

    def columns(self, rows: Any, **options: Any) -> Reply:
        """A table as training would read it."""
        return Reply(self._ask("/columns", rows, tables.declared_types(rows, options)))

    def models(self) -> list[Reply]:
        """Each model's live version in brief, or its newest if none is live."""
        return list(self._pages("/models", "models", "after"))

    def versions(self, model: str) -> list[Reply]:
        """A model's versions in brief, the newest first."""
        return list(self._pages(_path(model, "/versions"), "versions", "before"))

    def describe(self, model: str, **options: Any) -> Report:
        """A version's report, by default the live one's."""
        return Report(self._connection.json(Call("GET", _path(model), options)))

    def promote(self, model: str, version: int) -> Report:
        """Make a version the live one, be it newer or older."""
        body = Body(json.dumps({"version": cell(version)}).encode(), JSON)
        return Report(self._connection.json(Call("PUT", _path(model, "/live"), body=body)))

    def delete(self, model: str, **options: Any) -> None:
        """Delete one `version`, or else the whole model along with its unfinished jobs."""
        self._connection.read(Call("DELETE", _path(model), options, repeatable=False))

    def export(
        self, model: str, path: str | os.PathLike[str] | None = None, **options: Any
    ) -> bytes:
        """A version's file, which is also saved if a `path` is given."""
        call = Call("GET", _path(model, "/export"), options, accept=Body().media_type)
        data = self._connection.read(call)
        if path is not None:
            Path(path).expanduser().write_bytes(data)
        return data

    def import_model(self, model: str, file: Any, **options: Any) -> Report:
        """Store an exported file as the next version of a name."""
        with tables.opened(file) as body:
            call = Call("POST", _path(model, "/import"), options, body, repeatable=False)
            report = Report(self._connection.json(call))
        warn(report["warnings"])
        return report

    def jobs(self, **options: Any) -> list[Job]:
        """The newest jobs first, without their results."""
        listed = self._connection.json(Call("GET", "/jobs", options))["jobs"]
        return [Job(fields, self._connection) for fields in listed]

    def job(self, id: str) -> Job:
        return Job({"id": _segment(id)}, self._connection).refresh()

    def cancel(self, id: str) -> Job:
        return Job({"id": _segment(id)}, self._connection).cancel()

    def health(self) -> Reply:
        """The service's version. Raises an `Error` unless the service and its store answer."""
        return Reply(self._connection.json(Call("GET", "/health/ready")))

    def metrics(self) -> str:
        """The service's metrics, in Prometheus' text format."""
        return self._connection.read(Call("GET", "/metrics", accept="text/plain")).decode()

    def _pages(self, path: str, field: str, cursor: str) -> Iterator[Reply]:
        start = None
        while True:
            page = self._connection.json(Call("GET", path, {cursor: start}))
            yield from map(Reply, page[field])
            if (start := page["next"]) is None:
                return

    def _ask(self, path: str, rows: Any, options: dict[str, Any], quiet: bool = False) -> Any:
        """Send rows to a route that stores nothing."""
        with tables.packed(rows, options) as request:
            reply = self._connection.json(Call("POST", path, *request))
        warn([] if quiet else reply.get("warnings", []))
        return reply

    def _predict_frame(self, frame: Frame, options: dict[str, Any]) -> Any:
        kept = frame.select(as_list(options.pop("keep", None)))
        height = len(frame.native)
        # The service refuses a table of no rows. A row of nulls shows a prediction's columns.
        rows = frame.native if height else dict.fromkeys(frame.names)
        reply = self._ask("/predict", rows, options | {"column_names": True}, quiet=not height)
        predictions = dict(_columns(reply, reply["column_names"]))
        taken = [*kept, *predictions]
        kept = {tables.unlike(k, taken) if k in predictions else k: v for k, v in kept.items()}
        about = {key: reply[key] for key in ("model", "version", "warnings")}
        return frame.with_predictions(kept, predictions, about)


def _columns(reply: Mapping[str, Any], names: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    """The fields of a reply that go by row, as the columns of its CSV form."""
    for field, own in names.items():
        rows = reply[field]
        if isinstance(own, Mapping):
            yield from _columns(rows, own)
        elif isinstance(rows[0], list):
            yield from ((name, [row[at] for row in rows]) for at, name in enumerate(own))
        else:
            yield own[0], rows


def _path(model: str, action: str = "") -> str:
    return f"/models/{_segment(model)}{action}"


def _segment(name: str) -> str:
    """A name as one step of a path, whatever is in it: even `..` and nothing lead nowhere else."""
    return quote(name or " ", safe="", errors="replace").replace(".", "%2E")
