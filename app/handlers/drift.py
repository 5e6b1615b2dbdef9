"""`drift`: how some rows, and their predictions, differ from those of training."""

import numpy as np
from pydantic import BaseModel, Field

import core
from app.handlers.options import DriftOptions
from app.handlers.outputs import Predictions, plain_fields, scores_in
from app.handlers.predict import ReportHandler, ReportReply, Rows
from app.handlers.replies import Reply
from app.store.modelfile import Loaded
from app.tables import kinds
from app.tables.schema import Feature, Label
from core.drift import drift
from core.profile import Histograms, prediction_table
from core.table import UNSEEN, Kind


class Typical(BaseModel):
    typical: Label | None = Field(description="The median, or the commonest. Of texts, a length.")


class TypicalCells(Typical):
    gaps: float = Field(description="The share of cells that are empty.")


class Change(BaseModel):
    distance: float = Field(description="Hellinger's: 0 for the same spread, 1 for no overlap.")
    drifted: bool = Field(description="Whether the change is more than chance, and not slight.")
    training: Typical
    now: Typical


class ColumnChange(Change):
    name: str
    type: Kind
    importance: float
    training: TypicalCells
    now: TypicalCells


class DriftReply(ReportReply):
    drifted: bool = Field(description="Whether any column, or the predictions, have.")
    threshold: float | None
    flagged: int | None = Field(description="Of two classes: the rows predicted as `positive`.")
    columns: list[ColumnChange]
    predictions: Change = Field(
        description="Of the number, the probability of `positive`, or else the predicted class."
    )


class Drift(ReportHandler):
    def __init__(self, loaded: Loaded, options: DriftOptions) -> None:
        self.profile = loaded.trained.profile_for("`drift`")
        self.threshold = loaded.threshold_for(options.threshold)
        self.scores = scores_in(plain_fields(loaded.trained, self.threshold))
        super().__init__(loaded, options, self.scores)

    def reply(self, rows: Rows, predictions: Predictions) -> Reply:
        schema, positive = self.trained.schema, self.profile.positive
        parts = [
            prediction_table(np.asarray(part), positive) for part in predictions.parts(self.scores)
        ]
        of_columns, of_predictions = drift(self.profile, rows.table, core.join(parts))
        columns = [
            ColumnChange(
                name=feature.name,
                type=schema.columns[at].kind,
                importance=self.trained.importance[at],
                distance=of_columns.distance[at].item(),
                drifted=of_columns.drifted[at].item(),
                training=_typical_cells(feature, of_columns.before, at),
                now=_typical_cells(feature, of_columns.now, at),
            )
            for at, feature in enumerate(schema.used)
        ]
        predicted = Change(
            distance=of_predictions.distance.item(),
            drifted=of_predictions.drifted.item(),
            training=_typical_prediction(schema.classes, of_predictions.before),
            now=_typical_prediction(schema.classes, of_predictions.now),
        )
        report = DriftReply(
            **self.heading,
            rows=rows.height,
            drifted=predicted.drifted or any(column.drifted for column in columns),
            threshold=self.threshold,
            flagged=self._flagged(predictions) if len(schema.classes or ()) == 2 else None,
            columns=columns,
            predictions=predicted,
            warnings=rows.warnings,
        )
        return Reply.of(report)

    def _flagged(self, predictions: Predictions) -> int:
        chances, positive = predictions.whole(self.scores), self.profile.positive
        return int(np.sum(core.decide(chances, positive, self.threshold) == positive))


def _typical_cells(feature: Feature, histograms: Histograms, at: int) -> TypicalCells:
    typical, (missing, cells) = histograms.typical[at].item(), histograms.missing(at)
    if missing == cells or (feature.kind == "category" and typical == UNSEEN):
        typical = None
    elif feature.kind != "text":  # which is known by its length
        typical = kinds.spell(feature, typical)
    return TypicalCells(typical=typical, gaps=missing / cells)


def _typical_prediction(classes: list[Label] | None, histograms: Histograms) -> Typical:
    typical: float = histograms.typical.item()
    return Typical(typical=classes[int(typical)] if classes and len(classes) > 2 else typical)
