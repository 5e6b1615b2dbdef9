"""What a prediction's reply holds. An `Output` added here appears in JSON and in CSV."""

import json
from collections.abc import Mapping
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
    if classes and options.coverage:
        raise BadInput("invalid_option", "`coverage` is for regression; this model has classes.")
    fields = _classes(classes) if classes else _numbers()
    if options.coverage:
        fields["intervals"] = _intervals(options.coverage)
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


def _classes(classes: list[Label]) -> Fields:
    def labels(predicted: Predicted) -> list[Label]:
        return [classes[index] for index in predicted.prediction.values.tolist()]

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


def _intervals(coverage: float) -> Output:
    def bounds(predicted: Predicted) -> Any:
        values = np.asarray(predicted.prediction.values, float)
        return core.intervals(predicted.model, values, coverage)

    return Output(["low", "high"], bounds)
