"""What is known about a trained model. It is stored with the model, and shown by the API."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WrapSerializer

from app.tables.cells.spelling import fold
from app.tables.schema import Label, Task
from core import Notice
from core.table import Kind

Metrics = dict[str, float | str | list[list[int]] | list[list[float]] | None]
Curve = list[dict[str, int | float | None]]
Warnings = list[Annotated[Notice, WrapSerializer(lambda notice, _: notice.to_json())]]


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
    metrics: Metrics


class Description(Summary):
    classes: list[Label] | None
    features: list[FeatureSummary]
    baseline: Metrics
    beats_baseline: bool
    curve: Curve
    sample: list[list[float]] | None = Field(description="Held-out [actual, predicted] pairs.")
    network: dict[str, Any]
    seconds: float
    warnings: Warnings

    def inputs(self) -> dict[str, str]:
        """The names of the columns that callers must send, by what identifies each."""
        return {fold(each.name): each.name for each in self.features if each.type != "ignored"}

    def summary(self) -> Summary:
        scores: Metrics = {k: v for k, v in self.metrics.items() if not isinstance(v, list)}
        return Summary(**dict(self) | {"metrics": scores})
