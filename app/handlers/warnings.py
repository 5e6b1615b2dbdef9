"""Warnings on a prediction's rows, and what a public key may learn of the training table."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from app.errors import Forbidden
from app.handlers.outputs import Predictions
from app.store.modelfile import Trained
from core import Notice
from core.drift import too_many_missing
from core.features.lookups import find, knows_a_word
from core.table import MAX_ONE_HOT_CATEGORIES, Table

MAX_OF_A_KIND = 10

FEW_ROWS = 10  # for a value; with fewer, its prediction tells of single people
# The warnings that depend on the request alone. All others, new ones too, are kept back.
PUBLIC_WARNINGS = frozenset(
    {"bad_cells", "blank_row", "repeated_header", "no_header", "matched_by_position"}
    | {"units_row", "totals_row", "ambiguous_date", "ambiguous_number", "known_missing"}
)


def notices_of(trained: Trained, predictions: Predictions, table: Table) -> list[Notice]:
    rows, notices = len(table.values), list[Notice]()
    if trained.codes:
        notices += islice(_unseen_codes(trained, table), MAX_OF_A_KIND)
    if table.texts:
        notices += islice(_unknown_texts(trained, table), MAX_OF_A_KIND)
    if predictions.missing is not None:
        notices += islice(_many_missing(trained, predictions.missing.tolist(), rows), MAX_OF_A_KIND)
    if predictions.outside is not None:
        notices += islice(_out_of_range(trained, predictions.outside, rows), MAX_OF_A_KIND)
    return notices


def _unseen_codes(trained: Trained, table: Table) -> Iterator[Notice]:
    for lookup in trained.codes:
        cells = table.values[:, lookup.column]
        unseen = cells[(find(lookup.keys, cells) == len(lookup.keys)) & ~np.isnan(cells)]
        if len(unseen):
            name = trained.schema.names[lookup.column]
            message = (
                f"Column {name!r} has values that training never saw in {len(unseen)} of "
                f"{len(cells)} rows, such as {unseen[0]:.15g}. The model knows only their size."
            )
            yield Notice("unseen_category", message, name, len(unseen))


def _unknown_texts(trained: Trained, table: Table) -> Iterator[Notice]:
    for lookup in (each for each in trained.model.encoding.lookups if each.tokeniser):
        places = table.values[:, lookup.column]
        texts = (table.texts[int(at)] for at in places[~np.isnan(places)].tolist())
        if count := sum(not knows_a_word(lookup, text) for text in texts):
            name = trained.schema.names[lookup.column]
            message = (
                f"Column {name!r} has no word that the model knows in {count} of {len(places)} "
                "rows, so it tells little there."
            )
            yield Notice("unknown_text", message, name, count)


def _many_missing(trained: Trained, missing: list[int], rows: int) -> Iterator[Notice]:
    if (profile := trained.model.profile) is None:
        return
    for position in trained.important_features:
        if count := missing[position]:
            usual_count, usual_rows = profile.columns.missing(position)
            if too_many_missing(count, rows, usual_count, usual_rows):
                name = trained.schema.names[position]
                message = (
                    f"Column {name!r} is missing in {count} of {rows} rows, against "
                    f"{usual_count / usual_rows:.0%} in training. It is an important feature, so "
                    "those predictions are worse than its metrics say."
                )
                yield Notice("many_gaps", message, name, count)


def _out_of_range(trained: Trained, outside: NDArray[np.integer], rows: int) -> Iterator[Notice]:
    for position in np.flatnonzero(outside):
        name, count = trained.schema.names[position], int(outside[position])
        message = (
            f"Column {name!r} is far outside its training range in {count} of {rows} rows, so "
            "those predictions are guesses."
        )
        yield Notice("out_of_range", message, name, count)


def refuse_if_personal(trained: Trained) -> None:
    if name := next(_identifying_columns(trained), None):
        raise Forbidden(
            "identifying_column",
            f"This key is public, and by its column {name!r} the model could single someone out. "
            "Retrain without that column, or call from a server with the main key.",
            column=name,
        )


def _identifying_columns(trained: Trained) -> Iterator[str]:
    model, schema, rows = trained.model, trained.schema, trained.description.rows
    if model.history and len(model.history.keys) > MAX_ONE_HOT_CATEGORIES:
        yield schema.names[model.history.key_columns[0]]
    if model.cold_start:
        yield schema.names[model.cold_start.column]
    for feature in schema.used:
        mean = rows / (len(feature.categories) or 1)  # before format 3, all that is known
        if (feature.categories or feature.usual_rows) and (feature.usual_rows or mean) < FEW_ROWS:
            yield feature.name
    for lookup in model.encoding.lookups:
        if schema.used[lookup.column].kind == "number" and rows / len(lookup.keys) < FEW_ROWS:
            yield schema.names[lookup.column]
