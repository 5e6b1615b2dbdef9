"""The cores and the memory that this process may use, which a container may limit."""

import math
import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores() -> int:
    cores = [os.process_cpu_count() or 1]
    for quota, period in _limits("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
        cores.append(math.ceil(quota / period))
    return min(cores)


def usable_memory() -> int:
    limits = [psutil.virtual_memory().total]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits += [limit for (limit,) in _limits("memory", "memory.max", "memory.limit_in_bytes")]
    return min(limit for limit in limits if limit > 0)


def read(file: str | Path) -> str:
    with suppress(OSError):
        return Path(file).read_text()
    return ""


def _limits(controller: str, in_v2: str, *in_v1: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup from our own up to the root that sets a limit."""
    for controllers, group in re.findall(r"(?m)^\d+:([^:]*):/(.*)", read(OWN_GROUPS)):
        if not controllers or controller in controllers.split(","):
            root, files = (CGROUP / controller, in_v1) if controllers else (CGROUP, (in_v2,))
            for folder in (Path(group), *Path(group).parents):
                words = " ".join(read(root / folder / file) for file in files).split()
                if words and all(map(str.isdecimal, words)):  # and not "max" or -1
                    yield list(map(int, words))
