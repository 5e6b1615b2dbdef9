"""Job records. They live in the store, so any replica can show or cancel any job."""

import fcntl
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field, ValidationError

from app.errors import NotFound, Problem, Unavailable, problem_json
from app.store.blobs import Blobs, in_parallel
from app.store.description import Curve

DEAD_AFTER = 7.0  # seconds without a heartbeat
SERVER_LOST = Unavailable(
    "server_stopped", "The server that ran this job stopped, or lost its store. Train again."
)
FORGOTTEN_DETAIL = "The model was deleted, and with it what this error said of the table."


def _new_id() -> str:
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(4)}"  # sorts by age


class Job(BaseModel):
    id: str = Field(default_factory=_new_id)
    model: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"] = "queued"
    progress: float = Field(0, description="From 0 to 1. At 1 the model is being stored.")
    curve: Curve = []
    error: dict[str, Any] | None = None
    version: int | None = Field(None, description="The number that the model is stored under.")
    forgotten: bool = Field(
        False, description="The model was deleted, so its result, curve and error text are gone."
    )
    created: float = Field(default_factory=time.time, description="Seconds since 1970.")
    updated: float = Field(default_factory=time.time, description="Seconds since 1970.")

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


@dataclass(frozen=True)
class JobStore:
    blobs: Blobs
    is_stored: Callable[[str, int], bool]  # whether a name has a version

    def add(self, job: Job) -> None:
        self.blobs.put(_key(job.id), job.model_dump_json().encode())

    def get(self, id: str) -> Job:
        job = _parse(id, self.blobs.get(_key(id)))
        is_silent = not job.ended and time.time() - job.updated > DEAD_AFTER
        return self.end(id, SERVER_LOST) if is_silent and not is_job_locked(id) else job

    def newest_first(self) -> Iterator[Job]:
        return filter(None, in_parallel(self._find, self.blobs.names("jobs")[::-1]))

    def advance(self, id: str, **fields: Any) -> Job:
        """Change a job that has not ended; the first end that is written stands."""

        def advanced(job: Job) -> Job:
            too_late = job.progress == 1 and fields.get("status") == "cancelled"
            if job.ended or too_late:
                return job
            return job.model_copy(update=fields | {"updated": time.time()})

        return self._change(id, advanced)

    def end(self, id: str, result: bytes | Problem) -> Job:
        """A job whose version is in the store has succeeded, even if no more can be written."""
        job = _parse(id, self.blobs.get(_key(id)))
        if isinstance(result, Problem) and not (
            job.version and self.is_stored(job.model, job.version)
        ):
            return self.advance(id, status="failed", error=result.to_json())
        if isinstance(result, bytes):
            with suppress(Unavailable):
                self.blobs.put(_result_key(id), result)
        try:
            job = self.advance(id, status="succeeded")
        except Unavailable:
            return job.model_copy(update={"status": "succeeded"})
        if job.forgotten or job.status != "succeeded":
            self.blobs.delete(_result_key(id))
        return job

    def forget(self, job: Job) -> None:
        """Keep only how a job ended, and nothing that came from its table."""
        with suppress(NotFound):
            self._change(job.id, lambda job: job.model_copy(update={"forgotten": True}))
        self.blobs.delete(_result_key(job.id))

    def version_of(self, job: Job) -> int | None:
        # Store format 1 has the number only in the result.
        with suppress(orjson.JSONDecodeError):
            return job.version or orjson.loads(self.result(job) or b"{}").get("version")
        return None

    def result(self, job: Job) -> bytes | None:
        return self.blobs.get(_result_key(job.id)) if job.status == "succeeded" else None

    def prune(self, keep: int) -> None:
        for id in self.blobs.names("jobs")[:-keep]:
            if not (job := self._find(id)) or job.ended:
                self.blobs.delete(_result_key(id))
                self.blobs.delete(_key(id))

    def _find(self, id: str) -> Job | None:
        with suppress(NotFound):
            return self.get(id)
        return None

    def _change(self, id: str, edit: Callable[[Job], Job]) -> Job:
        def edited(data: bytes | None) -> bytes:
            job = edit(_parse(id, data))
            if job.forgotten:
                job.curve = []
                if job.error:
                    job.error = problem_json(
                        job.error["status"], job.error["code"], FORGOTTEN_DETAIL
                    )
            return job.model_dump_json().encode()

        return _parse(id, self.blobs.update(_key(id), edited))


def _parse(id: str, data: bytes | None) -> Job:
    try:
        return Job.model_validate_json(data or b"")
    except ValidationError:
        raise NotFound("unknown_job", f"There is no job {id!r}. See GET /jobs.") from None


def _key(id: str) -> str:
    return f"jobs/{id}"


def _result_key(id: str) -> str:
    return f"results/{id}"


@contextmanager
def holding_job_lock(job_id: str) -> Iterator[None]:
    path = _lock_path(job_id)
    with ExitStack() as cleanup:
        with suppress(OSError):  # a job can do with heartbeats alone
            file = cleanup.enter_context(path.open("x"))
            cleanup.callback(path.unlink, missing_ok=True)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_job_locked(job_id: str) -> bool:
    path = _lock_path(job_id)
    with suppress(OSError), path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        path.unlink()  # its holder has died
    return False


def _lock_path(job_id: str) -> Path:
    return Path(tempfile.gettempdir(), f"moonfit-job-{job_id}")
