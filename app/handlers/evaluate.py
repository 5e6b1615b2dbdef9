"""`evaluate`: a version's metrics on labelled rows."""

from dataclasses import dataclass, replace

import numpy as np

import core
from app import tables
from app.errors import BadInput
from app.handlers.forecast import check_forecast_rows
from app.handlers.options import EvaluateOptions, PredictOptions
from app.handlers.outputs import Output, Predictions, fields_for
from app.handlers.payload import Payload
from app.handlers.predict import Handler, ReportReply, Rows, warnings_of
from app.handlers.replies import Reply
from app.limits import Limits
from app.store.description import Metrics, with_labels
from app.store.modelfile import Loaded
from app.tables.schema import Label


class EvaluateReply(ReportReply):
    classes: list[Label] | None
    metrics: Metrics


@dataclass(slots=True)
class Labelled(Rows):
    target: core.Target


class Evaluate(Handler[Labelled]):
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
        # AUC ranks every row in every class, so these cannot go by in chunks.
        if (scores := sheet.height * len(self.scored.columns)) > limits.max_cells:
            raise BadInput(
                "too_many_cells",
                f"Rows times classes make {scores:,} cells to score, past the limit of "
                f"{limits.max_cells:,} (MOONFIT_MAX_CELLS). Send fewer rows, or raise the limit.",
            )
        table, target, warnings = tables.read_for_evaluation(
            schema, sheet, payload.labels(), self.options.target, self.options.bad_cells
        )
        check_forecast_rows(self.trained, sheet, table)
        return Labelled(sheet, table, warnings, target)

    def reply(self, rows: Labelled, predictions: Predictions) -> Reply:
        about = self.trained.description
        target = replace(rows.target, positive=about.positive_index)
        given = np.concatenate(list(predictions.parts(self.scored)))
        metrics = core.measure(given, target, self.options.threshold)
        reply = EvaluateReply(
            **self.heading,
            rows=rows.height,
            classes=about.classes,
            metrics=with_labels(metrics, about.classes, about.positive),
            warnings=warnings_of(self.trained, rows, predictions),
        )
        return Reply.of(reply)
