"""The schema and description of an older model file, brought to today's format as it is opened.

`core.serialize` does the same for its arrays.
"""

from math import log
from statistics import fmean
from typing import Any

from app.tables.training.target import rarer

Json = dict[str, Any]

DESELECTED = ("It is free text that does not help", "It is free text that would help")


def migrated(metadata: Json, file_format: int) -> Json:
    if file_format < 2:
        _from_format_1(metadata["description"])
    if file_format < 3:
        _from_format_2(metadata["schema"], metadata["description"])
    return metadata


def _from_format_1(description: Json) -> None:
    """It had no `positive`, and held rows out only at random."""
    classes, metrics = description["classes"], description["metrics"]
    if classes and len(classes) == 2:
        description["positive"] = classes[rarer(*map(sum, metrics["confusion_matrix"]))]
    metrics["split"] = "random" if metrics["measured_on"] == "validation" else None


def _from_format_2(schema: Json, description: Json) -> None:
    """It had no skill and no prior, and only a sentence told that a text was deselected."""
    if description["classes"]:
        counts = list(map(sum, description["metrics"]["confusion_matrix"]))
        description["prior"] = [count / sum(counts) for count in counts]
    else:
        description["prior"] = [fmean(actual for actual, _ in description["sample"])]
    for feature in schema["inputs"]:
        feature["deselected"] = feature.get("reason", "").startswith(DESELECTED)
    for metrics in (description["metrics"], *description.get("other_metrics", ())):
        skill = metrics.get("r2") or 0
        if description["classes"]:
            counts = [count for row in metrics["confusion_matrix"] if (count := sum(row))]
            entropy = -sum(n * log(n / sum(counts)) for n in counts) / sum(counts)
            skill = 1 - metrics["log_loss"] / entropy if entropy else 0
        metrics |= {"skill": skill, "skill_error": 2 * (1 - skill) / description["rows"] ** 0.5}
