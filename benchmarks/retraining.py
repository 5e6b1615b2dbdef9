"""How often a second version goes live: after ordinary retraining, and after mishaps."""

import argparse
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.service import print_table, running

MONTH = 250  # rows


class World:
    """Seeded tables, whose size, noise and task differ from seed to seed."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.months, self.noise = self.rng.choice([3, 6, 12]), self.rng.choice([0.1, 0.5, 1.5])
        self.classes = seed % 2
        self.first = self.rows(self.months)

    def rows(self, months, changed=False):
        rng, count = self.rng, months * MONTH
        table = pd.DataFrame(
            {
                "weight": rng.normal(70, 12, count).round(2),
                "age": rng.uniform(18, 80, count).round(),
                "plan": rng.choice(["basic", "plus", "gold"], count),
                "visits": rng.poisson(3, count),
                "noise": rng.normal(size=count).round(3),
            }
        )
        weight, age = (table.weight - 70) / 12, (table.age - 49) / 18
        signal = (0.5 if changed else 2) * weight + (-1 if changed else 1) * np.sin(2 * age)
        signal += (table.plan == "gold") * (1 + age) + 0.2 * (table.visits - 3)
        y = signal + rng.normal(0, self.noise, count)
        return table.assign(y=np.where(y > 1, "yes", "no") if self.classes else 90 + 10 * y)

    def extended(self, months=1, changed=False):
        return pd.concat([self.first, self.rows(months, changed)])


ORDINARY = {
    "the same table": lambda w: w.first,
    "one more month": lambda w: w.extended(),
    "a sliding window": lambda w: w.extended()[MONTH:],
    "all new rows": lambda w: w.rows(w.months),
    "every row's age updated": lambda w: w.extended().eval("age = age + 0.01"),
    "a changed world, in the last months": lambda w: w.extended(2, changed=True),
    "a changed world, in every row": lambda w: w.rows(w.months, changed=True),
}
MISHAPS = {
    "the main column empty": lambda w: w.extended().assign(weight=None),
    "the main column constant": lambda w: w.extended().assign(weight=0),
    "a cut-off extract": lambda w: w.first[: len(w.first) // 4],
    "a cut-off extract, sorted": lambda w: w.extended().sort_values("age")[: len(w.first) // 2],
    "a few new rows alone": lambda w: w.rows(1)[:60],
    "the table loaded twice": lambda w: pd.concat([w.extended()] * 2),
    "a month with no outcomes yet": lambda w: pd.concat(
        [w.first, w.rows(1).assign(y="no" if w.classes else 0)]
    ),
    "pounds for kilograms": lambda w: w.extended().eval("weight = weight * 2.205"),
    "other labels, or cents": lambda w: (t := w.extended()).assign(
        y=(t.y == "yes") * 1 if w.classes else t.y * 100
    ),
}


def goes_live(client, name, table, **options):
    query = {"name": name, "target": "y"} | options
    content, headers = table.to_csv(index=False), {"Content-Type": "text/csv"}
    reply = client.post("/train", params=query, content=content, headers=headers)
    return reply.raise_for_status().json()["held_back"] is None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--preset", default="balanced")
    options = parser.parse_args()
    cases, worlds = ORDINARY | MISHAPS, list(map(World, range(options.seeds)))
    passed = dict.fromkeys(cases, 0)
    with running() as server:
        client = server.client
        for seed, world in enumerate(worlds):
            goes_live(client, f"world-{seed}", world.first, preset=options.preset)
        for (seed, world), case in product(enumerate(worlds), cases):
            second = {"preset": options.preset, "seed": 1, "promote": False}
            passed[case] += goes_live(client, f"world-{seed}", cases[case](world), **second)
    print_table(["version 2", f"would go live, of {options.seeds}"], passed.items())


if __name__ == "__main__":
    main()
