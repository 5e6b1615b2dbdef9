"""Which new versions go live, and that callers notice no other change than in the weights."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.core.tables import sentences
from tests.samples import codes, job_when, ok, predict
from tests.server import CSV

FORMATS = Path(__file__).parent.parent / "store" / "formats"
ROW = {"weight": 80, "age": 30, "plan": "gold", "noise": 0}


def table(count=600, seed=0, slope=2):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "weight": rng.normal(70, 12, count).round(2),
            "age": rng.uniform(18, 80, count).round(),
            "plan": rng.choice(["basic", "gold"], count),
            "noise": rng.normal(size=count).round(2),
        }
    )
    cost = slope * rows.weight + rows.age / 2 + 20 * (rows.plan == "gold")
    return rows.assign(cost=(cost + rng.normal(0, 5, count)).round(2))


def labelled(no, yes):
    return FIRST.assign(cost=np.where(FIRST.cost > 180, yes, no))


FIRST = table()
LONGER = pd.concat([FIRST, table(300, seed=1)])


@pytest.fixture
def train(client, name):
    def train(rows, **options):
        query = {"name": name, "target": "cost", "preset": "fast"} | options
        return ok(
            client.post("/train", params=query, content=rows.to_csv(index=False), headers=CSV)
        )

    return train


@pytest.mark.parametrize(
    "second",
    [FIRST, LONGER, LONGER[300:], table(seed=2), LONGER.eval("age = age + 0.01")],
    ids=["same", "longer", "sliding", "all new", "updated rows"],
)
def test_ordinary_retraining_goes_live(train, second):
    assert train(FIRST)["comparison"] is None
    reply = train(second, seed=1)
    assert (reply["live"], reply["held_back"]) == (True, None)


def shuffled_at_the_end(rows, count):
    rows = rows.reset_index(drop=True)
    rows.loc[len(rows) - count :, "cost"] = rows.cost[-count:].to_numpy()[::-1]
    return rows


FAR, WORSE = "far from the live version's", "worse than the live version"


@pytest.mark.parametrize(
    ("second", "options", "said"),
    [
        (shuffled_at_the_end(LONGER, 250), {}, [WORSE, "No column drifted"]),
        (LONGER.assign(weight=None), {}, [WORSE, "drifted most: 'weight'"]),
        (LONGER.assign(weight=0), {}, [WORSE, "drifted most: 'weight'"]),
        (LONGER, {"network": '{"epochs": 1}'}, [WORSE]),
        (LONGER.eval("cost = cost * 1.1"), {}, [FAR]),
        (table(seed=2, slope=1), {}, [FAR]),
        (LONGER.eval("weight = weight * 2.2"), {}, [FAR, "drifted most: 'weight'"]),
        (LONGER[LONGER.plan == "basic"], {}, [FAR, "drifted most: 'plan'"]),
        (LONGER.assign(plan=LONGER.plan.str[0]), {}, [FAR, "drifted most: 'plan'"]),
        (LONGER.rename(columns={"cost": "price"}), {"target": "price"}, ["target is 'price'"]),
        (LONGER.assign(height=LONGER.noise**2), {}, ["needs columns"]),
    ],
)
def test_a_version_is_held_back_by_the_measurement_that_failed(
    client, name, train, second, options, said
):
    train(FIRST)
    held = train(second, **options)
    assert (held["live"], codes(held)[-1]) == (False, "not_promoted")
    assert all(words in held["held_back"] for words in said), held["held_back"]
    assert held["held_back"] in held["warnings"][-1]["message"]
    assert ok(client.get(f"/models/{name}?version=2"))["held_back"] == held["held_back"]
    assert predict(client, name, ROW)["version"] == 1


@pytest.mark.parametrize(
    "second",
    [
        labelled("yes", "no"),
        pd.concat([labelled("no", "yes"), table(300, seed=1).assign(cost="no")]),
    ],
    ids=["swapped", "not in yet"],
)
def test_wrong_labels_are_held_back(train, second):
    train(labelled("no", "yes"))
    assert not train(second)["live"]


def dated(days, seed=0):
    """Ten rows a day, of a cost that creeps up, from customers who come and go."""
    rows, day = table(10 * days, seed), np.arange(10 * days) // 10
    who = day + np.random.default_rng(seed).integers(0, 10, len(day))
    own = np.random.default_rng(1).normal(0, 15, 999)[who]
    when = np.datetime64("2024-01-01") + day.astype("m8[D]")
    return rows.assign(day=when, who=[f"c{k}" for k in who], cost=rows.cost + day / 10 + own)


def test_a_slow_change_goes_live_night_after_night(train):
    rows = dated(220)
    replies = [train(rows[start : start + 1600], seed=start) for start in range(0, 600, 100)]
    assert [reply["held_back"] for reply in replies] == [None] * 6
    assert [reply["comparison"]["rows"] for reply in replies[1:]] == [100] * 5


def test_free_text_is_read_or_left_out_as_before_unless_promoted(train):
    def remark(rows, **options):
        reply = train(rows, **options)
        assert reply["live"]
        return reply["features"][-1]["type"], "text_left_out" in codes(reply)

    words = [a + b for a in "abcdefg" for b in "xyz"]
    chatter = FIRST.assign(remark=sentences(np.random.default_rng(0), len(FIRST), words))
    telling = chatter.remark + np.where(FIRST.plan == "gold", " splendid", " plain")
    helpful = chatter.assign(remark=telling).drop(columns="plan")
    assert remark(chatter.drop(columns="plan")) == ("ignored", False)
    assert remark(helpful) == ("ignored", True)
    assert remark(helpful, promote=True) == ("text", False)
    assert train(chatter.drop(columns="plan"))["features"][-1]["type"] == "text"


def test_rows_that_repeat_by_chance_are_no_copies(train):
    def coarse(count):
        return table(count).round(-1).drop(columns="noise")

    train(coarse(60), task="regression")
    assert train(coarse(3000), task="regression")["live"]


def test_the_comparison_is_on_rows_that_neither_learnt_or_is_left_out(train):
    options = {"preset": "balanced", "promote": False}
    train(FIRST, preset="balanced")
    comparison = train(LONGER, **options)["comparison"]
    assert 250 < comparison["rows"] <= 300
    assert comparison["live"]["rmse"] == pytest.approx(comparison["new"]["rmse"], rel=0.15)
    for unfair in FIRST.eval("cost = -cost"), LONGER.drop(columns="age"), LONGER[:610]:
        assert train(unfair, **options)["comparison"] is None


def test_another_unit_or_other_labels_are_held_back(train):
    train(FIRST.assign(weight=FIRST.weight.astype(str) + " kg"))
    assert "'lb'" in train(FIRST.assign(weight=FIRST.weight.astype(str) + " lb"))["held_back"]
    train(labelled("no", "yes"), promote=True)
    assert "labels are '0', '1', unlike" in train(labelled(0, 1))["held_back"]


def test_arrays_keep_their_meaning_when_columns_move_or_go(client, name, train):
    train(FIRST)
    (before,) = predict(client, name, [list(ROW.values())])["predictions"]
    moved = train(LONGER[["noise", "cost", "plan", "age", "weight"]])
    assert (moved["live"], codes(moved)) == (True, ["order_kept"])
    assert train(LONGER[["age", "weight", "plan", "cost"]])["live"]
    reply = predict(client, name, [list(ROW.values())])
    assert (reply["version"], reply["predictions"]) == (3, [pytest.approx(before, abs=8)])


def test_test_rows_follow_the_order_of_their_own_request(client, name, train):
    train(FIRST)
    columns = ["age", "weight", "plan", "noise"]
    request = {"name": name, "preset": "fast", "columns": columns, "y": FIRST.cost.tolist()}
    rows = {"X": FIRST[columns].to_numpy().tolist(), "X_test": [[ROW[each] for each in columns]]}
    reply = ok(client.post("/train", json=request | rows))
    assert reply["predictions"] == pytest.approx(predict(client, name, ROW)["predictions"])
    assert reply["live"]


def test_unnamed_columns_that_changed_places_are_held_back(client, name):
    def train(columns):
        rows = {"X": FIRST[columns].to_numpy().tolist(), "y": FIRST.cost.tolist()}
        return ok(client.post("/train", json={"name": name, "preset": "fast"} | rows))

    train(["weight", "age", "noise"])
    assert "drifted most: 'x" in train(["age", "weight", "noise"])["held_back"]
    assert "2 unnamed columns in place of 3" in train(["weight", "age"])["held_back"]


def test_the_live_classes_and_its_positive_are_adopted(client, name, train):
    first = train(labelled("no", "yes"))
    cheap = FIRST.assign(cost=np.where(FIRST.cost > 172, "YES", "no"))
    second = train(cheap, promote=True)
    assert (second["classes"], second["positive"]) == (["no", "yes"], first["positive"])
    assert predict(client, name, ROW | {"weight": 100})["predictions"] == ["yes"]


def test_a_column_that_comes_back_is_used_and_need_not_be_sent(client, name, train):
    train(FIRST.assign(weight=None))
    assert FAR in train(FIRST)["held_back"]
    ok(client.put(f"/models/{name}/live", json={"version": 2}))
    assert predict(client, name, ROW)["predictions"] == [pytest.approx(195, abs=8)]
    for rows in ({"age": 30, "plan": "gold", "noise": 0}, [[30, "gold", 0]]):
        assert predict(client, name, rows)["predictions"] == [pytest.approx(175, abs=15)]


def test_a_useless_live_version_is_replaced_only_by_one_that_means_the_same(train):
    assert not train(shuffled_at_the_end(FIRST, 600))["beats_baseline"]
    assert not train(labelled("no", "yes"))["live"]
    assert train(FIRST)["live"]


@pytest.mark.slow
def test_of_two_trainings_at_once_the_earlier_never_replaces_the_later(start):
    client = start(max_running_jobs=2).client
    request = {"name": "m", "X": FIRST.to_dict("records"), "target": "cost", "promote": True}
    slow = {"preset": "textbook", "network": {"epochs": 10**6}, "time_limit": 3, "wait": False}
    earlier = ok(client.post("/train", json=request | slow))
    later = ok(client.post("/train", json=request | {"preset": "fast"}))
    result = job_when(client, earlier, "succeeded")["result"]
    assert (later["version"], result["live"]) == (1, False)
    assert "submitted later" in result["held_back"]


def test_after_a_rollback_versions_wait_until_one_is_promoted(client, name, train):
    for _ in range(2):
        train(FIRST)
    ok(client.put(f"/models/{name}/live", json={"version": 1}))
    for _ in range(2):
        assert "rollback to version 1" in train(FIRST)["held_back"]
    ok(client.put(f"/models/{name}/live", json={"version": 4}))
    assert train(FIRST)["live"]


def test_the_history_tells_what_went_live_and_why(client, name, train):
    train(FIRST, note="commit 1f3a")
    staged = train(FIRST.eval("cost = -cost"), promote=False)
    assert "not_promoted" not in codes(staged)
    assert staged["held_back"]
    train(LONGER)
    train(FIRST[:100], promote=True)
    first = ok(client.put(f"/models/{name}/live", json={"version": 1}))
    assert first["note"] == "commit 1f3a"
    assert [each["version"] for each in first["history"]] == [1, 3, 4, 1]
    words = ["No other", "not found worse", "sent live on request", "rolled back"]
    assert all(word in each["why"] for word, each in zip(words, first["history"], strict=True))


def test_a_live_version_of_format_1_is_protected_too(client, name):
    saved = (FORMATS / "1-regression.moonfit").read_bytes()
    ok(client.post(f"/models/{name}/import", content=saved))
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "day": "2023-04-06",
            "size": rng.uniform(8, 22, 1500),
            "shop": "s3",
            "plan": rng.choice(["free", "basic", "gold"], 1500),
            "member": rng.random(1500) < 0.5,
        }
    ).to_dict("records")
    y = predict(client, name, rows)["predictions"] + rng.normal(0, 2.4, 1500)
    request = {"name": name, "X": rows, "y": y.tolist(), "preset": "fast"}
    worse = ok(client.post("/train", json=request | {"network": {"epochs": 2}}))
    assert "worse than the live version" in worse["held_back"]
    assert worse["comparison"] is None
    assert ok(client.post("/train", json=request))["live"]
