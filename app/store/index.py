"""A name's index, which lists its versions and says which is live; their files; and its repair."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from app.errors import BadInput, Conflict, NotFound, Unavailable
from app.store import modelfile
from app.store.blobs import Blobs
from app.store.description import Description, Summary, now
from app.store.modelfile import Trained
from app.store.promotion import GateResult
from app.tables.schema import Label

log = logging.getLogger(__name__)

FILE_NAME = re.compile(r"([1-9][0-9]*)\.moonfit")

HISTORY = 1000  # switches that are remembered


@dataclass(frozen=True)
class VersionFiles:
    blobs: Blobs

    def numbers(self, name: str) -> list[int]:
        matches = map(FILE_NAME.fullmatch, self.blobs.names(f"versions/{name}"))
        return sorted(int(match[1]) for match in matches if match)

    def add(self, name: str, version: int, data: bytes) -> None:
        def create(existing: bytes | None) -> bytes:
            if existing not in (None, data):
                detail = f"The store already has a {_file_key(name, version)}. Try again."
                raise Conflict("version_exists", detail)
            return data

        self.blobs.update(_file_key(name, version), create)

    def read(self, name: str, version: int, checksum: str | None = None) -> bytes:
        """A file, if its seal is sound and, given a checksum, it is that very file."""
        key = _file_key(name, version)
        if (data := self.blobs.get(key)) is None:
            raise NotFound("unknown_version", f"The store has no {key}.")
        with _as_damage():
            modelfile.check_seal(data, f"The stored file {key}")
            if checksum not in (None, checksum_of(data)):
                detail = f"The stored file {key} was replaced by another model."
                raise BadInput("damaged_file", detail)
        return data

    def open(self, name: str, version: int, checksum: str | None = None) -> tuple[bytes, Trained]:
        data = self.read(name, version, checksum)
        with _as_damage():
            return data, modelfile.decode(data, f"The stored file {_file_key(name, version)}")

    def remove(self, name: str, version: int) -> None:
        self.blobs.delete(_file_key(name, version))


def checksum_of(data: bytes) -> str:
    return data[-modelfile.DIGEST_LENGTH :].decode()


@contextmanager
def _as_damage() -> Iterator[None]:
    """What would be bad input in an upload is a conflict in the store."""
    try:
        yield
    except BadInput as refusal:
        log.error(refusal.detail)
        raise Conflict(refusal.code, refusal.detail) from refusal


def _file_key(name: str, version: int) -> str:
    return f"versions/{name}/{version}.moonfit"


class Threshold(BaseModel):
    """It says nothing of a version that looks for another class."""

    value: float
    positive: Label


class Entry(GateResult, Summary):
    checksum: str | None = None  # of the version's file; store format 1 has none
    submitted: float = 0  # when its training was asked for, in seconds since 1970
    pending_threshold: Threshold | None = None  # it becomes the name's once this version is live

    @classmethod
    def of(cls, data: bytes, description: Description, **facts: Any) -> Self:
        return cls(**dict(description.summary()), **facts, checksum=checksum_of(data))


class Switch(BaseModel):
    """A version went live."""

    version: int
    time: str = Field(default_factory=now)
    why: str


class Index(BaseModel):
    """One name's record. It outlives a delete, so that no number is given out twice."""

    name: str
    live: int | None = None
    versions: dict[int, Entry] = {}
    last_reserved: int = 0
    last_deleted: int = 0  # numbers up to this one belonged to the deleted model
    history: list[Switch] = []
    rolled_back: bool = False  # if so, no version goes live until a person promotes one
    threshold: Threshold | None = None

    def threshold_of(self, version: int, positive: Label | None) -> float | None:
        threshold = self.versions[version].pending_threshold or self.threshold
        return threshold.value if threshold and threshold.positive == positive else None

    def check_exists(self) -> None:
        if not self.versions:
            raise NotFound("unknown_model", f"There is no model {self.name!r}. See GET /models.")

    def find(self, version: int | None) -> int:
        """The version asked for, or the live one."""
        self.check_exists()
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
        return {
            "model": self.name,
            "version": version,
            "live": version == self.live,
            "live_version": self.live,
            "versions": sorted(self.versions),
        }

    def switch(self, version: int, why: str) -> None:
        if self.find(version) != self.live:
            self.live, self.rolled_back, entry = version, False, self.versions[version]
            self.threshold = entry.pending_threshold or self.threshold
            entry.pending_threshold = None
            self.history = [*self.history, Switch(version=version, why=why)][-HISTORY:]

    def drop(self, version: int | None, keep_model: bool = False) -> None:
        """Take out one version, or all of them."""
        if version:
            self.find(version)
            is_last = len(self.versions) == 1
            if version == self.live and (keep_model or not is_last):
                detail = f"Version {version} of {self.name!r} is live. Promote another one first."
                raise Conflict("version_is_live", detail)
            if keep_model and is_last:
                detail = f"Version {version} is the last of {self.name!r}. Delete the model itself."
                raise Conflict("version_is_last", detail)
        self.versions = {n: kept for n, kept in self.versions.items() if version and n != version}
        if not self.versions:
            self.live, self.last_deleted, self.history = None, self.last_reserved, []
            self.rolled_back, self.threshold = False, None


@dataclass(frozen=True)
class Indexes:
    """An index may be lost, damaged or restored from a backup, so a spare is kept of each."""

    blobs: Blobs
    files: VersionFiles

    def names(self) -> list[str]:
        listed = {file.removesuffix(".json") for file in self.blobs.names("models")}
        return sorted(listed.union(self.blobs.names("versions")))

    def get(self, name: str) -> Index:
        if index := _parse(name, self.blobs.get(_key(name))):
            return index
        if self.files.numbers(name):
            return self.change(name)
        return Index(name=name)

    def change(self, name: str, edit: Callable[[Index], object] = lambda _: None) -> Index:
        """Edit an index in one step, after any repair that it needs."""

        def edited(data: bytes | None) -> bytes:
            edit(index := self._repaired(name, data))
            return index.model_dump_json().encode()

        written = self.blobs.update(_key(name), edited)
        # Read afresh, so that of two changes at once the spare is left with the later.
        with suppress(Unavailable):
            self.blobs.update(_spare_key(name), lambda _: self.blobs.get(_key(name)) or written)
        return Index.model_validate_json(written)

    def _repaired(self, name: str, data: bytes | None) -> Index:
        spare = _parse(name, self.blobs.get(_spare_key(name))) or Index(name=name)
        stored = self.files.numbers(name)
        if not (index := _parse(name, data)):
            index = spare
            index.versions = {n: entry for n, entry in spare.versions.items() if n in stored}
            index.live = spare.live if spare.live in stored else None
            if stored:
                log.warning("Rebuilding %s, with live version %s", _key(name), index.live)
        for number in stored:
            if number > index.last_reserved:  # written after this index was
                with suppress(Conflict, NotFound):
                    file, trained = self.files.open(name, number)
                    index.versions[number] = Entry.of(file, trained.description)
        index.last_reserved = max(index.last_reserved, spare.last_reserved, *stored)
        return index


def _parse(name: str, data: bytes | None) -> Index | None:
    with suppress(ValidationError):
        index = Index.model_validate_json(data or b"")
        if index.name == name and (index.live is None or index.live in index.versions):
            return index
    return None


def _key(name: str) -> str:
    return f"models/{name}.json"


def _spare_key(name: str) -> str:
    return f"spares/{name}.json"
