"""Signs that a new version's table is broken, or means something else under the same names.

Such a version may well win the comparison, as that is made on its own table.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from app.store.modelfile import Trained
from app.tables.cells.spelling import quote
from core.judging.comparison import Evidence, leap, rescaling, restores
from core.remembering.drift import too_many_gaps
from core.table import Array, Table

MOST_COPIES = 0.15  # as a share of the rows, beyond those that chance explains
MENDED_ROWS = 1000
SAME_UNIT = 1.4  # numbers that change by a smaller factor are taken to keep their unit
FEW = 50  # categories; more may be ids, which come and go


def find_mishap(live: Trained, new: Trained, evidence: Evidence | None) -> str | None:
    """`evidence` is in the live version's columns."""
    return (
        _other_answers(live, new)
        or next(_changed_columns(live, new), None)
        or (evidence and _changed_meaning(live, new, evidence.take(slice(MENDED_ROWS))))
        or (evidence and _broken_rows(live, evidence))
        or _repeated_rows(live, new)
    )


def _other_answers(live: Trained, new: Trained) -> str | None:
    """Whether the answers mean something else, although their names are the same."""
    was, now = live.description, new.description
    if was.positive != now.positive:
        return f"Its `positive` is {quote(now.positive)} in place of {quote(was.positive)}."
    if not (was.sample and now.sample):
        return None
    (low, high), (start, end) = (
        np.quantile(np.array(each.sample)[:, 0], [0.1, 0.9]).tolist() for each in (was, now)
    )
    narrow, wide = sorted([high - low, end - start])
    if narrow and wide > narrow * (3 if start > high or end < low else 20):
        return (
            f"Its target seems to be another, or in another unit: most values lie from {start:.4g} "
            f"to {end:.4g}, in place of {low:.4g} to {high:.4g}."
        )
    return None


def _changed_columns(live: Trained, new: Trained) -> Iterator[str]:
    for at in live.leans_on:
        before = live.schema.used[at]
        after = new.schema.find(before.name)
        leans = f"The live version leans on {quote(before.name)}"
        if after is None:
            yield f"{leans}, which the new table lacks."
        elif after.kind == "ignored":
            yield f"{leans}, which the new version leaves out. {after.reason}"
        elif 0 < len(before.categories) <= FEW and max(map(after.code_of, before.categories)) < 0:
            yield f"{leans}, and the new table has none of {quote(*before.categories)} in it."
        elif new.model.profile:
            gaps, rows = new.model.profile.columns.gaps(new.schema.names.index(after.name))
            usual = live.model.profile.columns.gaps(at) if live.model.profile else (1, 2)
            if 2 * gaps > rows and too_many_gaps(gaps, rows, *usual):
                yield f"{leans}, which has gone empty in {gaps / rows:.0%} of the rows."
    for at in new.leans_on:
        known = live.schema.find(name := new.schema.names[at])
        if (
            known
            and known.reason
            and "It is empty" not in known.reason
            and "It is constant" not in known.reason
        ):
            yield f"It needs a column that the live version does not: {quote(name)}."


def _changed_meaning(live: Trained, new: Trained, evidence: Evidence) -> str | None:
    """Bare numbers name no unit. But undoing a change of unit makes the live version good again."""
    if (factor := rescaling(live.model, evidence)) and not 1 / SAME_UNIT < factor < SAME_UNIT:
        return (
            "Its target seems to be in another unit: in the rows that the live version learnt, "
            f"it has changed by a factor of about {factor:.2g}."
        )
    for change, cells in _mended(live, new, evidence.table):
        if restores(live.model, evidence, replace(evidence.table, values=cells)):
            return change
    return None


def _mended(live: Trained, new: Trained, table: Table) -> Iterator[tuple[str, Array]]:
    """Each change that the numbers hint at, and the cells with that change undone."""
    before, after = _extents(live), _extents(new)
    names, shared = live.schema.names, [name for name in before if name in after]
    for at in live.leans_on:
        if (name := names[at]) in shared:
            (centre, width), (new_centre, new_width) = before[name], after[name]
            if not 1 / SAME_UNIT < (factor := new_width / width) < SAME_UNIT:
                cells = table.values.copy()
                cells[:, at] = centre + (cells[:, at] - new_centre) / factor
                change = f"{quote(name)} seems to have another unit: a typical value is"
                yield f"{change} {new_centre:.4g} in place of {centre:.4g}.", cells
    if not live.schema.named and 1 < len(shared) <= 1000:
        was, now = (np.array([each[name] for name in shared]) for each in (before, after))
        distances = np.abs(was[:, None] - now).sum(axis=2)
        moved = 4 * distances.min(axis=1) < distances.diagonal()
        if moved.sum() > 1:
            places, cells = np.array([names.index(name) for name in shared]), table.values.copy()
            cells[:, places[moved]] = cells[:, places[distances.argmin(axis=1)[moved]]]
            swapped = quote(*(names[at] for at in places[moved]))
            yield f"Its unnamed columns seem to come in another order: {swapped}.", cells


def _extents(trained: Trained) -> dict[str, tuple[float, float]]:
    """The middle value and the width of the range, of each column of numbers."""
    widths = (trained.model.high / 2 - trained.model.low / 2).tolist()
    return {
        feature.name: (feature.example, width)
        for feature, width in zip(trained.schema.used, widths, strict=True)
        if feature.kind == "number" and isinstance(feature.example, int | float) and width > 0
    }


def _broken_rows(live: Trained, evidence: Evidence) -> str | None:
    """A version that has learnt a broken month wins the comparison on it."""
    if not (sizes := leap(live.model, evidence)):
        return None
    what = f"share of {quote(live.description.positive)}" if live.schema.classes else "mean size"
    return (
        f"Its target looks broken in the rows that were added: the {what} there is "
        f"{sizes[1]:.3g}, where about {sizes[0]:.3g} was expected."
    )


def _repeated_rows(live: Trained, new: Trained) -> str | None:
    """Copies may flatter a version, and no honest one could then replace it."""
    if not ((was := live.model.memory) and (now := new.model.memory)):
        return None
    growth = max(new.description.rows / live.description.rows, 1)
    by_chance = 2 * (was.repeats + 1 / live.description.rows) * growth  # generously
    if now.repeats < by_chance + MOST_COPIES:
        return None
    return (
        f"Its table repeats itself: {now.repeats:.0%} of its rows are copies of others, where the "
        f"live version's had {was.repeats:.0%}. It may have been loaded twice."
    )
