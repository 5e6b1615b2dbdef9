"""What each id and each word adds to the target, by one ridge regression before the network.

The network learns from the effects of the fold that did not see a row, so no label reaches its
own inputs. A model looks up the mean over the folds.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.inputs.dates import read_calendar
from core.inputs.encoding import Encoding, encode
from core.inputs.lookups import Lookup, distinct_texts, fill_bags
from core.inputs.words import tokenise
from core.studying.ids import Id, Levels
from core.studying.ridge import Block, Ids, Words, solve
from core.studying.smooth import smooth_basis
from core.studying.vectors import VectorColumn, choose_vectors
from core.table import Array, Indices, Table

FOLDS = 5
MOST_TOKENS = 2**18  # for a column
MOST_CHARACTERS = 50_000_000  # that are read of a column; more would take minutes
NEVER = 1e12  # the penalty that keeps the slot of unknown values at 0


class Lesson(NamedTuple):
    """What the stage learns from."""

    table: Table
    t: Array  # (outputs, rows), with a mean of 0
    weights: Array
    fold: Indices  # of each row


class Stage(NamedTuple):
    inputs: Array  # (inputs, rows): what stands in for those of the lookups in training
    lookups: tuple[Lookup, ...] = ()
    vectors: tuple[VectorColumn, ...] = ()
    helpful: tuple[int, ...] = ()  # the columns whose effects hold on rows that were not seen


def fit_stage(lesson: Lesson, encoding: Encoding, ids: Sequence[Id]) -> Stage:
    table, t, weights, fold = lesson
    found = [(each, levels) for each in ids if len((levels := _levels(table, each)).keys)]
    texts = (_words(table, j) for j, column in enumerate(table.columns) if column.kind == "text")
    sparse: list[tuple[Lookup, Block]] = [_ids(*pair) for pair in found if pair[0].share]
    sparse += filter(None, texts)
    if not sparse and not found:
        return Stage(t[:0])
    own, rows = fold % FOLDS, np.arange(len(fold))
    learnt = weights * (own != np.arange(FOLDS)[:, None])
    blocks: list[Block] = [smooth_basis(encoding, table.values, t), *(block for _, block in sparse)]
    solved = solve(blocks, np.tile(t, (FOLDS, 1)), learnt.repeat(len(t), axis=0))
    unseen = [
        block.times(b).reshape(FOLDS, len(t), -1)[own, :, rows].T
        for block, b in zip(blocks, solved, strict=True)
    ]
    errors = (t - sum(unseen)) * np.sqrt(weights)

    lookups, inputs, helpful = [], [], []
    for (lookup, block), b, effects in zip(sparse, solved[1:], unseen[1:], strict=True):
        mean = b.reshape(FOLDS, len(t), -1).mean(axis=0)
        size = np.sqrt(np.mean(effects**2))
        if size <= 0.02 * block.times(mean).std() + 1e-6:
            continue  # its values do not recur between folds, so the network could not learn it
        entries, seen = mean / size, effects / size
        if isinstance(block, Ids):  # the count tells how far to trust the effect
            counts = np.log1p(block.back(learnt > 0) * (block.penalties < NEVER)) / 3
            entries = np.vstack([entries, counts.mean(axis=0)])
            seen = np.vstack([seen, counts[own, block.slots]])
        lookups.append(replace(lookup, entries=entries))
        inputs.append(seen)
        helpful += [lookup.column] * _helps(effects * np.sqrt(weights), errors)

    vectors: list[VectorColumn] = []
    if named := [(each, levels) for each, levels in found if not each.holiday]:
        plain = _plain_inputs(encoding, table.values)
        for each, levels in named:
            pairs = zip(lookups, inputs, strict=True)
            others = np.vstack([plain, *[x[:2] for k, x in pairs if k.column != each.column][:8]])
            vectors += filter(None, [choose_vectors(each, levels, errors, others)])
    return Stage(np.vstack([t[:0], *inputs]), tuple(lookups), tuple(vectors), tuple(helpful))


def _levels(table: Table, found: Id) -> Levels:
    cells = table.values[:, found.column]
    return Levels.of(read_calendar(found.holiday, cells) if found.holiday else cells)


def _ids(found: Id, levels: Levels) -> tuple[Lookup, Ids]:
    """The best penalty is the variance within a value over the variance between values."""
    penalties = np.where(levels.counts > 0, max(1 / found.share - 1, 0.1), NEVER).astype(np.float32)
    lookup = Lookup(found.column, levels.keys, penalties[None], 0, found.holiday, found.share)
    return lookup, Ids(levels.slots, penalties)


def _words(table: Table, column: int) -> tuple[Lookup, Words] | None:
    """Tokens count if two rows have them. Common ones, which say less, get a higher penalty."""
    cells = table.values[:, column]
    characters = min(max(MOST_CHARACTERS // len(cells), 100), 10_000)
    distinct, which = distinct_texts(cells, table.texts, characters)
    text, token = tokenise(distinct)
    hashes, inverse = np.unique(token, return_inverse=True)
    rows = np.bincount(inverse, np.bincount(which)[text])
    kept = np.sort(np.argsort(-rows, kind="stable")[: min(MOST_TOKENS, (rows > 1).sum())])
    if len(distinct) < 2 or not len(kept):
        return None
    keys, rarity = hashes[kept].astype(float), 1 + np.log(len(cells) / rows[kept])
    penalties = np.append((6 / rarity) ** 2, NEVER).astype(np.float32)
    words = Words(which, fill_bags(keys, text, token), penalties)
    return Lookup(column, keys, penalties[None], characters, masks_digits=True), words


def _helps(effects: Array, errors: Array) -> bool:
    """Whether the effects follow what the rest of the stage leaves, by three standard errors."""
    effects = effects - effects.mean(axis=1, keepdims=True)
    agreement = (effects * (errors + effects)).sum(axis=0)
    return bool(agreement.sum() > 3 * np.sqrt(agreement.var() * len(agreement)) + 1e-6)


def _plain_inputs(encoding: Encoding, cells: Array) -> Array:
    """Return the first few numbers and flags, without ramps."""
    width, most = len(encoding.sources), min(48, 2**24 // len(cells))
    plain = np.r_[: len(encoding.centre), width - len(encoding.flag_column) : width][:most]
    chunks = np.array_split(cells, (len(cells) * width >> 18) + 1)
    return np.hstack([encode(encoding, chunk)[plain] for chunk in chunks])
