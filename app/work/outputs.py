"""What a prediction's reply holds. An `Output` added here appears in JSON and in CSV."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import core
from app.errors import BadInput
from app.store.modelfile import Trained
from app.tables.schema import Label
from app.work.answers import Output, Predicted
from app.work.options import PredictOptions

Fields = dict[str, Any]  # as the JSON reply has them, with an `Output` where it goes by row


def fields_for(trained: Trained, options: PredictOptions) -> Fields:
    """Runs once for a version and its options, and refuses those that the model cannot serve."""
    classes = trained.schema.classes
    for option in "coverage", "quantiles":
        if classes and getattr(options, option):
            detail = f"`{option}` is for regression; this model has classes."
            raise BadInput("invalid_option", detail)
    if options.threshold is not None and len(classes or ()) != 2:
        this = f"has {len(classes)}" if classes else "is a regression"
        raise BadInput("invalid_option", f"`threshold` is for two classes; this model {this}.")
    positive = trained.description.positive_index
    fields = _classes(classes, positive, options.threshold) if classes else _numbers()
    if options.coverage:
        fields["intervals"] = _from_errors(["low", "high"], core.intervals, options.coverage)
    if options.quantiles:
        names = [f"quantile_{share}" for share in options.quantiles]
        fields["quantiles"] = _from_errors(names, core.quantiles, options.quantiles)
    if options.explain:
        fields["explanations"] = _explanations(trained)
    if classes and len(classes) == 2 and (options.explain or options.threshold is not None):
        fields["positive"] = classes[positive]
    return fields


def plain_fields(trained: Trained) -> Fields:
    """Those of a prediction with no options."""
    return fields_for(trained, PredictOptions(model="any"))


def outputs_in(fields: Mapping[str, Any]) -> list[Output]:
    outputs = []
    for field in fields.values():
        if isinstance(field, Output):
            outputs.append(field)
        elif isinstance(field, Mapping):
            outputs += outputs_in(field)
    return outputs


def _classes(classes: list[Label], positive: int, threshold: float | None) -> Fields:
    def labels(predicted: Predicted) -> list[Label]:
        chosen = predicted.prediction.values
        if threshold is not None:
            chosen = core.decide(probabilities(predicted), positive, threshold)
        return [classes[index] for index in chosen.tolist()]

    def probabilities(predicted: Predicted) -> Any:
        return predicted.prediction.probabilities

    names = [label if isinstance(label, str) else json.dumps(label) for label in classes]
    longest = max(len(json.dumps(label)) for label in classes)
    return {
        "classes": classes,
        "predictions": Output(["prediction"], labels, value_bytes=longest + 1),
        "probabilities": Output([f"probability_{name}" for name in names], probabilities),
    }


def _numbers() -> Fields:
    return {"predictions": Output(["prediction"], lambda predicted: predicted.prediction.values)}


def _explanations(trained: Trained) -> Fields:
    names, trials = trained.schema.names, trained.profile_for("`explain`").trials
    return {
        "columns": names,
        "base": Output(["base"], lambda predicted: predicted.explanation.base),
        "contributions": Output(
            [f"contribution_{name}" for name in names],
            lambda predicted: predicted.explanation.contributions,
            passes=trials,
        ),
    }


def _from_errors(names: list[str], bounds: Callable[..., Any], asked: Any) -> Output:
    def of(predicted: Predicted) -> Any:
        values = np.asarray(predicted.prediction.values, float)
        return bounds(predicted.model, predicted.table, values, asked)

    return Output(names, of)
