"""The shape of metrics. A key is absent where it does not apply, and null where it is undefined."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field

from app.tables.schema import Label
from core.judging.held_out import Split

Score = float | None
OfPositive = Annotated[Score, Field(description="Of `positive`, among two classes.")]
OfPositiveOrMean = Annotated[Score, Field(description="Of `positive`, or the mean over classes.")]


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
    rmse: Score
    mae: Score
    r2: Score
    skill: Annotated[float, Field(description="The share of the baseline's loss that is saved.")]
    skill_error: Annotated[float, Field(description="The standard error of `skill`.")]


class Metrics(Scores, total=False):
    """How good the answers were on some rows."""

    confusion_matrix: Annotated[list[list[int]], Field(description="Rows, by [actual][predicted].")]
    per_class: list[ClassScores]
    thresholds: list[Cut]


def with_labels(
    metrics: Mapping[str, Any], classes: Sequence[Label] | None, positive: Label | None
) -> dict[str, Any]:
    """Name the classes in what `core` measured, as it knows them only by number."""
    named = dict(metrics)
    if positive is not None:
        named["positive"] = positive
    if classes:
        pairs = zip(classes, metrics["per_class"], strict=True)
        named["per_class"] = [{"class": label} | scores for label, scores in pairs]
    return named
