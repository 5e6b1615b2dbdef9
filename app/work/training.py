"""From a table to a model file: the one function behind every job."""

import time
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, NamedTuple

import orjson

import core
from app import tables
from app.errors import BadInput
from app.limits import Limits
from app.store import modelfile
from app.store.description import Curve, Description, now
from app.store.metrics import with_labels
from app.store.modelfile import Trained
from app.store.review import Candidate
from app.tables.training.useless_text import without_useless_text
from app.work.answers import NUMBER_BYTES, in_pieces
from app.work.options import PreviewOptions, TrainOptions
from app.work.outputs import outputs_in, plain_fields
from app.work.payload import Payload
from app.work.predicting import Rows, warnings_of
from app.work.replies import json_in_parts
from core.judging.comparison import gather

OnProgress = Callable[[float, Curve], None]


class Outcome(NamedTuple):
    candidate: Candidate
    test_outputs: dict[str, bytes]  # already JSON, so that the server need not touch each row
    test_warnings: list[core.Notice]

    def reply(self, about: Description) -> bytes:
        """The reply to `/train`, from the model's description or that of its stored version."""
        about = about.model_copy(update={"warnings": about.warnings + self.test_warnings})
        predictions = {key: orjson.Fragment(text) for key, text in self.test_outputs.items()}
        return orjson.dumps(about.model_dump() | predictions)


def train(
    payload: Payload,
    options: TrainOptions,
    live: Trained | None,
    limits: Limits,
    threads: int,
    report: OnProgress,
) -> Outcome:
    started = time.monotonic()
    report(0, [])
    dataset, test = _read(payload, options, live, limits)
    payload.close()
    since = live.model.seen.last_time if live and live.model.seen else None
    try:
        model, result = core.fit(
            dataset.table,
            dataset.target,
            _recipe(options),
            seed=options.seed,
            time_limit=options.time_limit,
            threads=threads,
            max_parameters=limits.max_parameters,
            max_work=limits.max_work,
            on_progress=report,
            whole=dataset.whole,
            since=since,
        )
    except core.FitError as error:
        raise BadInput(error.code, error.message) from None
    description = _describe(dataset, model, result, options, time.monotonic() - started)
    trained = Trained(dataset.schema, model, description)
    evidence = gather(dataset.table, dataset.target, result.held_out, result.replayed, since)
    candidate = Candidate(modelfile.encode(trained), trained, evidence)
    if test is None:
        return Outcome(candidate, {}, [])
    plain = plain_fields(trained)
    answers = in_pieces(model, outputs_in(plain), test.table)
    rendered = {key: b"".join(json_in_parts(field, answers.parts)) for key, field in plain.items()}
    return Outcome(candidate, rendered, warnings_of(trained, test, answers))


def preview(payload: Payload, limits: Limits) -> dict[str, Any]:
    options = payload.options(PreviewOptions)
    return tables.read_for_preview(_sheet(payload, options, limits), options, limits)


def _read(
    payload: Payload, options: TrainOptions, live: Trained | None, limits: Limits
) -> tuple[tables.Dataset, Rows | None]:
    """The table to learn from, by the live version's schema, and the rows to test on."""
    sheet, frozen = _sheet(payload, options, limits), live.schema if live else None
    dataset = tables.read_for_training(sheet, options, limits, payload.labels(), frozen)
    forced, binding = options.types or (), None if options.promote else frozen
    dataset = without_useless_text(dataset, _recipe(options), options.seed, forced, binding)
    schema = dataset.schema
    if live and options.positive is None and schema.classes == live.schema.classes:
        target = replace(dataset.target, positive=live.description.positive_index)
        dataset = replace(dataset, target=target)
    # Arrays in `X_test` are like those in `X`.
    as_sent = (
        tuple(name for name in sheet.header if name in names)
        for names in map(set, schema.own_layouts.values())
    )
    return dataset, _test_rows(payload, replace(schema, inherited_layouts=tuple(as_sent)), limits)


def _recipe(options: TrainOptions) -> core.Recipe:
    overrides = options.network.model_dump(exclude_none=True) if options.network else {}
    return core.recipe_for(options.preset, **overrides)


def _sheet(payload: Payload, options: TrainOptions, limits: Limits) -> tables.Sheet:
    return payload.sheet(options, [options.target] if options.target else [], limits)


def _test_rows(payload: Payload, schema: tables.Schema, limits: Limits) -> Rows | None:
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
    label_bytes = [len(repr(label).encode()) for label in schema.classes or [0]]
    size = height * (max(label_bytes) + NUMBER_BYTES * len(label_bytes))
    if size > limits.max_test_bytes:
        raise BadInput(
            "too_many_test_rows",
            f"The answers may take {size:,} bytes, past the limit of {limits.max_test_bytes:,} "
            "(MOONFIT_MAX_TEST_BYTES). Train without them, and send them to /predict.",
        )


def _describe(
    dataset: tables.Dataset,
    model: core.Model,
    result: core.Report,
    options: TrainOptions,
    seconds: float,
) -> Description:
    schema = dataset.schema
    importance = iter(result.importance)
    features = schema.features()
    for feature in features:
        if feature["type"] != "ignored":
            feature["importance"] = next(importance)
    classes = schema.classes
    positive = classes[dataset.target.positive] if classes and len(classes) == 2 else None
    looked_up = sorted({lookup.column for lookup in model.encoding.lookups})
    facts = {
        "metrics": with_labels(result.metrics, classes, positive),
        "other_metrics": [with_labels(each, classes, positive) for each in result.other_metrics],
        "positive": positive,
        "task": "classification" if classes else "regression",
        "target": schema.target,
        "classes": classes,
        "rows": len(dataset.table.values),
        "features": features,
        "link": None if classes else model.objective.link_name,
        "floor": 0 if model.objective.floor == 0 else None,
        "codes": [schema.names[at] for at in looked_up if schema.used[at].kind == "number"],
        "preset": options.preset,
        "note": options.note,
        "created": now(),
        "seconds": round(seconds, 3),
        "warnings": dataset.warnings + result.warnings,
    }
    return Description.model_validate(
        {each.name: getattr(result, each.name) for each in fields(result)} | facts
    )
