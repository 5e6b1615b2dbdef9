"""The monitoring report: use, drift and metrics by period, and a verdict that allows for chance."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import compress, groupby
from typing import Literal, NamedTuple, cast

import numpy as np
from pydantic import BaseModel, Field

import core
from app.monitoring.log import Logged, joined
from app.monitoring.records import Counts, Status, Traffic, Verdict
from app.store.description import Description, Scores
from app.store.modelfile import Trained
from app.tables.cells.spelling import quote
from core.drift import histogram_drift, prediction_drift
from core.evaluation.decay import Promise, has_decayed
from core.evaluation.metrics import row_losses
from core.profile import Profile, prediction_column

Period = Literal["day", "week", "month"]

FALSE_ALARMS = 0.0003  # of drift, in a period; a quarter has ninety days
RECENT_ROWS = 300  # the verdict goes back, by whole days, until it has so many
RECENT_OUTCOMES = (200, 2_000)  # a sudden decay shows in few, and a slight one in many


class WarningCount(BaseModel):
    code: str
    column: str | None
    count: int = Field(description="Of the rows that it concerned.")


class PeriodReport(BaseModel):
    start: date
    rows: int
    warnings: list[WarningCount]
    drifted: list[str] = Field(description="The columns that differ from training.")
    predictions_drifted: bool
    outcomes: int = Field(description="How many of its predictions have one.")
    outcome_share: float | None
    dropped: int = Field(description="Rows with an id that the store could not take.")
    metrics: Scores | None
    baseline: Scores | None
    verdict: Verdict


class MonitorReply(Status):
    model: str
    version: int = Field(description="The live one, which `verdict` and `promised` are about.")
    reasons: list[str] = Field(description="For the verdict, in words.")
    promised: Scores = Field(description="Its metrics in training.")
    dropped: int
    periods: list[PeriodReport] = Field(description="The oldest first.")


class Reference(NamedTuple):
    """What a version's traffic is judged against, which is far less than its model."""

    columns: tuple[core.Column, ...]
    profile: Profile | None
    important: frozenset[str]
    classes: int
    promise: Promise

    @classmethod
    def of(cls, trained: Trained) -> Reference:
        model, names = trained.model, trained.schema.names
        # A forecaster's rows are a few steps of a season, and never look like its whole history.
        important = frozenset(names[at] for at in trained.important_features if not model.history)
        promise = _promise(trained.description)
        return cls(model.columns, model.profile, important, model.objective.classes, promise)


class Judge(NamedTuple):
    """Tests traffic and outcomes, each against the version that served it."""

    about: Description  # of the live version
    reference: Callable[[int], Reference | None]  # None for a deleted version

    def drift(self, histograms: Mapping[int, Counts]) -> tuple[list[str], list[str], bool]:
        """Return the columns that drifted, the important among them, and if the predictions did."""
        drifted, of_predictions = dict[str, bool](), False
        for version, counts in histograms.items():
            if not ((own := self.reference(version)) and own.profile):
                continue
            chance = FALSE_ALARMS / len(histograms)
            now = replace(own.profile.columns, counts=np.array(counts.columns))
            shift = histogram_drift(own.profile, own.columns, now, chance)
            for column in compress(own.columns, shift.drifted):
                if not self._is_time(column):
                    drifted[column.name] = column.name in own.important
            now = replace(own.profile.references[0], counts=np.array(counts.predictions))
            column = prediction_column(own.classes)
            of_predictions |= prediction_drift(own.profile, column, now, chance).drifted.item()
        return list(drifted), list(filter(drifted.get, drifted)), of_predictions

    def has_decayed(self, rows: Logged) -> bool:
        if self.about.classes and not np.ptp(rows.actual):
            return False  # one class's outcomes often come first, and are no sample of the rows
        unit, (losses,) = row_losses(self.target(rows), rows.scores)
        versions, counts = np.unique(rows.version, return_counts=True)
        references = list(map(self.reference, versions.tolist()))
        known = [at for at, each in enumerate(references) if each]
        promises = [each.promise for each in references if each]
        if not promises:
            return False
        promise = Promise(*np.average(promises, axis=0, weights=counts[known]))
        return has_decayed(losses[np.isin(rows.version, versions[known])] * unit**2, promise)

    def scores(self, rows: Logged) -> tuple[Scores, Scores]:
        target, about = self.target(rows), self.about
        predicted = rows.predicted if about.classes else None
        metrics = core.measure(rows.scores, target, predicted, brief=True)
        if about.classes:  # the baseline says the same of all rows, so one of each class will do
            counts = np.bincount(target.values.astype(int), minlength=target.classes)
            target = replace(target, values=np.arange(target.classes), weights=counts * 1.0)
        guessed = rows.baseline if about.forecast else about.baseline_for(len(target.values))
        return cast(Scores, metrics), cast(Scores, core.measure(guessed, target, brief=True))

    def target(self, rows: Logged) -> core.Target:
        return core.Target(
            rows.actual, len(self.about.classes or ()), positive=self.about.positive_index
        )

    def _is_time(self, column: core.Column) -> bool:
        """A day's rows share their dates, which is no drift."""
        return column.kind == "date" or column.name == self.about.on("time").get("split_column")


def periods(
    judge: Judge, traffic: Mapping[date, Traffic], outcomes: Mapping[date, Logged], by: Period
) -> list[PeriodReport]:
    """From the first day of use to the last, with the quiet ones between."""
    if not traffic:
        return []
    first, last = min(traffic), max(traffic)
    days = (first + timedelta(n) for n in range((last - first).days + 1))
    reports = []
    for start, own_days in groupby(days, lambda day: _start_of(day, by)):
        own = list(own_days)
        total = sum((traffic[day] for day in own if day in traffic), Traffic())
        rows = joined([outcomes[day] for day in own if day in outcomes])
        drifted, important, of_predictions = judge.drift(total.histograms)
        metrics, baseline = judge.scores(rows) if rows else (None, None)
        count = rows.rows if rows else 0
        reports.append(
            PeriodReport(
                start=start,
                rows=total.rows,
                warnings=[
                    WarningCount(code=code, column=column or None, count=warned)
                    for code, columns in sorted(total.warnings.items())
                    for column, warned in columns.most_common()
                ],
                drifted=drifted,
                predictions_drifted=of_predictions,
                outcomes=count,
                outcome_share=count / total.rows if total.rows else None,
                dropped=total.dropped,
                metrics=metrics,
                baseline=baseline,
                verdict=_verdict(total.rows > 0, important, bool(rows and judge.has_decayed(rows))),
            )
        )
    return reports


def status(
    judge: Judge, version: int, traffic: Mapping[date, Traffic], outcomes: Iterable[Logged]
) -> tuple[Status, list[str]]:
    """The verdict on a version's latest traffic and outcomes, which come the latest first."""
    recent, reasons = Traffic(), []
    for day in sorted(traffic, reverse=True):
        counts = traffic[day].histograms.get(version)
        if counts and recent.rows < RECENT_ROWS:
            recent += Traffic.model_construct(
                rows=sum(counts.predictions[0]), histograms={version: counts}
            )
    _, drifted, _ = judge.drift(recent.histograms)
    if drifted:
        reasons.append(f"Important columns differ from training: {quote(*drifted)}.")
    decayed = next(filter(judge.has_decayed, _latest(outcomes, version)), None)
    if decayed:
        key = "log_loss" if judge.about.classes else "rmse"
        now, baseline, promised = (
            dict(each)[key] for each in (*judge.scores(decayed), judge.about.metrics)
        )
        reasons.append(
            f"On the latest {decayed.rows:,} outcomes its {key} is {now:.3g}. Training "
            f"promised {promised:.3g}, and the baseline has {baseline:.3g}."
        )
    last = max((day.last for day in traffic.values()), default=0)
    last_used = datetime.fromtimestamp(last, UTC).isoformat(timespec="seconds") if last else None
    return Status(last_used=last_used, verdict=_verdict(last > 0, drifted, bool(decayed))), reasons


def _latest(days: Iterable[Logged], version: int) -> Iterable[Logged]:
    """Yield a version's outcomes of the last days, each time that they reach one of the counts."""
    taken: list[Logged] = []
    counts = list(RECENT_OUTCOMES)
    for day in days:
        taken.append(day.take(day.version == version))
        if (count := sum(each.rows for each in taken)) >= counts[0] and (rows := joined(taken)):
            yield rows
            if not (counts := [each for each in counts if each > count]):
                return
    if rows := joined(taken):
        yield rows


def _verdict(is_used: bool, drifted: Sequence[str], has_decayed: bool) -> Verdict:
    if has_decayed:
        return "decayed"
    return "drifted" if drifted else "healthy" if is_used else "unused"


def _promise(about: Description) -> Promise:
    """The worst of a version's held-out losses, or the baseline's if it held no rows out."""

    def loss(scores: Scores) -> float:
        rmse = scores.get("rmse") or 0
        return (scores.get("log_loss") or 0) if about.classes else rmse * rmse  # `**` may overflow

    worst, baseline = max((about.metrics, *about.other_metrics), key=loss), loss(about.baseline)
    promised = loss(worst) if worst.get("split") else baseline
    return Promise(promised, worst["skill_error"] * baseline, baseline)


def _start_of(day: date, by: Period) -> date:
    return {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}[by]
