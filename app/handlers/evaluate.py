"""`evaluate`: a version's metrics on labelled rows, as a whole and by segment."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, TypedDict

from pydantic import BaseModel, Field

import core
from app import tables
from app.errors import BadInput
from app.handlers.forecast import check_one_row_a_step
from app.handlers.options import EvaluateOptions
from app.handlers.outputs import Predictions, plain_fields, scores_in
from app.handlers.payload import Payload
from app.handlers.predict import Handler, ReportReply, Rows, read_rows, warnings_of
from app.handlers.replies import Reply
from app.limits import Limits
from app.store.description import Metrics, Scores, with_labels
from app.store.modelfile import Loaded
from app.tables.schema import Label
from app.tables.segments import segments_of
from core.evaluation.metrics import calibration, confidence_intervals, mase
from core.model import baseline_forecast
from core.table import Array, Indices

INLINE_SCORES = 2_000  # rows times classes; the intervals of more would hold up the event loop


class Band(TypedDict):
    rows: int
    predicted: Annotated[float | None, Field(description="The mean probability, or number.")]
    actual: float | None


class Evaluation(BaseModel):
    metrics: Metrics
    baseline: Scores = Field(description="Of the training's class frequencies or mean.")
    intervals: dict[str, tuple[float, float]] = Field(description="At 95%, for each metric.")
    calibration: list[Band]


class Segment(Evaluation):
    value: Label | None = Field(description="A category, a band or a period; null for missing.")
    rows: int


class EvaluateReply(Evaluation, ReportReply):
    classes: list[Label] | None
    segments: list[Segment] | None = Field(None, description="With `by`.")


@dataclass(slots=True)
class Labelled(Rows):
    target: core.Target


class Evaluate(Handler[Labelled]):
    def __init__(self, loaded: Loaded, options: EvaluateOptions) -> None:
        self.options = options
        self.threshold = loaded.threshold_for(options.threshold)
        self.scores = scores_in(plain_fields(loaded.trained, self.threshold))
        super().__init__(loaded, [self.scores])
        self.inline_rows = 0 if options.by else INLINE_SCORES // len(self.scores.columns)

    def read(self, payload: Payload, limits: Limits) -> Labelled:
        schema, options = self.trained.schema, self.options
        sheet = payload.sheet(options, schema.names, limits)
        # AUC ranks every row in every class, so these cannot go by in chunks.
        if (scores := sheet.height * len(self.scores.columns)) > limits.max_cells:
            raise BadInput(
                "too_many_cells",
                f"Rows times classes make {scores:,} cells to score, past the limit of "
                f"{limits.max_cells:,} (MOONFIT_MAX_CELLS). Send fewer rows, or raise the limit.",
            )
        sheet, target, warnings = tables.read_known_labels(
            schema, sheet, payload.labels(), options.target, options.bad_cells
        )
        rows = read_rows(self.trained, sheet, options.bad_cells)
        about, history = self.trained.description, self.trained.model.history
        if history and about.forecast and about.forecast.summed:
            check_one_row_a_step(history, sheet, rows.table)
        positive = about.positive_index
        target = replace(target, positive=positive, threshold=self.threshold)
        return Labelled(sheet, rows.table, rows.warnings + warnings, target)

    def reply(self, rows: Labelled, predictions: Predictions) -> Reply:
        scores = predictions.whole(self.scores)
        reply = EvaluateReply(
            **self.heading,
            **self._evaluation(rows, scores, slice(None)),
            rows=rows.height,
            classes=self.trained.schema.classes,
            warnings=warnings_of(self.trained, rows, predictions),
        )
        if self.options.by:
            reply.segments = [
                Segment(value=value, rows=len(some), **self._evaluation(rows, scores, some))
                for value, some in segments_of(rows.sheet, self.options.by, self.trained.schema)
            ]
        return Reply.of(reply)

    def _evaluation(self, rows: Labelled, scores: Array, some: Indices | slice) -> dict[str, Any]:
        about, scores, target = self.trained.description, scores[some], rows.target.take(some)
        guessed, scales = about.baseline_for(len(scores)), None
        if history := self.trained.model.history:
            guessed, scales = baseline_forecast(history, rows.table.take(some))
        metrics, baseline = core.measure(scores, target), core.measure(guessed, target, brief=True)
        if scales is not None:
            metrics["mase"], baseline["mase"] = (
                mase(each, target.values, scales) for each in (scores, guessed)
            )
        return {
            "metrics": with_labels(metrics, about.classes, about.positive),
            "baseline": baseline,
            "intervals": confidence_intervals(scores, target),
            "calibration": calibration(scores, target),
        }
