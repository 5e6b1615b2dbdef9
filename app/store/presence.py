"""Whether a process on this machine is running a job, even while it is suspended.

Heartbeats cannot tell a laptop's sleep from a crash. A lock can: it is freed when its holder dies.
"""

import fcntl
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def attending(job_id: str) -> Iterator[None]:
    path = _path(job_id)
    with ExitStack() as cleanup:
        with suppress(OSError):  # a job can do with heartbeats alone
            file = cleanup.enter_context(path.open("x"))
            cleanup.callback(path.unlink, missing_ok=True)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_attended(job_id: str) -> bool:
    path = _path(job_id)
    with suppress(OSError), path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        path.unlink()  # its holder has died
    return False


def _path(job_id: str) -> Path:
    return Path(tempfile.gettempdir(), f"moonfit-job-{job_id}")
