"""Free text as hashed tokens: its words and marks, their adjacent pairs, and its length."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from core.table import Indices

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between their words.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# The vowel signs and accents of Hebrew, Arabic and the Indic scripts are not letters to `\w`.
MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
WORD = re.compile(rf"[^\W{UNSPACED}]+(?:[{MARKS}]+[^\W{UNSPACED}]*)*|\S")
LONG_NUMBER = re.compile(r"\d(?:[ ./-]?\d){4,}")  # so few are possible that a hash hides none
HASH_BITS = 30


class Tokens(NamedTuple):
    """Which tokens each of some texts holds, ordered by text. Every text has one at least."""

    text: Indices
    token: Indices


def tokenise(texts: Sequence[str], masks_digits: bool = True) -> Tokens:
    words: list[str] = []
    counts = np.empty(len(texts), np.intp)
    for k, text in enumerate(texts):
        folded = unicodedata.normalize("NFKC", text).casefold()
        found = WORD.findall(LONG_NUMBER.sub(_zeros, folded) if masks_digits else folded)
        words += [" ", *found]  # the space pairs with the first word, and the last
        counts[k] = len(found) + 1
    owner = np.repeat(np.arange(len(texts)), counts)
    single = _hashes(words)
    pairs = (single * 1_000_003 + np.roll(single, -1)) * 40_503 >> 7
    lengths = np.round(3 * np.log(counts)).astype(np.int64)
    parts = [(owner, single), (owner, pairs), (np.arange(len(texts)), lengths)]
    both = np.sort(np.concatenate([t << HASH_BITS | h % 2**HASH_BITS for t, h in parts]))
    both = both[np.diff(both, prepend=-1) > 0]
    return Tokens(both >> HASH_BITS, both % 2**HASH_BITS)


def _zeros(number: re.Match[str]) -> str:
    return re.sub(r"\d", "0", number[0])


def _hashes(words: list[str]) -> Indices:
    hashes = {word: crc32(word.encode(errors="replace")) for word in set(words)}
    return np.fromiter(map(hashes.__getitem__, words), np.int64, len(words))
