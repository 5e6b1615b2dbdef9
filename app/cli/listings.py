"""Replies as lines for people, where they do not print themselves."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from moonfit import Report
from moonfit.text import number, table

# The first that a version has stands for it. Two classes have a recall; their accuracy says little.
HEADLINES = {"mase": "mase", "r2": "r2", "recall": "auc", "accuracy": "accuracy"}
IN_BRIEF = ["version", "target", "rows", "score", "measured on", "trained"]

Reply = Mapping[str, Any]


def of_models(models: Sequence[Reply]) -> list[str]:
    rows = [
        [each["model"], *_in_brief(each), each["damaged"] or each["verdict"]] for each in models
    ]
    return table(["model", *IN_BRIEF, "verdict"], rows)


def of_versions(versions: Sequence[Reply]) -> list[str]:
    return table([*IN_BRIEF, ""], [[*_in_brief(each), each["damaged"] or ""] for each in versions])


def of_version(report: Report) -> Iterator[str]:
    yield from str(report).splitlines()
    if history := report.get("history"):
        rows = [[each["time"], each["version"], each["why"]] for each in history]
        yield from ("", *table(["went live", "version", "why"], rows))


def of_jobs(jobs: Sequence[Reply]) -> list[str]:
    def row(job: Reply) -> list[object]:
        created = datetime.fromtimestamp(job["created"], UTC).isoformat(timespec="seconds")
        return [job["id"], job["model"], job["status"], f"{job['progress']:.0%}", created]

    return table(["job", "model", "status", "progress", "created"], map(row, jobs))


def of_job(job: Reply) -> Iterator[str]:
    yield from of_jobs([job])
    if job["result"]:
        yield from ("", *str(Report(job["result"])).splitlines())
    elif job["error"]:
        yield from ("", job["error"]["detail"])


def of_columns(reply: Reply) -> Iterator[str]:
    yield f"{reply['rows']:,} rows"
    if len(reply["sheets"]) > 1:
        yield f"From the sheet {reply['sheet']}, among {', '.join(reply['sheets'])}"
    if reply["task"]:
        yield f"Predicts {reply['target']} ({reply['task']})"
    facts = ["type", "distinct", "empty", "example", "reason"]
    rows = [[each["name"], *(each.get(fact, "") for fact in facts)] for each in reply["features"]]
    yield from ("", *table(["column", *facts], rows))
    if reply["problem"]:
        yield from ("", f"Training would be refused: {reply['problem']['detail']}")


def of_effects(reply: Reply) -> list[str]:
    if reply.get("probabilities"):
        heading, rows = [f"probability_{each}" for each in reply["classes"]], reply["probabilities"]
    else:
        heading, rows = ["mean"], [[mean] for mean in reply["mean"]]
    values = [number(each) if isinstance(each, float) else each for each in reply["values"]]
    lines = [[value, *map(number, row)] for value, row in zip(values, rows, strict=True)]
    return table([reply["column"], *heading], lines)


def of_series(reply: Reply) -> list[str]:
    names = ["actual", "backtest", "forecast", "low", "high"]
    rows = zip(reply["times"], *(map(number, reply[name]) for name in names), strict=True)
    return table(["time", *names], rows)


def _in_brief(version: Reply) -> list[object]:
    headline = next(shown for sign, shown in HEADLINES.items() if sign in version["metrics"])
    return [
        version["version"] if version["live"] else f"{version['version']} (not live)",
        version["target"] or "y",
        f"{version['rows']:,}",
        f"{headline} {number(version['metrics'][headline])}",
        version["metrics"]["measured_on"],
        version["created"][:10],
    ]
