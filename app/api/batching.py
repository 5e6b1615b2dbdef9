"""One forward pass for all the small requests that arrive in the same turn of the event loop."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import core
from app.work.answers import Answers, together
from app.work.predicting import Question


@dataclass(slots=True)
class _Batch:
    tables: list[core.Table] = field(default_factory=list)
    answers: list[Answers] | None = None


class Batcher:
    """Tables come here already checked, so no request can fail another."""

    def __init__(self) -> None:
        self._open: dict[Question[Any], _Batch] = {}

    async def answer(self, question: Question[Any], table: core.Table) -> Answers:
        batch = self._open[question] = self._open.get(question) or _Batch()
        position = len(batch.tables)
        batch.tables.append(table)
        try:
            await asyncio.sleep(0)  # the turn's other requests join
        finally:
            if not position:  # the first to join is the first to go on
                del self._open[question]
        if batch.answers is None:
            batch.answers = together(question.trained.model, question.outputs, batch.tables)
        return batch.answers[position]
