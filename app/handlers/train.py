"""`/train`: from a table and its options to a model file."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

import core
from app import tables
from app.errors import BadInput
from app.handlers.describe import describe
from app.handlers.forecast import check_forecast_rows
from app.handlers.options import PreviewOptions, TrainOptions
from app.handlers.outputs import (
    NUMBER_BYTES,
    check_threshold,
    outputs_in,
    plain_fields,
    predict_in_chunks,
)
from app.handlers.payload import Payload
from app.handlers.predict import Rows, warnings_of
from app.handlers.replies import json_in_parts
from app.limits import Limits
from app.store import modelfile
from app.store.description import Description
from app.store.modelfile import Loaded, Trained
from app.tables.cells.spelling import fold
from app.tables.training.monotone import read_monotone
from app.tables.training.selection import as_selected, text_selection
from core.evaluation.compare import Evidence
from core.training.ensemble import OnProgress

FORECAST_OPTIONS = {"series", "known", "step", "absent"}
NOT_FOR_FORECASTS = ("weight", "class_weight", "exposure", "group", "monotone")


class TrainingResult(NamedTuple):
    file: bytes
    evidence: Evidence
    description: Description
    test_outputs: dict[str, bytes]  # already JSON, so that the server need not touch each row
    test_warnings: list[core.Notice]

    def reply(self, about: Description) -> bytes:
        """The reply to `/train`, from the model's description or that of its stored version."""
        about = about.model_copy(update={"warnings": about.warnings + self.test_warnings})
        predictions = {key: orjson.Fragment(text) for key, text in self.test_outputs.items()}
        return orjson.dumps(about.model_dump() | predictions)


class LiveVersion(NamedTuple):
    """What a retraining needs of the live version, which is far less than its model."""

    schema: tables.Schema
    description: Description
    last_time: float | None
    threshold: float | None

    @classmethod
    def of(cls, loaded: Loaded) -> LiveVersion:
        trained = loaded.trained
        dated = trained.model.history or trained.model.row_filter
        last_time = dated.last_time if dated else None
        return cls(trained.schema, trained.description, last_time, loaded.threshold)


def train(
    payload: Payload,
    options: TrainOptions,
    live: LiveVersion | None,
    limits: Limits,
    threads: int,
    on_progress: OnProgress,
) -> TrainingResult:
    options = _checked(_inherited(options, live.description) if live else options)
    started, config = time.monotonic(), _config(options)
    on_progress(0, [])
    table_limits = limits.for_forecasts() if options.horizon else limits
    dataset, sent_columns = _read(payload, options, live, table_limits)
    config = replace(config, monotone=tuple(_monotone(options, live, dataset).items()))
    binding = live.schema if live and not options.promote else None
    selection = text_selection(dataset.schema, config, options.types or (), binding)
    test = _test_sheet(payload, dataset.schema, sent_columns, selection, limits)
    payload.close()
    since = live.last_time if live else None
    model, report = _fit(dataset, options, config, selection, since, limits, threads, on_progress)
    schema, warnings = as_selected(dataset.schema, config, model, report)
    dataset = replace(dataset, schema=schema, warnings=dataset.warnings + warnings)
    description = describe(dataset, model, report, options, config, time.monotonic() - started)
    trained = Trained(schema, model, description)
    file = modelfile.encode(trained)
    if test is None:
        return TrainingResult(file, report.evidence, description, {}, [])
    rows = _test_rows(test, schema, sent_columns)
    plain = plain_fields(trained, dataset.target.threshold)
    with _blaming_test_rows():
        check_forecast_rows(trained, rows.sheet, rows.table)
    predictions = predict_in_chunks(model, outputs_in(plain), rows.table)
    outputs = {key: b"".join(json_in_parts(each, predictions.parts)) for key, each in plain.items()}
    return TrainingResult(
        file, report.evidence, description, outputs, warnings_of(trained, rows, predictions)
    )


def preview(payload: Payload, limits: Limits) -> dict[str, Any]:
    options = payload.options(PreviewOptions)
    return tables.read_for_preview(_sheet(payload, options, limits), options, limits)


def _inherited(options: TrainOptions, live: Description) -> TrainOptions:
    """A forecaster that is retrained for its target keeps the options that are not given again."""
    if not ((forecast := live.forecast) and _same_target(options, live)):
        return options
    kept = forecast.model_dump(include={"horizon", "time", "series", "known", "absent"})
    kept |= {"step": forecast.step if forecast.summed else None, "task": "regression"}
    return options.model_copy(
        update={name: value for name, value in kept.items() if getattr(options, name) is None}
    )


def _checked(options: TrainOptions) -> TrainOptions:
    given = {name for name, value in options if value is not None}
    if not options.horizon and (stray := sorted(given & FORECAST_OPTIONS)):
        raise BadInput("conflicting_options", f"`{stray[0]}` is for a forecast. Give a `horizon`.")
    conflicts = {f"`{name}`": name in given for name in NOT_FOR_FORECASTS} | {
        "classes": options.task == "classification",
        "a chosen loss": bool(options.network and options.network.loss),
        "the preset textbook": options.preset == "textbook",
    }
    if options.horizon and (conflict := next(filter(conflicts.get, conflicts), None)):
        raise BadInput("conflicting_options", f"A forecast cannot be combined with {conflict}.")
    return options


def _fit(
    dataset: tables.Dataset,
    options: TrainOptions,
    config: core.Config,
    selection: core.Selection,
    since: float | None,
    limits: Limits,
    threads: int,
    on_progress: OnProgress,
) -> tuple[core.Model, core.Report]:
    budget = core.Budget.of(options.time_limit, threads, limits.max_parameters, limits.max_work)
    data = dataset.table, dataset.target
    shared: Any = {
        "seed": options.seed,
        "budget": budget,
        "on_progress": on_progress,
        "since": since,
    }
    try:
        if dataset.shape:
            spec = dataset.shape.spec(dataset.schema)
            return core.fit_forecaster(*data, spec, config, max_cells=limits.max_cells, **shared)
        return core.fit(*data, config, selection=selection, whole=dataset.whole, **shared)
    except core.FitError as error:
        raise BadInput(error.code, error.message) from None


def _read(
    payload: Payload, options: TrainOptions, live: LiveVersion | None, limits: Limits
) -> tuple[tables.Dataset, Sequence[str]]:
    """The training table, read by the live version's schema, and its columns as they were sent."""
    sheet, frozen = _sheet(payload, options, limits), live.schema if live else None
    dataset = tables.read_for_training(sheet, options, limits, payload.labels(), frozen)
    classes, target = dataset.schema.classes, replace(dataset.target, threshold=options.threshold)
    check_threshold(options.threshold, classes)
    if live and classes == live.schema.classes:
        if options.positive is None:
            target = replace(target, positive=live.description.positive_index)
        if options.threshold is None and target.positive == live.description.positive_index:
            target = replace(target, threshold=live.threshold)
    return replace(dataset, target=target), sheet.header


def _monotone(
    options: TrainOptions, live: LiveVersion | None, dataset: tables.Dataset
) -> dict[str, int]:
    """A retraining inherits the constraints on the columns that it still has."""
    schema = dataset.schema
    signs: Mapping[str, int] | None = options.monotone
    if signs is None and live and not dataset.shape and _same_target(options, live.description):
        names = {fold(each.name) for each in schema.inputs}
        # They speak of `positive`, so they turn round if it changes.
        is_same = dataset.target.positive == live.description.positive_index
        flip = -1 if schema.classes and schema.classes == live.schema.classes and not is_same else 1
        signs = {k: flip * v for k, v in live.description.monotone.items() if fold(k) in names}
    return read_monotone(signs or {}, schema)


def _same_target(options: TrainOptions, live: Description) -> bool:
    return not (options.target and live.target) or fold(options.target) == fold(live.target)


def _config(options: TrainOptions) -> core.Config:
    overrides = options.network.model_dump(exclude_none=True) if options.network else {}
    return core.config_for(options.preset, **overrides)


def _sheet(payload: Payload, options: TrainOptions, limits: Limits) -> tables.Sheet:
    return payload.sheet(options, [options.target] if options.target else [], limits)


def _test_sheet(
    payload: Payload,
    schema: tables.Schema,
    sent_columns: Sequence[str],
    selection: core.Selection,
    limits: Limits,
) -> tables.Sheet | None:
    """`X_test`, checked before the fit as far as it can be before features are selected."""
    if (rows := payload.fields.get("X_test")) is None:
        return None
    with _blaming_test_rows():
        sheet = tables.read_json(rows, None, limits)
        _check_test_size(sheet.height, schema, limits)
    if not selection.candidates:
        _test_rows(sheet, schema, sent_columns)
    return sheet


def _test_rows(sheet: tables.Sheet, schema: tables.Schema, sent_columns: Sequence[str]) -> Rows:
    # Arrays in `X_test` have their columns in the order of those in `X`.
    layouts = map(set, schema.own_layouts.values())
    as_sent = tuple(tuple(name for name in sent_columns if name in names) for names in layouts)
    with _blaming_test_rows():
        as_read = tables.read_for_prediction(replace(schema, inherited_layouts=as_sent), sheet)
    return Rows(sheet, *as_read)


@contextmanager
def _blaming_test_rows() -> Iterator[None]:
    try:
        yield
    except BadInput as problem:
        problem.detail = f"In `X_test`: {problem.detail}"
        raise


def _check_test_size(height: int, schema: tables.Schema, limits: Limits) -> None:
    """These predictions are kept with the job, so they cannot stream."""
    label_bytes = [len(repr(label).encode()) for label in schema.classes or [0]]
    size = height * (max(label_bytes) + NUMBER_BYTES * len(label_bytes))
    if size > limits.max_test_bytes:
        raise BadInput(
            "too_many_test_rows",
            f"The answers may take {size:,} bytes, past the limit of {limits.max_test_bytes:,} "
            "(MOONFIT_MAX_TEST_BYTES). Train without them, and send them to /predict.",
        )
