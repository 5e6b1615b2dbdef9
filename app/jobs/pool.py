"""Worker processes on this machine.

Each is forked from a small process that has the tasks imported, never from the server, so it is
ready in milliseconds. One that has been idle for a while exits, and its memory goes with it.
"""

import asyncio
import errno
import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.reduction import send_handle
from typing import Any, cast

from app.errors import Problem, Unavailable
from app.handlers.payload import Payload
from app.jobs import worker
from app.jobs.memory import MemoryWatch, kernel_kills, memory_of

Report = Callable[..., None]  # is called in a thread, and the task waits while it blocks

IDLE_SECONDS = 5.0
WATCH_SECONDS = 0.02  # between looks at a busy worker's memory
IDLE_SHARE = 0.125  # of its cap; a worker that holds on to more would crowd the next task
OUT_OF_MEMORY = (errno.ENOMEM, -signal.SIGABRT)  # native libraries abort when they are refused any


class Pool:
    def __init__(self, size: int, memory: MemoryWatch) -> None:
        self._memory = memory
        self._slots = asyncio.Semaphore(size)
        self._idle: dict[_Process, asyncio.TimerHandle] = {}

    async def run[Result](
        self,
        task: Callable[..., Result],
        payload: Payload,
        *arguments: Any,
        report: Report | None = None,
    ) -> Result:
        """Call `task(payload, *arguments[, report])` in a worker. Cancelling kills the worker."""
        async with self._slots:
            process = self._take_idle() or _Process(self._memory)
            try:
                outcome = await asyncio.to_thread(process.call, task, payload, arguments, report)
            except BaseException:
                process.kill()
                raise
            self._rest(process)
        if isinstance(outcome, Problem):
            raise self._memory.breach() if outcome.code == "out_of_memory" else outcome
        return cast(Result, outcome)

    async def close(self) -> None:
        for process in list(self._idle):
            self._retire(process)

    def _rest(self, process: _Process) -> None:
        if memory_of(process.pid) > IDLE_SHARE * self._memory.cap:
            process.kill()
        else:
            loop = asyncio.get_running_loop()
            self._idle[process] = loop.call_later(IDLE_SECONDS, self._retire, process)

    def _take_idle(self) -> _Process | None:
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.is_alive():
                return process
        return None

    def _retire(self, process: _Process) -> None:
        self._idle.pop(process).cancel()
        process.kill()


class _Process:
    def __init__(self, memory: MemoryWatch) -> None:
        self._memory = memory
        context = multiprocessing.get_context("forkserver")
        self._pipe, self._far_end = context.Pipe()
        self._process = context.Process(target=worker.serve, args=[self._far_end], daemon=True)
        self._killed = False

    @property
    def pid(self) -> int:
        """Zero until it has started."""
        return self._process.pid or 0

    def call(
        self, task: Callable[..., Any], payload: Payload, arguments: Any, report: Report | None
    ) -> Any:
        """Runs in a thread, as every step of it blocks."""
        earlier_kills = kernel_kills()
        try:
            if not self.pid:
                self._start()
            file = None if isinstance(payload.body, bytes) else payload.body
            portable = payload.with_body(b"" if file else payload.body)
            self._pipe.send((task, portable, arguments, bool(file), bool(report)))
            if file:
                send_handle(self._pipe, file.fileno(), self.pid)
            while (message := self._receive())[0] == "progress" and report:
                report(*message[1])
            return message[1]
        except (EOFError, OSError) as error:
            raise self._cause_of_death(earlier_kills) from error
        finally:
            self._memory.release(self.pid)

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def kill(self) -> None:
        self._killed = True
        if self.pid:
            self._process.kill()

    def _start(self) -> None:
        with self._far_end:
            self._process.start()
        if self._killed:  # while it was starting
            self._process.kill()

    def _receive(self) -> Any:
        while True:
            has_message = self._pipe.poll(WATCH_SECONDS)
            self._memory.check(self.pid)
            if has_message:
                return self._pipe.recv()

    def _cause_of_death(self, earlier_kills: list[str]) -> Problem:
        if not self.pid:
            return Unavailable("worker_died", "No worker process could be started. Try again.")
        self._process.join(1)
        status = self._process.exitcode
        was_killed = status == -signal.SIGKILL
        if status in OUT_OF_MEMORY or (was_killed and kernel_kills() != earlier_kills):
            return self._memory.breach()
        fate = "was killed" if was_killed else f"died with status {status}"
        return Unavailable("worker_died", f"The worker process {fate}. Try again.")
