"""What lets a model recognise the rows that it learnt from, on which it would look too good."""

from dataclasses import dataclass
from typing import Annotated
from zlib import crc32

import numpy as np

from core.table import Indices, Mask, Table, Target

BITS_PER_ROW = 16  # so one new row in sixteen passes for a learnt one, and is merely not used
MOST_BITS = 2**23


@dataclass(frozen=True, slots=True)
class Seen:
    bits: Annotated[Indices, "words"]  # a Bloom filter of the rows' cells, without their labels
    last_time: float | None = None

    def __post_init__(self) -> None:
        if not len(self.bits):
            raise ValueError("A filter needs some bits.")

    def includes(self, table: Table) -> Mask:
        bits = np.unpackbits(self.bits.view(np.uint8)).view(np.bool_)
        return bits[fingerprints(table) % len(bits)]


def remember(table: Table, target: Target) -> Seen:
    bits = np.zeros(min(64 + BITS_PER_ROW * len(table.values) // 64 * 64, MOST_BITS), np.bool_)
    bits[fingerprints(table) % len(bits)] = True
    last_time = float(np.fmax.reduce(target.times.values)) if target.times else np.nan
    return Seen(np.packbits(bits).view(np.uint64), None if np.isnan(last_time) else last_time)


def fingerprints(table: Table) -> Indices:
    """Hash each row."""
    texts = np.array([crc32(text.encode(errors="replace")) for text in table.texts] + [0])
    columns = (
        texts[np.nan_to_num(cells, nan=-1).astype(int)] if column.kind == "text" else cells
        for column, cells in zip(table.columns, table.values.T, strict=True)
    )
    prints = np.zeros(len(table.values), np.uint64)
    for cells in columns:
        prints += np.nan_to_num(cells.astype(np.float64) + 0, nan=np.pi).view(np.uint64)
        prints ^= prints >> 32
        prints *= 0x9E3779B97F4A7C15  # odd, so that no bit is lost
        prints ^= prints >> 29
    return prints
