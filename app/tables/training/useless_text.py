"""Text that does not help is ignored, so that callers need not send it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

import core
from app.tables.cells.spelling import fold, quote
from app.tables.schema import Feature, Schema
from app.tables.training.dataset import Dataset
from core import Notice

UNHELPFUL = "It is free text that does not help on held-out rows. `types` overrules this."
UNREAD = "It is free text, which this preset does not read. `types` overrules this."
SPARED = (
    "It is free text that would help, but callers of the live version need not send it. "
    "Once they do, train with `promote` true."
)


def without_useless_text(
    dataset: Dataset,
    recipe: core.Recipe,
    seed: int,
    forced: Iterable[str],
    earlier: Schema | None = None,
) -> Dataset:
    """`forced` names the columns whose type the caller gave. A model's only column stays.

    The `earlier` version's choices stand, or a text of little use would come and go by chance.
    """
    schema, table, inputs = dataset.schema, dataset.table, earlier.inputs if earlier else ()
    read_before = [each.name for each in inputs if each.kind == "text" and recipe.ids]
    kept = set(map(fold, [*forced, *read_before]))
    doubted = [at for at in schema.text_positions if fold(schema.names[at]) not in kept]
    if not doubted or len(table.columns) == 1:
        return dataset
    useless = core.useless_texts(table, dataset.target, recipe, seed)
    spared = {fold(each.name) for each in inputs if each.reason in (UNHELPFUL, SPARED)}
    reasons, warnings = {}, list(dataset.warnings)
    for at in doubted:
        if at in useless:
            reasons[at] = UNHELPFUL if recipe.ids else UNREAD
        elif fold(name := schema.names[at]) in spared:
            reasons[at] = SPARED
            warnings.append(Notice("text_left_out", f"{quote(name)} is left out. {SPARED}", name))
    if len(gone := list(reasons)) == len(table.columns):
        del gone[0]
    ignored = {schema.names[at]: Feature(schema.names[at], "ignored", reasons[at]) for at in gone}
    schema = replace(schema, inputs=tuple(ignored.get(each.name, each) for each in schema.inputs))

    def narrowed(wide: core.Table) -> core.Table:
        return core.Table(schema.columns, np.delete(wide.values, gone, axis=1), wide.texts)

    whole = dataset.whole and narrowed(dataset.whole)
    return Dataset(schema, narrowed(table), dataset.target, warnings, whole)
