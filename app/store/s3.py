"""Blobs as objects in an S3 bucket, with conditional writes in place of locks."""

import logging
import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from functools import cache, partial
from threading import Lock
from typing import NamedTuple
from weakref import WeakValueDictionary

from obstore.exceptions import AlreadyExistsError, BaseError, GenericError, PreconditionError
from obstore.store import S3Store

from app.errors import Unavailable

log = logging.getLogger(__name__)

ATTEMPTS = 50
PATIENCE = 5  # seconds for a request to be answered
UPLOAD_STEP = 100_000  # bytes; an upload gets at least PATIENCE for so many
# By default a request would be retried for three minutes while a client waits. Writes need the
# most, as some stores take only one a second for a key.
READ_RETRIES, WRITE_RETRIES = 2, 16
WRITERS, WRITERS_KEPT = "writers", 20  # an object's metadata names its latest writes
PROBE = "probe"
REFUSED = (AlreadyExistsError, PreconditionError)


class _Object(NamedTuple):
    data: bytes | None
    tag: str | None
    writers: list[str]


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        self._turns: WeakValueDictionary[str, Lock] = WeakValueDictionary()
        self._client = cache(partial(_connect, url))
        with self._reporting():
            self._reader = self._client(PATIENCE, READ_RETRIES)
            self._check_conditions()

    def get(self, key: str) -> bytes | None:
        with self._reporting():
            return self._read(key).data

    def put(self, key: str, data: bytes) -> None:
        with self._reporting():
            self._writer(data).put(key, data, use_multipart=False)

    def update(self, key: str, change: Callable[[bytes | None], bytes]) -> bytes:
        # This process's writers take turns, as a store may hold each rival write for seconds.
        turn = self._turns.setdefault(key, Lock())
        for attempt in range(1, ATTEMPTS + 1):
            with turn, self._reporting():
                old = self._read(key)
                if (new := change(old.data)) == old.data or self._replace(key, old, new):
                    return new
            time.sleep(random.uniform(0, 0.005 * attempt))  # another writer won
        raise Unavailable("store_unavailable", f"Too many writers are changing {key}. Try again.")

    def delete(self, key: str) -> None:
        with self._reporting(), suppress(FileNotFoundError):
            self._writer(b"").delete(key)

    def names(self, folder: str) -> list[str]:
        with self._reporting():
            listing = self._reader.list_with_delimiter(folder)
        paths = [*listing["common_prefixes"], *(entry["path"] for entry in listing["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    def making_room(self) -> AbstractContextManager[None]:
        return nullcontext()

    def check_writable(self) -> None:
        """A bucket does not fill up, and a write for each probe would be throttled and billed."""

    def remove_drafts(self) -> None:
        """An object is written whole or not at all."""

    def _read(self, key: str) -> _Object:
        try:
            found = self._reader.get(key)
        except FileNotFoundError:
            return _Object(None, None, [])
        tag, writers = found.meta["e_tag"], found.attributes.get(WRITERS, "").split()
        return _Object(bytes(found.bytes()), tag, writers)

    def _replace(self, key: str, old: _Object, data: bytes, retries: int = 2) -> bool:
        """Write, unless the object has changed since it was read."""
        token = secrets.token_hex(8)
        try:
            self._writer(data).put(
                key,
                data,
                mode="create" if old.data is None else {"e_tag": old.tag},
                attributes={WRITERS: " ".join([token, *old.writers][:WRITERS_KEPT])},
            )
        except BaseError as error:
            # A write whose reply was lost has failed, or was retried and refused because of itself.
            if token in self._read(key).writers:
                return True
            if isinstance(error, REFUSED):
                return False
            # MinIO closes the connection after a 412, and obstore retries no conditional write.
            if retries and isinstance(error, GenericError):
                return self._replace(key, old, data, retries - 1)
            raise
        return True

    def _writer(self, data: bytes) -> S3Store:
        # The wait for a reply includes the upload. Doubling it keeps the clients few.
        return self._client(PATIENCE << (len(data) // UPLOAD_STEP).bit_length(), WRITE_RETRIES)

    def _check_conditions(self) -> None:
        """A store that ignores them would let one write silently undo another."""
        self.put(PROBE, b"")
        absent, outdated = _Object(None, None, []), _Object(b"", f'"{"0" * 32}"', [])
        if any(self._replace(PROBE, believed, b"") for believed in (absent, outdated)):
            raise Unavailable(
                "bad_store",
                f"The store {self._url} does not honour conditional writes (If-None-Match and "
                "If-Match), which moonfit needs in place of locks. Upgrade it, or use a folder.",
            )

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


def _connect(url: str, patience: int, retries: int) -> S3Store:
    return S3Store.from_url(
        url,
        client_options={
            "allow_http": True,  # it takes an endpoint that says http://
            "connect_timeout": "2s",
            "read_timeout": timedelta(seconds=patience),
            "timeout": timedelta(seconds=patience + 600),
        },
        retry_config={
            "max_retries": retries,
            "retry_timeout": timedelta(seconds=max(4, retries / 2)),
            "backoff": {"max_backoff": timedelta(seconds=1)},
        },
    )
