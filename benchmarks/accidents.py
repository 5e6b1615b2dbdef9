"""Accidents that spoil a nightly table export while leaving its column names as they are."""

import numpy as np
import pandas as pd


def newest(table, share):
    return table.index >= len(table) * (1 - share)


def labels_slip(table, case):
    # One label is lost, and the rest are attached by position instead of by key.
    late = newest(table, 0.4)
    return table.assign(y=table["y"].mask(late, table["y"].shift(-1))).iloc[:-1]


def labels_pending(table, case):
    default = table["y"].mode()[0] if case.classes else 0.0
    pending = newest(table, 0.2) & (case.rng.random(len(table)) < 0.8)
    return table.assign(y=table["y"].mask(pending, default))


def labels_swapped(table, case):
    if not case.classes:
        return None
    a, b = table["y"].value_counts().index[:2]
    return table.assign(y=table["y"].replace({a: b, b: a}))


def target_capped(table, case):
    if case.classes:
        return None
    return table.assign(y=table["y"].clip(upper=table["y"].quantile(0.85)))


def unit_changed(table, case):
    if not case.numbers:
        return None
    name = case.numbers[0]
    return table.assign(**{name: table[name] * np.where(newest(table, 0.25), 2.20462, 1)})


def nulls_become_zero(table, case):
    gappy = [name for name in case.numbers if table[name].isna().any()]
    return table.fillna(dict.fromkeys(gappy, 0)) if gappy else None


def columns_crossed(table, case):
    names = case.numbers[:2] if len(case.numbers) > 1 else case.categories[:2]
    if len(names) < 2:
        return None
    a, b = names
    late = newest(table, 0.3)
    return table.assign(**{a: table[a].mask(late, table[b]), b: table[b].mask(late, table[a])})


def feed_stalled(table, case):
    names = case.numbers[:2] + case.categories[:1]
    late = newest(table, 0.15)
    stale = {name: table[name].mask(late).ffill() for name in names}
    return table.assign(**{n: table[n].mask(late, stale[n]) for n in names}) if names else None


def lookup_misses(table, case):
    names = case.numbers[:1] + case.categories[:2]
    missed = case.rng.random(len(table)) < 0.35
    return table.assign(**{name: table[name].mask(missed) for name in names}) if names else None


def decimal_comma(table, case):
    # "12,5" is read as 125, while whole numbers pass through unharmed.
    name = next((name for name in case.numbers if (table[name].round(2) % 1 > 0).any()), None)
    if name is None:
        return None
    misread = table[name].map(lambda x: float(f"{x:.2f}".rstrip("0").replace(".", "")))
    return table.assign(**{name: misread.where(case.rng.random(len(table)) < 0.08, table[name])})


def categories_respelled(table, case):
    if not case.categories:
        return None
    late = newest(table, 0.25)
    padded = {name: table[name].str.upper() + " " for name in case.categories}
    return table.assign(**{name: table[name].mask(late, padded[name]) for name in padded})


def outcome_leaks(table, case):
    # A minor field is updated after the outcome is known, and the export reads its latest value.
    if not case.numbers:
        return None
    name = case.numbers[-1]
    rank = table["y"].rank(pct=True) + case.rng.normal(0, 0.03, len(table))
    leaked = table[name].quantile(rank.fillna(0.5).clip(0, 1).to_numpy(), interpolation="nearest")
    return table.assign(**{name: leaked.to_numpy()})


def day_month_swapped(table, case):
    if case.time is None:
        return None
    # Only days up to the 12th can be mistaken for a month.
    dates = table[case.time].str.replace(r"^(\d{4})-(\d\d)-(0\d|1[0-2])", r"\1-\3-\2", regex=True)
    if dates.equals(table[case.time]):
        return None
    return table.assign(**{case.time: dates}).sort_values(
        case.time, kind="stable", ignore_index=True
    )


def batch_reloaded(table, case):
    batch = table[newest(table, 0.15)]
    return pd.concat([table, batch, batch], ignore_index=True)


def segment_dropped(table, case):
    name = next((name for name in case.categories if table[name].nunique() > 1), None)
    if name is None:
        return None
    return table[table[name] != table[name].mode()[0]].reset_index(drop=True)


def outcomes_filtered(table, case):
    # Rare or large outcomes wait for approval, and the query returns only approved rows.
    y = table["y"]
    held = y == y.value_counts().index[-1] if case.classes else y > y.quantile(0.7)
    return table[~(held & (case.rng.random(len(table)) < 0.7))].reset_index(drop=True)


ACCIDENTS = {
    "labels off by one row in the newest 40%": labels_slip,
    "pending labels in the newest 20% filled with a default": labels_pending,
    "two most common class labels swapped": labels_swapped,
    "target capped at its 85th percentile": target_capped,
    "top number switches from kilograms to pounds in the newest 25%": unit_changed,
    "missing numbers exported as zero": nulls_become_zero,
    "two top columns trade places in the newest 30%": columns_crossed,
    "stalled feed repeats its last values in the newest 15%": feed_stalled,
    "failed lookup blanks top features in 35% of rows": lookup_misses,
    "decimal comma dropped from one number in 8% of rows": decimal_comma,
    "categories upper-cased and padded in the newest 25%": categories_respelled,
    "minor feature overwritten after the outcome is known": outcome_leaks,
    "day and month swapped, and rows sorted by the wrong dates": day_month_swapped,
    "retries load the newest 15% three times": batch_reloaded,
    "rows of the largest category missing": segment_dropped,
    "most rows with the rarest class or a high target filtered out": outcomes_filtered,
}
