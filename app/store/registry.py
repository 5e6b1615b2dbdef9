"""The model registry: names and their versions. A version exists once its name's index lists it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from pydantic import BaseModel, Field

from app.errors import Conflict, NotFound, Problem
from app.store.blobs import Blobs, in_parallel
from app.store.description import Description
from app.store.index import Entry, Index, Indexes, Switch, Threshold, VersionFiles
from app.store.jobs import JobStore
from app.store.modelfile import Trained
from app.store.promotion import Candidate, GateResult, promotion_gate
from core import Notice


class Place(BaseModel):
    model: str
    version: int
    live: bool
    live_version: int | None = Field(description="The one that answers a request with no version.")
    versions: list[int]


class Version(GateResult, Description, Place):
    """A stored version of a model."""

    threshold: float | None = Field(
        description="From this probability on, `positive` is predicted."
    )
    history: list[Switch] = Field(description="Which versions went live, the latest last.")

    @classmethod
    def of(cls, index: Index, version: int, description: Description) -> Self:
        facts = dict(index.versions[version]) | dict(description) | index.place(version)
        threshold = index.threshold_of(version, description.positive)
        return cls(**facts, threshold=threshold, history=index.history)


class Registry:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._files = VersionFiles(blobs)
        self._indexes = Indexes(blobs, self._files)

    def index(self, name: str) -> Index:
        return self._indexes.get(name)

    def has(self, name: str, version: int) -> bool:
        return version in self.index(name).versions

    def indexes(self, after: str) -> Iterator[Index]:
        """The indexes of the names that have a version, in order."""
        names = [name for name in self._indexes.names() if name > after]
        return (index for index in in_parallel(self.index, names) if index.versions)

    def open(self, index: Index, version: int) -> tuple[bytes, Trained]:
        """A version's file as the store has it now, and what it holds."""
        return self._files.open(index.name, version, index.versions[version].checksum)

    def damage(self, index: Index, version: int) -> str | None:
        """What is wrong with a version's file, by its checksum alone, which is quick."""
        try:
            self._files.read(index.name, version, index.versions[version].checksum)
        except (Conflict, NotFound) as problem:
            return problem.detail
        return None

    def reserve(self, name: str) -> int:
        def take_next(index: Index) -> None:
            index.last_reserved += 1

        return self._indexes.change(name, take_next).last_reserved

    def live(self, index: Index) -> Trained | None:
        """The version that answers callers, if one does."""
        with suppress(Conflict, NotFound):
            return self.open(index, index.find(None))[1]
        return None

    def publish(
        self, name: str, version: int, candidate: Candidate, promote: bool | None
    ) -> Version:
        """Store a file under a reserved number, then make it visible in one step."""
        self._files.add(name, version, candidate.file)
        try:
            # Another version may go live while the gate runs, and is then the one to beat.
            while version not in (index := self._add(name, version, candidate, promote)).versions:
                continue
        except Problem:
            # A write may fail after it has taken effect, so the index decides.
            if version not in (index := self.index(name)).versions:
                self._files.remove(name, version)
                raise
        published = Version.of(index, version, candidate.trained.description)
        if published.held_back and promote is not False:
            message = (
                f"Version {version} is not live. {published.held_back} "
                f"To switch anyway, PUT /models/{name}/live."
            )
            published.warnings.append(Notice("not_promoted", message))
        return published

    def promote(self, name: str, version: int) -> None:
        def switch(index: Index) -> None:
            is_back = version < (index.live or 0)
            index.switch(
                version, f"It was {'rolled back to' if is_back else 'promoted'} on request."
            )
            index.rolled_back |= is_back

        index = self.index(name)
        self.open(index, index.find(version))  # a damaged file must not go live
        with self._blobs.making_room():
            self._indexes.change(name, switch)

    def set_threshold(self, name: str, threshold: Threshold | None) -> None:
        def change(index: Index) -> None:
            index.check_exists()
            index.threshold, index.versions[index.shown].pending_threshold = threshold, None

        self._indexes.change(name, change)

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

    def _add(self, name: str, version: int, candidate: Candidate, promote: bool | None) -> Index:
        """Put a version through the promotion gate and list it, unless the live one has changed."""
        seen = self.index(name)
        found, why = GateResult(), "No other version was answering."
        if live := self.live(seen):
            threshold = candidate.threshold
            if threshold is None:
                threshold = seen.threshold_of(seen.shown, live.description.positive)
            found, why = promotion_gate(live, candidate, threshold), _why_live(seen, live)
        if seen.rolled_back and not found.held_back:
            found.held_back = (
                f"After the rollback to version {seen.live}, versions wait for a person."
            )
        if promote:
            found.held_back, why = None, "It was sent live on request."
        if seen.live and seen.versions[seen.live].submitted > candidate.submitted:
            found.held_back = f"Version {seen.live} was submitted later, and is live already."
        about = candidate.trained.description
        entry = Entry.of(candidate.file, about, submitted=candidate.submitted, **dict(found))
        if candidate.threshold is not None and about.positive is not None:
            entry.pending_threshold = Threshold(value=candidate.threshold, positive=about.positive)

        def add(index: Index) -> None:
            if version <= index.last_deleted:
                raise Conflict("model_deleted", f"{name!r} was deleted while this was under way.")
            if (index.live, index.rolled_back) == (seen.live, seen.rolled_back):
                index.versions[version] = entry
                if promote is not False and not found.held_back:
                    index.switch(version, why)

        return self._indexes.change(name, add)


def _why_live(index: Index, live: Trained) -> str:
    if not live.description.beats_baseline:
        return f"Version {index.live} was no better than the baseline."
    return f"It reads requests as version {index.live} did, and was not found worse."


def delete_model(
    registry: Registry, job_store: JobStore, name: str, version: int | None, keep_model: bool
) -> None:
    with job_store.blobs.making_room():
        job_store.blobs.remove_drafts()
        index = registry.index(name)
        remaining = index.model_copy()
        remaining.drop(version, keep_model)  # refuses before any loss
        jobs = [job for job in job_store.newest_first() if job.model == name]
        unfinished = [] if version else [job for job in jobs if not job.ended]
        for job in unfinished:
            job_store.advance(job.id, status="cancelled")
        # The jobs go first, so that a crash leaves a model that can still be deleted.
        for job in jobs:
            is_orphan = not version or (job.ended and not remaining.versions)
            if is_orphan or job_store.version_of(job) == version:
                job_store.forget(job)
        registry.delete(name, version, keep_model)
    if not unfinished:
        index.check_exists()
