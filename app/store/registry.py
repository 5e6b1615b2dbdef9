"""Names and their versions. A version exists from the moment its name's index lists it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from app.errors import BadInput, Conflict, NotFound
from app.store import modelfile
from app.store.blobs import Blobs
from app.store.description import Description, Summary
from app.store.modelfile import Trained
from core import Notice

log = logging.getLogger(__name__)


class Index(BaseModel):
    """One name's record. It outlives a delete, so that no number is given out twice."""

    name: str
    live: int | None = None
    versions: dict[int, Summary] = {}
    last_reserved: int = 0
    last_deleted: int = 0  # numbers up to this one belonged to the deleted model

    def find(self, version: int | None) -> int:
        """The version asked for, or the live one."""
        if not self.versions:
            raise NotFound("unknown_model", f"There is no model {self.name!r}. See GET /models.")
        if (found := version or self.live) is None:
            raise NotFound(
                "no_live_version",
                f"No version of {self.name!r} is live. Give `version`, or promote one.",
            )
        if found not in self.versions:
            raise NotFound(
                "unknown_version",
                f"{self.name!r} has no version {found}. See GET /models/{self.name}.",
            )
        return found

    @property
    def shown(self) -> int:
        """The version that stands for the name: the live one, or else the newest."""
        return self.live or max(self.versions, default=0)

    def place(self, version: int) -> dict[str, Any]:
        live, versions = version == self.live, sorted(self.versions)
        return {"model": self.name, "version": version, "live": live, "versions": versions}


class Place(BaseModel):
    model: str
    version: int
    live: bool
    versions: list[int]


class Version(Description, Place):
    """A stored version of a model."""


@dataclass(frozen=True)
class Registry:
    blobs: Blobs

    def index(self, name: str) -> Index:
        return _parse(name, self.blobs.get(_index_key(name)))

    def indexes(self, after: str) -> Iterator[Index]:
        """The indexes of the names that have a version, in order."""
        for name in sorted(file.removesuffix(".json") for file in self.blobs.names("models")):
            if name > after:
                with suppress(Conflict):  # one damaged record must not hide the rest
                    if (index := self.index(name)).versions:
                        yield index

    def read(self, name: str, version: int) -> bytes:
        if (data := self.blobs.get(_file_key(name, version))) is None:
            raise NotFound("unknown_version", f"The store has no {_file_key(name, version)}.")
        return data

    def open(self, name: str, version: int, data: bytes) -> Trained:
        try:
            return modelfile.decode(data, f"The stored file {_file_key(name, version)}")
        except BadInput as refusal:
            raise _damaged(refusal.code, refusal.detail) from refusal

    def reserve(self, name: str) -> int:
        def take_next(index: Index) -> None:
            index.last_reserved += 1

        return self._change(name, take_next).last_reserved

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
            index.versions[version] = description.summary()
            if promote is not False and not objection:
                index.live = version

        self.blobs.put(_file_key(name, version), data)
        try:
            index = self._change(name, add)
        except Conflict:
            self.blobs.delete(_file_key(name, version))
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

        self._change(name, switch)

    def delete(self, name: str, version: int | None) -> None:
        """Delete one version, or all of them."""
        doomed: list[int] = []

        def drop(index: Index) -> None:
            doomed[:] = [index.find(version)] if version else index.versions
            index.versions = {n: kept for n, kept in index.versions.items() if n not in doomed}
            if not index.versions:
                index.live, index.last_deleted = None, index.last_reserved
            elif index.live in doomed:
                raise Conflict(
                    "version_is_live",
                    f"Version {version} of {name!r} is live. Promote another one first.",
                )

        if version is None:  # files first, so that a full disk has room for the new index
            self._delete_files(name, list(self.index(name).versions))
        self._change(name, drop)
        self._delete_files(name, doomed)

    def _delete_files(self, name: str, versions: list[int]) -> None:
        for version in versions:
            self.blobs.delete(_file_key(name, version))

    def _objection(self, index: Index, new: Description) -> str | None:
        """Why putting `new` in place of the live version would break its callers."""
        if index.live is None:
            return None
        try:
            live = self.open(index.name, index.live, self.read(index.name, index.live)).description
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

    def _change(self, name: str, edit: Callable[[Index], None]) -> Index:
        def change(data: bytes | None) -> bytes:
            edit(index := _parse(name, data))
            return index.model_dump_json().encode()

        return _parse(name, self.blobs.update(_index_key(name), change))


def _parse(name: str, data: bytes | None) -> Index:
    try:
        index = Index(name=name) if data is None else Index.model_validate_json(data)
    except ValidationError as error:
        detail = f"The stored file {_index_key(name)} is damaged. Restore or remove it."
        raise _damaged("damaged_file", detail) from error
    return index


def _damaged(code: str, detail: str) -> Conflict:
    log.error(detail)
    return Conflict(code, detail)


def _index_key(name: str) -> str:
    return f"models/{name}.json"


def _file_key(name: str, version: int) -> str:
    return f"versions/{name}/{version}.moonfit"
