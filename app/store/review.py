"""Whether a new version may take the live one's place: by one rule for callers, one for quality."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

import core
from app.store.description import Description
from app.store.metrics import Scores
from app.store.mishaps import find_mishap
from app.store.modelfile import Trained
from app.tables import succession
from core.judging.comparison import Evidence, compare

# The least share of the live version's rows that a table may have, and not look cut off.
LEAST_OF_SAME_ROWS, LEAST_OF_FRESH_ROWS = 2 / 3, 1 / 4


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
        or find_mishap(live, new, evidence)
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


def _knows_ids(description: Description) -> bool:
    splits = {each.get("split") for each in (description.metrics, *description.other_metrics)}
    return "random" in splits or "group" not in splits
