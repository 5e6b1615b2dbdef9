"""What is known about a trained model. It is stored with the model, and shown by the API."""

from datetime import UTC, datetime
from math import log
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, WrapSerializer, model_validator

from app.store.metrics import Metrics, Scores
from app.tables.schema import Label, Task
from app.tables.training.target import rarer
from core import Notice
from core.table import Kind

Curve = list[dict[str, int | float | None]]
Warnings = list[Annotated[Notice, WrapSerializer(lambda notice, _: notice.to_json())]]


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
    beats_baseline: bool
    curve: Curve
    sample: list[list[float]] | None = Field(description="Held-out [actual, predicted] pairs.")
    network: dict[str, Any]
    link: Literal["identity", "log"] | None = Field(None, description="Of a regression.")
    floor: float | None = Field(None, description="No answer or bound is below it.")
    codes: list[str] = Field([], description="The columns of numbers that were found to be codes.")
    seconds: float
    warnings: Warnings

    @model_validator(mode="after")
    def _find_positive(self) -> Self:
        """Format 1 names none, but its confusion matrix tells which class is the rarer."""
        if self.classes and len(self.classes) == 2 and self.positive not in self.classes:
            self.positive = self.classes[rarer(*map(sum, self.metrics["confusion_matrix"]))]
        return self

    @property
    def positive_index(self) -> int:
        """The place of `positive` among the classes; with no such class, 1 as in `core.Target`."""
        return 1 if self.positive is None else (self.classes or []).index(self.positive)

    def on(self, split: str) -> dict[str, Any]:
        """The metrics with rows held out in this way, or none. Format 1 held them out at random."""
        for each in map(dict[str, Any], (self.metrics, *self.other_metrics)):
            if each["measured_on"] == "validation" and each.get("split", "random") == split:
                return each
        return {}

    def skill(self, split: str) -> tuple[float, float]:
        """With its standard error. Before format 3, the other metrics tell it well enough."""
        if "skill" in (metrics := self.on(split)):
            return metrics["skill"], metrics["skill_error"]
        skill = metrics.get("r2") or 0
        if self.classes:
            counts = [count for row in metrics["confusion_matrix"] if (count := sum(row))]
            entropy = -sum(n * log(n / sum(counts)) for n in counts) / sum(counts)
            skill = 1 - metrics["log_loss"] / entropy if entropy else 0
        return skill, 2 * (1 - skill) / self.rows**0.5

    def summary(self) -> Summary:
        return Summary(**dict(self))  # which keeps no list among the metrics
