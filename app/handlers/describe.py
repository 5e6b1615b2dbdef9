"""A new version's description, from its table and the report of its fit."""

from dataclasses import fields

import core
from app import tables
from app.handlers.options import TrainOptions
from app.store.description import Description, now, with_labels
from core.evaluation.holdout import baseline_predictions
from core.evaluation.report import NO_BETTER


def describe(
    dataset: tables.Dataset,
    model: core.Model,
    report: core.Report,
    options: TrainOptions,
    config: core.Config,
    seconds: float,
) -> Description:
    schema = dataset.schema
    forecast = dataset.shape.forecast if dataset.shape else None
    names = [*schema.names, *(forecast.static if forecast else ())]
    importance, features = dict(zip(names, report.importance, strict=True)), schema.features()
    for feature in features:
        if feature["name"] in importance:
            feature["importance"] = importance[feature["name"]]
    classes = schema.classes
    positive = classes[dataset.target.positive] if classes and len(classes) == 2 else None
    looked_up = sorted({lookup.column for lookup in model.encoding.lookups})
    facts = {
        "metrics": with_labels(report.metrics, classes, positive),
        "other_metrics": [with_labels(each, classes, positive) for each in report.other_metrics],
        "positive": positive,
        "task": "classification" if classes else "regression",
        "target": schema.target,
        "classes": classes,
        "rows": report.sampled_rows or len(dataset.table.values),
        "features": features,
        "link": None if classes else model.objective.link_name,
        "floor": 0 if (model.history or model.objective).floor == 0 else None,
        "forecast": forecast,
        "monotone": dict(config.monotone),
        "decimal_comma": any(each.decimal_comma for each in (schema.outcome, *schema.used)),
        "prior": baseline_predictions(dataset.target, 1).ravel().tolist(),
        "codes": [schema.names[at] for at in looked_up if schema.used[at].kind == "number"],
        "preset": options.preset,
        "note": options.note,
        "created": now(),
        "seconds": round(seconds, 3),
        "warnings": _warnings(dataset, report),
    }
    return Description.model_validate(
        {each.name: getattr(report, each.name) for each in fields(report)} | facts
    )


def _warnings(dataset: tables.Dataset, report: core.Report) -> list[core.Notice]:
    """A target that looks like an id explains a failure better, and a success refutes it."""
    warnings = dataset.warnings + report.warnings
    if all(each.code != "target_is_id" for each in warnings):
        return warnings
    needless = "target_is_id" if report.beats_baseline else NO_BETTER.code
    return [each for each in warnings if each.code != needless]
