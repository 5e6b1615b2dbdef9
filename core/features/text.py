"""Tokenisation of free text, with feature hashing: words, word pairs and character n-grams."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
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
ACCENTS = re.compile("[\u0300-\u036f]")
DIGIT = re.compile(r"\d")
HASH_BITS = 30
MAX_CHARACTERS = 50_000_000  # that are read of a column; more would take minutes
LONGEST_NGRAM = 4
# N-grams take five times as long as words, and add little once most words have been seen.
NGRAM_ROWS, NGRAM_CHARACTERS = 3000, 300_000  # the most


class Tokeniser(NamedTuple):
    characters: int  # how much of each text is read
    normalises: bool = True  # drops accents, and reads long numbers by their length alone
    ngrams: bool = False

    def fold(self, text: str) -> str:
        text = text[: self.characters]
        if not self.normalises:
            return unicodedata.normalize("NFKC", text).casefold()
        text = unicodedata.normalize("NFKD", text).casefold()
        if not text.isascii():  # the capital of the Turkish dotless i is a plain I
            text = unicodedata.normalize("NFC", ACCENTS.sub("", text).replace("\u0131", "i"))
        return LONG_NUMBER.sub(lambda number: DIGIT.sub("0", number[0]), text)


class Tokens(NamedTuple):
    """Which tokens each of some texts holds, ordered by text. Every text has one at least."""

    text: Indices
    token: Indices


def tokenise(texts: Sequence[str], tokeniser: Tokeniser) -> Tokens:
    split = [WORD.findall(tokeniser.fold(text)) for text in texts]
    words: list[str] = []
    for own in split:
        words += [" ", *own]  # the space pairs with the first word, and the last
    counts = np.array([len(own) + 1 for own in split], np.intp)
    owner = np.repeat(np.arange(len(texts)), counts)
    hashes = {word: word_hash(word) for word in set(words)}
    single = np.fromiter(map(hashes.__getitem__, words), np.int64, len(words))
    lengths = np.round(3 * np.log(counts)).astype(np.int64)
    parts = [
        Tokens(owner, single),
        Tokens(owner, _combined(single, np.roll(single, -1))),
        Tokens(np.arange(len(texts)), lengths),
        *(_character_ngrams(split) if tokeniser.ngrams else ()),
    ]
    both = np.sort(np.concatenate([t << HASH_BITS | h % 2**HASH_BITS for t, h in parts]))
    both = both[np.diff(both, prepend=-1) > 0]
    return Tokens(both >> HASH_BITS, both % 2**HASH_BITS)


def word_hash(word: str) -> int:
    return crc32(word.encode(errors="replace"))


def _combined(first: Indices, second: Indices) -> Indices:
    return (first * 1_000_003 + second) * 40_503 >> 7


def _character_ngrams(split: Sequence[list[str]]) -> Iterator[Tokens]:
    """Yield the n-grams of each length within words. The spaces around a word count as its own."""
    padded = [f" {' '.join(words)} " for words in split]
    joined = DIGIT.sub("0", "".join(padded)).encode("utf-32-le", errors="replace")
    characters = np.frombuffer(joined, np.uint32).astype(np.int64)
    owner = np.repeat(np.arange(len(split)), list(map(len, padded)))
    is_letter = characters != ord(" ")
    hashes = _combined(characters[:-1], characters[1:])
    within = is_letter[:-1] | is_letter[1:]
    yield Tokens(owner[:-1][within], hashes[within])
    for last in range(2, LONGEST_NGRAM):
        hashes = _combined(hashes[:-1] % 2**HASH_BITS, characters[last:])
        within = within[:-1] & is_letter[last - 1 : -1]
        yield Tokens(owner[:-last][within], hashes[within])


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
        self.tokeniser = Tokeniser(
            characters=min(max(MAX_CHARACTERS // rows, 100), 10_000),
            ngrams=rows <= NGRAM_ROWS and sum(map(len, texts)) <= NGRAM_CHARACTERS,
        )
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
