"""`/predict`, and the `Handler` that it shares with the other routes that take rows."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

import core
from app import tables
from app.errors import BadInput, Forbidden
from app.handlers.forecast import check_forecast_rows, whole_horizon
from app.handlers.options import PredictOptions, ReportOptions
from app.handlers.outcomes import read_ids
from app.handlers.outputs import (
    Fields,
    Output,
    Predictions,
    column_names,
    fields_for,
    outputs_in,
    predict_in_chunks,
    rows_per_chunk,
    scores_in,
)
from app.handlers.payload import Payload
from app.handlers.replies import (
    CSV,
    JSON,
    XLSX,
    Reply,
    gathered,
    predictions_as_json,
    shown,
)
from app.handlers.warnings import PUBLIC_WARNINGS, notices_of, refuse_if_personal
from app.limits import Limits
from app.monitoring.recorder import SAMPLED_ROWS, Served
from app.store.description import Warnings
from app.store.modelfile import Loaded, Trained
from app.tables.column import BadCells
from app.tables.formats.write_csv import Style, kept_columns, write_csv
from app.tables.formats.write_excel import check_excel_reply, write_excel
from core import Notice
from core.features.history import History
from core.model import baseline_forecast

FIXED_COLUMNS = 50  # a prediction costs about as much as so many columns more than it has
WORD_WORK = 100_000  # of explaining the words of one text
SAMPLED_CELLS = 2**18  # of the predictions that monitoring counts
MAX_HEADER_LENGTH = 3000  # proxies refuse a reply whose headers pass 4 kB


@dataclass(slots=True)
class Rows:
    """A request's rows as they came, and as the model takes them."""

    sheet: tables.Sheet
    table: core.Table
    warnings: list[Notice]
    keep: Sequence[str] = field(default=(), kw_only=True)  # the columns that the reply repeats
    ids: Any = field(default=None, kw_only=True)  # under which the predictions are logged

    @property
    def height(self) -> int:
        return len(self.table.values)


class Handler[Read: Rows](ABC):
    """One kind of request to one version, with its options. It serves all requests of that kind.

    Whatever depends on no request is worked out as it is made. The outputs are computed between
    `read` and `reply`, where the rows of several requests may be batched together.
    """

    def __init__(self, loaded: Loaded, outputs: Sequence[Output], is_public: bool = False) -> None:
        if is_public:
            refuse_if_personal(loaded.trained)
        self.is_public = is_public
        self.name, self.version, self.trained = loaded.name, loaded.version, loaded.trained
        self.heading: dict[str, Any] = {"model": self.name, "version": self.version}
        self.outputs = outputs
        self.inline_rows = rows_per_chunk(outputs)  # more go to a worker
        self.passes = 1 + sum(output.passes for output in outputs)  # for each row
        self.cost = core.cost(self.trained.model)  # of each pass

    @abstractmethod
    def read(self, payload: Payload, limits: Limits) -> Read: ...

    @abstractmethod
    def reply(self, rows: Read, predictions: Predictions) -> Reply: ...

    def served(self, rows: Read, predictions: Predictions, reply: Reply) -> Served | None:
        """What monitoring is to know of a request; None unless it is traffic."""
        return None

    def visible(self, warnings: Sequence[Notice]) -> list[dict[str, Any]]:
        """The warnings that the caller may see."""
        return shown(
            each for each in warnings if not self.is_public or each.code in PUBLIC_WARNINGS
        )

    def headers(self, warnings: Sequence[Notice]) -> dict[str, str]:
        """What a reply that is a file has no place for."""
        return {
            "Moonfit-Model": self.name,
            "Moonfit-Version": str(self.version),
            "Moonfit-Warnings": _header_of(self.visible(warnings)),
        }


class Serving[Read: Rows](Handler[Read]):
    """A request whose predictions are for use, and so count as the model's traffic."""

    def __init__(self, loaded: Loaded, fields: Fields, is_public: bool) -> None:
        super().__init__(loaded, outputs_in(fields), is_public)
        self.scores, self.threshold = scores_in(fields), fields.get("threshold")

    def served(self, rows: Read, predictions: Predictions, reply: Reply) -> Served | None:
        table, height, (first, *others) = rows.table, rows.height, predictions.chunks
        scores: Any = first[self.scores]
        sample, sample_scores = table, scores
        if others or height > SAMPLED_ROWS:
            most = min(height, SAMPLED_ROWS, SAMPLED_CELLS // len(self.scores.columns))
            sample = table.take(
                np.random.default_rng().choice(height, most, replace=False)
            ).compact()
            sample_scores = core.predict(self.trained.model, sample).scores
        if rows.ids is None:
            return Served(height, reply.warnings, sample, sample_scores)
        if others:
            scores = predictions.whole(self.scores)
        history = self.trained.model.history
        naive = baseline_forecast(history, table)[0] if history else None
        return Served(
            height, reply.warnings, sample, sample_scores, rows.ids, scores, self.threshold, naive
        )


def handle_in_worker(
    payload: Payload,
    kind: Callable[..., Handler[Any]],
    arguments: Sequence[Any],
    limits: Limits,
    write: Callable[[bytes], None],
) -> tuple[Reply, Served | None]:
    """A worker's task. It writes the body, and returns the rest of the reply."""
    handler = kind(*arguments)
    rows = handler.read(payload, limits)
    payload.close()
    predictions = predict_in_chunks(handler.trained.model, handler.outputs, rows.table)
    reply = handler.reply(rows, predictions)
    for chunk in [reply.body] if isinstance(reply.body, bytes) else reply.body:
        write(chunk)
    return reply._replace(body=b""), handler.served(rows, predictions, reply)


class Predict(Serving[Rows]):
    def __init__(
        self, loaded: Loaded, options: PredictOptions, media_type: str, is_public: bool
    ) -> None:
        if options.spreadsheet and media_type == JSON:
            detail = "`spreadsheet` is for replies that are files: send `Accept: text/csv`."
            raise BadInput("invalid_option", detail)
        self.options, self.media_type = options, media_type
        if options.id and is_public:
            detail = "This key is public, so it may not log predictions. Leave out `id`."
            raise Forbidden("public_key", detail)
        threshold = loaded.threshold_for(options.threshold)
        fields = fields_for(loaded.trained, options, threshold, media_type == JSON)
        super().__init__(loaded, fields, is_public)
        self.fields = self.heading | fields
        if options.column_names:
            self.fields["column_names"] = column_names(fields)
        self.names = [name for output in self.outputs for name in output.columns]

    def read(self, payload: Payload, limits: Limits) -> Rows:
        if (history := self.trained.model.history) and not payload.has_rows:
            rows = self._whole_horizon(history, limits)
        else:
            schema, keep = self.trained.schema, self.options.keep or ()
            sheet = payload.sheet(
                self.options, schema.names, limits, schema, bool(keep or self.options.id)
            )
            rows = read_rows(self.trained, sheet, self.options.bad_cells)
            rows.keep = keep
        if self.options.id:
            rows.ids = read_ids(rows.sheet, self.options.id)
        if self.options.explain:
            _check_explainable(rows.sheet, self.trained, limits)
        if self.media_type == XLSX:
            check_excel_reply(rows.sheet, rows.keep, len(self.names), limits)
        return rows

    def served(self, rows: Rows, predictions: Predictions, reply: Reply) -> Served | None:
        is_traffic = self.options.monitor or self.options.id
        return super().served(rows, predictions, reply) if is_traffic else None

    def headers(self, warnings: Sequence[Notice]) -> dict[str, str]:
        own = {} if self.threshold is None else {"Moonfit-Threshold": str(self.threshold)}
        return super().headers(warnings) | own

    def _whole_horizon(self, history: History, limits: Limits) -> Rows:
        sheet, table = whole_horizon(self.trained, history, limits)
        warnings = [
            Notice("known_missing", f"With no rows, {name!r} is taken to be as usual.", name)
            for name in map(self.trained.schema.names.__getitem__, history.known_columns)
        ]
        return Rows(sheet, table, warnings, keep=sheet.header)

    def reply(self, rows: Rows, predictions: Predictions) -> Reply:
        sheet, warnings = rows.sheet, warnings_of(self.trained, rows, predictions)
        if self.media_type == JSON:
            document = self.fields | {"warnings": self.visible(warnings)}
            if sheet.origin.skipped:
                document["rows"] = sheet.lines
            if rows.keep:
                document["kept"] = {
                    c.name: c.as_sent() for c in kept_columns(sheet, rows.keep, None)
                }
            return Reply(predictions_as_json(document, predictions), JSON, None, warnings)
        kept = kept_columns(sheet, rows.keep, self.names)
        chunks = ([chunk[output] for output in self.outputs] for chunk in predictions.chunks)
        if self.media_type == XLSX:
            body = write_excel(sheet, kept, self.names, chunks, self.trained.schema)
            return Reply(body, XLSX, self.headers(warnings), warnings)
        style = Style.like(sheet) if self.options.spreadsheet else Style()
        lines = write_csv(sheet, kept, self.names, chunks, style)
        return Reply(gathered(lines), CSV, self.headers(warnings), warnings)


class ReportReply(BaseModel):
    model: str
    version: int
    rows: int = Field(description="How many were used.")
    warnings: Warnings


class ReportHandler(Handler[Rows]):
    """A report on the rows as a whole. Its predictions do not count as traffic."""

    def __init__(self, loaded: Loaded, options: ReportOptions, output: Output) -> None:
        self.options = options
        super().__init__(loaded, [output])

    def read(self, payload: Payload, limits: Limits) -> Rows:
        schema = self.trained.schema
        sheet = payload.sheet(self.options, schema.names, limits, schema)
        return read_rows(self.trained, sheet, self.options.bad_cells)


def read_rows(trained: Trained, sheet: tables.Sheet, bad_cells: BadCells = "refuse") -> Rows:
    table, warnings = tables.read_for_prediction(trained.schema, sheet, bad_cells)
    check_forecast_rows(trained, sheet, table)
    return Rows(sheet, table, warnings)


def warnings_of(trained: Trained, rows: Rows, predictions: Predictions) -> list[Notice]:
    return rows.warnings + notices_of(trained, predictions, rows.table)


def _check_explainable(sheet: tables.Sheet, trained: Trained, limits: Limits) -> None:
    work = trained.profile_for("`explain`").trials * (len(trained.schema.used) + FIXED_COLUMNS)
    work += WORD_WORK * len(trained.schema.text_positions)
    if sheet.height > (most := int(limits.max_explain_work / work)):
        raise BadInput(
            "too_much_to_explain",
            f"This model explains at most {most:,} rows in one request, and this one has "
            f"{sheet.height:,} (MOONFIT_MAX_EXPLAIN_WORK). Send fewer, or raise the limit.",
        )


def _header_of(warnings: list[dict[str, Any]]) -> str:
    """As many warnings as fit, as JSON in printable ASCII."""
    while len(text := json.dumps(warnings)) > MAX_HEADER_LENGTH:
        warnings = warnings[:-1]
    return text.replace("\x7f", "\\u007f")
