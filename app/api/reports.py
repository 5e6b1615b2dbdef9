"""The replies of `effects` and `drift`, for OpenAPI."""

from pydantic import BaseModel, Field

from app.store.description import Warnings
from app.tables.schema import Label
from core.table import Kind


class SurveyReply(BaseModel):
    model: str
    version: int
    rows: int = Field(description="How many were used.")
    warnings: Warnings


class EffectsReply(SurveyReply):
    column: str
    type: Kind
    values: list[int | float | str]
    mean: list[float] | None = Field(
        None, description="For each value: the number, or the probability of `positive`."
    )
    positive: Label | None = Field(None, description="Of two classes.")
    classes: list[Label] | None = None
    probabilities: list[list[float]] | None = Field(None, description="For each value.")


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


class DriftReply(SurveyReply):
    drifted: bool = Field(description="Whether any column, or the predictions, have.")
    columns: list[ColumnChange]
    predictions: Change = Field(
        description="Of the number, the probability of `positive`, or else the predicted class."
    )
