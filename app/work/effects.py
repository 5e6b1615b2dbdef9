"""`effects`: the mean answer as one column goes through its values."""

from collections.abc import Sequence

import numpy as np

from app.errors import BadInput
from app.limits import Limits
from app.store.modelfile import Loaded
from app.tables import kinds
from app.tables.cells.spelling import quote
from app.tables.formats.writing import write_columns
from app.tables.schema import Feature
from app.tables.sheet import Header
from app.work.answers import Answers, Output, Predicted
from app.work.options import EffectsOptions
from app.work.outputs import plain_fields
from app.work.payload import Payload
from app.work.predicting import Rows, Survey
from app.work.replies import CSV, Reply, shown, to_json
from core.explanation import what_if
from core.table import Array

MOST_CATEGORIES = 100
MOST_ROWS = 10_000  # the mean of a sample this large is as good as that of all
MOST_CELLS = 2**25  # of rows with a value swapped in, and of their answers


class Effects(Survey):
    def __init__(self, loaded: Loaded, options: EffectsOptions, media_type: str) -> None:
        self.media_type = media_type
        schema, profile = loaded.trained.schema, loaded.trained.profile_for("`effects`")
        position = _position(schema.names, options.column)
        self.feature = schema.used[position]
        self.values = _values(self.feature, profile.columns.marks[position])

        def swapped(predicted: Predicted) -> Array:
            return what_if(predicted.model, predicted.table, position, self.values)

        width = loaded.trained.answer_width
        cells = len(self.values) * (len(schema.used) + width)
        self.most_rows = min(MOST_ROWS, MOST_CELLS // cells)
        self.swapped = Output([""] * len(self.values) * width, swapped, passes=len(self.values))
        super().__init__(loaded, options, self.swapped)

    def read(self, payload: Payload, limits: Limits) -> Rows:
        rows = super().read(payload, limits)
        if rows.height > self.most_rows:
            sample = np.random.default_rng(0).choice(rows.height, self.most_rows, replace=False)
            rows.table = rows.table.take(sample)
        return rows

    def reply(self, rows: Rows, answers: Answers) -> Reply:
        schema, height = self.trained.schema, rows.height
        shares = (np.divide(part, height, dtype=float) for part in answers.parts(self.swapped))
        means = np.sum([share.sum(axis=0) for share in shares], axis=0)
        values = [kinds.spell(self.feature, value) for value in self.values.tolist()]
        if self.media_type == CSV:
            probabilities = plain_fields(self.trained).get("probabilities")
            names = probabilities.columns if probabilities else ["mean"]
            body = write_columns(["value", *names], [values, means])
            return Reply(body, CSV, self.headers(rows.warnings))
        reply = self.heading | {"rows": height}
        reply |= {"column": self.feature.name, "type": self.feature.kind, "values": values}
        if not schema.classes:
            reply["mean"] = means[:, 0].tolist()
        else:
            reply |= {"classes": schema.classes, "probabilities": means}
            if len(schema.classes) == 2:
                positive = self.trained.description.positive_index
                reply["positive"] = schema.classes[positive]
                reply["mean"] = means[:, positive].tolist()
        return Reply(to_json(reply | {"warnings": shown(rows.warnings)}))


def _position(names: Sequence[str], name: str) -> int:
    if (position := Header(names).find(name)) is None:
        detail = f"The model does not use a column {quote(name)}. It uses {quote(*names)}."
        raise BadInput("unknown_column", detail, column=name)
    return position


def _values(column: Feature, marks: Array) -> Array:
    """The commonest categories, or else values that are spread as in training."""
    if column.kind == "text":
        detail = f"Column {quote(column.name)} is free text, which has no values to go through."
        raise BadInput("invalid_option", f"{detail} `explain` gives its share of an answer.")
    if column.kind == "category":
        return np.arange(min(len(column.categories), MOST_CATEGORIES), dtype=float)
    return np.unique(marks)
