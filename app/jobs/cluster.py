"""Running tasks on a dask.distributed cluster.

A task returns its model to the server and writes nothing, so Dask may run it twice without harm,
and its workers need no access to the store.
"""

import asyncio
import ctypes
import secrets
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, TypeVar, cast

from distributed import Client, KilledWorker, get_worker

from app.errors import Conflict, Problem, Unavailable
from app.jobs.worker import guarded
from app.work.payload import Payload
from app.work.training import OnProgress

Result = TypeVar("Result")

TOPIC = "moonfit-progress"
CONNECT_SECONDS = 5
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._reports: dict[str, OnProgress] = {}

    async def run(
        self, task: Callable[..., Result], payload: Payload, *arguments: Any, report: OnProgress
    ) -> Result:
        key = f"moonfit-{secrets.token_hex(8)}"
        self._reports[key] = report
        future = None
        try:
            client = await self._connect()
            portable = payload.with_body(await asyncio.to_thread(payload.read))
            future = client.submit(_work, key, task, portable, *arguments, key=key, pure=False)
            outcome = await future
        except KilledWorker as error:
            detail = "Each cluster worker that took this job died, as happens when memory runs out."
            raise Unavailable("worker_died", detail) from error
        except (OSError, CancelledError) as error:
            detail = f"The Dask scheduler at {self._address} cannot be reached. Try again."
            raise Unavailable("cluster_unavailable", detail) from error
        finally:
            del self._reports[key]
            if future is not None:
                future.release()
        if isinstance(outcome, Problem):
            raise outcome
        return cast(Result, outcome)

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close(timeout=1)

    async def _connect(self) -> Client:
        async with self._connecting:
            if self._client is None or self._client.status != "running":
                self._client = await Client(
                    self._address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS
                )
                self._client.subscribe_topic(TOPIC, self._on_progress)
            return self._client

    def _on_progress(self, event: tuple[float, Any]) -> None:
        _, (key, fraction, curve) = event
        if report := self._reports.get(key):
            report(fraction, list(curve))


def _work(key: str, task: Callable[..., Result], *arguments: Any) -> Result | Problem:
    worker = get_worker()
    _reuse_freed_memory()

    def report(*progress: Any) -> None:
        # Dask cannot stop a running task; it only marks one that nobody waits for any more.
        if worker.state.tasks[key].state == "cancelled":
            raise Conflict("cancelled", "The job was cancelled.")
        worker.log_event(TOPIC, (key, *progress))

    return guarded(task, *arguments, report)


def _reuse_freed_memory() -> None:
    """Dask has glibc hand each freed array back to the system, which doubles a training's time.

    These are the thresholds that glibc would reach by itself.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 64 * 2**20)
