"""Names and their versions. A version exists from the moment its name's index lists it."""

from collections.abc import Iterator

from pydantic import BaseModel

from app.errors import Conflict, NotFound
from app.store.blobs import Blobs, in_parallel
from app.store.description import Description
from app.store.files import VersionFiles
from app.store.index import Entry, Index, Indexes
from app.store.modelfile import Trained
from core import Notice


class Place(BaseModel):
    model: str
    version: int
    live: bool
    versions: list[int]


class Version(Description, Place):
    """A stored version of a model."""


class Registry:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._files = VersionFiles(blobs)
        self._indexes = Indexes(blobs, self._files)

    def index(self, name: str) -> Index:
        return self._indexes.get(name)

    def indexes(self, after: str) -> Iterator[Index]:
        """The indexes of the names that have a version, in order."""
        names = [name for name in self._indexes.names() if name > after]
        return (index for index in in_parallel(self.index, names) if index.versions)

    def open(self, index: Index, version: int) -> tuple[bytes, Trained]:
        """A version's file as the store has it now, and what it holds."""
        return self._files.open(index.name, version, index.versions[version].checksum)

    def reserve(self, name: str) -> int:
        def take_next(index: Index) -> None:
            index.last_reserved += 1

        return self._indexes.change(name, take_next).last_reserved

    def publish(
        self, name: str, version: int, data: bytes, description: Description, promote: bool | None
    ) -> Version:
        """Store a file under a reserved number, then make it visible in one step."""
        objection = None

        def add(index: Index) -> None:
            nonlocal objection
            if version <= index.last_deleted:
                raise Conflict("model_deleted", f"{name!r} was deleted while this was under way.")
            objection = self._objection(index, description) if promote is None else None
            index.versions[version] = Entry.of(data, description)
            if promote is not False and not objection:
                index.live = version

        self._files.add(name, version, data)
        try:
            index = self._indexes.change(name, add)
        except Conflict:
            self._files.remove(name, version)
            raise
        published = Version(**dict(description), **index.place(version))
        if objection:
            message = (
                f"Version {version} is not live, because {objection}. "
                f"To switch anyway, PUT /models/{name}/live."
            )
            published.warnings.append(Notice("not_promoted", message))
        return published

    def promote(self, name: str, version: int) -> None:
        def switch(index: Index) -> None:
            index.live = index.find(version)

        index = self.index(name)
        self.open(index, index.find(version))  # a damaged file must not go live
        self._indexes.change(name, switch)

    def delete(self, name: str, version: int | None, keep_model: bool = False) -> None:
        """Delete one version, or all of them: first from the index, and then the files."""
        if not self.index(name).last_reserved:
            return
        mark = f"{name}.{version or 0}"
        self._blobs.put(f"deleting/{mark}", b"")
        try:
            self._indexes.change(name, lambda index: index.drop(version, keep_model))
        finally:
            self._finish_delete(mark)

    def finish_deletes(self) -> None:
        """Remove the files that a crash in the middle of a delete left behind."""
        for mark in self._blobs.names("deleting"):
            self._finish_delete(mark)

    def _finish_delete(self, mark: str) -> None:
        name, _, version = mark.partition(".")
        index = self._indexes.change(name)
        for number in set(self._files.numbers(name)) - set(index.versions):
            if number <= index.last_deleted or str(number) == version:
                self._files.remove(name, number)
        self._blobs.delete(f"deleting/{mark}")

    def _objection(self, index: Index, new: Description) -> str | None:
        """Why putting `new` in place of the live version would break its callers."""
        if index.live is None:
            return None
        try:
            live = self.open(index, index.live)[1].description
        except (Conflict, NotFound):
            return None  # callers get nothing from it now
        if new.task != live.task:
            return f"it does {new.task} and the live version does {live.task}"
        known = live.inputs()
        if extra := [name for key, name in new.inputs().items() if key not in known]:
            return f"it needs columns that the live version does not: {', '.join(extra[:10])}"
        if live.beats_baseline and not new.beats_baseline:
            return "it is no better than the baseline, which the live version beat"
        return None
