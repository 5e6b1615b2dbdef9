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
from app.store.modelfile import Trained
from app.work.options import PreviewOptions, TrainOptions
from app.work.payload import Payload
from app.work.predicting import Rows, outputs, to_json, warnings_of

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
    prediction = core.predict(model, test.table)
    rendered = {key: to_json(value) for key, value in outputs(trained, prediction).items()}
    return Outcome(modelfile.encode(trained), description, rendered, warnings_of(test, prediction))


def preview(payload: Payload, limits: Limits) -> dict[str, Any]:
    sheet = payload.sheet(payload.options(PreviewOptions), [], limits)
    return {"columns": sheet.header, "rows": sheet.height}


def _read(payload: Payload, options: TrainOptions, limits: Limits) -> tables.Dataset:
    sheet = payload.sheet(options, [options.target] if options.target else [], limits)
    return tables.read_for_training(sheet, options, limits, payload.labels())


def _test_rows(
    payload: Payload, options: TrainOptions, schema: tables.Schema, limits: Limits
) -> Rows | None:
    if (rows := payload.fields.get("X_test")) is None:
        return None
    try:
        return Rows.of(tables.read_json(rows, None, limits), schema)
    except BadInput as problem:
        problem.detail = f"In `X_test`: {problem.detail}"
        raise


def _describe(
    dataset: tables.Dataset, result: core.Report, preset: str, seconds: float
) -> Description:
    schema = dataset.schema
    importance = iter(result.importance)
    features = schema.features()
    for feature in features:
        if feature["type"] != "ignored":
            feature["importance"] = next(importance)
    facts = {
        "task": "classification" if schema.classes else "regression",
        "target": schema.target,
        "classes": schema.classes,
        "rows": len(dataset.table.values),
        "features": features,
        "preset": preset,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 3),
        "warnings": dataset.warnings + result.warnings,
    }
    return Description.model_validate(asdict(result) | facts)
