"""Where a request runs: on the event loop, in a thread or in a worker process, by its cost."""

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
from app.handlers.outputs import Predictions, predict_together
from app.handlers.payload import Payload
from app.handlers.predict import Handler, Rows, handle_in_worker
from app.handlers.replies import Reply
from app.jobs.pool import Pool
from app.limits import Limits
from app.monitoring.recorder import Recorder, Served
from app.store.cache import ModelCache
from app.store.modelfile import Loaded
from core import Table
from core.model import text_cost

HandlerType = Callable[..., Handler[Any]]
InlineResult = Reply | Problem | None  # None for a request that must go to a worker

# What a small body may expand to on the event loop; more would keep other requests waiting.
# No Parquet file or workbook is opened there, as one may lie about its size.
INLINE_LIMITS = {"max_cells": 50_000, "max_train_bytes": 0}
PAST_INLINE_LIMITS = ("too_many_cells", "body_too_large")
INLINE_WORK = 5e8  # multiply-adds; more take many milliseconds, and get a thread
MIN_PASSES = 32  # fewer take as long, as they wait for the weights to come from memory
THREAD_PASSES = 1024  # about what it costs to hand a model to a worker


class RequestSpec:
    """A request apart from its rows. `handler_type(loaded, *arguments)` is its handler."""

    def __init__(
        self, model: str, version: int | None, handler_type: HandlerType, *arguments: Any
    ) -> None:
        self.model = model
        self.version = version
        self.handler_type = handler_type
        self.arguments = arguments
        self._handlers = WeakKeyDictionary[Loaded, Handler[Any]]()

    def handler(self, loaded: Loaded) -> Handler[Any]:
        if (handler := self._handlers.get(loaded)) is None:
            handler = self._handlers[loaded] = self.handler_type(loaded, *self.arguments)
        return handler


class Dispatcher:
    def __init__(
        self,
        models: ModelCache,
        request_workers: Pool,
        log: RequestLog,
        limits: Limits,
        spool: Spool,
        recorder: Recorder,
    ) -> None:
        self._spool, self._recorder = spool, recorder
        self._models, self._workers, self._log, self._limits = models, request_workers, log, limits
        lowered = {key: min(most, getattr(limits, key)) for key, most in INLINE_LIMITS.items()}
        self._inline_limits = limits.model_copy(update=lowered)
        self._turn = asyncio.Lock()

    async def dispatch(self, request: Request, payload: Payload, spec: RequestSpec) -> Response:
        """Run in this process if that is cheap, and otherwise in a worker."""
        payload.forget()  # it may have to wait
        [reply] = [None] if payload.is_large else await self.run_when_ready(spec, [payload])
        if isinstance(reply, Problem):
            raise reply
        if reply is None:
            payload.forget()
            return await body.while_connected(request, self._run_in_worker(payload, spec))
        return Response(reply.body, 200, reply.headers, reply.media_type)

    async def _run_in_worker(self, payload: Payload, spec: RequestSpec) -> Response:
        loaded = await self._models.get(spec.model, spec.version)
        handler, spooled = spec.handler(loaded), SpooledBody(self._spool)
        task = spec.handler_type, (loaded, *spec.arguments), self._limits
        with ExitStack() as on_failure:
            on_failure.callback(spooled.close)
            reply, served = await self._workers.run(
                handle_in_worker, payload, *task, report=spooled.write
            )
            on_failure.pop_all()
        self._record(handler, served)
        return spooled.response(reply.headers, reply.media_type)

    def run_now(self, spec: RequestSpec, payloads: Sequence[Payload]) -> list[InlineResult] | None:
        """Serve requests with one forward pass. None if it needs the store or a thread."""
        if (loaded := self._models.at_hand(spec.model, spec.version)) is None:
            return None
        reading = _ParsedBatch(spec.handler(loaded), payloads, self._inline_limits)
        return None if reading.needs_a_thread else reading.results(reading.predict(), self._record)

    async def run_when_ready(
        self, spec: RequestSpec, payloads: Sequence[Payload]
    ) -> list[InlineResult]:
        """Serve requests with one forward pass, whatever it must wait for."""
        handler = spec.handler(await self._models.get(spec.model, spec.version))
        # One batch to a turn of the event loop, so that a queue of them keeps no probe waiting.
        await self._turn.acquire()
        asyncio.get_running_loop().call_soon(self._turn.release)
        reading = _ParsedBatch(handler, payloads, self._inline_limits)
        predictions = (
            await asyncio.to_thread(reading.predict)
            if reading.needs_a_thread
            else reading.predict()
        )
        return reading.results(predictions, self._record)

    def _record(self, handler: Handler[Any], served: Served | None) -> None:
        if served:
            self._log.add_prediction(handler.name, served.rows, served.warnings)
            self._recorder.add(handler.name, handler.version, handler.trained, served)


class _ParsedBatch:
    """The rows of a batch of requests. One that is bad or too large drops out alone."""

    def __init__(self, handler: Handler[Any], payloads: Sequence[Payload], limits: Limits) -> None:
        self._handler = handler
        self._results: list[InlineResult] = [None] * len(payloads)
        self._accepted: dict[int, Rows] = {}
        self._tables: list[Table] = []
        most_passes, passes, reading = max(THREAD_PASSES, INLINE_WORK // handler.cost), 0, 0
        most_rows = min(handler.inline_rows, most_passes // handler.passes)
        for place, payload in enumerate(payloads):
            try:
                rows = handler.read(payload, limits)
            except Problem as problem:
                self._results[place] = None if problem.code in PAST_INLINE_LIMITS else problem
                continue
            if rows.sheet.height <= most_rows:
                self._accepted[place] = rows
                self._tables.append(rows.table)
                passes += rows.sheet.height * handler.passes
                reading += text_cost(rows.table) if rows.table.texts else 0
        self.needs_a_thread = max(passes, MIN_PASSES) * handler.cost + reading > INLINE_WORK

    def predict(self) -> list[Predictions]:
        model, outputs = self._handler.trained.model, self._handler.outputs
        return predict_together(model, outputs, self._tables) if self._tables else []

    def results(
        self, predictions: list[Predictions], record: Callable[[Handler[Any], Served | None], None]
    ) -> list[InlineResult]:
        handler = self._handler
        for (place, rows), own in zip(self._accepted.items(), predictions, strict=True):
            reply = handler.reply(rows, own)
            if isinstance(reply.body, bytes):
                self._results[place] = reply
                record(handler, handler.served(rows, own, reply))
        return self._results
