"""Running tasks on a dask.distributed cluster.

A task returns its model to the server and writes nothing, so Dask may run it twice without harm,
and its workers need no access to the store.
"""

import asyncio
import ctypes
import logging
import pkgutil
import secrets
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, cast

from distributed import Client, KilledWorker, get_worker

from app import __version__
from app.errors import Conflict, Problem, Unavailable
from app.handlers.payload import Payload
from app.jobs.worker import guarded
from core.training.ensemble import OnProgress

log = logging.getLogger(__name__)

TOPIC = "moonfit-progress"
CONNECT_SECONDS = 5
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class Cluster:
    def __init__(self, address: str, wait_seconds: int) -> None:
        self._address, self._wait_seconds = address, wait_seconds
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._reports: dict[str, OnProgress] = {}
        self._releases: dict[str, object] = {}  # by worker: its release, or why that is unknown

    async def run[Result](
        self, task: Callable[..., Result], payload: Payload, *arguments: Any, report: OnProgress
    ) -> Result:
        key = f"moonfit-{secrets.token_hex(8)}"
        self._reports[key] = report
        try:
            portable = payload.with_body(await asyncio.to_thread(payload.read))
            outcome = await self._submit(key, task, portable, *arguments)
        except KilledWorker as error:
            detail = "Each cluster worker that took this job died, as happens when memory runs out."
            raise Unavailable("worker_died", detail) from error
        except (OSError, CancelledError) as error:
            detail = f"The Dask scheduler at {self._address} cannot be reached. Try again."
            raise Unavailable("cluster_unavailable", detail) from error
        except Problem:
            raise
        except Exception as error:  # the task returns its own failures, so it was never started
            log.error("The cluster could not load a job", exc_info=error)
            raise _wrong_release("Dask could not load the job; the log says why.") from error
        finally:
            del self._reports[key]
        if isinstance(outcome, Problem):
            raise outcome
        return cast(Result, outcome)

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close(timeout=1)

    async def _submit(self, key: str, *call: Any) -> object:
        client = await self._connect()
        fit = await self._await_workers(client, among=None)
        # Unless some must be avoided, workers that join later may take the job too.
        allowed = fit if len(fit) < len(self._releases) else None
        future = client.submit(_work, key, __version__, *call, key=key, workers=allowed)
        outcome = asyncio.ensure_future(future)
        try:
            while not (await asyncio.wait([outcome], timeout=1))[0]:
                await self._await_workers(client, among=allowed)
            return outcome.result()
        finally:
            outcome.cancel()
            future.release()

    async def _connect(self) -> Client:
        async with self._connecting:
            if self._client is None or self._client.status != "running":
                await self.close()
                self._client = await Client(
                    self._address, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS
                )
            # For each job: a client reconnects by itself, to a scheduler that has forgotten it.
            self._client.subscribe_topic(TOPIC, self._on_progress)
            return self._client

    async def _await_workers(self, client: Client, among: list[str] | None) -> list[str]:
        """The workers that can run a job. Dask itself would wait for one for ever."""
        for _ in range(self._wait_seconds):
            await self._ask_releases(client)
            fit = [worker for worker, release in self._releases.items() if release == __version__]
            if fit := [worker for worker in fit if among is None or worker in among]:
                return fit
            await asyncio.sleep(1)
        for worker, release in self._releases.items():
            if release != __version__:
                has = f"moonfit {release}" if isinstance(release, str) else "no usable moonfit"
                raise _wrong_release(f"The Dask worker {worker} has {has}.")
        raise Unavailable(
            "no_workers",
            f"The Dask scheduler at {self._address} had no worker for this job for "
            f"{self._wait_seconds} seconds (dask_wait). Start one, and train again.",
        )

    async def _ask_releases(self, client: Client) -> None:
        releases = {worker: self._releases.get(worker) for worker in await client.nthreads()}
        if unknown := [worker for worker, found in releases.items() if not isinstance(found, str)]:
            # By a function of the standard library, which a worker has whatever else it lacks.
            releases |= await client.run(
                pkgutil.resolve_name, "app:__version__", workers=unknown, on_error="return"
            )
        self._releases = releases

    def _on_progress(self, event: tuple[float, Any]) -> None:
        _, (key, fraction, curve) = event
        if report := self._reports.get(key):
            report(fraction, list(curve))


def _wrong_release(finding: str) -> Unavailable:
    advice = "The scheduler and its workers need the same release of moonfit as the service."
    return Unavailable("wrong_release", f"{finding} {advice}")


def _work[Result](
    key: str, release: str, task: Callable[..., Result], *arguments: Any
) -> Result | Problem:
    worker = get_worker()
    if release != __version__:  # it joined after the job was handed in
        return _wrong_release(f"The Dask worker {worker.address} has moonfit {__version__}.")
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
