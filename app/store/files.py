"""The files of the versions. Each is written once, and checked whenever it is read."""

import logging
import re
from dataclasses import dataclass

from app.errors import BadInput, Conflict, NotFound
from app.store import modelfile
from app.store.blobs import Blobs
from app.store.modelfile import Trained

log = logging.getLogger(__name__)

FILE_NAME = re.compile(r"([1-9][0-9]*)\.moonfit")


@dataclass(frozen=True)
class VersionFiles:
    blobs: Blobs

    def numbers(self, name: str) -> list[int]:
        matches = map(FILE_NAME.fullmatch, self.blobs.names(f"versions/{name}"))
        return sorted(int(match[1]) for match in matches if match)

    def add(self, name: str, version: int, data: bytes) -> None:
        def create(existing: bytes | None) -> bytes:
            if existing not in (None, data):
                detail = f"The store already has a {_key(name, version)}. Try again."
                raise Conflict("version_exists", detail)
            return data

        self.blobs.update(_key(name, version), create)

    def open(self, name: str, version: int, checksum: str | None = None) -> tuple[bytes, Trained]:
        """A file and what it holds, if it is sound and, given a checksum, is that very file."""
        key = _key(name, version)
        if (data := self.blobs.get(key)) is None:
            raise NotFound("unknown_version", f"The store has no {key}.")
        try:
            trained = modelfile.decode(data, f"The stored file {key}")
        except BadInput as refusal:
            raise _damaged(refusal.code, refusal.detail) from refusal
        if checksum not in (None, checksum_of(data)):
            raise _damaged("damaged_file", f"The stored file {key} was replaced by another model.")
        return data, trained

    def remove(self, name: str, version: int) -> None:
        self.blobs.delete(_key(name, version))


def checksum_of(data: bytes) -> str:
    return data[-modelfile.DIGEST_LENGTH :].decode()


def _damaged(code: str, detail: str) -> Conflict:
    log.error(detail)
    return Conflict(code, detail)


def _key(name: str, version: int) -> str:
    return f"versions/{name}/{version}.moonfit"
