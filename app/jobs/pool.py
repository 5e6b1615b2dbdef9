"""Worker processes on this machine.

Each is forked from a small process that has the tasks imported, never from the server, so it is
ready in milliseconds. One that has been idle for a while exits, and its memory goes with it.
"""

import asyncio
import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.reduction import send_handle
from typing import Any, TypeVar, cast

from app.errors import Problem, Unavailable
from app.jobs import worker
from app.work.payload import Payload

Result = TypeVar("Result")
Report = Callable[..., None]  # is called in a thread, and the task waits while it blocks

IDLE_SECONDS = 5.0


class Pool:
    def __init__(self, size: int) -> None:
        self._slots = asyncio.Semaphore(size)
        self._idle: dict[_Process, asyncio.TimerHandle] = {}

    async def run(
        self,
        task: Callable[..., Result],
        payload: Payload,
        *arguments: Any,
        report: Report | None = None,
    ) -> Result:
        """Call `task(payload, *arguments[, report])` in a worker. Cancelling kills the worker."""
        async with self._slots:
            process = self._take_idle() or _Process()
            try:
                outcome = await asyncio.to_thread(process.call, task, payload, arguments, report)
            except BaseException:
                process.kill()
                raise
            loop = asyncio.get_running_loop()
            self._idle[process] = loop.call_later(IDLE_SECONDS, self._retire, process)
        if isinstance(outcome, Problem):
            raise outcome
        return cast(Result, outcome)

    async def close(self) -> None:
        for process in list(self._idle):
            self._retire(process)

    def _take_idle(self) -> "_Process | None":
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.is_alive():
                return process
        return None

    def _retire(self, process: "_Process") -> None:
        self._idle.pop(process).cancel()
        process.kill()


class _Process:
    def __init__(self) -> None:
        context = multiprocessing.get_context("forkserver")
        self._pipe, self._far_end = context.Pipe()
        self._process = context.Process(target=worker.serve, args=[self._far_end], daemon=True)
        self._killed = False

    def call(
        self, task: Callable[..., Any], payload: Payload, arguments: Any, report: Report | None
    ) -> Any:
        """Runs in a thread, as every step of it blocks."""
        try:
            if self._process.pid is None:
                self._start()
            file = None if isinstance(payload.body, bytes) else payload.body
            portable = payload.with_body(b"" if file else payload.body)
            self._pipe.send((task, portable, arguments, bool(file), bool(report)))
            if file:
                send_handle(self._pipe, file.fileno(), self._process.pid)
            while (message := self._pipe.recv())[0] == "progress" and report:
                report(*message[1])
            return message[1]
        except (EOFError, OSError) as error:
            raise Unavailable("worker_died", self._cause_of_death()) from error

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def kill(self) -> None:
        self._killed = True
        if self._process.pid is not None:
            self._process.kill()

    def _start(self) -> None:
        with self._far_end:
            self._process.start()
        if self._killed:  # while it was starting
            self._process.kill()

    def _cause_of_death(self) -> str:
        if self._process.pid is None:
            return "No worker process could be started. Try again."
        self._process.join(1)
        if self._process.exitcode == -signal.SIGKILL:
            return "The worker process was killed, as happens when memory runs out. Try again."
        return f"The worker process died with status {self._process.exitcode}. Try again."
