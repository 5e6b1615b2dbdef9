"""Blobs as objects in an S3 bucket, with conditional writes in place of locks."""

import logging
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Lock
from weakref import WeakValueDictionary

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store

from app.errors import Unavailable

log = logging.getLogger(__name__)

ATTEMPTS = 50


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        self._turns: WeakValueDictionary[str, Lock] = WeakValueDictionary()
        with self._reporting():
            self._store = S3Store.from_url(
                url,
                client_options={
                    "allow_http": True,  # it takes an endpoint that says http://
                    "connect_timeout": "2s",
                    "read_timeout": "5s",
                    "timeout": "120s",
                },
                # By default it would retry for three minutes while a client waits.
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=4)},
            )

    def get(self, key: str) -> bytes | None:
        with self._reporting():
            return self._get_with_tag(key)[0]

    def put(self, key: str, data: bytes) -> None:
        with self._reporting():
            self._store.put(key, data)

    def update(self, key: str, change: Callable[[bytes | None], bytes]) -> bytes:
        # This process's writers take turns, as a store may hold each rival write for seconds.
        turn = self._turns.setdefault(key, Lock())
        for attempt in range(1, ATTEMPTS + 1):
            with turn, self._reporting(), suppress(AlreadyExistsError, PreconditionError):
                old, tag = self._get_with_tag(key)
                if (new := change(old)) != old:
                    self._store.put(key, new, mode="create" if old is None else {"e_tag": tag})
                return new
            time.sleep(random.uniform(0, 0.005 * attempt))  # another writer won
        raise Unavailable("store_unavailable", f"Too many writers are changing {key}. Try again.")

    def delete(self, key: str) -> None:
        with self._reporting(), suppress(FileNotFoundError):
            self._store.delete(key)

    def names(self, folder: str) -> list[str]:
        with self._reporting():
            listing = self._store.list_with_delimiter(folder)
        paths = [*listing["common_prefixes"], *(entry["path"] for entry in listing["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    def _get_with_tag(self, key: str) -> tuple[bytes | None, str | None]:
        try:
            found = self._store.get(key)
        except FileNotFoundError:
            return None, None
        tag = found.meta["e_tag"]
        return bytes(found.bytes()), tag

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            log.warning("The store %s failed: %s", self._url, str(error).partition("\n")[0])
            raise Unavailable(
                "store_unavailable",
                f"The store {self._url} did not answer or refused; the service's log has the "
                "cause. Check the bucket, its endpoint and the AWS_* keys, then try again.",
            ) from error
