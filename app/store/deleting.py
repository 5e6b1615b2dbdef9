"""Deleting a model or a version, with all that its jobs knew of the table."""

from app.store.ledger import Ledger
from app.store.registry import Registry


def delete(
    registry: Registry, ledger: Ledger, name: str, version: int | None, keep_model: bool
) -> None:
    with ledger.blobs.making_room():
        ledger.blobs.remove_drafts()
        index = registry.index(name)
        remaining = index.model_copy()
        remaining.drop(version, keep_model)  # refuses before any loss
        jobs = [job for job in ledger.newest_first() if job.model == name]
        unfinished = [] if version else [job for job in jobs if not job.ended]
        for job in unfinished:
            ledger.advance(job.id, status="cancelled")
        # The jobs go first, so that a crash leaves a model that can still be deleted.
        for job in jobs:
            is_orphan = not version or (job.ended and not remaining.versions)
            if is_orphan or ledger.version_of(job) == version:
                ledger.forget(job)
        registry.delete(name, version, keep_model)
    if not unfinished:
        index.check_exists()
