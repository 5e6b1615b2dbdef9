"""The options of each request that brings a table. JSON bodies and queries share them."""

import json
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

import core
from app.tables.column import BadCells
from app.tables.schema import Label, MissingValue, Task
from core.table import Kind

NAME_PATTERN = r"^[a-z0-9_-]{1,64}$"


def _from_json_text(value: Any) -> Any:
    if not isinstance(value, str) or value == "balanced":
        return value
    try:
        return json.loads(value)
    except ValueError, RecursionError:
        raise ValueError('it must be a JSON object, such as {"key": "value"}') from None


def _from_list_text(value: Any) -> Any:
    return value.strip("[]").split(",") if isinstance(value, str) else value


Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
VersionNumber = Annotated[int, Field(ge=1, le=10**9)]
# A query gives a list by repeating its key, and an object as JSON text.
OneOrMore = BeforeValidator(lambda v: [v] if isinstance(v, str | float) else v)
Names = Annotated[list[str], OneOrMore]
JsonText = BeforeValidator(_from_json_text)
Width = Annotated[int, Field(ge=1, le=65_536)]
Promote = Annotated[
    bool | None,
    Field(description="Left out, it goes live unless it would break callers, or is worse."),
]
OnBadCells = Annotated[
    BadCells, Field(description="With `gap`, a cell that cannot be read counts as missing.")
]
Weight = Annotated[float, Field(ge=0, le=1e12)]
Threshold = Annotated[
    float | None,
    Field(ge=0, le=1, description="Predicts `positive` wherever its probability is at least this."),
]
Share = Annotated[float, Field(gt=0, lt=1)]
# No share has a comma in it, so a query may also list them as `0.5,0.95` or `[0.5, 0.95]`.
Shares = Annotated[list[Share], Field(max_length=99), OneOrMore, BeforeValidator(_from_list_text)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Options(Strict):
    # The fields of a JSON body that hold cells. `app.tables` checks those, many times faster.
    cell_fields: ClassVar[tuple[str, ...]] = ()


class NetworkOptions(Strict):
    """Overrides of the preset."""

    hidden: list[Width] | None = Field(None, max_length=32, description="Hidden layers' widths.")
    activation: core.Activation | None = None
    loss: core.ChosenLoss | None = None
    optimizer: core.Optimizer | None = None
    learning_rate: float | None = Field(None, gt=0, le=1e12)
    momentum: float | None = Field(None, ge=0, lt=1)
    batch_size: Annotated[int, Field(ge=1, le=10**9)] | Literal["full"] | None = None
    epochs: int | None = Field(None, ge=1, le=1_000_000)
    init: core.Init | None = None
    dropout: float | None = Field(None, ge=0, lt=1, description="The probability of dropping.")
    weight_decay: float | None = Field(None, ge=0, le=100)
    restarts: int | None = Field(None, ge=1, le=100, description="Runs, of which the best is kept.")
    members: int | None = Field(None, ge=1, le=64, description="Networks that are averaged.")


class TableOptions(Options):
    columns: Names | None = Field(None, description="Names for rows that are JSON arrays.")
    sheet: str | int | None = Field(None, description="A workbook's sheet, by name or from 1.")
    header: bool | None = Field(None, description="False for a file that has no header.")


class EvaluateOptions(TableOptions):
    cell_fields = ("X", "y")

    target: str | None = Field(None, description="The column of labels; by default, as trained.")
    by: str | None = Field(None, description="Adds the metrics of each segment of this column.")
    threshold: Threshold = None
    bad_cells: OnBadCells = "refuse"
    version: VersionNumber | None = Field(None, description="By default, the live one.")


class ReportOptions(TableOptions):
    cell_fields = ("X",)

    bad_cells: OnBadCells = "refuse"
    version: VersionNumber | None = Field(None, description="By default, the live one.")


class DriftOptions(ReportOptions):
    threshold: Threshold = None


class EffectsOptions(ReportOptions):
    column: str = Field(description="The column that goes through its values.")


class ModelVersion(Strict):
    model: Name
    version: VersionNumber | None = Field(None, description="By default, the live one.")


class PredictOptions(TableOptions, ModelVersion):
    cell_fields = ("X",)

    coverage: Share | None = Field(None, description="Adds regression intervals.")
    quantiles: Shares | None = Field(
        None, description="Adds a regression's quantiles at these shares, such as 0.5 and 0.95."
    )
    threshold: Threshold = None
    bad_cells: OnBadCells = "refuse"
    explain: bool = Field(False, description="Adds each column's contribution to each answer.")
    keep: Names | None = Field(
        None, description="Input columns to repeat in the reply; `*` for all."
    )
    id: str | None = Field(
        None, description="A column by whose values predictions are logged, to join outcomes later."
    )
    monitor: bool = Field(True, description="False keeps a trial out of the model's traffic.")
    column_names: bool = Field(
        False, description="Adds to a JSON reply the names that its values have in CSV."
    )
    spreadsheet: bool = Field(
        False, description="Spells a CSV reply like the file that was sent, and marks it as UTF-8."
    )


class TrainOptions(TableOptions):
    cell_fields: ClassVar[tuple[str, ...]] = ("X", "y", "X_test")

    name: Name | None = Field(
        None,
        validation_alias=AliasChoices("name", "model"),
        description="An existing name gets a new version. Left out, a new name is made.",
    )
    target: str | None = Field(None, description="The column of labels, in place of `y`.")
    task: Task | None = Field(None, description="Left out, the labels decide.")
    preset: core.Preset = Field("balanced", description="How much work goes into it.")
    network: Annotated[NetworkOptions | None, JsonText] = Field(
        None, description='Overrides of the preset, such as {"hidden": [32]}.'
    )
    seed: int = Field(0, ge=0, lt=2**53, description="The same seed repeats a training.")
    ignore: Names | None = Field(None, description="Columns to leave out.")
    types: Annotated[dict[str, Kind] | None, JsonText] = Field(
        None, description="Overrules the inferred types."
    )
    gaps: Annotated[
        dict[str, Annotated[list[MissingValue], Field(max_length=100)]] | None, JsonText
    ] = Field(None, description="The values that mean missing in each column.")
    weight: str | None = Field(None, description="The column of row weights.")
    class_weight: Annotated[Literal["balanced"] | dict[str, Weight] | None, JsonText] = Field(
        None, description="A weight for each class, or `balanced` to make them count alike."
    )
    positive: Label | None = Field(
        None, description="Of two classes, the one that is looked for. Left out, the rarer."
    )
    threshold: Threshold = None
    exposure: str | None = Field(
        None, description="A column, such as years insured, that multiplies the expected amount."
    )
    monotone: Annotated[dict[str, Literal[-1, 0, 1]] | None, JsonText] = Field(
        None, description="Columns with which the prediction never falls (1), or never rises (-1)."
    )
    group: str | None = Field(None, description="A column whose rows stay in one fold.")
    time: Annotated[
        str | Literal[False] | None, BeforeValidator(lambda v: v not in ("false", "False") and v)
    ] = Field(
        None,
        description="The column of dates or numbers that orders the rows; `false` for none. "
        "Left out, one of the date columns is chosen.",
    )
    horizon: int | None = Field(
        None, ge=1, le=10_000, description="How many steps ahead to forecast. Makes a forecaster."
    )
    series: Names | None = Field(
        None, description="The columns that together name a series. Left out, they are found."
    )
    known: Names | None = Field(None, description="Columns whose future values callers will send.")
    step: str | None = Field(
        None,
        max_length=20,
        description="hour, day, week, month, quarter, year, or a length such as 15min. Rows "
        "within one step are summed. Left out, it is found.",
    )
    absent: Literal["zero", "missing"] | None = Field(
        None, description="What a step with no row means. Left out, the values decide."
    )
    time_limit: float | None = Field(None, gt=0, description="Seconds to fit the training into.")
    note: str | None = Field(
        None,
        max_length=1000,
        description="Your own text, such as a commit, shown with the version.",
    )
    promote: Promote = None
    wait: bool = Field(True, description="False answers 202 with the job at once.")
    store: bool = Field(True, description="False only reports: no version and no job is kept.")

    @model_validator(mode="after")
    def _amounts_are_no_classes(self) -> Self:
        """Counts of claims are so few and so whole that they would pass for classes."""
        if (
            self.exposure
            or self.horizon
            or (self.network and self.network.loss in ("poisson", "tweedie"))
        ):
            self.task = self.task or "regression"
        return self


class PreviewOptions(TrainOptions):
    """Those of a training, so that one query serves both."""

    cell_fields = ("X",)


class ImportOptions(Options):
    promote: Promote = None


class Promotion(Options):
    version: VersionNumber


class ThresholdChoice(Options):
    threshold: Threshold


class OutcomeOptions(TableOptions):
    cell_fields = ("X", "y")

    id: str = Field(description="The column with the ids that predictions were logged under.")
    target: str | None = Field(None, description="The column of labels; by default, as trained.")
    bad_cells: OnBadCells = "refuse"
