"""From a request's rows to its reply: `/predict`, and what other ways of asking share with it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

import core
from app import tables
from app.errors import BadInput
from app.limits import Limits
from app.store.metrics import with_labels
from app.store.modelfile import Loaded, Trained
from app.tables.formats.writing import Style, kept_columns, write_csv
from app.tables.formats.writing_excel import check_excel_reply, write_excel
from app.work.answers import Answers, Output, in_pieces, rows_in_a_piece
from app.work.notices import notices_of
from app.work.options import EvaluateOptions, PredictOptions, SurveyOptions
from app.work.outputs import fields_for, outputs_in
from app.work.payload import Payload
from app.work.privacy import PUBLIC_WARNINGS, refuse_if_personal
from app.work.replies import CSV, JSON, XLSX, Reply, answers_as_json, gathered, shown, to_json
from core import Notice

FIXED_COLUMNS = 50  # a prediction costs about as much as so many columns more than it has
MAX_HEADER_LENGTH = 3000  # proxies refuse a reply whose headers pass 4 kB


@dataclass(slots=True)
class Rows:
    """A request's rows as they came, and as the model takes them."""

    sheet: tables.Sheet
    table: core.Table
    warnings: list[Notice]

    @property
    def height(self) -> int:
        return len(self.table.values)


class Question[Read: Rows](ABC):
    """One way of asking a version, with its options. It serves all the requests that ask so.

    Whatever depends on no request is worked out as it is made. The outputs are computed between
    `read` and `reply`, where the rows of several requests may be together.
    """

    predicts: ClassVar[bool] = True  # whether its rows count as predicted

    def __init__(self, loaded: Loaded, outputs: Sequence[Output], is_public: bool = False) -> None:
        if is_public:
            refuse_if_personal(loaded.trained)
        self.is_public = is_public
        self.name, self.version, self.trained = loaded.name, loaded.version, loaded.trained
        self.heading: dict[str, Any] = {"model": self.name, "version": self.version}
        self.outputs = outputs
        self.rows_in_a_piece = rows_in_a_piece(outputs)
        self.passes = 1 + sum(output.passes for output in outputs)  # for each row
        self.cost = core.cost(self.trained.model)  # of each pass

    @abstractmethod
    def read(self, payload: Payload, limits: Limits) -> Read: ...

    @abstractmethod
    def reply(self, rows: Read, answers: Answers) -> Reply: ...

    def told(self, warnings: Sequence[Notice]) -> list[dict[str, Any]]:
        """The warnings that the caller may see."""
        return shown(
            each for each in warnings if not self.is_public or each.code in PUBLIC_WARNINGS
        )

    def headers(self, warnings: Sequence[Notice]) -> dict[str, str]:
        """What a reply that is a file has no place for."""
        return {
            "Moonfit-Model": self.name,
            "Moonfit-Version": str(self.version),
            "Moonfit-Warnings": _header_of(self.told(warnings)),
        }


def answer(
    payload: Payload,
    kind: Callable[..., Question[Any]],
    arguments: Sequence[Any],
    limits: Limits,
    write: Callable[[bytes], None],
) -> tuple[Reply, int]:
    """A worker's task. It writes the body, and returns the rest with the number of rows."""
    question = kind(*arguments)
    rows = question.read(payload, limits)
    payload.close()
    reply = question.reply(rows, in_pieces(question.trained.model, question.outputs, rows.table))
    for piece in [reply.body] if isinstance(reply.body, bytes) else reply.body:
        write(piece)
    return reply._replace(body=b""), rows.height


class Predict(Question[Rows]):
    def __init__(
        self, loaded: Loaded, options: PredictOptions, media_type: str, is_public: bool
    ) -> None:
        if (options.keep or options.spreadsheet) and media_type == JSON:
            option = "keep" if options.keep else "spreadsheet"
            detail = f"`{option}` is for replies that are files: send `Accept: text/csv`."
            raise BadInput("invalid_option", detail)
        self.options, self.media_type = options, media_type
        fields = fields_for(loaded.trained, options)
        super().__init__(loaded, outputs_in(fields), is_public)
        self.fields = self.heading | fields
        self.names = [name for output in self.outputs for name in output.columns]

    def read(self, payload: Payload, limits: Limits) -> Rows:
        schema = self.trained.schema
        sheet = payload.sheet(self.options, schema.names, limits, schema, bool(self.options.keep))
        if self.options.explain:
            _check_explainable(sheet, self.trained, limits)
        if self.media_type == XLSX:
            check_excel_reply(sheet, self.options.keep or (), len(self.names), limits)
        return Rows(sheet, *tables.read_for_prediction(schema, sheet, self.options.bad_cells))

    def reply(self, rows: Rows, answers: Answers) -> Reply:
        sheet, warnings = rows.sheet, warnings_of(self.trained, rows, answers)
        if self.media_type == JSON:
            document = self.fields | {"warnings": self.told(warnings)}
            if sheet.origin.skipped:
                document["rows"] = sheet.lines
            return Reply(answers_as_json(document, answers), JSON, None, warnings)
        kept = kept_columns(sheet, self.options.keep or (), self.names)
        pieces = ([piece[output] for output in self.outputs] for piece in answers.pieces)
        if self.media_type == XLSX:
            body = write_excel(sheet, kept, self.names, pieces, self.trained.schema)
            return Reply(body, XLSX, self.headers(warnings), warnings)
        style = Style.like(sheet) if self.options.spreadsheet else Style()
        lines = write_csv(sheet, kept, self.names, pieces, style)
        return Reply(gathered(lines), CSV, self.headers(warnings), warnings)


@dataclass(slots=True)
class Labelled(Rows):
    target: core.Target


class Evaluate(Question[Labelled]):
    def __init__(self, loaded: Loaded, options: EvaluateOptions) -> None:
        self.options = options
        fields = fields_for(
            loaded.trained, PredictOptions(model=loaded.name, threshold=options.threshold)
        )
        self.scored: Output = fields.get("probabilities") or fields["predictions"]
        super().__init__(loaded, [self.scored])

    def read(self, payload: Payload, limits: Limits) -> Labelled:
        schema = self.trained.schema
        sheet = payload.sheet(self.options, schema.names, limits)
        # AUC ranks every row in every class, so these cannot go by in pieces.
        if (scores := sheet.height * len(self.scored.columns)) > limits.max_cells:
            raise BadInput(
                "too_many_cells",
                f"Rows times classes make {scores:,} cells to score, past the limit of "
                f"{limits.max_cells:,} (MOONFIT_MAX_CELLS). Send fewer rows, or raise the limit.",
            )
        table, target, warnings = tables.read_for_evaluation(
            schema, sheet, payload.labels(), self.options.target, self.options.bad_cells
        )
        return Labelled(sheet, table, warnings, target)

    def reply(self, rows: Labelled, answers: Answers) -> Reply:
        about = self.trained.description
        target = replace(rows.target, positive=about.positive_index)
        given = np.concatenate(list(answers.parts(self.scored)))
        metrics = core.measure(given, target, self.options.threshold)
        scored = self.heading | {
            "rows": rows.height,
            "classes": self.trained.schema.classes,
            "metrics": with_labels(metrics, about.classes, about.positive),
            "warnings": shown(warnings_of(self.trained, rows, answers)),
        }
        return Reply(to_json(scored))


class Survey(Question[Rows]):
    """A question about the rows as a whole, which predicts them only on the way."""

    predicts = False

    def __init__(self, loaded: Loaded, options: SurveyOptions, output: Output) -> None:
        self.options = options
        super().__init__(loaded, [output])

    def read(self, payload: Payload, limits: Limits) -> Rows:
        schema = self.trained.schema
        sheet = payload.sheet(self.options, schema.names, limits, schema)
        return Rows(sheet, *tables.read_for_prediction(schema, sheet, self.options.bad_cells))


def warnings_of(trained: Trained, rows: Rows, answers: Answers) -> list[Notice]:
    return rows.warnings + notices_of(trained, answers, rows.table)


def _check_explainable(sheet: tables.Sheet, trained: Trained, limits: Limits) -> None:
    work = trained.profile_for("`explain`").trials * (len(trained.schema.used) + FIXED_COLUMNS)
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
