"""What the store asks of a folder or a bucket."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from app.errors import Unavailable, missing_extra
from app.store.folder import Folder

MARKER = "moonfit-store"


class Blobs(Protocol):
    """Bytes under keys. Writes are atomic and durable; a failure raises `Unavailable`."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def update(self, key: str, change: Callable[[bytes | None], bytes]) -> bytes:
        """Replace a value with `change` of it, as one step among all servers, and return it.

        `change` may be called more than once.
        """

    def delete(self, key: str) -> None: ...

    def names(self, folder: str) -> list[str]:
        """The names of the blobs and folders directly under `folder`, sorted."""

    def making_room(self) -> AbstractContextManager[None]:
        """Let the small writes of a delete or a rollback succeed even when the store is full."""

    def check_writable(self) -> None:
        """Raise `Unavailable` where it is cheap to know that even those would fail."""

    def remove_drafts(self) -> None:
        """Remove whatever a write that was cut short left behind."""


def open_blobs(location: str) -> Blobs:
    blobs = _locate(location)
    blobs.put(MARKER, b"")  # better to fail now than at the first training
    return blobs


def _locate(location: str) -> Blobs:
    if "://" not in location:
        return Folder(Path(location))
    if not location.startswith("s3://"):
        raise Unavailable("bad_store", f"The store {location} must be a folder or an s3:// URL.")
    try:
        from app.store.s3 import Bucket
    except ImportError:
        raise Unavailable("missing_extra", missing_extra("cluster", "An S3 store")) from None
    return Bucket(location)


def in_parallel[Key, Value](
    read: Callable[[Key], Value], keys: list[Key], at_once: int = 25
) -> Iterator[Value]:
    """`map`, a batch at a time, as each read of a bucket waits for the network."""
    for start in range(0, len(keys), at_once):
        with ThreadPoolExecutor(at_once) as threads:
            batch = threads.map(read, keys[start : start + at_once])
        yield from batch
