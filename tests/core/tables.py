"""Small seeded tables for the tests of `core`."""

import numpy as np

import core

MIXED = (
    core.Column("size"),
    core.Column("colour", "category", 4),
    core.Column("age"),
    core.Column("noise"),
    core.Column("member", "category", 2),
)


def numbers(X):
    X = np.asarray(X, float).reshape(len(X), -1)
    return core.Table(tuple(core.Column(f"x{j}") for j in range(X.shape[1])), X)


def mixed(rows, classes=0, seed=0):
    """Numbers, categories and gaps, of which `size` and `colour` matter most."""
    rng = np.random.default_rng(seed)
    size, age, noise = rng.normal(size=(3, rows))
    colour, member = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1]), rng.random(rows) < 0.3
    y = 2 * size + np.array([0, 2, -2, 4])[colour] + np.abs(age) + rng.normal(0, 0.5, rows)
    cells = np.column_stack([100 + 10 * size, colour, age, noise, member])
    cells[:, 2:][rng.random((rows, 3)) < 0.05] = np.nan
    if classes:
        y = np.digitize(y, np.linspace(-2, 4, classes + 1)[1:-1])
    return core.Table(MIXED, cells), core.Target(y, classes)


def fit(table, target, preset="fast", network=None, **options):
    limits = ("time_limit", "threads", "max_parameters", "max_work")
    budget = core.Budget.of(**{name: options.pop(name) for name in limits if name in options})
    config = core.config_for(preset, **(network or {}))
    return core.fit(table, target, config, budget=budget, **options)


def codes(report):
    return {notice.code for notice in report.warnings}


def shops(rows, seed=0):
    """Visits: hours open, times a rate set by the shop, the postcode and the price there."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    size, slope, area = fixed.normal(size=(3, 60))
    shop, postcode = rng.integers(0, 60, (2, rows))
    price, hours = rng.normal(size=rows), rng.uniform(1, 10, rows)
    rate = 3 * np.exp(0.5 * size[shop] + 0.5 * area[postcode] + 0.3 * slope[shop] * price)
    columns = (
        core.Column("shop", "category", 60),
        core.Column("postcode"),
        core.Column("price"),
        core.Column("hours", exposure=True),
    )
    cells = np.column_stack([shop, 10**9 + 7 * postcode, price, hours])
    return core.Table(columns, cells), core.Target(rng.poisson(hours * rate).astype(float))


def sentences(rng, rows, words, length=8, space=" "):
    return [space.join(rng.choice(words, length)) for _ in range(rows)]


def reviews(rows, seed=0, praise="great", blame="awful", words=None, space=" "):
    """One word in each text gives its class."""
    rng = np.random.default_rng(seed)
    words = words or [a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "prstx"]
    y = np.arange(rows) % 2
    starts, ends = (sentences(rng, rows, words, 4, space) for _ in "ab")
    texts = [
        space.join(parts) for parts in zip(starts, np.where(y, praise, blame), ends, strict=True)
    ]
    cells = np.arange(rows, dtype=float)[:, None]
    return core.Table((core.Column("review", "text"),), cells, texts), core.Target(y, 2)
