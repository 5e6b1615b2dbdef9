"""The promotion gate: whether a new version may take the live one's place by itself."""

from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

import core
from app.store.description import Description, Scores
from app.store.modelfile import Trained
from app.tables import compatibility
from app.tables.cells.spelling import quote
from core.drift import column_drift
from core.evaluation.compare import (
    SIGNIFICANT,
    Evidence,
    PairedScores,
    Recode,
    compare_forecasts,
    disagreement,
    flagged_shares,
    lost_series,
    paired_scores,
)

# As shares of the live version's gain over the baseline, beyond what chance explains:
MAX_LOSS = 0.1
MAX_DISAGREEMENT = 0.07
# Over the number of rows: what models of two small samples differ by.
SAMPLING, SAMPLING_PER_CLASS = 10, 1.5
MAX_FORECAST_DISAGREEMENT = 0.8  # times the live version's error in its backtest
MAX_FLAGGED_CHANGE = 0.4  # of the larger of the two shares
MAX_LOST_SERIES = 0.05
MAX_JUMP = 5  # of new steps from their forecast, as a factor on its size and on its usual error
NAMED_COLUMNS = 3


class Candidate(NamedTuple):
    """A new version. One that was imported comes with no evidence."""

    file: bytes
    trained: Trained
    evidence: Evidence | None = None
    submitted: float = 0  # in seconds since 1970
    threshold: float | None = None  # that its training was given


class Comparison(BaseModel):
    """The live version and a new one, on rows of the new table that neither was trained on."""

    rows: int
    live: Scores
    new: Scores


class GateResult(BaseModel):
    comparison: Comparison | None = None
    held_back: str | None = None


def promotion_gate(live: Trained, candidate: Candidate, threshold: float | None) -> GateResult:
    new, evidence = candidate.trained, candidate.evidence
    objection = compatibility.incompatibility(live.schema, new.schema) or _other_positive(live, new)
    if not objection and (live.model.history or new.model.history):
        return _forecast_gate(live, new, evidence)
    if objection or not evidence:
        return GateResult(held_back=objection or _less_skill(live.description, new.description))
    recode = partial(compatibility.recode_table, live.schema, new.schema)
    result = _fair_comparison(live, new, evidence, recode)
    if live.description.beats_baseline:
        objection = (
            _less_skill(live.description, new.description)
            or (result and _more_loss(result))
            or _other_predictions(live, new, evidence, recode)
            or _other_flags(live, new, evidence, recode, threshold)
        )
    if objection:
        objection += _drifted(live, recode(evidence.sample.table))
    return GateResult(comparison=result and _comparison(result), held_back=objection)


def _forecast_gate(live: Trained, new: Trained, evidence: Evidence | None) -> GateResult:
    """Both forecast from the live version's last step, so that newer history counts for neither."""
    old, was, now = live.model.history, live.description.forecast, new.description.forecast
    if not (old and was and now and new.model.history):
        return GateResult(held_back="One of it and the live version is a forecaster, and one not.")
    if (was.step, set(was.series)) != (now.step, set(now.series)) or now.horizon < was.horizon:
        return GateResult(held_back="It has another `step` or `series`, or a shorter `horizon`.")
    if new.model.history.last_time < old.last_time:
        return GateResult(held_back=f"Its history ends earlier than the live one's, at {now.last}.")
    to_old = partial(compatibility.recode_table, live.schema, new.schema)
    to_new = partial(compatibility.recode_table, new.schema, live.schema)
    if (lost := lost_series(live.model, new.model, to_new)) > MAX_LOST_SERIES:
        return GateResult(held_back=f"It lacks {lost:.0%} of the live version's active series.")
    found = compare_forecasts(live.model, new.model, evidence, to_old, to_new)
    if found is None:
        return GateResult()
    comparison = None
    if found.old and found.new:
        comparison = Comparison.model_validate(
            {"rows": found.rows, "live": found.old, "new": found.new}
        )
    usual = max(live.description.metrics.get("mase") or 0, 0.1)
    objection = None
    if found.disagreement > MAX_FORECAST_DISAGREEMENT * usual:
        objection = (
            f"From the same last step, its forecast is far from the live version's: they differ by "
            f"{found.disagreement / usual:.1f} times that one's usual error. Its past has changed."
        )
    elif found.old and min(found.jump, (found.old["mase"] or 0) / usual) > MAX_JUMP:
        objection = (
            f"Its new steps are over {MAX_JUMP} times larger or smaller than the live version "
            "forecast. Check their unit, and that they are complete."
        )
    return GateResult(comparison=comparison, held_back=objection)


def _other_positive(live: Trained, new: Trained) -> str | None:
    was, now = live.description.positive, new.description.positive
    return None if was == now else f"Its `positive` is the other class, {quote(now)}."


def _less_skill(live: Description, new: Description) -> str | None:
    if not live.beats_baseline:
        return None
    shared = [split for split in ("random", "group") if live.on(split) and new.on(split)]
    for split in shared[:1]:
        (was, error), (now, _) = live.skill(split), new.skill(split)
        if was - now > MAX_LOSS * was + SIGNIFICANT * sqrt(2) * error:
            return (
                f"It is worse than the live version: on its own held-out rows it saves {now:.0%} "
                f"of the baseline's loss, where that one saved {was:.0%}."
            )
    return None if new.beats_baseline or shared else "It is no better than the baseline."


def _fair_comparison(
    live: Trained, new: Trained, evidence: Evidence, recode: Recode
) -> PairedScores | None:
    if not all(each.description.metrics.get("split") for each in (live, new)):
        return None  # one of them held no rows out
    if compatibility.unshared(live.schema, new.schema):
        return None  # the live version would be scored without them
    result = paired_scores(live.model, evidence, recode)
    if result and not evidence.latest and live.description.on("random"):
        # A training row passes for new once one of its cells changes, and flatters the live
        # version.
        usual, error = live.description.skill("random")
        chance = error * (live.description.rows / len(result.old_predictions) + 1) ** 0.5
        return result if result.old_skill < usual + SIGNIFICANT * chance else None
    return result


def _more_loss(result: PairedScores) -> str | None:
    was, now = result.old_skill, result.new_skill
    if was - now <= MAX_LOSS * abs(was) + SIGNIFICANT * result.error:
        return None
    return (
        f"It is worse than the live version: on {len(result.old_predictions):,} rows that neither "
        f"was trained on, it saves {now:.0%} of the baseline's loss, and that one {was:.0%}."
    )


def _other_predictions(
    live: Trained, new: Trained, evidence: Evidence, recode: Recode
) -> str | None:
    back = partial(compatibility.recode_table, new.schema, live.schema)
    measured, by_chance = disagreement(live.model, new.model, evidence, recode, back)
    classes = len(live.description.classes or ())
    by_chance += max(SAMPLING, SAMPLING_PER_CLASS * classes) / live.description.rows
    if measured <= (most := MAX_DISAGREEMENT + by_chance + _ageing(live.description)):
        return None
    return (
        f"Its predictions are far from the live version's: they differ by {measured:.0%} of what "
        f"that one gains over the baseline, where up to {most:.0%} is usual."
    )


def _other_flags(
    live: Trained, new: Trained, evidence: Evidence, recode: Recode, threshold: float | None
) -> str | None:
    """Close probabilities may still fall on different sides of a threshold."""
    if threshold is None:
        return None
    was, now, chance = flagged_shares(live.model, new.model, evidence, recode, threshold)
    if abs(now - was) <= MAX_FLAGGED_CHANGE * max(was, now) + SIGNIFICANT * chance:
        return None
    return f"At the threshold {threshold:g} it flags {now:.1%} of rows, and the live one {was:.1%}."


def _ageing(live: Description) -> float:
    """The share of its gain that a version lost on later rows. The next must make that up."""
    own = "random" if live.on("random") else "group"
    if not (live.on("time") and live.on(own)):
        return 0
    key = "log_loss" if live.classes else "rmse"
    later, usual = (live.on(split)[key] or 0 for split in ("time", own))
    skill, _ = live.skill(own)
    growth = (later / usual) ** (1 if live.classes else 2) - 1 if usual else 0
    return float(max(growth, 0) * (1 - skill) / max(skill, 0.01))


def _drifted(live: Trained, table: core.Table) -> str:
    if live.model.profile is None:
        return ""
    change = column_drift(live.model.profile, table)
    worst = [at for at in np.argsort(-change.distance).tolist() if change.drifted[at]]
    names = [live.schema.names[at] for at in worst[:NAMED_COLUMNS]]
    return f" The columns that drifted most: {quote(*names)}." if names else " No column drifted."


def _comparison(result: PairedScores) -> Comparison:
    rows = result.rows
    live, new = (
        {"measured_on": "validation", "skill": skill} | core.measure(predictions, rows.target)
        for predictions, skill in [
            (result.old_predictions, result.old_skill),
            (rows.predictions, result.new_skill),
        ]
    )
    return Comparison.model_validate({"rows": len(rows.predictions), "live": live, "new": new})
