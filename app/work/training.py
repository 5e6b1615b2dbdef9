"""From a table to a model file: the one function behind every job."""

import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, NamedTuple

import core
from app import tables
from app.errors import BadInput
from app.limits import Limits
from app.store import modelfile
from app.store.description import Curve, Description
from app.store.metrics import with_labels
from app.store.modelfile import Trained
from app.work.answers import NUMBER_BYTES, in_pieces
from app.work.options import PreviewOptions, TrainOptions
from app.work.outputs import outputs_in, plain_fields
from app.work.payload import Payload
from app.work.predicting import Rows, warnings_of
from app.work.replies import json_in_parts

OnProgress = Callable[[float, Curve], None]


class Outcome(NamedTuple):
    file: bytes
    description: Description
    test_outputs: dict[str, bytes]  # already JSON, so that the server need not touch each row
    test_warnings: list[core.Notice]


def train(
    payload: Payload, options: TrainOptions, limits: Limits, threads: int, report: OnProgress
) -> Outcome:
    started = time.monotonic()
    report(0, [])
    dataset = _read(payload, options, limits)
    test = _test_rows(payload, options, dataset.schema, limits)
    payload.close()
    overrides = options.network.model_dump(exclude_none=True) if options.network else {}
    try:
        model, result = core.fit(
            dataset.table,
            dataset.target,
            core.recipe_for(options.preset, **overrides),
            seed=options.seed,
            time_limit=options.time_limit,
            threads=threads,
            max_parameters=limits.max_parameters,
            max_work=limits.max_work,
            on_progress=report,
        )
    except core.FitError as error:
        raise BadInput(error.code, error.message) from None
    description = _describe(dataset, result, options.preset, time.monotonic() - started)
    trained = Trained(dataset.schema, model, description)
    if test is None:
        return Outcome(modelfile.encode(trained), description, {}, [])
    fields = plain_fields(trained)
    answers = in_pieces(model, outputs_in(fields), test.table)
    rendered = {key: b"".join(json_in_parts(field, answers.parts)) for key, field in fields.items()}
    warnings = warnings_of(trained, test, answers)
    return Outcome(modelfile.encode(trained), description, rendered, warnings)


def preview(payload: Payload, limits: Limits) -> dict[str, Any]:
    options = payload.options(PreviewOptions)
    return tables.read_for_preview(_sheet(payload, options, limits), options, limits)


def _read(payload: Payload, options: TrainOptions, limits: Limits) -> tables.Dataset:
    sheet = _sheet(payload, options, limits)
    return tables.read_for_training(sheet, options, limits, payload.labels())


def _sheet(payload: Payload, options: TrainOptions, limits: Limits) -> tables.Sheet:
    return payload.sheet(options, [options.target] if options.target else [], limits)


def _test_rows(
    payload: Payload, options: TrainOptions, schema: tables.Schema, limits: Limits
) -> Rows | None:
    if (rows := payload.fields.get("X_test")) is None:
        return None
    try:
        sheet = tables.read_json(rows, None, limits)
        _check_test_size(sheet.height, schema, limits)
        return Rows(sheet, *tables.read_for_prediction(schema, sheet))
    except BadInput as problem:
        problem.detail = f"In `X_test`: {problem.detail}"
        raise


def _check_test_size(height: int, schema: tables.Schema, limits: Limits) -> None:
    """These answers are kept with the job, so they cannot stream."""
    labels = [len(repr(label).encode()) for label in schema.classes or [0]]
    if (size := height * (max(labels) + NUMBER_BYTES * len(labels))) > limits.max_test_bytes:
        raise BadInput(
            "too_many_test_rows",
            f"The answers may take {size:,} bytes, past the limit of {limits.max_test_bytes:,} "
            "(MOONFIT_MAX_TEST_BYTES). Train without them, and send them to /predict.",
        )


def _describe(
    dataset: tables.Dataset, result: core.Report, preset: str, seconds: float
) -> Description:
    schema = dataset.schema
    importance = iter(result.importance)
    features = schema.features()
    for feature in features:
        if feature["type"] != "ignored":
            feature["importance"] = next(importance)
    classes = schema.classes
    positive = classes[dataset.target.positive] if classes and len(classes) == 2 else None
    facts = {
        "metrics": with_labels(result.metrics, classes, positive),
        "other_metrics": [with_labels(each, classes, positive) for each in result.other_metrics],
        "positive": positive,
        "task": "classification" if classes else "regression",
        "target": schema.target,
        "classes": classes,
        "rows": len(dataset.table.values),
        "features": features,
        "preset": preset,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 3),
        "warnings": dataset.warnings + result.warnings,
    }
    return Description.model_validate(asdict(result) | facts)
