"""A new model beside the one that it would replace, on rows that neither learnt from."""

from typing import NamedTuple

import numpy as np

from core.inputs.encoding import unit_of
from core.judging.held_out import HeldOut
from core.judging.metrics import row_losses
from core.model import Model, predict
from core.remembering.memory import fingerprints
from core.table import Array, Mask, Table, Target

CHANCE = 2.0  # standard errors
# Two trainings on one table differ too, as do a member and its ensemble. So these may be lost:
SLACK = 0.1  # of the old loss, or of the old gain over the baseline if that is less
LEAST_SLACK = 0.002  # of the baseline's loss
LEAP = 5  # times; the world seldom changes so much between two trainings
FEWEST_ROWS, ENOUGH_FRESH_ROWS = 5, 200
MOST_ROWS, MOST_CELLS = 20_000, 2**21


class Evidence(NamedTuple):
    """Rows that the new model held out, and what it and its baseline answered for them."""

    table: Table
    target: Target
    answers: Array
    guesses: Array

    def take(self, rows: Mask | slice) -> Evidence:
        table, target = self.table.take(rows), self.target.take(rows)
        return Evidence(table, target, self.answers[rows], self.guesses[rows])


class Comparison(NamedTuple):
    evidence: Evidence  # the rows that the verdict rests on
    old_answers: Array
    worse: bool
    better: bool  # on rows that are fresh to the old model
    fresh_share: float  # of all the rows, those that the old model is known not to have learnt


def gather(table: Table, target: Target, held: HeldOut) -> Evidence:
    """Return held-out rows in random order, few enough to send and to answer quickly."""
    most = min(MOST_ROWS, MOST_CELLS // (len(table.columns) + target.classes))
    some = np.random.default_rng(0).permutation(len(held.rows))[:most]
    rows = held.rows[some]
    return Evidence(table.take(rows), target.take(rows), held.answers[some], held.guesses[some])


def compare(old: Model, evidence: Evidence, usual_error: float) -> Comparison | None:
    """`usual_error` is the log loss or the RMSE that the old model had on its own held-out rows.

    Where the old model learnt from a row, the answer of the member that held it out stands in.
    """
    answers = predict(old, evidence.table).answers.copy()
    fresh, recalled = np.ones(len(answers), np.bool_), np.zeros(len(answers), np.bool_)
    if old.memory:
        prints = fingerprints(evidence.table, evidence.target.values)
        fresh, (recalled, kept) = ~old.memory.has_learnt(prints), old.memory.recall(prints)
        answers[recalled] = kept.reshape(-1, *answers.shape[1:])
    if not (fair := fresh | recalled).any():
        return None

    def judged(rows: Mask) -> Comparison:
        some = evidence.take(rows)
        worse, better = _verdict(some, answers[rows], usual_error, fresh[rows].mean())
        return Comparison(some, answers[rows], worse, better, fresh.mean() * bool(old.memory))

    overall = judged(fair)._replace(better=False)
    if not fresh.any():
        return overall
    # Fresh rows are the most like those to come, so a clear verdict on them stands.
    latest = judged(fresh)
    plenty = fresh.sum() >= ENOUGH_FRESH_ROWS and not overall.worse
    return latest if latest.worse or latest.better or plenty else overall


def restores(old: Model, evidence: Evidence, mended: Table) -> bool:
    """Whether the old model is far behind on these rows, and catches up once they are mended."""
    return _catches_up(evidence, predict(old, evidence.table).answers, predict(old, mended).answers)


def rescaling(old: Model, evidence: Evidence) -> float | None:
    """The factor by which a regression's target has changed in the rows that the old model learnt.

    A world that has changed brings new rows. Old rows with new numbers mean another unit.
    """
    table, target = evidence.table, evidence.target
    if target.classes or not old.memory:
        return None
    bare, labelled = fingerprints(table), fingerprints(table, target.values)
    changed = old.memory.has_learnt(bare) & ~old.memory.has_learnt(labelled)
    if len(np.unique(bare[changed])) < max(FEWEST_ROWS, len(bare) / 3):
        return None
    some = evidence.take(changed)
    before = predict(old, some.table).answers
    unit = unit_of(float(np.abs([some.target.values, before]).max()))
    line = np.stack([before / unit, np.ones(len(before))], axis=1)
    fit = np.linalg.lstsq(line, some.target.values / unit, rcond=None)[0]
    return float(fit[0]) if fit[0] > 0 and _catches_up(some, before, line @ fit * unit) else None


@np.errstate(over="ignore")
def leap(old: Model, evidence: Evidence) -> tuple[float, float] | None:
    """The target's expected and actual size in rows added to a table, if one dwarfs the other.

    Of classes, the size is the share of the positive one. It falls while labels have yet to arrive.
    """
    table, target = evidence.table, evidence.target
    if target.classes > 2 or not old.memory:
        return None
    added = ~old.memory.has_learnt(fingerprints(table, target.values))
    if not FEWEST_ROWS <= added.sum() < len(added) / 2:
        return None
    sizes, answers = np.abs(target.values), np.abs(predict(old, table.take(added)).answers)
    if target.classes:
        sizes, answers = 1.0 * (target.values == target.positive), answers[:, target.positive]
    earlier, now = sizes[~added], sizes[added]
    expected = min(earlier.mean(), answers.mean())
    chance = 2 * CHANCE * earlier.std() / np.sqrt(len(now))
    if now.mean() < min(expected / LEAP, expected - chance):
        return float(expected), float(now.mean())
    expected = max(earlier.mean(), answers.mean())
    # The median, as one large claim is no leap.
    if not target.classes and np.median(now) > max(expected * LEAP, expected + chance):
        return float(expected), float(now.mean())
    return None


def _catches_up(evidence: Evidence, before: Array, after: Array) -> bool:
    _, losses = row_losses(evidence.target, before, after, evidence.answers)
    broken, whole, new = losses @ evidence.target.shares()
    return bool(broken > 1.25 * new and whole - new < (broken - new) / 4)


def _verdict(
    evidence: Evidence, old_answers: Array, usual_error: float, fresh_share: float
) -> tuple[bool, bool]:
    """Return whether the new model is worse, and whether it is better, by more than chance."""
    if len(old_answers) < FEWEST_ROWS:  # so few do not show how large chance is
        return False, False
    target, shares = evidence.target, evidence.target.shares()
    unit, (old, new, guessed) = row_losses(target, old_answers, evidence.answers, evidence.guesses)

    def chance(losses: Array) -> float:
        few = 1 + 5 / len(losses)  # as Student's t widens
        return float(CHANCE * few * np.linalg.norm(shares * (losses - shares @ losses)))

    old_loss, new_loss, baseline = old @ shares, new @ shares, guessed @ shares
    slack = SLACK * min(old_loss, abs(baseline - old_loss)) + LEAST_SLACK * baseline
    margin = slack + chance(new - old)
    # A learnt row passes for fresh once a cell of it changes, and would flatter the old model.
    usual = usual_error if target.classes else np.square(usual_error / unit)
    unusual = new_loss - usual > slack + chance(new) * fresh_share or not fresh_share
    return bool(new_loss - old_loss > margin and unusual), bool(old_loss - new_loss > margin)
