"""Feature selection for text: one that does not help is ignored, so callers need not send it."""

from collections.abc import Iterable

import core
from app.tables.cells.spelling import fold, quote
from app.tables.schema import Feature, Schema
from core import Notice

UNHELPFUL = "It is free text that does not help on held-out rows. `types` overrules this."
UNREAD = "It is free text, which this preset does not read. `types` overrules this."
WITHHELD = (
    "It is free text that would help, but callers of the live version need not send it. "
    "Once they do, train with `promote` true."
)


def text_selection(
    schema: Schema, config: core.Config, forced: Iterable[str] = (), live: Schema | None = None
) -> core.Selection:
    """`forced` names the columns whose type the caller gave.

    The `live` version's choices stand, or a text of little use would come and go by chance.
    """
    before = live.inputs if live else ()
    read_before = [each.name for each in before if each.kind == "text" and config.ids]
    kept = set(map(fold, [*forced, *read_before]))
    left_out = {fold(each.name) for each in before if each.deselected}
    names = {at: fold(schema.names[at]) for at in schema.text_positions if len(schema.used) > 1}
    candidates = [at for at, name in names.items() if name not in kept]
    return core.Selection(candidates, [at for at in candidates if names[at] in left_out])


def as_selected(
    schema: Schema, config: core.Config, model: core.Model, report: core.Report
) -> tuple[Schema, list[Notice]]:
    """The schema with the columns that the fit dropped as ignored."""
    ignored, warnings = {}, []
    for name in sorted({*schema.names} - {column.name for column in model.columns}):
        reason = UNHELPFUL if config.ids else UNREAD
        if name in report.helpful_texts:
            reason = WITHHELD
            warnings.append(Notice("text_left_out", f"{quote(name)} is left out. {reason}", name))
        ignored[name] = Feature(name, "ignored", reason, deselected=config.ids)
    return schema.with_inputs(ignored), warnings
