"""Keeping workers within their memory.

What is watched is the memory in use. A limit on address space would also count what threads and
Arrow only reserve, which is gigabytes.
"""

import re
import resource
from contextlib import suppress
from pathlib import Path

import psutil

from app.errors import Busy, Problem, TooLarge
from app.limits import MIB
from app.settings import CGROUP

WORKERS_SHARE = 0.75  # of the machine's memory; the server needs the rest
OWN_GROUPS = Path("/proc/self/cgroup")
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller: v2, v1


class MemoryWatch:
    """Each worker may use up to the cap, and all of them together what the machine has room for."""

    def __init__(self, cap: int | None) -> None:
        room = int(WORKERS_SHARE * usable_memory())
        self.cap = cap or room
        self._room = max(room, self.cap)
        self._used: dict[int, int] = {}

    def check(self, pid: int) -> None:
        used = self._used[pid] = memory_of(pid)
        if used > self.cap:
            raise self.breach()
        everyone = list(self._used.values())  # other threads change it
        if sum(everyone) > self._room and used == max(everyone):
            raise Busy(
                "memory_busy",
                f"The requests under way need more than the {self._room // MIB:,} MiB of memory "
                "that workers share, and this was the largest. Try again shortly.",
            )

    def release(self, pid: int) -> None:
        self._used.pop(pid, None)

    def breach(self) -> Problem:
        return TooLarge(
            "out_of_memory",
            f"This request needs more memory than a worker can have, at most {self.cap // MIB:,} "
            "MiB (max_worker_bytes). Send fewer rows or columns, or give the service more memory.",
        )


def usable_memory() -> int:
    """The machine's memory, or less where a container or `ulimit` says so."""
    limits = [psutil.virtual_memory().total]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for controller, group in re.findall(r"(?m)^\d+:(memory|):/(.*)", _read(OWN_GROUPS)):
        for folder in (Path(group), *Path(group).parents):
            with suppress(ValueError):  # no such file, or a limit of "max"
                limits.append(int(_read(CGROUP / controller / folder / LIMIT_FILES[controller])))
    return min(limit for limit in limits if limit > 0)


def memory_of(pid: int) -> int:
    """Without the pages of files, such as libraries, which the kernel can drop."""
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0


def kernel_kills() -> list[str]:
    """A value that changes whenever Linux kills a process for want of memory."""
    return re.findall(r"(?m)^oom_kill \d+", _read("/proc/vmstat"))


def be_killed_first() -> None:
    """Should memory run out all the same, the kernel is to take this process and not the server."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _read(file: str | Path) -> str:
    with suppress(OSError):
        return Path(file).read_text()
    return ""
