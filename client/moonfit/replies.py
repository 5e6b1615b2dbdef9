"""The service's replies: dictionaries, some of which print as a summary for people."""

from collections.abc import Iterator, Mapping
from typing import Any

from moonfit.text import harmless, number, table

TOP_FEATURES = 8
NOT_SCORES = ("positive", "split", "split_column", "skill", "skill_error", "threshold")
CUT = ("threshold", "precision", "recall", "flagged")
BY_SEGMENT = ("accuracy", "auc", "false_positive_rate", "false_negative_rate", "mae", "rmse")
RECALLS = (0.9, 0.7, 0.5, 0.3, 0.1)  # the cuts that are shown come nearest to these
HELD_OUT = {
    "random": "rows held out at random",
    "time": "later rows, by {}",
    "group": "rows with a new {}",
}

Metrics = Mapping[str, Any]


class Reply(dict[str, Any]):
    """A reply's JSON. Its fields are also attributes: `reply.version` is `reply["version"]`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"The reply has no {name!r}, only {', '.join(self)}.") from None


class _Summarised(Reply):
    def __repr__(self) -> str:
        return "\n".join(map(harmless, self._lines()))

    def _lines(self) -> Iterator[str]:
        raise NotImplementedError


class Report(_Summarised):
    """A version of a model, as its training described it."""

    def _lines(self) -> Iterator[str]:
        if "version" in self:
            state = "live" if self["live"] else "not live"
            yield f"Trained {self['model']}, version {self['version']} ({state})"
        yield (
            f"Predicts {self['target'] or 'y'} ({self['task']}) "
            f"from {self['rows']:,} rows, in {self['seconds']:.1f} s"
        )
        if forecast := self.get("forecast"):
            by = f", by {', '.join(forecast['series'])}," * bool(forecast["series"])
            yield (
                f"Forecasts {forecast['count']:,} series{by} for {forecast['horizon']} steps "
                f"({forecast['step']}) after {forecast['last']}; "
                f"absent steps are {forecast['absent']}"
            )
        if (threshold := self.get("threshold")) is not None:
            yield f"Predicts {self['positive']!r} from a probability of {threshold:g}"
        for column, sign in (self.get("monotone") or {}).items():
            yield f"Never {'falls' if sign > 0 else 'rises'} with {column}"
        if self.get("note"):
            yield f"Note: {self['note']}"
        yield from ("", *self._metrics(), "", *self._features())
        if comparison := self.get("comparison"):
            yield from ("", f"Beside the live version, on the same {comparison['rows']:,} rows:")
            yield from _scores([("live", comparison["live"]), ("new", comparison["new"])])
        if self.get("held_back") and not self["live"]:
            yield from ("", f"Held back: {self['held_back']}")

    def _metrics(self) -> Iterator[str]:
        metrics, others = self["metrics"], self.get("other_metrics") or []
        beside = [(_rows_measured(other), other) for other in others]
        yield f"Measured on {_rows_measured(metrics)}:"
        yield from _scores([("score", metrics), ("baseline", self["baseline"]), *beside])
        yield from _positive(metrics)

    def _features(self) -> Iterator[str]:
        used = [each for each in self["features"] if each["type"] != "ignored"]
        used.sort(key=lambda feature: -feature["importance"])
        rows = [[each["name"], each["type"], f"{each['importance']:6.1%}"] for each in used]
        yield from table(["feature", "type", "importance"], rows[:TOP_FEATURES])
        if len(used) > TOP_FEATURES:
            yield f"and {len(used) - TOP_FEATURES:,} more"
        if ignored := [each["name"] for each in self["features"] if each["type"] == "ignored"]:
            yield f"Left out: {', '.join(ignored)}"


class Evaluation(_Summarised):
    """A version's metrics on labelled rows."""

    def _lines(self) -> Iterator[str]:
        yield f"{self['model']}, version {self['version']}, on {self['rows']:,} rows"
        intervals = {
            k: f"{number(low)} to {number(high)}" for k, (low, high) in self["intervals"].items()
        }
        columns = [
            ("score", self["metrics"]),
            ("95% interval", intervals),
            ("baseline", self["baseline"]),
        ]
        yield from ("", *_scores(columns), *_positive(self["metrics"]))
        if segments := self.get("segments"):
            names = [name for name in BY_SEGMENT if name in self["metrics"]]
            rows = [
                [each["value"] if each["value"] is not None else "(missing)", f"{each['rows']:,}"]
                + [number(each["metrics"][name]) for name in names]
                for each in segments
            ]
            yield from ("", *table(["segment", "rows", *names], rows))


class Monitoring(_Summarised):
    """How a model has fared in production."""

    def _lines(self) -> Iterator[str]:
        yield f"{self['model']}, version {self['version']}: {self['verdict']}"
        yield from self["reasons"]
        if self["dropped"]:
            yield f"The store could not take {self['dropped']:,} logged predictions."
        key = "log_loss" if "log_loss" in self["promised"] else "rmse"
        rows = [
            [
                *(each["start"], f"{each['rows']:,}", f"{each['outcomes']:,}"),
                *(number((each[part] or {}).get(key)) for part in ("metrics", "baseline")),
                *(each["verdict"], ", ".join(each["drifted"])),
            ]
            for each in self["periods"]
        ]
        if rows:
            yield from ("", f"Training promised a {key} of {number(self['promised'][key])}.")
            yield from table(
                ["from", "rows", "outcomes", key, "baseline", "verdict", "drifted"], rows
            )


class Drift(_Summarised):
    """How far some rows are from those that a version was trained on."""

    def _lines(self) -> Iterator[str]:
        yield "The rows have drifted." if self["drifted"] else "The rows have not drifted."
        columns = sorted(self["columns"], key=lambda each: (-each["drifted"], -each["importance"]))
        rows = [
            [
                each["name"],
                number(each["distance"]),
                "yes" if each["drifted"] else "no",
                f"{each['importance']:6.1%}" if "importance" in each else "",
                _typical(each["training"]),
                _typical(each["now"]),
            ]
            for each in [*columns, self["predictions"] | {"name": "(predictions)"}]
        ]
        heading = ["column", "distance", "drifted", "importance", "typical in training", "now"]
        yield from ("", *table(heading, rows))


def _typical(column: Mapping[str, Any]) -> str:
    typical, gaps = column["typical"], round(column.get("gaps", 0), 2)
    shown = number(typical) if isinstance(typical, float | None) else str(typical)
    return f"{shown} ({gaps:.0%} gaps)" if gaps else shown


def _scores(columns: list[tuple[str, Metrics]]) -> list[str]:
    """Sets of metrics side by side."""
    names = [name for name, value in columns[0][1].items() if _is_score(name, value)]
    rows = [[name, *(_shown(metrics.get(name)) for _, metrics in columns)] for name in names]
    return table(["metric", *(heading for heading, _ in columns)], rows)


def _shown(value: float | str | None) -> str:
    return value if isinstance(value, str) else number(value)


def _is_score(name: str, value: object) -> bool:
    return isinstance(value, float | None) and name not in NOT_SCORES


def _rows_measured(metrics: Metrics) -> str:
    if metrics.get("measured_on") == "training":
        return "the rows that it learnt from, so new rows may do worse"
    return HELD_OUT.get(metrics.get("split", ""), "held-out rows").format(
        metrics.get("split_column")
    )


def _positive(metrics: Metrics) -> Iterator[str]:
    if metrics.get("positive") is not None:
        yield f"Precision, recall and F1 speak of the class {metrics['positive']!r}."
    if "threshold" in metrics:
        yield f"It is predicted from a probability of {metrics['threshold']:g}."
    if cuts := metrics.get("thresholds"):
        nearest = (min(cuts, key=lambda cut: abs((cut["recall"] or 0) - r)) for r in RECALLS)
        rows = dict.fromkeys(tuple(number(cut[key]) for key in CUT) for cut in nearest)
        yield from ("", *table(CUT, rows))
