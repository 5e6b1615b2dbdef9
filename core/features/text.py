"""Tokenisation of free text, with feature hashing: unigrams, bigrams and a token for the length."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from core.table import Array, Indices

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between their words.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# The vowel signs and accents of Hebrew, Arabic and the Indic scripts are not letters to `\w`.
MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
WORD = re.compile(rf"[^\W{UNSPACED}]+(?:[{MARKS}]+[^\W{UNSPACED}]*)*|\S")
LONG_NUMBER = re.compile(r"\d(?:[ ./-]?\d){4,}")  # so few are possible that a hash hides none
HASH_BITS = 30
MAX_CHARACTERS = 50_000_000  # that are read of a column; more would take minutes


class Tokeniser(NamedTuple):
    characters: int  # how much of each text is read
    masks_digits: bool = True  # whether long numbers count by their length alone


class Tokens(NamedTuple):
    """Which tokens each of some texts holds, ordered by text. Every text has one at least."""

    text: Indices
    token: Indices


def tokenise(texts: Sequence[str], tokeniser: Tokeniser) -> Tokens:
    words: list[str] = []
    counts = np.empty(len(texts), np.intp)
    for k, text in enumerate(texts):
        folded = unicodedata.normalize("NFKC", text[: tokeniser.characters]).casefold()
        found = WORD.findall(LONG_NUMBER.sub(_zeros, folded) if tokeniser.masks_digits else folded)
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


class Bags(NamedTuple):
    """A sparse (texts, slots) matrix. A text's row has unit length, spread over its known slots."""

    slots: Indices
    sizes: Indices  # how many of these belong to each text in turn
    scales: Array

    def sums(self, entries: Array) -> Array:
        """Map (inputs, slots) to (inputs, texts)."""
        starts = self.sizes.cumsum() - self.sizes
        sums = [np.add.reduceat(each.take(self.slots), starts) for each in entries]
        return np.multiply(sums, self.scales, dtype=np.float32)

    def totals(self, values: Array, slots: int) -> Array:
        """Map (inputs, texts) to (inputs, slots), by the transpose."""
        spread = (each.repeat(self.sizes) for each in values * self.scales.astype(float))
        return np.array([np.bincount(self.slots, each, slots) for each in spread], np.float32)


class Corpus(list[str]):
    """A table's texts with a cache of their tokens, which all trainings of one fit share."""

    def __init__(self, texts: Sequence[str], rows: int) -> None:
        super().__init__(texts)
        self.tokeniser = Tokeniser(min(max(MAX_CHARACTERS // rows, 100), 10_000))
        self._tokens = np.empty(0, np.int32)
        self._starts, self._sizes = np.zeros((2, len(texts) + 1), np.intp)  # the last is for ""

    def tokens(self, places: Indices) -> Tokens:
        if len(new := places[self._sizes[places] == 0]):
            text, token = tokenise(_texts_at(new, self), self.tokeniser)
            self._sizes[new] = sizes = np.bincount(text)
            self._starts[new] = len(self._tokens) + sizes.cumsum() - sizes
            self._tokens = np.append(self._tokens, token.astype(np.int32))
        sizes = self._sizes[places]
        offsets = (self._starts[places] - sizes.cumsum() + sizes).repeat(sizes)
        text = np.arange(len(places)).repeat(sizes)
        return Tokens(text, self._tokens[offsets + np.arange(len(text))])


def tokenise_column(
    cells: Array, texts: Sequence[str], tokeniser: Tokeniser
) -> tuple[Tokens, Indices]:
    """Return the tokens of a column's distinct texts, and which of those each row holds."""
    is_text = (cells >= 0) & (cells < len(texts))
    places, which = np.unique(np.where(is_text, cells, len(texts)).astype(int), return_inverse=True)
    if isinstance(texts, Corpus) and texts.tokeniser == tokeniser:
        return texts.tokens(places), which
    return tokenise(_texts_at(places, texts), tokeniser), which


def _texts_at(places: Indices, texts: Sequence[str]) -> list[str]:
    return [texts[at] if at < len(texts) else "" for at in places.tolist()]
