"""Text that does not help is ignored, so that callers need not send it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

import core
from app.tables.cells.spelling import fold
from app.tables.schema import Feature
from app.tables.training.dataset import Dataset

UNHELPFUL = "It is free text that does not help on held-out rows. `types` overrules this."
UNREAD = "It is free text, which this preset does not read. `types` overrules this."


def without_useless_text(
    dataset: Dataset, recipe: core.Recipe, seed: int, forced: Iterable[str]
) -> Dataset:
    """`forced` names the columns whose type the caller gave. A model's only column stays."""
    schema, table, kept = dataset.schema, dataset.table, set(map(fold, forced))
    doubted = [at for at in schema.text_positions if fold(schema.names[at]) not in kept]
    if not doubted or len(table.columns) == 1:
        return dataset
    useless = [
        at for at in core.useless_texts(table, dataset.target, recipe, seed) if at in doubted
    ]
    if len(useless) == len(table.columns):
        del useless[0]
    names, reason = {schema.names[at] for at in useless}, UNHELPFUL if recipe.ids else UNREAD
    inputs = (Feature(f.name, "ignored", reason) if f.name in names else f for f in schema.inputs)
    schema = replace(schema, inputs=tuple(inputs))
    table = core.Table(schema.columns, np.delete(table.values, useless, axis=1), table.texts)
    return replace(dataset, schema=schema, table=table)
