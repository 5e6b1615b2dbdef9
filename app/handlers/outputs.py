"""What a reply gives for each row, computed for a micro-batch or for a large table in chunks.

An `Output` that is added to `fields_for` appears in JSON, CSV and Excel, and in the cost estimate.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import core
from app.errors import BadInput
from app.handlers.options import PredictOptions
from app.limits import MIB
from app.store.modelfile import Trained
from app.tables.formats.write_csv import Values
from app.tables.schema import Label
from core.explain import WORDS_NAMED, Explanation, explain, explain_words
from core.table import Array, Mask

NUMBER_BYTES = 24  # the longest number, as text
WORD_PASSES = 1000  # what explaining the words of a row takes, in passes of equal time
CHUNK_BYTES = 2 * MIB
KEPT_BYTES = 128 * MIB  # an output that is longer as text is worked out again as it is sent

Counts = NDArray[np.integer] | None  # for each column; None may stand for all zeros

Fields = dict[str, Any]  # as the JSON reply has them, with an `Output` where it goes by row


class Predicted:
    """Some rows and their prediction. What several outputs need is a cached property here."""

    def __init__(self, model: core.Model, table: core.Table) -> None:
        self.model, self.table = model, table
        self.prediction = core.predict(model, table)

    @cached_property
    def explanation(self) -> Explanation:
        return explain(self.model, self.table, self.prediction)


@dataclass(frozen=True, slots=True, eq=False)
class Output:
    """Something that a reply gives for each row, whatever other rows come with it."""

    columns: Sequence[str]  # its names in CSV, one for each value of a row; none if JSON alone
    of: Callable[[Predicted], Values]
    value_bytes: int = NUMBER_BYTES
    passes: int = 0  # through the network, for each row, beyond the prediction itself

    @property
    def row_bytes(self) -> int:
        return max(len(self.columns), 1) * self.value_bytes


class Predictions(NamedTuple):
    chunks: Sequence[Mapping[Output, Values]]  # of consecutive rows
    outside: Counts  # of cells far outside the training range
    missing: Counts

    def parts(self, output: Output) -> Iterator[Values]:
        return (chunk[output] for chunk in self.chunks)

    def whole(self, output: Output) -> Array:
        return np.concatenate(list(self.parts(output)))


def predict_together(
    model: core.Model, outputs: Sequence[Output], tables: Sequence[core.Table]
) -> list[Predictions]:
    if len(tables) == 1:
        return [_predict_alone(model, outputs, tables[0])]
    predicted = Predicted(model, core.join(tables))
    whole = [(output, output.of(predicted)) for output in outputs]
    parts = list(starmap(slice, pairwise([0, *accumulate(len(each.values) for each in tables)])))
    outside = _counts_by_part(predicted.prediction.outside, parts)
    missing = _counts_by_part(np.isnan(predicted.table.values), parts)
    return [
        Predictions([{output: values[rows] for output, values in whole}], outside[at], missing[at])
        for at, rows in enumerate(parts)
    ]


def _predict_alone(model: core.Model, outputs: Sequence[Output], table: core.Table) -> Predictions:
    predicted = Predicted(model, table)
    chunk = {output: output.of(predicted) for output in outputs}
    return Predictions(
        [chunk], _counts(predicted.prediction.outside), _counts(np.isnan(table.values))
    )


def predict_in_chunks(
    model: core.Model, outputs: Sequence[Output], table: core.Table
) -> Predictions:
    """Predict in memory that does not grow with the size of the reply."""
    height, step = len(table.values), rows_per_chunk(outputs)
    kept = [output for output in outputs if height * output.row_bytes <= KEPT_BYTES]
    chunks, (outside, missing) = [], np.zeros((2, len(table.columns)), int)
    for start in range(0, height, step):
        chunk = _Chunk(model, table.take(slice(start, start + step)))
        predictions = _predict_alone(model, kept, chunk.table)
        chunk.update(predictions.chunks[0])
        chunks.append(chunk)
        outside += 0 if predictions.outside is None else predictions.outside
        missing += 0 if predictions.missing is None else predictions.missing
    return Predictions(chunks, outside, missing)


def rows_per_chunk(outputs: Sequence[Output]) -> int:
    return 1 + CHUNK_BYTES // sum(output.row_bytes for output in outputs)


def _counts(cells: Mask) -> Counts:
    """Count the marked cells, at almost no cost if there are none."""
    return cells.sum(axis=0) if np.count_nonzero(cells) else None


def _counts_by_part(cells: Mask, parts: Sequence[slice]) -> list[Counts]:
    if not np.count_nonzero(cells):
        return [None] * len(parts)
    marked: Any = cells.any(axis=1).tolist()
    return [cells[rows].sum(axis=0) if True in marked[rows] else None for rows in parts]


class _Chunk(dict[Output, Values]):
    def __init__(self, model: core.Model, table: core.Table) -> None:
        self.model, self.table = model, table

    def __missing__(self, output: Output) -> Values:
        return output.of(Predicted(self.model, self.table))


def fields_for(
    trained: Trained, options: PredictOptions, threshold: float | None, as_json: bool = True
) -> Fields:
    """Runs once for a version and its options, and refuses those that the model cannot serve."""
    classes = trained.schema.classes
    for option in "coverage", "quantiles":
        if classes and getattr(options, option):
            detail = f"`{option}` is for regression; this model has classes."
            raise BadInput("invalid_option", detail)
    check_threshold(threshold, classes)
    positive = trained.description.positive_index
    fields = _classes(classes, positive, threshold) if classes else _numbers()
    if options.coverage:
        fields["intervals"] = _from_residuals(["low", "high"], core.intervals, options.coverage)
    if options.quantiles:
        names = [f"quantile_{share}" for share in options.quantiles]
        fields["quantiles"] = _from_residuals(names, core.quantiles, options.quantiles)
    if options.explain:
        fields["explanations"] = _explanations(trained, as_json)
    if classes and len(classes) == 2 and (options.explain or threshold is not None):
        fields["positive"] = classes[positive]
    if threshold is not None:
        fields["threshold"] = threshold
    return fields


def plain_fields(trained: Trained, threshold: float | None = None) -> Fields:
    """Those of a prediction with no options."""
    return fields_for(trained, PredictOptions(model="any"), threshold)


def check_threshold(threshold: float | None, classes: Sequence[Label] | None) -> None:
    if threshold is not None and len(classes or ()) != 2:
        this = f"has {len(classes)}" if classes else "is a regression"
        raise BadInput("invalid_option", f"`threshold` is for two classes; this model {this}.")


def scores_in(fields: Fields) -> Output:
    """The probabilities, or else the numbers."""
    scores: Output = fields.get("probabilities") or fields["predictions"]
    return scores


def column_names(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that go by row, nested as they are, each with its names in CSV."""
    return {
        key: field.columns if isinstance(field, Output) else column_names(field)
        for key, field in fields.items()
        if isinstance(field, Mapping) or (isinstance(field, Output) and field.columns)
    }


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


def _explanations(trained: Trained, as_json: bool) -> Fields:
    names, trials = trained.schema.names, trained.profile_for("`explain`").trials
    fields: Fields = {
        "columns": names,
        "base": Output(["base"], lambda predicted: predicted.explanation.base),
        "contributions": Output(
            [f"contribution_{name}" for name in names],
            lambda predicted: predicted.explanation.contributions,
            passes=trials,
        ),
    }
    if as_json and (texts := len(trained.schema.text_positions)):
        fields["words"] = Output([], _words, texts * WORDS_NAMED * 3 * NUMBER_BYTES, WORD_PASSES)
    return fields


def _words(predicted: Predicted) -> list[dict[str, Any]]:
    rows = []
    for k, watched in enumerate(predicted.explanation.watched.tolist()):
        row = predicted.table.take(slice(k, k + 1)).compact()
        rows.append(
            {
                column: [{"word": word, "contribution": move} for word, move in moves.items()]
                for column, moves in explain_words(predicted.model, row, watched).items()
            }
        )
    return rows


def _from_residuals(names: list[str], bounds: Callable[..., Any], asked: Any) -> Output:
    def of(predicted: Predicted) -> Any:
        values = np.asarray(predicted.prediction.values, float)
        return bounds(predicted.model, predicted.table, values, asked)

    return Output(names, of)
