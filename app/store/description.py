"""A version's description, and the shape of its metrics.

A metric is absent where it does not apply, and null where it is undefined.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypedDict, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, WrapSerializer

from app.tables.schema import Label, Task
from app.tables.training.series import Forecast
from core import Notice
from core.evaluation.holdout import Split
from core.table import Array, Kind

Score = float | None
OfPositive = Annotated[Score, Field(description="Of `positive`, among two classes.")]
OfPositiveOrMean = Annotated[Score, Field(description="Of `positive`, or the mean over classes.")]

Curve = list[dict[str, int | float | None]]
Warnings = list[Annotated[Notice, WrapSerializer(lambda notice, _: notice.to_json())]]


class Cut(TypedDict):
    """What comes of predicting `positive` wherever its probability is at least `threshold`."""

    threshold: float
    precision: Annotated[Score, Field(description="The share of flagged rows that are positive.")]
    recall: Annotated[Score, Field(description="The share of positive rows that are flagged.")]
    flagged: Annotated[float, Field(description="The share of all rows that are flagged.")]


ClassScores = TypedDict(
    "ClassScores", {"class": Label, "precision": Score, "recall": Score, "f1": Score}
)


class Scores(TypedDict, total=False):
    """The metrics that are one value each."""

    measured_on: Literal["validation", "training"]
    split: Annotated[Split | None, Field(description="How rows were held out, if any were.")]
    split_column: Annotated[str | None, Field(description="The column of times, or of ids.")]
    positive: Annotated[Label, Field(description="Of two classes, the one that is looked for.")]
    accuracy: Score
    log_loss: Score
    auc: OfPositiveOrMean
    f1: OfPositiveOrMean
    precision: OfPositive
    recall: OfPositive
    average_precision: OfPositive
    false_positive_rate: OfPositive
    false_negative_rate: OfPositive
    threshold: Annotated[float, Field(description="At which classes were predicted, if any.")]
    rmse: Score
    mae: Score
    r2: Score
    mase: Annotated[Score, Field(description="Of a forecast: the mean absolute scaled error.")]
    skill: Annotated[float, Field(description="The share of the baseline's loss that is saved.")]
    skill_error: Annotated[float, Field(description="The standard error of `skill`.")]


class StepErrors(TypedDict):
    mae: float
    mase: Score


class StepScores(StepErrors):
    """A forecast's errors so many steps ahead."""

    step: int
    baseline: StepErrors


class Metrics(Scores, total=False):
    """How good the predictions were on some rows."""

    confusion_matrix: Annotated[list[list[int]], Field(description="Rows, by [actual][predicted].")]
    per_class: list[ClassScores]
    thresholds: list[Cut]
    by_step: list[StepScores]


def with_labels(
    metrics: Mapping[str, Any], classes: Sequence[Label] | None, positive: Label | None
) -> Metrics:
    """Name the classes in what `core` measured, as it knows them only by number."""
    named = dict(metrics)
    if positive is not None:
        named["positive"] = positive
    if classes and "per_class" in metrics:
        pairs = zip(classes, metrics["per_class"], strict=True)
        named["per_class"] = [{"class": label} | scores for label, scores in pairs]
    return cast(Metrics, named)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class FeatureSummary(BaseModel):
    """A column of the training table, and what was done with it."""

    model_config = ConfigDict(extra="allow")

    name: str
    type: Kind | Literal["ignored"]


class Summary(BaseModel):
    task: Task
    target: str | None
    rows: int
    preset: str
    created: str
    note: str | None = None
    metrics: Scores


class Description(Summary):
    metrics: Metrics
    other_metrics: list[Metrics] = Field([], description="With rows held out in other ways.")
    classes: list[Label] | None
    positive: Label | None = Field(None, description="Of two classes, the one that is looked for.")
    features: list[FeatureSummary]
    baseline: Scores
    prior: list[float] = Field(description="The baseline's prediction: class frequencies, or mean.")
    beats_baseline: bool
    curve: Curve
    sample: list[list[float]] | None = Field(description="Held-out [actual, predicted] pairs.")
    network: dict[str, Any]
    link: Literal["identity", "log"] | None = Field(None, description="Of a regression.")
    floor: float | None = Field(None, description="No answer or bound is below it.")
    codes: list[str] = Field([], description="The columns of numbers that were found to be codes.")
    forecast: Forecast | None = Field(None, description="Of a forecaster.")
    monotone: dict[str, int] = Field({}, description="The constraints that the model obeys.")
    decimal_comma: bool = Field(False, description="Whether the table wrote 1.5 as 1,5.")
    seconds: float
    warnings: Warnings

    @property
    def positive_index(self) -> int:
        """The place of `positive` among the classes; with no such class, 1 as in `core.Target`."""
        return 1 if self.positive is None else (self.classes or []).index(self.positive)

    def baseline_for(self, rows: int) -> Array:
        return np.tile(self.prior, (rows, 1)) if self.classes else np.full(rows, self.prior[0])

    def on(self, split: str) -> dict[str, Any]:
        """The metrics with rows held out in this way, or none."""
        splits = (self.metrics, *self.other_metrics)
        return next((dict(each) for each in splits if each["split"] == split), {})

    def skill(self, split: str) -> tuple[float, float]:
        """With its standard error."""
        return self.on(split)["skill"], self.on(split)["skill_error"]

    def summary(self) -> Summary:
        return Summary(**dict(self))  # which keeps no list among the metrics
