"""What lets a model recognise the rows that it learnt from, on which it would look too good."""

from dataclasses import dataclass
from typing import Annotated
from zlib import crc32

import numpy as np

from core.table import Array, Indices, Mask, Table, Target

BITS_PER_ROW = 16  # so one new row in sixteen passes for a learnt one, and is merely not used
MOST_BITS = 2**23
MOST_ANSWERS = 2**15  # numbers, or probabilities


@dataclass(frozen=True, slots=True)
class Memory:
    learnt: Annotated[Indices, "words"]  # a Bloom filter of every row's fingerprint
    held_out: Annotated[Indices, "rows"]  # the fingerprints of some held-out rows, in order
    answers: Annotated[Array, "rows", "outputs"]  # by the member that did not learn from each
    repeats: float  # the share of rows that are copies of earlier ones

    def __post_init__(self) -> None:
        if not len(self.learnt):
            raise ValueError("A filter needs some bits.")

    def has_learnt(self, prints: Indices) -> Mask:
        bits = np.unpackbits(self.learnt.view(np.uint8)).view(np.bool_)
        return bits[prints % len(bits)]

    def recall(self, prints: Indices) -> tuple[Mask, Array]:
        """Return which of these rows were held out, and what was answered for those."""
        known = np.isin(prints, self.held_out)
        return known, self.answers[self.held_out.searchsorted(prints[known])]


def remember(table: Table, target: Target, held_out: Indices, answers: Array) -> Memory:
    prints = fingerprints(table, target.values)
    # A regression also knows its rows without their numbers, which may come back in another unit.
    learnt = prints if target.classes else np.append(prints, fingerprints(table))
    bits = np.zeros(min(64 + BITS_PER_ROW * len(learnt) // 64 * 64, MOST_BITS), np.bool_)
    bits[learnt % len(bits)] = True
    outputs = target.classes or 1
    _, first = np.unique(prints[held_out], return_index=True)
    kept = first[: MOST_ANSWERS // max(outputs, 2)]
    words = np.packbits(bits).view(np.uint64)
    repeats = float(np.sum(np.diff(np.sort(prints)) == 0) / len(prints))
    return Memory(words, prints[held_out[kept]], answers[kept].reshape(-1, outputs), repeats)


@np.errstate(over="ignore")
def fingerprints(table: Table, *labels: Array | Indices) -> Indices:
    """Hash each row, with any label. Single precision hides how a number was written."""
    texts = np.array([crc32(text.encode(errors="replace")) for text in table.texts] + [0])
    columns = (
        texts[np.nan_to_num(cells, nan=-1).astype(int)] if column.kind == "text" else cells
        for column, cells in zip(table.columns, table.values.T, strict=True)
    )
    prints = np.zeros(len(table.values), np.uint64)
    for cells in (*columns, *labels):
        prints += np.nan_to_num(cells.astype(np.float32) + 0, nan=np.pi).view(np.uint32)
        prints *= 0x9E3779B97F4A7C15  # odd, so that no bit is lost
        prints ^= prints >> 29
    return prints
