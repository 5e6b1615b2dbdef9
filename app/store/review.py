"""Whether a new version may take the live one's place: by one rule for callers, one for quality."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

import core
from app.store.description import Description
from app.store.metrics import Scores
from app.store.modelfile import Trained
from app.tables import succession
from app.tables.cells.spelling import quote
from app.tables.training.inputs import CONSTANT, EMPTY
from core.comparison import Evidence, compare, leap, rescaling, restores
from core.drift import too_many_gaps
from core.table import Array, Table

# The least share of the live version's rows that a table may have, and not look cut off.
LEAST_OF_SAME_ROWS, LEAST_OF_FRESH_ROWS = 2 / 3, 1 / 4
MOST_COPIES = 0.15  # as a share of the rows, beyond those that chance explains
MENDED_ROWS = 1000
SAME_UNIT = 1.4  # numbers that change by a smaller factor are taken to keep their unit
FEW = 50  # categories; more may be ids, which come and go


class Candidate(NamedTuple):
    """A new version. One that was imported comes with no evidence."""

    file: bytes
    trained: Trained
    evidence: Evidence | None = None


class Comparison(BaseModel):
    """The live version and a new one, on the same rows of the new table."""

    rows: int
    live: Scores
    new: Scores


class Review(BaseModel):
    comparison: Comparison | None = None
    held_back: str | None = None


def review(live: Trained, candidate: Candidate) -> Review:
    _, new, evidence = candidate
    found = Review()
    if evidence and not succession.outcome_difference(live.schema, new.schema):
        table = succession.as_read_by(live.schema, new.schema, evidence.table)
        evidence = evidence._replace(table=table)
        found = _by_quality(live, new, evidence)
    if not live.description.beats_baseline:  # it protects nothing
        return Review(comparison=found.comparison)
    objection = (
        succession.difference(live.schema, new.schema)
        or _other_answers(live, new)
        or next(_changed_columns(live, new), None)
        or (evidence and _changed_meaning(live, new, evidence.take(slice(MENDED_ROWS))))
        or (evidence and _broken_rows(live, evidence))
        or _repeated_rows(live, new)
        or found.held_back
    )
    if not new.description.beats_baseline:
        objection = f"It is no better than the baseline. {objection or ''}".strip()
    return Review(comparison=found.comparison, held_back=objection)


def _by_quality(live: Trained, new: Trained, evidence: Evidence) -> Review:
    was, now = live.description, new.description
    key = "log_loss" if was.classes else "rmse"
    measured: list[Any] = [was.metrics, *was.other_metrics]
    usual = min(each[key] or 0 for each in measured)
    if not live.model.memory and was.metrics["measured_on"] != now.metrics["measured_on"]:
        usual = np.inf  # nothing tells how much it is flattered
    if not (result := compare(live.model, evidence, usual)):
        return Review()
    rows = result.evidence
    scores: list[Any] = [core.measure(a, rows.target) for a in (result.old_answers, rows.answers)]
    scores[0]["measured_on"] = "validation" if live.model.memory else "training"
    scores[1]["measured_on"] = now.metrics["measured_on"]
    found = Review(comparison=Comparison(rows=len(rows.answers), live=scores[0], new=scores[1]))
    least = LEAST_OF_FRESH_ROWS if result.fresh_share > 0.5 else LEAST_OF_SAME_ROWS
    # A model that is tried on new ids alone has a harder task than one that knows them.
    if result.worse and (_knows_ids(now) or not _knows_ids(was)):
        found.held_back = (
            f"It is worse than the live version: on the same {len(rows.answers):,} rows, its "
            f"{key} is {scores[1][key]:.4g} against {scores[0][key]:.4g}."
        )
    # An extract is judged on its own rows alone, and may know nothing of the others.
    elif now.rows < least * was.rows and not (result.better and now.metrics.get("split")):
        found.held_back = (
            f"Its table may be cut off: it has {now.rows:,} rows where the live version's had "
            f"{was.rows:,}, and it does no better on new rows."
        )
    return found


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
    """Held-out copies of learnt rows flatter a version, and no honest one could then replace it."""
    if not ((was := live.model.memory) and (now := new.model.memory)):
        return None
    growth = max(new.description.rows / live.description.rows, 1)
    by_chance = 2 * (was.repeats + 1 / live.description.rows) * growth  # generously
    if now.repeats < by_chance + MOST_COPIES:
        return None
    return (
        f"Its table repeats itself: {now.repeats:.0%} of its rows are copies of others, where the "
        f"live version's had {was.repeats:.0%}. Its metrics are therefore too good."
    )


def _knows_ids(description: Description) -> bool:
    splits = {each.get("split") for each in (description.metrics, *description.other_metrics)}
    return "random" in splits or "group" not in splits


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
        elif 0 < len(before.categories) <= FEW and before.codes.keys() & after.codes.keys() == {""}:
            yield f"{leans}, and the new table has none of {quote(*before.categories)} in it."
        elif new.model.profile:
            gaps, rows = new.model.profile.columns.gaps(new.schema.names.index(after.name))
            usual = live.model.profile.columns.gaps(at) if live.model.profile else (1, 2)
            if 2 * gaps > rows and too_many_gaps(gaps, rows, *usual):
                yield f"{leans}, which has gone empty in {gaps / rows:.0%} of the rows."
    for at in new.leans_on:
        known = live.schema.find(name := new.schema.names[at])
        if known and known.reason not in ("", EMPTY, CONSTANT):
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
