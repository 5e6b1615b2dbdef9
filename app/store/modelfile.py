"""One version as one file: a NumPy `.npz`, sealed with a format number and a checksum."""

import hashlib
import io
import re
import zipfile
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from weakref import WeakValueDictionary

import numpy as np
import orjson

import core
from app.errors import BadInput
from app.store.description import Description
from app.store.migrations import migrated
from app.tables import Schema
from core.features.categorical import MATTERS
from core.features.lookups import Lookup
from core.profile import Profile

FORMAT = 3
SEAL = re.compile(rb"moonfit format (\d{1,9}) sha256 ([0-9a-f]{64})\Z")
DIGEST_LENGTH = 64
METADATA = "model.json"
IMPORTANT = 0.05  # the importance from which a feature is important, or an even share if less


@dataclass(frozen=True)
class Trained:
    schema: Schema
    model: core.Model
    description: Description

    @cached_property
    def importance(self) -> list[float]:
        """The share of each column in use."""
        features = self.description.features
        return [dict(features[at]).get("importance", 0) for at in self.schema.used_positions]

    @cached_property
    def important_features(self) -> list[int]:
        """The places of the columns that matter most, among those in use."""
        least = min(IMPORTANT, 1 / len(self.importance))
        return [at for at, share in enumerate(self.importance) if share >= least]

    @cached_property
    def codes(self) -> list[Lookup]:
        """The lookups of numbers whose own effects matter, beside their size."""
        lookups, columns = self.model.encoding.lookups, self.model.columns
        return [k for k in lookups if k.share >= MATTERS and columns[k.column].kind == "number"]

    @property
    def prediction_width(self) -> int:
        """How many numbers a row's prediction has: a probability for each class, or else one."""
        return len(self.schema.classes) if self.schema.classes else 1

    def profile_for(self, purpose: str) -> Profile:
        if self.model.profile is None:
            raise BadInput(
                "no_profile",
                f"{purpose} needs a profile of the training table, and this version was stored in "
                "format 1, which has none. Train it again.",
            )
        return self.model.profile


# By checksum, for as long as the cache or a job holds them, so that a file is decoded once.
_DECODED = WeakValueDictionary[bytes, Trained]()


@dataclass(frozen=True, eq=False)
class Loaded:
    """A stored version, in memory."""

    name: str
    version: int
    trained: Trained
    size: int  # in bytes, roughly
    threshold: float | None = None  # its name's, if that applies to it

    def threshold_for(self, asked: float | None) -> float | None:
        """A request's threshold overrules the model's own."""
        return self.threshold if asked is None else asked


def encode(trained: Trained) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **core.to_arrays(trained.model))
    metadata = {"schema": trained.schema.to_json(), "description": trained.description.model_dump()}
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(METADATA, orjson.dumps(metadata))
        # A zip file ends with its comment, so the digest there can cover every byte before it.
        archive.comment = b"moonfit format %d sha256 %s" % (FORMAT, b"0" * DIGEST_LENGTH)
    covered = file.getvalue()[:-DIGEST_LENGTH]
    return covered + _digest(covered)


def check_seal(data: bytes, name: str) -> re.Match[bytes]:
    """Return a file's format and checksum, or refuse it by `name`."""
    if not (seal := SEAL.search(data[-128:])):
        raise BadInput("foreign_file", f"{name} is not a moonfit model file, or is cut short.")
    if int(seal[1]) > FORMAT:
        raise BadInput(
            "newer_format",
            f"{name} has format {int(seal[1])}, and this moonfit reads up to {FORMAT}. Upgrade it.",
        )
    if seal[2] != _digest(data[:-DIGEST_LENGTH]):
        raise BadInput("damaged_file", f"{name} is damaged: its checksum does not match.")
    return seal


def decode(data: bytes, name: str) -> Trained:
    seal = check_seal(data, name)
    try:
        trained = _DECODED[seal[2]] = _DECODED.get(seal[2]) or _unpack(data, int(seal[1]))
        return trained
    except Exception as error:  # anyone can seal a file, whatever it holds
        raise BadInput("damaged_file", f"{name} does not hold a usable model.") from error


def _unpack(data: bytes, file_format: int) -> Trained:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > len(data):
            raise ValueError("members are stored uncompressed")
        metadata = migrated(orjson.loads(archive[METADATA]), file_format)
        arrays = {key: archive[key] for key in archive if key != METADATA}
    if not all(array.dtype.isnative and array.itemsize for array in arrays.values()):
        raise ValueError("an array has a foreign byte order, or countless items of no size")
    schema, model = Schema.from_json(metadata["schema"]), core.from_arrays(arrays, file_format)
    expected, found = (
        [(column.name, column.kind, column.categories) for column in part.columns]
        for part in (schema, model)
    )
    if expected != found or model.objective.classes != len(schema.classes or ()):
        raise ValueError("the schema and the network disagree")
    trained = Trained(schema, model, Description.model_validate(metadata["description"]))
    if not all(map(isfinite, trained.importance)):
        raise ValueError("an importance is not a number")
    return trained


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()
