"""Champion and challenger: their scores on the same rows, and how far they disagree."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.drift import spread_as_before
from core.evaluation.holdout import HeldOut
from core.evaluation.metrics import Metrics, mase, measure, row_losses
from core.features.steps import WEEK
from core.model import Model, baseline_forecast, members, predict
from core.table import UNSEEN, Array, Indices, Mask, Table, Target, unit_of

SIGNIFICANT = 2.5  # standard errors
MIN_ROWS, MAX_ROWS, MAX_CELLS = 30, 5_000, 2**20
MIN_LATEST, MAX_LATEST = 200, 1_000

Recode = Callable[[Table], Table]  # from one model's columns to the other's


class HeldOutRows(NamedTuple):
    """Rows that the new model held out, with its predictions and its baseline's."""

    table: Table
    target: Target
    predictions: Array
    baseline: Array

    def take(self, rows: Mask | slice) -> HeldOutRows:
        table, target = self.table.take(rows), self.target.take(rows)
        return HeldOutRows(table, target, self.predictions[rows], self.baseline[rows])


class Evidence(NamedTuple):
    """A sample of a training's held-out rows, small enough to send to the promotion gate."""

    sample: HeldOutRows
    latest: HeldOutRows | None = None  # the latest rows, if there is a time column
    replayed: HeldOutRows | None = None  # predicted by a member that was trained only up to `since`
    since: float | None = None


class PairedScores(NamedTuple):
    """The skill of one member of each model, on rows that neither was trained on."""

    rows: HeldOutRows
    old_predictions: Array
    old_skill: float
    new_skill: float
    error: float  # the standard error of their difference


class Disagreement(NamedTuple):
    """How far two models disagree, as a share of the old one's gain over the baseline."""

    measured: float  # what the new model would lose, if the old one were right
    by_chance: float  # what two trainings on like data would show


class ForecastComparison(NamedTuple):
    rows: int
    disagreement: float  # the mean absolute difference, scaled as MASE is
    old: Metrics | None = None  # on the steps that have come in since, if any
    new: Metrics | None = None
    jump: float = 1  # how many times larger or smaller the new steps are than the old forecast


def gather_evidence(
    table: Table, target: Target, held: HeldOut, replayed: HeldOut | None, since: float | None
) -> Evidence:
    most = min(MAX_ROWS, MAX_CELLS // (len(table.columns) + target.classes))
    rng, target = np.random.default_rng(0), replace(target, ignored=None)

    def rows_of(some: HeldOut, places: Indices) -> HeldOutRows:
        _, _, rows, predictions, baseline = some.take(places[:most])
        return HeldOutRows(table.take(rows).compact(), target.take(rows), predictions, baseline)

    sample = rows_of(held, rng.permutation(len(held.rows)))
    if not target.times:
        return Evidence(sample)
    count = np.clip(len(held.rows) // 20, MIN_LATEST, MAX_LATEST)
    latest = rows_of(held, np.argsort(-target.times.values[held.rows])[:count])
    later = replayed and rows_of(replayed, np.arange(len(replayed.rows)))
    return Evidence(sample, latest, later, since)


def paired_scores(old: Model, evidence: Evidence, recode: Recode) -> PairedScores | None:
    """None unless there are enough rows that are equally new to both."""
    if old.row_filter is None or evidence.sample.target.groups is not None:
        return None  # the old model may have been trained on these rows or groups
    if evidence.latest:
        rows = evidence.replayed if evidence.since == old.row_filter.last_time else None
    else:
        table = recode(evidence.sample.table)
        # The new model has seen a new id in its other folds, which would be unfair.
        rows = evidence.sample.take(~old.row_filter.includes(table) & _is_known(old, table))
    if rows is None or len(rows.predictions) < MIN_ROWS:
        return None
    table, count = recode(rows.table), len(rows.predictions)
    by_member = np.array([predict(each, table).scores for each in members(old)])
    predictions = by_member[np.arange(count) % len(by_member), np.arange(count)]
    _, (before, after, baseline_losses) = row_losses(
        rows.target, predictions, rows.predictions, rows.baseline
    )
    shares, lost = rows.target.shares(), after - before
    if (baseline := shares @ baseline_losses) < 1e-100:
        return None
    error = np.linalg.norm(shares * (lost - shares @ lost)) / baseline
    skills = (float(1 - shares @ losses / baseline) for losses in (before, after))
    return PairedScores(rows, predictions, next(skills), next(skills), float(error))


@np.errstate(over="ignore", invalid="ignore")
def disagreement(
    old: Model, new: Model, evidence: Evidence, to_old: Recode, to_new: Recode
) -> Disagreement:
    """Compare both models' predictions on rows like the next ones, and return the worse case.

    The next rows may be like the new table's latest. But if that table lacks some shops, or all
    large orders, they may as well be distributed like the old one's.
    """
    sample = evidence.sample.take(slice(2 * MAX_LATEST))
    usual = predict(old, to_old(sample.table)).scores
    unit = 1.0 if old.objective.classes else float(unit_of(float(np.abs(usual).max())))
    gain = _divergence(usual / unit, (usual / unit).mean(axis=0)).mean() + 1e-30

    def on(rows: HeldOutRows, for_old: Table, for_new: Table) -> Disagreement:
        before, after = predict(old, for_old).scores, predict(new, for_new).scores
        # Where only the new model was trained on a row, use its out-of-fold prediction.
        fresh = (
            ~old.row_filter.includes(to_old(rows.table))
            if old.row_filter
            else np.zeros(len(after), bool)
        )
        after[fresh] += (rows.predictions - predict(new, rows.table).scores)[fresh]
        each = [predict(member, for_old).scores for member in members(old)]
        spread = sum(_divergence(before / unit, own / unit).mean() for own in each)
        variance = spread / max(len(each) - 1, 1)  # of a member
        by_chance = variance * (2 / len(each) + fresh.mean())  # two ensembles, or one and a member
        measured = _divergence(before / unit, after / unit).mean()
        return Disagreement(float(measured / gain), float(by_chance / gain))

    # Rows with new shops or customers are left out, as the new model should differ there.
    known = (
        rows.take(_is_known(old, to_old(rows.table))) for rows in (evidence.latest, sample) if rows
    )
    latest = next((rows for rows in known if len(rows.predictions) >= MIN_ROWS), sample)
    ahead = _dated_ahead(latest, old)
    found = [on(latest, to_old(ahead), ahead)]
    if old.profile and (restored := spread_as_before(old.profile, to_old(sample.table))):
        cells = to_new(restored).values
        is_changed = ~np.isclose(cells, to_new(to_old(sample.table)).values, 0, 0, equal_nan=True)
        mixed = replace(sample.table, values=np.where(is_changed, cells, sample.table.values))
        found.append(on(sample, restored, mixed))
    return max(found, key=lambda each: each.measured - each.by_chance)


def flagged_shares(
    old: Model, new: Model, evidence: Evidence, to_old: Recode, threshold: float
) -> tuple[float, float, float]:
    """Return the share of rows that each model flags, and how far two such differ by chance."""
    rows = evidence.latest or evidence.sample
    table = _dated_ahead(rows, old)

    def flagged(model: Model, cells: Table) -> float:
        return float(np.mean(predict(model, cells).scores[:, rows.target.positive] >= threshold))

    for_old = to_old(table)
    before, after = flagged(old, for_old), flagged(new, table)
    each = [flagged(member, for_old) for member in members(old)]
    variance = 2 * np.var(each) / len(each) + (before + after) / len(table.values)
    return before, after, float(np.sqrt(variance))


def lost_series(old: Model, new: Model, to_new: Recode) -> float:
    """Return the share of the old forecaster's series with recent values that the new one lacks."""
    assert old.history
    assert new.history
    active = np.flatnonzero(
        np.nan_to_num(old.history.recent[:, -old.history.horizon :]).any(axis=1)
    )
    rows = old.history.rows(old.columns, active).take(slice(None, None, old.history.horizon))
    return float(np.sum(new.history.locate(to_new(rows).values).series < 0) / max(len(active), 1))


def compare_forecasts(
    old: Model, new: Model, evidence: Evidence | None, to_old: Recode, to_new: Recode
) -> ForecastComparison | None:
    """Compare two forecasts from the old model's last step. None if the new one has made none."""
    assert old.history
    assert new.history
    history, actual = old.history, None
    if new.history.last_time == history.last_time:
        some = np.arange(len(history.keys))[:: len(history.keys) * history.horizon // MAX_ROWS + 1]
        table = history.rows(old.columns, some)
        table = table.take(new.history.locate(to_new(table).values).series >= 0)
        after = predict(new, to_new(table)).scores
    elif evidence and evidence.replayed and evidence.since == history.last_time:
        series, ahead = history.locate(to_old(evidence.replayed.table).values)
        rows = evidence.replayed.take((series >= 0) & (ahead <= history.horizon))
        table, after, actual = to_old(rows.table), rows.predictions, rows.target
    else:
        return None
    if not len(after):
        return None
    before, (_, scales) = predict(old, table).scores, baseline_forecast(history, table)
    found = ForecastComparison(len(after), mase(after, before, scales) or 0)
    if actual is None:
        return found
    old_scores, new_scores = (
        {"measured_on": "validation", "mase": mase(each, actual.values, scales)}
        | measure(each, actual)
        for each in (before, after)
    )
    totals = np.abs(actual.values).sum(), np.abs(before).sum()
    jump = float(max(totals) / max(min(totals), 1e-30))
    return found._replace(old=old_scores, new=new_scores, jump=jump)


def _is_known(model: Model, table: Table) -> Mask:
    """Which rows hold no category or id that the model has not met."""
    codes = table.values[:, [column.kind == "category" for column in table.columns]]
    is_new = (codes == UNSEEN).any(axis=1)
    return np.asarray(~(is_new | model.cold_start.is_unseen(table) if model.cold_start else is_new))


def _dated_ahead(rows: HeldOutRows, old: Model) -> Table:
    """Move each row just past the end of both tables. Its dates move by whole weeks, all alike."""
    if not (times := rows.target.times):
        return rows.table
    known_until = old.row_filter.last_time if old.row_filter else None
    end = np.fmax.reduce(times.values, initial=-np.inf if known_until is None else known_until)
    cells, behind = rows.table.values.copy(), end - times.values
    kinds = {column.name: column.kind for column in rows.table.columns}
    for j, column in enumerate(rows.table.columns):
        if column.kind == "date" == kinds.get(times.name):
            cells[:, j] += np.nan_to_num(behind // WEEK + 1) * WEEK
        elif column.name == times.name:
            cells[:, j] += behind
    return replace(rows.table, values=cells)


def _divergence(right: Array, other: Array) -> Array:
    """The expected excess loss of each row, if `other` is predicted where `right` is true."""
    if right.ndim == 1:
        return np.square(right - other)
    floor = 0.01 / right.shape[1]  # differences between near-certain probabilities matter little
    p, q = (each.clip(0) + floor for each in (right, other))
    return np.asarray((p * np.log(p / q) - p + q).sum(axis=1))
