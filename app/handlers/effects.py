"""`effects`: partial dependence, the mean prediction as one column goes through its values."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from app.errors import BadInput
from app.handlers.options import EffectsOptions
from app.handlers.outputs import Output, Predicted, Predictions, plain_fields
from app.handlers.payload import Payload
from app.handlers.predict import ReportHandler, ReportReply, Rows
from app.handlers.replies import CSV, Reply
from app.limits import Limits
from app.store.modelfile import Loaded
from app.tables import kinds
from app.tables.cells.spelling import quote
from app.tables.formats.write_csv import write_columns
from app.tables.schema import Feature, Label
from app.tables.sheet import Header
from core.explain import individual_expectations
from core.table import Array, Kind

MAX_CATEGORIES = 100
MAX_EFFECT_ROWS = 10_000  # the mean of a sample this large is as good as that of all
MAX_EFFECT_CELLS = 2**25  # of rows with a value swapped in, and of their predictions


class EffectsReply(ReportReply):
    column: str
    type: Kind
    values: list[int | float | str | None]
    mean: list[float] | None = Field(
        None, description="For each value: the number, or the probability of `positive`."
    )
    positive: Label | None = Field(None, description="Of two classes.")
    classes: list[Label] | None = None
    probabilities: list[list[float]] | None = Field(None, description="For each value.")


class Effects(ReportHandler):
    def __init__(self, loaded: Loaded, options: EffectsOptions, media_type: str) -> None:
        self.media_type = media_type
        schema, profile = loaded.trained.schema, loaded.trained.profile_for("`effects`")
        position = _position(schema.names, options.column)
        self.feature, self.column = schema.used[position], schema.columns[position]
        self.values = _values(self.feature, profile.columns.edges[position])

        def swapped(predicted: Predicted) -> Array:
            return individual_expectations(predicted.model, predicted.table, position, self.values)

        width = loaded.trained.prediction_width
        cells = len(self.values) * (len(schema.used) + width)
        self.most_rows = min(MAX_EFFECT_ROWS, MAX_EFFECT_CELLS // cells)
        self.swapped = Output([""] * len(self.values) * width, swapped, passes=len(self.values))
        super().__init__(loaded, options, self.swapped)

    def read(self, payload: Payload, limits: Limits) -> Rows:
        rows = super().read(payload, limits)
        if rows.height > self.most_rows:
            sample = np.random.default_rng(0).choice(rows.height, self.most_rows, replace=False)
            rows.table = rows.table.take(sample)
        return rows

    def reply(self, rows: Rows, predictions: Predictions) -> Reply:
        schema, height = self.trained.schema, rows.height
        shares = (np.divide(part, height, dtype=float) for part in predictions.parts(self.swapped))
        means = np.sum([share.sum(axis=0) for share in shares], axis=0)
        values = [kinds.spell(self.feature, value) for value in self.values.tolist()]
        if self.media_type == CSV:
            probabilities = plain_fields(self.trained).get("probabilities")
            names = probabilities.columns if probabilities else ["mean"]
            body = write_columns(["value", *names], [values, means])
            return Reply(body, CSV, self.headers(rows.warnings))
        reply = EffectsReply(
            **self.heading,
            rows=height,
            column=self.column.name,
            type=self.column.kind,
            values=values,
            warnings=rows.warnings,
        )
        if not schema.classes:
            reply.mean = means[:, 0].tolist()
        else:
            reply.classes, reply.probabilities = schema.classes, means.tolist()
            if len(schema.classes) == 2:
                positive = self.trained.description.positive_index
                reply.positive, reply.mean = schema.classes[positive], means[:, positive].tolist()
        return Reply.of(reply)


def _position(names: Sequence[str], name: str) -> int:
    if (position := Header(names).find(name)) is None:
        detail = f"The model does not use a column {quote(name)}. It uses {quote(*names)}."
        raise BadInput("unknown_column", detail, column=name)
    return position


def _values(column: Feature, edges: Array) -> Array:
    """The commonest categories, or else values that are spread as in training."""
    if column.kind == "text":
        detail = f"Column {quote(column.name)} is free text, which has no values to go through."
        raise BadInput("invalid_option", f"{detail} `explain` gives its share of an answer.")
    if column.kind == "category":
        return np.arange(min(len(column.categories), MAX_CATEGORIES), dtype=float)
    return np.unique(edges)
