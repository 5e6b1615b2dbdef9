"""Out-of-fold target encoding of ids and tokens, fitted jointly by ridge regression.

A training row is encoded by the fold that did not see it, so no label leaks into its own inputs.
The served model looks up the mean over the folds.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.features.categorical import EmbeddedColumn, Id, Levels, choose_embedding
from core.features.dates import read_calendar
from core.features.encoding import Encoding, encode
from core.features.lookups import Lookup, fill_bags
from core.features.ridge import Block, Ids, Words, additive_basis, solve, totals
from core.features.text import Corpus, tokenise_column
from core.table import Array, Indices, Mask, Table

CENTROID_PRIOR = 6  # in rows of a class that score for it alone
MAX_TOKENS = 2**18  # for a column
NEVER = 1e12  # the penalty that keeps the slot of unknown values at 0


class EncoderData(NamedTuple):
    """What the target encoding is fitted to."""

    table: Table
    t: Array  # (outputs, rows), with a mean of 0
    weights: Array
    fold: Indices  # of each row
    labels: Indices | None  # of many classes, if t has a row for each


class TargetEncoding(NamedTuple):
    inputs: Array  # (inputs, rows): the out-of-fold encodings of the training rows
    lookups: tuple[Lookup, ...] = ()
    embeddings: tuple[EmbeddedColumn, ...] = ()
    helpful: tuple[int, ...] = ()  # the columns whose effects are significant out of fold
    text_scores: Array | None = None  # (outputs, inputs): sums the texts' inputs to their fit of t


def fit_target_encoding(data: EncoderData, encoding: Encoding, ids: Sequence[Id]) -> TargetEncoding:
    table, t, weights, fold, labels = data
    found = [(each, levels) for each in ids if len((levels := _levels(table, each)).keys)]
    texts = (_words(table, j) for j, column in enumerate(table.columns) if column.kind == "text")
    sparse: list[tuple[Lookup, Block]] = [_ids(*pair) for pair in found if pair[0].share]
    sparse += filter(None, texts)
    if not sparse and not found:
        return TargetEncoding(t[:0])
    folds, rows = fold.max() + 1, np.arange(len(fold))
    fold_weights = weights * (fold != np.arange(folds)[:, None])
    blocks: list[Block] = [
        additive_basis(encoding, table.values, t),
        *(block for _, block in sparse),
    ]
    solved = solve(blocks, t, fold_weights)
    out_of_fold = [
        block.times(b).reshape(folds, len(t), -1)[fold, :, rows].T
        for block, b in zip(blocks, solved, strict=True)
    ]
    residuals = (t - sum(out_of_fold)) * np.sqrt(weights)

    lookups, inputs, helpful, scores = [], [], [], []
    for (lookup, block), b, effects in zip(sparse, solved[1:], out_of_fold[1:], strict=True):
        mean = b.reshape(folds, len(t), -1).mean(axis=0)
        size = np.sqrt(np.mean(effects**2))
        if size <= 0.02 * block.times(mean).std() + 1e-6:
            continue  # its values do not recur between folds, so the network could not learn it
        helps = _helps(effects * np.sqrt(weights), residuals)
        if lookup.tokeniser and labels is not None:
            mean, effects = _as_similarities(mean, effects, labels, fold)
            size = np.sqrt(np.mean(effects**2))
        entries, encoded = mean / size, effects / size
        if isinstance(block, Ids):  # the count tells how far to trust the effect
            counts = np.log1p(block.back(fold_weights > 0) * (block.penalties < NEVER)) / 3
            entries = np.vstack([entries, counts.mean(axis=0)])
            encoded = np.vstack([encoded, counts[fold, block.slots]])
        lookups.append(replace(lookup, entries=entries))
        inputs.append(encoded)
        helpful += [lookup.column] * helps
        scores.append(np.eye(len(t), len(entries)) * (size if lookup.tokeniser and helps else 0))

    embeddings: list[EmbeddedColumn] = []
    if named := [(each, levels) for each, levels in found if not each.holiday]:
        plain = _plain_inputs(encoding, table.values)
        for each, levels in named:
            pairs = zip(lookups, inputs, strict=True)
            others = np.vstack([plain, *[x[:2] for k, x in pairs if k.column != each.column][:8]])
            embeddings += filter(None, [choose_embedding(each, levels, residuals, others)])
    text_scores = np.hstack(scores) if any(each.any() for each in scores) else None
    encoded = np.vstack([t[:0], *inputs])
    return TargetEncoding(encoded, tuple(lookups), tuple(embeddings), tuple(helpful), text_scores)


def _as_similarities(
    coefficients: Array, scores: Array, labels: Indices, fold: Indices
) -> tuple[Array, Array]:
    """Nearest-centroid decoding: compare a row's scores with the usual scores of each class.

    Ridge scores confuse classes that share words. Their out-of-fold centroids show in what way.
    """
    own_score = max(float(scores[labels, np.arange(len(labels))].mean()), 1e-6)
    prior = CENTROID_PRIOR * own_score * np.eye(len(scores), dtype=np.float32)

    def centroids(rows: Mask | slice) -> Array:
        sums = totals(labels[rows], scores[:, rows], len(scores)).T + prior
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    similarities = np.empty_like(scores)
    for k in np.unique(fold):
        similarities[:, fold == k] = centroids(fold != k) @ scores[:, fold == k]
    return centroids(slice(None)) @ coefficients, similarities


def _levels(table: Table, found: Id) -> Levels:
    cells = table.values[:, found.column]
    return Levels.of(read_calendar(found.holiday, cells) if found.holiday else cells)


def _ids(found: Id, levels: Levels) -> tuple[Lookup, Ids]:
    """The best penalty is the variance within a value over the variance between values."""
    penalties = np.where(levels.counts > 0, max(1 / found.share - 1, 0.1), NEVER).astype(np.float32)
    lookup = Lookup(found.column, levels.keys, penalties[None], None, found.holiday, found.share)
    return lookup, Ids(levels.slots, penalties)


def _words(table: Table, column: int) -> tuple[Lookup, Words] | None:
    """Tokens count if two rows have them. Common ones, which say less, get a higher penalty."""
    cells = table.values[:, column]
    assert isinstance(table.texts, Corpus)
    tokeniser = table.texts.tokeniser
    (text, token), which = tokenise_column(cells, table.texts, tokeniser)
    hashes, inverse = np.unique(token, return_inverse=True)
    rows = np.bincount(inverse, np.bincount(which)[text])
    kept = np.sort(np.argsort(-rows, kind="stable")[: min(MAX_TOKENS, (rows > 1).sum())])
    if not which.any() or not len(kept):
        return None
    keys, rarity = hashes[kept].astype(float), 1 + np.log(len(cells) / rows[kept])
    penalties = np.append((6 / rarity) ** 2, NEVER).astype(np.float32)
    words = Words(which, fill_bags(keys, text, token), penalties)
    return Lookup(column, keys, penalties[None], tokeniser), words


def _helps(effects: Array, residuals: Array) -> bool:
    """Whether the effects correlate with what the other columns leave, by three standard errors."""
    effects = effects - effects.mean(axis=1, keepdims=True)
    agreement = (effects * (residuals + effects)).sum(axis=0)
    return bool(agreement.sum() > 3 * np.sqrt(agreement.var() * len(agreement)) + 1e-6)


def _plain_inputs(encoding: Encoding, cells: Array) -> Array:
    """Return the first few scaled numbers and one-hot inputs, without the bins."""
    width, most = len(encoding.sources), min(48, 2**24 // len(cells))
    plain = np.r_[: len(encoding.centre), width - len(encoding.one_hot_column) : width][:most]
    chunks = np.array_split(cells, (len(cells) * width >> 18) + 1)
    return np.hstack([encode(encoding, chunk)[plain] for chunk in chunks])
