"""Every setting, read from `MOONFIT_*` variables."""

import math
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_dir
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.limits import MIB, Limits

ROOT_PATH = r"^(/[A-Za-z0-9_.~-]+)*/?$"
CGROUP = Path("/sys/fs/cgroup")
CPU_QUOTA_FILES = [["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]]  # v2, v1


def usable_cores() -> int:
    """The cores this process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for files in CPU_QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such controller, or a quota of "max"
            quota, period = map(int, " ".join((CGROUP / f).read_text() for f in files).split())
            if quota > 0:
                return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="MOONFIT_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    store: str = Field(default_factory=lambda: user_data_dir("moonfit"))
    workers: PositiveInt = 1

    auth: Literal["on", "off"] = "on"
    api_key: SecretStr | None = None
    predict_key: SecretStr | None = None
    cors_origins: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []

    cores: PositiveInt = Field(default_factory=usable_cores)
    max_running_jobs: PositiveInt | None = None
    max_queued_jobs: NonNegativeInt = 32
    job_history: PositiveInt = 200
    max_worker_bytes: PositiveInt | None = None
    dask_address: str | None = None
    dask_wait: PositiveInt = 20

    cache_bytes: PositiveInt = 256 * MIB
    body_timeout: PositiveFloat = 10
    reply_timeout: PositiveFloat = 30
    keep_alive: PositiveFloat = 620  # Google's load balancer, the most patient, keeps 600
    max_connections: PositiveInt = 2048
    root_path: str = Field("", pattern=ROOT_PATH)
    log_requests: bool = True

    @property
    def job_slots(self) -> int:
        # Never fewer than two, so that a short training passes a long one.
        return self.max_running_jobs or max(2, self.cores // self.workers)

    @cached_property
    def limits(self) -> Limits:
        """The limits alone, without the keys, as workers get them."""
        return Limits(**self.model_dump(include=set(Limits.model_fields)))
