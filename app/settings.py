"""Every setting, read from `MOONFIT_*` variables."""

from functools import cached_property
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
from app.machine import usable_cores, usable_memory

ROOT_PATH = r"^(/[A-Za-z0-9_.~-]+)*/?$"
# Of the memory, for all server processes together. The rest is for themselves and their replies.
WORKERS_SHARE, CACHE_SHARE = 0.7, 0.15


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

    cache_bytes: PositiveInt | None = None
    max_reply_bytes: PositiveInt = 2048 * MIB
    monitor_days: PositiveInt = 400
    monitor_bytes: PositiveInt = 1024 * MIB
    body_timeout: PositiveFloat = 10
    reply_timeout: PositiveFloat = 120
    keep_alive: PositiveFloat = 620  # Google's load balancer, the most patient, keeps 600
    max_connections: PositiveInt = 2048
    root_path: str = Field("", pattern=ROOT_PATH)
    log_requests: bool = True

    @property
    def job_slots(self) -> int:
        # Never fewer than two, so that a short training passes a long one.
        return self.max_running_jobs or max(2, self.cores // self.workers)

    @property
    def room_for_workers(self) -> int:
        return int(WORKERS_SHARE * usable_memory() / self.workers)

    @property
    def room_for_models(self) -> int:
        return self.cache_bytes or int(CACHE_SHARE * usable_memory() / self.workers)

    @property
    def has_peers(self) -> bool:
        """Whether other processes are known to serve from the same store."""
        return self.workers > 1 or "://" in self.store

    @cached_property
    def limits(self) -> Limits:
        """The limits alone, without the keys, as workers get them."""
        return Limits(**self.model_dump(include=set(Limits.model_fields)))
