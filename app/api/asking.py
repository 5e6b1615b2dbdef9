"""Where a question is answered, which the cost of the request and of its answer decide."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any
from weakref import WeakKeyDictionary

from fastapi import Request, Response

from app.api import body
from app.api.request_log import RequestLog
from app.api.spool import Spool, SpooledBody
from app.errors import Problem
from app.jobs.pool import Pool
from app.limits import Limits
from app.store.cache import ModelCache
from app.store.modelfile import Loaded
from app.work import predicting
from app.work.answers import Answers, together
from app.work.payload import Payload
from app.work.predicting import Question, Rows
from app.work.replies import Reply
from core import Table
from core.model import text_cost

Kind = Callable[..., Question[Any]]
Outcome = Reply | Problem | None  # None for a request that must go to a worker

# What a small body may expand to on the event loop; more would keep other requests waiting.
# No Parquet file or workbook is opened there, as one may lie about its size.
INLINE_LIMITS = {"max_cells": 50_000, "max_train_bytes": 0}
PAST_INLINE_LIMITS = ("too_many_cells", "body_too_large")
INLINE_WORK = 5e8  # multiply-adds; more take many milliseconds, and get a thread
FEWEST_PASSES = 32  # fewer take as long, as they wait for the weights to come from memory
THREAD_PASSES = 1024  # about what it costs to hand a model to a worker


class Asked:
    """What a request asks, apart from its rows: `kind(loaded, *arguments)` is the question."""

    def __init__(self, model: str, version: int | None, kind: Kind, *arguments: Any) -> None:
        self.model, self.version, self.kind, self.arguments = model, version, kind, arguments
        self._questions = WeakKeyDictionary[Loaded, Question[Any]]()

    def question(self, loaded: Loaded) -> Question[Any]:
        if (question := self._questions.get(loaded)) is None:
            question = self._questions[loaded] = self.kind(loaded, *self.arguments)
        return question


class Answerer:
    def __init__(
        self, models: ModelCache, helpers: Pool, log: RequestLog, limits: Limits, spool: Spool
    ) -> None:
        self._spool = spool
        self._models, self._helpers, self._log, self._limits = models, helpers, log, limits
        lowered = {key: min(most, getattr(limits, key)) for key, most in INLINE_LIMITS.items()}
        self._inline_limits = limits.model_copy(update=lowered)
        self._turn = asyncio.Lock()

    async def answer(self, request: Request, payload: Payload, asked: Asked) -> Response:
        """Answer in this process if that is cheap, and otherwise in a worker."""
        payload.forget()  # it may have to wait
        [reply] = [None] if payload.is_large else await self.in_turn(asked, [payload])
        if isinstance(reply, Problem):
            raise reply
        if reply is None:
            payload.forget()
            return await body.while_connected(request, self._in_a_worker(payload, asked))
        return Response(reply.body, 200, reply.headers, reply.media_type)

    async def _in_a_worker(self, payload: Payload, asked: Asked) -> Response:
        loaded = await self._models.get(asked.model, asked.version)
        question, spooled = asked.question(loaded), SpooledBody(self._spool)
        task = asked.kind, (loaded, *asked.arguments), self._limits
        with ExitStack() as on_failure:
            on_failure.callback(spooled.close)
            reply, height = await self._helpers.run(
                predicting.answer, payload, *task, report=spooled.write
            )
            on_failure.pop_all()
        if question.predicts:
            self._log.add_prediction(question.name, height, reply.warnings)
        return spooled.response(reply.headers, reply.media_type)

    def at_once(self, asked: Asked, payloads: Sequence[Payload]) -> list[Outcome] | None:
        """Answer requests with one prediction, unless it must wait for the store or a thread."""
        if (loaded := self._models.at_hand(asked.model, asked.version)) is None:
            return None
        reading = _Reading(asked.question(loaded), payloads, self._inline_limits)
        return None if reading.needs_a_thread else reading.outcomes(reading.predict(), self._log)

    async def in_turn(self, asked: Asked, payloads: Sequence[Payload]) -> list[Outcome]:
        """Answer requests with one prediction, whatever it must wait for."""
        question = asked.question(await self._models.get(asked.model, asked.version))
        # One batch to a turn of the event loop, so that a queue of them keeps no probe waiting.
        await self._turn.acquire()
        asyncio.get_running_loop().call_soon(self._turn.release)
        reading = _Reading(question, payloads, self._inline_limits)
        answers = (
            await asyncio.to_thread(reading.predict)
            if reading.needs_a_thread
            else reading.predict()
        )
        return reading.outcomes(answers, self._log)


class _Reading:
    """The rows of a batch of requests. One that is bad or too large drops out alone."""

    def __init__(
        self, question: Question[Any], payloads: Sequence[Payload], limits: Limits
    ) -> None:
        self._question = question
        self._outcomes: list[Outcome] = [None] * len(payloads)
        self._accepted: dict[int, Rows] = {}
        self._tables: list[Table] = []
        most_passes, passes, reading = max(THREAD_PASSES, INLINE_WORK // question.cost), 0, 0
        most_rows = min(question.rows_in_a_piece, most_passes // question.passes)
        for place, payload in enumerate(payloads):
            try:
                rows = question.read(payload, limits)
            except Problem as problem:
                self._outcomes[place] = None if problem.code in PAST_INLINE_LIMITS else problem
                continue
            if rows.sheet.height <= most_rows:
                self._accepted[place] = rows
                self._tables.append(rows.table)
                passes += rows.sheet.height * question.passes
                reading += text_cost(rows.table) if rows.table.texts else 0
        self.needs_a_thread = max(passes, FEWEST_PASSES) * question.cost + reading > INLINE_WORK

    def predict(self) -> list[Answers]:
        model, outputs = self._question.trained.model, self._question.outputs
        return together(model, outputs, self._tables) if self._tables else []

    def outcomes(self, answers: list[Answers], log: RequestLog) -> list[Outcome]:
        question = self._question
        for (place, rows), own in zip(self._accepted.items(), answers, strict=True):
            reply = question.reply(rows, own)
            if isinstance(reply.body, bytes):
                self._outcomes[place] = reply
                if question.predicts:
                    log.add_prediction(question.name, rows.height, reply.warnings)
        return self._outcomes
