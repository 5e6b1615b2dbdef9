"""Blobs as files in a folder, private to the service's user."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.errors import Unavailable

BALLAST_BYTES = 2**18
PROBE, PROBE_BYTES = ".probe", 2**12  # about an index


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().absolute()
        self._drafts = self.root / ".drafts"
        self._ballast = self.root / ".ballast"
        with self._reporting():
            _make_folder(self._drafts)
        self.remove_drafts()
        self._fill_ballast()

    def get(self, key: str) -> bytes | None:
        with self._reporting(), suppress(FileNotFoundError):
            return (self.root / key).read_bytes()
        return None

    def put(self, key: str, data: bytes) -> None:
        path = self.root / key
        with self._reporting(), self._locked(".drafting", fcntl.LOCK_SH):
            _make_folder(path.parent)
            descriptor, name = tempfile.mkstemp(dir=self._drafts)
            try:
                with os.fdopen(descriptor, "wb") as draft:
                    draft.write(data)
                    draft.flush()
                    os.fsync(descriptor)
                Path(name).replace(path)
            finally:
                Path(name).unlink(missing_ok=True)
            _sync(path.parent)

    def update(self, key: str, change: Callable[[bytes | None], bytes]) -> bytes:
        with self._reporting(), self._locked(".lock", fcntl.LOCK_EX):
            old = self.get(key)
            if (new := change(old)) != old:
                self.put(key, new)
            return new

    def delete(self, key: str) -> None:
        with self._reporting():
            (self.root / key).unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        with self._reporting(), suppress(FileNotFoundError, NotADirectoryError):
            return sorted(entry.name for entry in os.scandir(self.root / folder))
        return []

    @contextmanager
    def making_room(self) -> Iterator[None]:
        self.delete(self._ballast.name)
        try:
            yield
        finally:
            self._fill_ballast()

    def check_writable(self) -> None:
        try:
            self.put(PROBE, bytes(PROBE_BYTES))
        except Unavailable:
            with self.making_room():
                self.put(PROBE, bytes(PROBE_BYTES))

    def remove_drafts(self) -> None:
        # Every writer shares this lock, so whatever is here now has lost its writer.
        with self._reporting(), self._locked(".drafting", fcntl.LOCK_EX):
            for draft in self._drafts.iterdir():
                draft.unlink()

    @contextmanager
    def _locked(self, name: str, kind: int) -> Iterator[None]:
        # The kernel frees the lock when its holder dies, however it dies.
        with (self.root / name).open("a+") as lock:
            fcntl.flock(lock, kind)
            yield

    def _fill_ballast(self) -> None:
        with suppress(OSError):
            self._ballast.write_bytes(os.urandom(BALLAST_BYTES))  # zeros might take no room

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                "store_unavailable",
                f"The store {self.root} cannot be used by user id {os.getuid()}: "
                f"{error.strerror}. Check its free space and its permissions.",
            ) from error


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync(path.parent)


def _sync(folder: Path) -> None:
    """A new name survives a power cut only once its folder has reached the disk too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
