"""Keeping workers within their memory.

What is watched is the memory in use. A limit on address space would also count what threads and
Arrow only reserve, which is gigabytes.
"""

import re
from contextlib import suppress
from pathlib import Path

import psutil

from app.errors import Busy, Problem, TooLarge
from app.limits import MIB
from app.machine import read


class MemoryWatch:
    """Each worker may use up to the cap, and all of them together what the machine has room for."""

    def __init__(self, cap: int | None, room: int) -> None:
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


def memory_of(pid: int) -> int:
    """Without the pages of files, such as libraries, which the kernel can drop."""
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0


def kernel_kills() -> list[str]:
    """A value that changes whenever Linux kills a process for want of memory."""
    return re.findall(r"(?m)^oom_kill \d+", read("/proc/vmstat"))


def be_killed_first() -> None:
    """Should memory run out all the same, the kernel is to take this process and not the server.

    Kubernetes has it take the whole container, so there only the watch protects the server.
    """
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
