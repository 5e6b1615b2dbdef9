"""`drift`: how some rows, and the answers for them, differ from those of training."""

from typing import Any

import numpy as np

import core
from app.store.modelfile import Loaded
from app.tables import kinds
from app.tables.schema import Feature, Label
from app.work.answers import Answers, Output
from app.work.options import DriftOptions
from app.work.predicting import Rows, Survey
from app.work.replies import Reply, shown, to_json
from core.remembering.drift import Change, drift
from core.remembering.histograms import Histograms
from core.remembering.profile import answer_table
from core.table import UNSEEN


class Drift(Survey):
    def __init__(self, loaded: Loaded, options: DriftOptions) -> None:
        self.profile = loaded.trained.profile_for("`drift`")
        names = [""] * loaded.trained.answer_width
        self.answered = Output(names, lambda predicted: predicted.prediction.answers)
        super().__init__(loaded, options, self.answered)

    def reply(self, rows: Rows, answers: Answers) -> Reply:
        schema, positive = self.trained.schema, self.profile.positive
        parts = [answer_table(np.asarray(part), positive) for part in answers.parts(self.answered)]
        of_columns, of_answers = drift(self.profile, rows.table, core.join(parts))
        columns = [
            {"name": feature.name, "type": feature.kind, "importance": importance}
            | _verdict(of_columns, at)
            | {"training": _column(feature, of_columns.before, at)}
            | {"now": _column(feature, of_columns.now, at)}
            for at, (feature, importance) in enumerate(
                zip(schema.used, self.trained.importance, strict=True)
            )
        ]
        predictions = _verdict(of_answers, 0) | {
            "training": {"typical": _typical_answer(schema.classes, of_answers.before)},
            "now": {"typical": _typical_answer(schema.classes, of_answers.now)},
        }
        report = self.heading | {
            "rows": rows.height,
            "drifted": any(each["drifted"] for each in [*columns, predictions]),
            "columns": columns,
            "predictions": predictions,
            "warnings": shown(rows.warnings),
        }
        return Reply(to_json(report))


def _verdict(change: Change, at: int) -> dict[str, Any]:
    return {"distance": change.distance[at].item(), "drifted": change.drifted[at].item()}


def _column(feature: Feature, histograms: Histograms, at: int) -> dict[str, Any]:
    typical, (gaps, cells) = histograms.typical[at].item(), histograms.gaps(at)
    if gaps == cells or (feature.kind == "category" and typical == UNSEEN):
        typical = None
    elif feature.kind != "text":  # which is known by its length
        typical = kinds.spell(feature, typical)
    return {"typical": typical, "gaps": gaps / cells}


def _typical_answer(classes: list[Label] | None, histograms: Histograms) -> Label:
    typical: float = histograms.typical.item()
    return classes[int(typical)] if classes and len(classes) > 2 else typical
