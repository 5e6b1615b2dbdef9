"""From rows to a reply: `/predict`, and what the other ways of asking share with it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import orjson

import core
from app import tables
from app.errors import BadInput
from app.limits import Limits
from app.store.modelfile import Loaded, Trained
from app.tables.schema import Label
from app.work.options import EvaluateOptions, PredictOptions
from app.work.payload import Payload
from core import Notice

MAX_RANGE_WARNINGS = 10
MAX_HEADER_LENGTH = 3000  # proxies refuse a reply whose headers pass 4 kB


class Reply(NamedTuple):
    body: bytes
    media_type: str = "application/json"
    headers: Mapping[str, str] | None = None


class Rows(NamedTuple):
    """A request's rows as they came, and as the model takes them."""

    sheet: tables.Sheet
    table: core.Table
    warnings: list[Notice]

    @classmethod
    def of(cls, sheet: tables.Sheet, schema: tables.Schema) -> "Rows":
        return cls(sheet, *tables.read_for_prediction(schema, sheet))


class Question(Protocol):
    """One way of asking for predictions. `core.predict` runs between its two steps."""

    def read(self, payload: Payload, schema: tables.Schema, limits: Limits) -> Rows: ...

    def reply(self, loaded: Loaded, rows: Rows, prediction: core.Prediction) -> Reply: ...


def answer(
    payload: Payload, question: Question, loaded: Loaded, limits: Limits
) -> tuple[Reply, int]:
    """The reply to a question, and how many rows it had."""
    rows = question.read(payload, loaded.trained.schema, limits)
    prediction = core.predict(loaded.trained.model, rows.table)
    return question.reply(loaded, rows, prediction), len(prediction.values)


@dataclass(slots=True)
class Predict:
    options: PredictOptions
    as_csv: bool

    def read(self, payload: Payload, schema: tables.Schema, limits: Limits) -> Rows:
        if self.options.coverage and schema.classes:
            raise BadInput(
                "invalid_option", "`coverage` is for regression; this model has classes."
            )
        if self.options.keep and not self.as_csv:
            raise BadInput("invalid_option", "`keep` is for CSV replies: send `Accept: text/csv`.")
        return Rows.of(payload.sheet(self.options, schema.names, limits), schema)

    def reply(self, loaded: Loaded, rows: Rows, prediction: core.Prediction) -> Reply:
        fields = outputs(loaded.trained, prediction, self.options.coverage)
        warnings = [notice.to_json() for notice in warnings_of(rows, prediction)]
        if not self.as_csv:
            named = {"model": loaded.name, "version": loaded.version}
            return Reply(to_json(named | fields | {"warnings": warnings}))
        columns = {"prediction": fields["predictions"]}
        for position, label in enumerate(fields.get("classes", ())):
            name = label if isinstance(label, str) else json.dumps(label)
            columns[f"probability_{name}"] = fields["probabilities"][:, position]
        if "intervals" in fields:
            columns["low"], columns["high"] = fields["intervals"].T
        headers = {
            "Moonfit-Model": loaded.name,
            "Moonfit-Version": str(loaded.version),
            "Moonfit-Warnings": _header_of(warnings),
        }
        return Reply(
            tables.write_csv(rows.sheet, self.options.keep or (), columns), "text/csv", headers
        )


@dataclass(slots=True)
class Evaluate:
    options: EvaluateOptions
    target: core.Target | None = None

    def read(self, payload: Payload, schema: tables.Schema, limits: Limits) -> Rows:
        sheet = payload.sheet(self.options, schema.names, limits)
        table, self.target, warnings = tables.read_for_evaluation(
            schema, sheet, payload.labels(), self.options.target
        )
        return Rows(sheet, table, warnings)

    def reply(self, loaded: Loaded, rows: Rows, prediction: core.Prediction) -> Reply:
        assert self.target is not None
        scored = {
            "model": loaded.name,
            "version": loaded.version,
            "rows": len(prediction.values),
            "classes": loaded.trained.schema.classes,
            "metrics": core.score(prediction, self.target),
            "warnings": [notice.to_json() for notice in warnings_of(rows, prediction)],
        }
        return Reply(to_json(scored))


def outputs(
    trained: Trained, prediction: core.Prediction, coverage: float | None = None
) -> dict[str, Any]:
    if classes := trained.schema.classes:
        labels: list[Label] = [classes[index] for index in prediction.values.tolist()]
        return {
            "classes": classes,
            "predictions": labels,
            "probabilities": prediction.probabilities,
        }
    if coverage:
        intervals = core.intervals(trained.model, np.asarray(prediction.values, float), coverage)
        return {"predictions": prediction.values, "intervals": intervals}
    return {"predictions": prediction.values}


def warnings_of(rows: Rows, prediction: core.Prediction) -> list[Notice]:
    notices = list(rows.warnings)
    if np.count_nonzero(prediction.outside):
        counts = prediction.outside.sum(axis=0)
        for position in np.flatnonzero(counts)[:MAX_RANGE_WARNINGS]:
            name, count = rows.table.columns[position].name, int(counts[position])
            message = (
                f"Column {name!r} is far outside its training range in {count} of "
                f"{len(prediction.values)} rows, so those predictions are guesses."
            )
            notices.append(Notice("out_of_range", message, name, count))
    return notices


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _header_of(warnings: list[dict[str, Any]]) -> str:
    """As many warnings as fit, as JSON in printable ASCII."""
    while len(text := json.dumps(warnings)) > MAX_HEADER_LENGTH:
        warnings = warnings[:-1]
    return text.replace("\x7f", "\\u007f")
