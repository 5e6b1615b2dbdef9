"""Where a question is answered, which the cost of the request and of its answer decide."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable, Hashable
from contextlib import aclosing
from typing import Any
from weakref import WeakKeyDictionary

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from app import metrics
from app.api import body
from app.api.batching import Batcher
from app.errors import Problem
from app.jobs.pool import Pool
from app.limits import Limits
from app.store.modelfile import Loaded
from app.work import predicting
from app.work.answers import together
from app.work.options import Options
from app.work.payload import Payload
from app.work.predicting import Question
from app.work.replies import Reply

Kind = Callable[..., Question[Any]]

# What a small body may expand to on the event loop; more would keep other requests waiting.
# No Parquet file or workbook is opened there, as one may lie about its size.
INLINE_LIMITS = {"max_cells": 50_000, "max_train_bytes": 0}
PAST_INLINE_LIMITS = ("too_many_cells", "body_too_large")
BATCHED_PASSES = 64  # past this, a forward pass of its own wastes nothing
INLINE_WORK = 2e9  # passes times the model's size; past this, they take many milliseconds
THREAD_PASSES = 1024  # about what it costs to hand a model to a worker
QUESTIONS_KEPT = 16  # for each loaded version
PIECES_AHEAD = 2  # of the client; then the worker waits


class Answerer:
    def __init__(self, helpers: Pool, limits: Limits) -> None:
        self._helpers, self._limits = helpers, limits
        lowered = {key: min(most, getattr(limits, key)) for key, most in INLINE_LIMITS.items()}
        self._inline_limits = limits.model_copy(update=lowered)
        self._batcher = Batcher()
        self._questions = WeakKeyDictionary[Loaded, dict[Hashable, Question[Any]]]()

    async def answer(
        self, request: Request, payload: Payload, kind: Kind, loaded: Loaded, *arguments: Any
    ) -> Response:
        """Answer the question `kind(loaded, *arguments)`: here if that is cheap, or in a worker."""
        question = self._question(kind, loaded, arguments)
        if not payload.is_large and (response := await self._here(question, loaded.size, payload)):
            return response
        sent = _sent_by(self._helpers, payload, kind, (loaded, *arguments), self._limits)
        reply, height = await body.while_connected(request, anext(sent))
        _count(question, height, reply)
        if not isinstance(reply.body, bytes):
            return _Streamed(sent, 200, reply.headers, reply.media_type)
        await anext(sent, None)  # lets the task end, so that its worker is kept
        return _whole(reply)

    def _question(self, kind: Kind, loaded: Loaded, arguments: tuple[Any, ...]) -> Question[Any]:
        known = self._questions.setdefault(loaded, {})
        key = kind, *(a.model_dump_json() if isinstance(a, Options) else a for a in arguments)
        if key not in known:
            if len(known) >= QUESTIONS_KEPT:
                known.clear()
            known[key] = kind(loaded, *arguments)
        return known[key]

    async def _here(self, question: Question[Any], size: int, payload: Payload) -> Response | None:
        """None as soon as the rows, the work or the reply prove too much for the server."""
        try:
            rows = question.read(payload, self._inline_limits)
        except Problem as problem:
            if problem.code not in PAST_INLINE_LIMITS:
                raise
            return None
        height = len(rows.table.values)
        passes = height * question.passes
        is_heavy = max(passes, BATCHED_PASSES) * size > INLINE_WORK
        if height > question.rows_in_a_piece or (is_heavy and passes > THREAD_PASSES):
            return None
        alone = question.trained.model, question.outputs, [rows.table]
        if is_heavy:
            [answers] = await asyncio.to_thread(together, *alone)
        elif passes > BATCHED_PASSES:
            [answers] = together(*alone)
        else:
            answers = await self._batcher.answer(question, rows.table)
        reply = question.reply(rows, answers)
        if not isinstance(reply.body, bytes):
            return None
        _count(question, height, reply)
        return _whole(reply)


def _count(question: Question[Any], height: int, reply: Reply) -> None:
    if question.predicts:
        metrics.count_prediction(question.name, height, reply.warnings)


def _whole(reply: Reply) -> Response:
    return Response(reply.body, 200, reply.headers, reply.media_type)


class _Streamed(StreamingResponse):
    body_iterator: AsyncGenerator[bytes, None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self.body_iterator):  # a client that leaves frees the worker at once
            await super().__call__(scope, receive, send)


async def _sent_by(helpers: Pool, payload: Payload, *arguments: Any) -> AsyncGenerator[Any, None]:
    """What `predicting.answer` sends from a worker, no faster than it is taken from here."""
    loop, room = asyncio.get_running_loop(), threading.Semaphore(PIECES_AHEAD)
    arrived = asyncio.Queue[Any]()

    def pass_on(message: Any) -> None:
        room.acquire()
        if work.cancelling():
            raise EOFError
        loop.call_soon_threadsafe(arrived.put_nowait, message)

    work = asyncio.create_task(helpers.run(predicting.answer, payload, *arguments, report=pass_on))
    work.add_done_callback(arrived.put_nowait)
    try:
        while (message := await arrived.get()) is not work:
            room.release()
            yield message
        work.result()
    finally:
        work.cancel()
        room.release()
