"""Ids as 64-bit hashes, which join many times faster than texts and keep no id in the clear."""

from collections.abc import Iterable

import numpy as np

from core.table import Indices, mix

NO_ID = 0  # the hash of an empty one


def hash_texts(ids: Iterable[str]) -> Indices:
    encoded = [each.encode(errors="replace") for each in ids]
    return hash_spans(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def hash_spans(data: bytes, offsets: Indices) -> Indices:
    """Hash the bytes between each two offsets, eight at a time, as Arrow lays out texts."""
    words = np.ndarray(len(data) + 1, "<u8", data + bytes(8), strides=1)
    sizes = np.diff(offsets)
    hashes, rows = sizes.astype(np.uint64), np.arange(len(sizes))
    for at in range(0, sizes.max(), 8):
        rows = rows[sizes[rows] > at]
        unused_bits = (8 * (8 - (sizes[rows] - at)).clip(0)).astype(np.uint64)
        hashes[rows] = mix(hashes[rows] + (words[offsets[rows] + at] << unused_bits))
    return hashes
