"""The profile, and what drift makes of it. A plain function of the cells stands in for a model."""

import numpy as np
import pytest

from core.drift import drift, too_many_missing
from core.profile import fit_profile, prediction_table
from core.table import UNSEEN, Column, Table, Target

DRAWS = {
    "weight": lambda rng, n: rng.normal(70, 15, n),
    "centred": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 0.7, n),
    "count": lambda rng, n: rng.poisson(2, n),
    "mostly zero": lambda rng, n: (rng.random(n) < 0.2) * rng.exponential(size=n),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    "constant": lambda rng, n: np.full(n, 0.1),
    "plan": lambda rng, n: rng.choice(3, n, p=[0.6, 0.3, 0.1]),
    "shop": lambda rng, n: rng.integers(0, 125, n),
    "customer": lambda rng, n: rng.integers(0, 3000, n),
}
CATEGORIES = ("plan", "shop", "customer")


def answer(table):
    return np.nan_to_num(table.values[:, 0])


def compare(old, new):
    profile = fit_profile(answer, old, Target(np.zeros(1)), answer(old), np.random.default_rng(0))
    return drift(profile, new, prediction_table(answer(new), 1))


def tables(rng, old_rows, new_rows, names=tuple(DRAWS), changes=()):
    """A training table and a fresh sample, with categories coded as training would code them."""
    old, new = (
        np.array([DRAWS[n](rng, rows) for n in names], float) for rows in (old_rows, new_rows)
    )
    for j, name in enumerate(names):
        new[j] = changes[name](new[j]) if name in changes else new[j]
        if name in CATEGORIES:
            counts = np.bincount(old[j].astype(int), minlength=10_000)
            codes = np.where(counts, np.argsort(-counts).argsort(), UNSEEN)
            old[j], new[j] = codes[old[j].astype(int)], codes[new[j].astype(int)]
    columns = tuple(Column(n, "category" if n in CATEGORIES else "number") for n in names)
    return Table(columns, old.T), Table(columns, new.T)


def false_alarms(trials, *sizes, **options):
    rng = np.random.default_rng(0)
    reports = (compare(*tables(rng, *sizes, **options)) for _ in range(trials))
    return np.mean([any(change.drifted.any() for change in report) for report in reports])


@pytest.mark.parametrize("sizes", [(20, 50), (60, 2000), (1000, 1), (1000, 50)])
def test_fresh_samples_are_seldom_flagged(sizes):
    assert false_alarms(60, *sizes) < 0.05


def test_answers_between_the_accounts_have_not_drifted():
    rng = np.random.default_rng(0)
    old, new = tables(rng, 2000, 2000, ["centred"])
    profile = fit_profile(answer, old, Target(np.zeros(1)), 0.5 * answer(old), rng)

    def drifted(answers):
        return drift(profile, new, prediction_table(answers, 1))[1].drifted.item()

    assert not drifted(0.7 * answer(new))
    assert drifted(0.7 * answer(new) + 1)


@pytest.mark.slow
def test_nor_are_they_with_many_columns_or_a_million_rows():
    assert false_alarms(100, 300, 50, names=tuple(DRAWS) * 20) < 0.05
    assert false_alarms(5, 100, 1_000_000) == false_alarms(5, 30_000, 1_000_000) == 0


@pytest.mark.parametrize(
    ("name", "change", "rows"),
    [
        *((name, lambda x: x / 2, 50) for name in ("weight", "centred", "skewed", "count")),
        ("constant", lambda x: x / 2, 50),
        ("mostly zero", lambda x: x / 2, 5000),
        ("gappy", lambda x: x * np.nan, 50),
        ("plan", lambda x: 2 - x, 50),
        ("shop", lambda x: x // 20, 50),
        ("shop", lambda x: x + 200, 50),
    ],
)
def test_a_changed_column_is_flagged_and_no_other(name, change, rows):
    old, new = tables(np.random.default_rng(1), 3000, rows, changes={name: change})
    columns, answers = compare(old, new)
    assert [c.name for c, hit in zip(old.columns, columns.drifted, strict=True) if hit] == [name]
    assert answers.drifted.item() == (name == "weight")


def test_a_change_too_small_to_matter_is_not_flagged_however_many_rows_show_it():
    nudge = {"centred": lambda x: x + 0.08}
    columns, _ = compare(*tables(np.random.default_rng(0), 20_000, 100_000, ["centred"], nudge))
    assert not columns.drifted.any()


def test_values_rounded_to_single_precision_have_not_drifted():
    old = Table((Column("dose"),), np.tile([0.1, 0.2, 0.7], 100)[:, None])
    columns, _ = compare(old, Table(old.columns, old.values.astype(np.float32).astype(float)))
    assert columns.distance == 0


@pytest.mark.parametrize(("years", "drifted"), [(0, False), (1, False), (-1, True)])
def test_later_dates_are_expected_and_earlier_ones_are_not(years, drifted):
    year, columns = 365 * 86_400, (Column("day", "date"),)
    old = np.random.default_rng(0).uniform(50 * year, 51 * year, (500, 1))
    new = np.vstack([old[:100], old + years * year])
    assert compare(Table(columns, old), Table(columns, new))[0].drifted.item() == drifted


def test_a_text_is_compared_by_its_length():
    columns, cells = (Column("review", "text"),), np.arange(200.0)[:, None]
    texts = [f"word {'x' * k}" for k in range(200)]
    old = Table(columns, cells, texts)
    assert not compare(old, Table(columns, cells[::-1], texts))[0].drifted.any()
    assert compare(old, Table(columns, cells, [text[:20] for text in texts]))[0].drifted.all()


def test_the_profile_holds_no_row_and_does_not_grow_with_rows_or_categories():
    rng = np.random.default_rng(0)
    cells = np.column_stack([rng.normal(size=(50_000, 4)), rng.permutation(50_000) * 20])
    table = Table((*(Column(f"x{j}") for j in range(4)), Column("id", "category", 10**6)), cells)
    profile = fit_profile(answer, table, Target(np.zeros(1)), answer(table), rng)
    assert not (profile.background[:, None] == cells).all(axis=2).any()
    assert profile.columns.edges.nbytes + profile.columns.counts.nbytes < 5000 * 5


def test_cells_at_the_ends_of_the_number_line_overflow_nothing():
    table = Table((Column("x"),), np.tile([-1.7e308, 1.7e308, 0, 5e-324], 25)[:, None])
    assert not any(change.drifted.any() for change in compare(table, table))


@pytest.mark.parametrize(
    ("gaps", "rows", "usual_gaps", "too_many"),
    [
        (2742, 2742, 500, True),
        (200, 2000, 0, True),
        (5, 5, 500, True),
        (1, 1, 0, True),
        (1, 1, 50, False),
        (1, 100, 0, False),
        (70_000, 10**6, 500, False),
        (0, 10, 10_000, False),
    ],
)
def test_gaps_are_too_many_when_far_more_than_usual_and_than_chance(
    gaps, rows, usual_gaps, too_many
):
    assert too_many_missing(gaps, rows, usual_gaps, 10_000) == too_many


def test_answers_for_the_usual_share_of_unseen_ids_have_not_drifted():
    def by_id(table):
        return np.where(table.values[:, 0] == UNSEEN, 5.0, 0.0)

    rng = np.random.default_rng(0)
    old, new = tables(rng, 2000, 2000, ["customer"])
    profile = fit_profile(by_id, old, Target(np.zeros(1)), by_id(old), rng)
    assert not any(
        change.drifted.any() for change in drift(profile, new, prediction_table(by_id(new), 1))
    )
