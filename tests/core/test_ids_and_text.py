"""Columns that are looked up: ids, codes and free text."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import core
from core.features.text import Tokeniser, tokenise
from core.table import Key
from tests.core.tables import fit, reviews, sentences, shops


def with_ids(ids, *others, kind="category"):
    first = core.Column("id", kind, int(ids.max()) + 1 if kind == "category" else 0)
    columns = first, *(core.Column(f"x{j}") for j in range(len(others)))
    return core.Table(columns, np.column_stack([ids, *others]).astype(float))


@pytest.mark.parametrize("kind", ["category", "number"])
def test_thousands_of_ids_are_learnt_by_a_narrow_network(kind):
    rng = np.random.default_rng(0)
    ids, x = rng.integers(0, 3000, 15_000), rng.normal(size=15_000)
    y = rng.normal(size=3000)[ids] + x
    model, report = fit(with_ids(ids, x, kind=kind), core.Target(y))
    assert report.metrics["r2"] > 0.93
    assert report.importance[0] > 0.3
    assert model.network.weights[0].shape[-1] < 40

    unseen = -1 if kind == "category" else 3100
    asked = core.Table(model.columns, np.array([[unseen, -1], [unseen, 1], [np.nan, 0]]))
    prediction = core.predict(model, asked)
    assert_allclose(prediction.values, [-1, 1, 0], atol=0.3)
    assert not prediction.outside.any()


def test_a_whole_number_with_a_smooth_effect_is_no_code():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 3000)
    y = np.sin(age / 20) + rng.normal(0, 0.3, 3000)
    assert not fit(with_ids(age, kind="number"), core.Target(y))[0].encoding.lookups


def test_an_id_may_act_only_through_another_column():
    rng = np.random.default_rng(0)
    ids, x = rng.integers(0, 200, 6000), rng.normal(size=6000)
    _, report = fit(with_ids(ids, x), core.Target(rng.normal(size=200)[ids] * x))
    assert report.metrics["r2"] > 0.8


def test_an_id_that_stays_within_a_group_does_no_harm():
    rng = np.random.default_rng(0)
    ids, x = rng.integers(0, 300, 1500), rng.normal(size=1500)
    y = rng.normal(size=300)[ids] + 2 * x
    model, report = fit(table := with_ids(ids, x), core.Target(y, groups=ids))
    assert (core.predict(model, table).values - y).std() < 1.05 * report.metrics["rmse"] < 1.2


def test_holidays_are_learnt_for_years_to_come():
    days = np.arange("2010", "2020", dtype="datetime64[D]")
    thanksgiving = np.busday_offset([f"{y}-11" for y in range(2010, 2020)], 3, "forward", "Thu")
    closed = np.isin(days, thanksgiving) | np.char.endswith(days.astype(str), "07-04")
    y = np.random.default_rng(0).normal(100, 1, len(days)) - 30 * closed
    table = core.Table((core.Column("day", "date"),), 86_400.0 * days.astype(int)[:, None])
    model, _ = fit(table.take(slice(-730)), core.Target(y[:-730]))
    assert_array_equal(core.predict(model, table).values[-730:] < 85, closed[-730:])


def test_members_serve_the_vectors_that_they_learnt():
    model, report = fit(*shops(2000))
    table, target = shops(2000, seed=1)
    fresh = core.measure(core.predict(model, table).scores, target)
    assert fresh["r2"] > report.metrics["r2"] - 0.05 > 0.6


def test_the_seed_alone_decides_a_model_of_ids():
    table, target = shops(1000)
    first, second = (core.predict(fit(table, target, threads=n)[0], table) for n in (1, 2))
    assert_array_equal(first.values, second.values)


@pytest.mark.parametrize(
    "script",
    [
        {},
        {"praise": "отлично", "blame": "ужасно"},
        {"praise": "अच्छा", "blame": "बुरा"},
        {"praise": "很好", "blame": "好差", "words": list("我们的这个东西"), "space": ""},
        {"praise": "ดีมาก", "blame": "แย่มาก", "words": ["ของ", "ร้าน", "ส่ง", "วันนี้"], "space": ""},
    ],
)
def test_one_column_of_text_trains_in_any_script(script):
    model, report = fit(*reviews(200, **script))
    table, target = reviews(100, seed=1, **script)
    assert report.metrics["accuracy"] > 0.95
    assert (core.predict(model, table).values == target.values).mean() > 0.95


def test_a_text_is_answered_alike_alone_and_whatever_its_case():
    table, target = reviews(200)
    model = core.from_arrays(core.to_arrays(fit(table, target)[0]))
    together = core.predict(model, table).probabilities
    for row in 0, 77, 199:
        alone = core.Table(table.columns, np.zeros((1, 1)), [table.texts[row].upper()])
        assert_allclose(core.predict(model, alone).probabilities[0], together[row], atol=1e-5)
    odd = core.Table(table.columns, np.array([[np.nan], [0], [1]]), ["\ud800", "new " * 10**5])
    assert np.isfinite(core.predict(model, odd).probabilities).all()


def test_a_model_holds_no_word():
    stored = core.to_arrays(fit(*reviews(200))[0]).values()
    for encoding in "utf-8", "utf-32-le":
        assert not any("great".encode(encoding) in array.tobytes() for array in stored)


def test_a_long_number_is_a_token_by_its_length_alone():
    pin, other, short = (
        tokenise([f"my pin is {digits}"], Tokeniser(100))[1] for digits in (482913, 110457, 4829)
    )
    assert_array_equal(pin, other)
    assert set(pin) != set(short)


def noise(rows, seed):
    rng = np.random.default_rng(seed)
    texts = sentences(rng, rows, [f"word{k}" for k in range(300)])
    columns = (
        core.Column("id", "category", rows // 4),
        core.Column("code"),
        core.Column("t", "text"),
    )
    cells = np.c_[rng.integers(0, rows // 4, (rows, 2)), np.arange(rows)].astype(float)
    return core.Table(columns, cells, texts), core.Target(rng.integers(0, 2, rows), 2)


def test_noise_beside_many_ids_and_random_text_is_not_reported_as_skill():
    reports = [fit(*noise(1000, seed), network={"members": 10})[1] for seed in range(3)]
    assert not any(report.beats_baseline for report in reports)
    assert np.mean([report.metrics["auc"] for report in reports]) < 0.54


def test_text_is_useless_unless_it_helps_on_held_out_rows():
    (table, target), (useful, _) = noise(300, 0), reviews(300)
    both = core.Table(
        (*table.columns, *useful.columns),
        np.c_[table.values, 300 + useful.values],
        [*table.texts, *useful.texts],
    )
    target = replace(target, values=np.arange(300) % 2)
    for preset, kept in ("fast", [0, 1, 3]), ("textbook", [0, 1]):
        model, _ = fit(both, target, preset, {"epochs": 1}, selection=core.Selection([2, 3]))
        assert model.columns == tuple(both.columns[j] for j in kept)


def test_a_fit_tokenises_each_text_once(monkeypatch):
    read = []
    monkeypatch.setattr(
        "core.features.text.tokenise",
        lambda texts, tokeniser: read.extend(filter(None, texts)) or tokenise(texts, tokeniser),
    )
    table, target = reviews(300)
    dated = replace(target, times=Key("day", np.arange(300.0)))
    fit(table, dated, selection=core.Selection([0]))
    assert sorted(read) == sorted(table.texts)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([2, 5, 21, 200]),
    classes=st.sampled_from([0, 0, 2, 60]),
    gaps=st.sampled_from([0, 0.5, 1]),
    size=st.sampled_from([1e-300, 1, 1e290]),
    texts=st.lists(st.text(max_size=20), min_size=1, max_size=9),
    kept=st.sets(st.integers(0, 3), min_size=1).map(sorted),
)
def test_any_ids_and_text_give_finite_answers(seed, rows, classes, gaps, size, texts, kept):
    rng = np.random.default_rng(seed)
    columns = [core.Column(kind, kind) for kind in ("number", "date", "text")]
    columns.append(core.Column("id", "category", 40))
    cells = rng.integers(0, [12, 1500, len(texts), 40], (rows, 4)) * [1.0, 86_400, 1, 1]
    y = cells[:, 3] % classes if classes else size * np.exp(cells[:, 0] % 3 * cells[:, 3] / 9)
    cells[rng.random(cells.shape) < gaps] = np.nan
    table = core.Table(tuple(columns[j] for j in kept), cells[:, kept], texts)
    target = core.Target(y, classes, rng.random(rows) ** 9 + 1e-30)
    model, report = fit(table, target, network={"epochs": 2})
    restored = core.from_arrays(core.to_arrays(model))
    assert np.isfinite(core.predict(restored, table).scores).all()
    assert sum(report.importance) == pytest.approx(1)
