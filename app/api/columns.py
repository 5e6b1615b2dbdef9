"""`POST /columns`: a look at a table before training."""

from contextlib import closing
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from app.api import body
from app.api.documentation import ProblemDetails, takes_table
from app.api.service import Services
from app.store.description import FeatureSummary, Warnings
from app.tables.schema import Label, Task
from app.work.options import PreviewOptions
from app.work.training import preview

router = APIRouter(tags=["Training"])


class SkippedRow(BaseModel):
    row: int
    reason: Literal["title", "blank", "header", "units", "totals"]


class Columns(BaseModel):
    columns: list[str]
    rows: int
    features: list[FeatureSummary] = Field(
        description="One for each column, as in a training's reply, with `distinct` and `empty`."
    )
    first_rows: list[list[Label | None]] = Field(description="Up to ten, as they were understood.")
    likely_target: str | None = Field(description="A guess, by the columns' names and contents.")
    target: str | None = None
    task: Task | None = Field(None, description="With a `target`.")
    classes: list[Label] | None = None
    sheet: str | None = Field(description="Of a workbook, the sheet that was read.")
    sheets: list[str]
    header: bool
    header_row: int | None
    skipped_rows: list[SkippedRow] = Field(description="The first hundred for each reason.")
    separator: str | None
    decimal: str | None = Field(description="The decimal mark of a CSV file, if it shows one.")
    warnings: Warnings
    problem: ProblemDetails | None = Field(description="Why `/train` would refuse the table.")


@router.post("/columns", openapi_extra=takes_table(PreviewOptions, {"Record": {"X": {"age": 41}}}))
async def columns(request: Request, service: Services) -> Columns:
    """A table as `/train` would read it: its layout, its columns' types and its first rows."""
    with closing(await body.receive(request, service.settings, "max_train_bytes")) as payload:
        work = service.helpers.run(preview, payload, service.settings.limits)
        return Columns(**await body.while_connected(request, work))
