"""Shapley values, word occlusion and partial dependence, all by predicting with cells swapped."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from core.features.text import WORD, Tokeniser
from core.model import Model, Prediction, predict, with_texts_read
from core.profile import mean_of
from core.table import Array, Indices, Table

CELLS_AT_ONCE = 2**18
WORDS_TRIED, WORDS_NAMED = 16, 8  # for each text


class Explanation(NamedTuple):
    base: Array  # for each row: the mean prediction for the background data
    contributions: Array  # (rows, columns)
    watched: Indices  # for each row: the output that is explained


@np.errstate(over="ignore", invalid="ignore")
def explain(model: Model, table: Table, prediction: Prediction) -> Explanation:
    """Estimate Shapley values by permutation sampling, with antithetic pairs.

    A walk turns a background row into the explained row one cell at a time, and credits each column
    with what its step did to the prediction, so the credits add up. Each order is also walked in
    reverse, which splits an interaction evenly. What is explained is the number, the probability of
    `positive`, or among many classes that of the predicted one.
    """
    if model.profile is None:
        raise ValueError("Only a model with a profile explains.")
    background, positive = model.profile.background, model.profile.positive
    rows, columns = table.values.shape
    model = with_texts_read(model, table)
    rng = np.random.default_rng(0)  # every row takes the same walks, whatever its batch
    orders = rng.permuted(np.tile(np.arange(columns), (len(background), 1)), axis=1)
    starts, orders = np.vstack([background, background]), np.vstack([orders, orders[:, ::-1]])
    firsts = _scores(model, Table(table.columns, starts))
    lasts = prediction.scores.reshape(rows, -1).astype(float)
    classes = lasts.shape[1]
    watched = np.full(rows, positive) if classes == 2 else lasts.argmax(axis=1)

    contributions = np.empty((rows, columns))
    chunk = CELLS_AT_ONCE // (orders.size * columns) + 1
    for at in range(0, rows, chunk):
        part = np.arange(at, min(at + chunk, rows))
        ends = firsts.T[watched[part]], lasts[part, watched[part]]
        contributions[part] = _walk(model, table.take(part), starts, orders, watched[part], *ends)
    return Explanation(mean_of(firsts)[watched], contributions, watched)


def explain_words(model: Model, row: Table, watched: int) -> dict[str, dict[str, float]]:
    """For each text column of one row: its strongest words, and what the prediction owes to each.

    That is measured by occlusion: the prediction less that for the text without the word.
    """
    explained = {}
    for lookup in model.encoding.lookups:
        if lookup.tokeniser:
            name = model.columns[lookup.column].name
            explained[name] = _occlude(model, row, lookup.column, lookup.tokeniser, watched)
    return explained


def _occlude(
    model: Model, row: Table, column: int, tokeniser: Tokeniser, watched: int
) -> dict[str, float]:
    def scores(texts: list[str]) -> Array:
        cells = row.values.repeat(len(texts), axis=0)
        cells[:, column] = len(row.texts) + np.arange(len(texts))
        return _scores(model, Table(row.columns, cells, [*row.texts, *texts]))[:, watched]

    if np.isnan(place := row.values[0, column]):
        return {}
    text = row.texts[int(place)][: tokeniser.characters]
    folded = {word: tokeniser.fold(word) for word in WORD.findall(text)}
    words = list({key: word for word, key in reversed(folded.items())}.values())
    if len(words) > WORDS_TRIED:  # each trial reads the whole text, so try the strongest alone
        alone = scores(words)
        words = [words[k] for k in np.argsort(-np.abs(alone - np.median(alone)))[:WORDS_TRIED]]

    def without(word: str) -> str:
        return WORD.sub(lambda match: " " if folded[match[0]] == folded[word] else match[0], text)

    whole, *occluded = scores([text, *map(without, words)]).tolist()
    moves = {word: whole - each for word, each in zip(words, occluded, strict=True)}
    return {word: moves[word] for word in sorted(moves, key=lambda w: -abs(moves[w]))[:WORDS_NAMED]}


def individual_expectations(model: Model, table: Table, column: int, values: Array) -> Array:
    """Return ICE curves as (rows, values, outputs). Their mean is the partial dependence."""
    model, trial = with_texts_read(model, table), replace(table, values=table.values.copy())
    predictions = []
    for value in values:
        trial.values[:, column] = value
        predictions.append(_scores(model, trial))
    return np.stack(predictions, axis=1)


def _walk(
    model: Model,
    table: Table,
    starts: Array,
    orders: Indices,
    watched: Indices,
    firsts: Array,
    lasts: Array,
) -> Array:
    """Return each row's mean credits, given the predictions at both ends of its walks."""
    cells = table.values
    same = (cells[:, None] == starts) | (np.isnan(cells[:, None]) & np.isnan(starts))
    row, walk, step = np.nonzero(~np.take_along_axis(same, orders[None], axis=2))
    is_first = np.diff(row * len(starts) + walk, prepend=-1) > 0
    on_the_way = np.flatnonzero(~is_first[1:])  # the other steps arrive at the row itself

    after, turns = lasts[row], orders.argsort(axis=1)
    chunk = CELLS_AT_ONCE // cells.shape[1] + 1
    for at in range(0, len(on_the_way), chunk):
        k = on_the_way[at : at + chunk]
        trials = np.where(turns[walk[k]] <= step[k, None], cells[row[k]], starts[walk[k]])
        predictions = _scores(model, replace(table, values=trials))
        after[k] = predictions[np.arange(len(k)), watched[row[k]]]
    before = np.where(is_first, firsts[row, walk], np.roll(after, 1))
    credits = np.zeros(cells.shape)
    np.add.at(credits, (row, orders[walk, step]), (after - before) / len(starts))
    return credits


def _scores(model: Model, table: Table) -> Array:
    return predict(model, table).scores.reshape(len(table.values), -1)
