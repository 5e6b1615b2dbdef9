"""The reply to a prediction as columns, named as in the service's CSV."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def columns_of(reply: Mapping[str, Any], quantiles: Sequence[float]) -> dict[str, list[Any]]:
    columns = {"prediction": reply["predictions"]}

    def add(names: Iterable[str], rows: list[list[float]] | None) -> None:
        if rows:
            columns.update({name: [row[at] for row in rows] for at, name in enumerate(names)})

    labels = [c if isinstance(c, str) else json.dumps(c) for c in reply.get("classes") or ()]
    add((f"probability_{label}" for label in labels), reply.get("probabilities"))
    add(("low", "high"), reply.get("intervals"))
    add((f"quantile_{level}" for level in quantiles), reply.get("quantiles"))
    if reasons := reply.get("explanations"):
        columns["base"] = reasons["base"]
        add((f"contribution_{name}" for name in reasons["columns"]), reasons["contributions"])
    return columns
