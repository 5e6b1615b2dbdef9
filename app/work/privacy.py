"""What the holder of a public key, who may be anyone, may learn of a model's training table."""

from collections.abc import Iterator

from app.errors import Forbidden
from app.store.modelfile import Trained

FEW_ROWS = 10  # for a value; with fewer, its answer tells of single people
# The warnings that depend on the request alone. Any other, or a future one, is kept back.
PUBLIC_WARNINGS = frozenset(
    {"bad_cells", "blank_row", "repeated_header", "no_header", "matched_by_position"}
    | {"units_row", "totals_row", "ambiguous_date", "ambiguous_number"}
)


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
    if model.newcomers:
        yield schema.names[model.newcomers.column]
    for feature in schema.used:
        # Before format 3 only the mean is known.
        if feature.categories and (feature.usual_rows or rows / len(feature.categories)) < FEW_ROWS:
            yield feature.name
    for lookup in model.encoding.lookups:
        if schema.used[lookup.column].kind == "number" and rows / len(lookup.keys) < FEW_ROWS:
            yield schema.names[lookup.column]
