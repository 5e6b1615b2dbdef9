"""Text with few examples: n-grams, folding, keys as text, and the words of an explanation."""

# ruff: noqa: RUF001

import numpy as np
import pytest

from tests.samples import ok, predict, train


def fit(client, name, texts, labels, **options):
    rows = [{"note": text} for text in texts]
    return train(client, {"X": rows, "y": labels, "name": name, "preset": "fast"} | options)


def notes(good, bad, filler, glue=" ", count=300):
    rng = np.random.default_rng(0)
    labels = rng.random(count) < 0.5
    texts = [glue.join([*rng.choice(filler, 7), rng.choice(good if y else bad)]) for y in labels]
    return texts, labels.tolist()


ENGLISH = notes(
    ["excellent", "lovely"], ["terrible", "broken"], ["the", "box", "came", "on", "a", "day", "so"]
)


@pytest.mark.parametrize(
    ("table", "good", "bad"),
    [
        (
            notes(["iyi", "hızlı"], ["kırık", "çürük"], ["ve", "ile", "bu", "kutu", "dün"]),
            "İYİ",
            "KIRIK",
        ),
        (notes(["génial"], ["cassé"], ["le", "colis", "est", "un", "peu"]), "genial", "CASSE"),
        (
            notes(
                ["만족합니다", "훌륭해요"],
                ["실망합니다", "불편해요"],
                ["오늘", "배송", "정말", "너무", "가게"],
            ),
            "오늘 배송 정말 너무 가게 오늘 배송 만족했어요",
            "오늘 배송 정말 너무 가게 오늘 배송 실망했어요",
        ),
        (ENGLISH, "the box came so excelent", "the box came so terible"),
        (notes(["👍"], ["👎"], list("🍔🏠🛒📱🚚🌧"), ""), "🍔🚚👍", "🍔🚚👎"),
        (
            notes(["Gold"], ["Iron"], ["Red", "Blue", "Long", "Wide", "Soft"], ""),
            "RedGold",
            "RedIron",
        ),
    ],
    ids=["capitals", "accents", "endings", "typing errors", "emoji", "a key"],
)
def test_a_word_is_known_in_another_spelling(client, name, table, good, bad):
    assert fit(client, name, *table)["metrics"]["accuracy"] > 0.97
    chances = predict(client, name, [{"note": good}, {"note": bad}])["probabilities"]
    assert chances[0][1] > 0.75 > 0.25 > chances[1][1]


@pytest.mark.parametrize(("examples", "least"), [(2, 0.7), (5, 0.9)])
def test_many_classes_are_learnt_from_few_examples(client, name, examples, least):
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghiklmnoprstu"), 6)) for _ in range(240)])

    def tickets(count):
        labels = np.arange(40).repeat(count)
        own = [
            [*words[4 * k + rng.permutation(4)[:3]], *rng.choice(words[160:], 5)] for k in labels
        ]
        return [" ".join(rng.permutation(each)) for each in own], [f"team {k}" for k in labels]

    report = fit(client, name, *tickets(examples), preset="balanced")
    texts, labels = tickets(10)
    answers = predict(client, name, [{"note": text} for text in texts])["predictions"]
    assert (real := np.mean(np.array(answers) == labels)) > least
    assert report["metrics"]["accuracy"] < real + 0.06
    assert fit(client, name, texts, labels)["live"]  # more examples change many answers


def test_a_text_with_no_known_word_gets_a_warning(client, name):
    fit(client, name, *ENGLISH)
    rows = [{"note": text} for text in ("So LOVELY", "ウェブ", "zzqx?", None)]
    (warning,) = predict(client, name, rows)["warnings"]
    assert (warning["code"], warning["column"], warning["count"]) == ("unknown_text", "note", 2)


def test_an_explanation_names_the_words_as_they_were_sent(client, name):
    fit(client, name, *ENGLISH, positive=True)
    padding = " ".join(f"w{k}" for k in range(40))
    rows = [{"note": text} for text in ("The box came BROKEN", f"{padding} Lovely", None)]
    bad, good, none = predict(client, name, rows, explain=True)["explanations"]["words"]
    assert (bad["note"][0]["word"], good["note"][0]["word"], none) == (
        "BROKEN",
        "Lovely",
        {"note": []},
    )
    with_it, without = predict(client, name, [rows[0], {"note": "The box came"}])["probabilities"]
    assert bad["note"][0]["contribution"] == pytest.approx(with_it[1] - without[1], abs=1e-4)
    body = {"model": name, "X": rows, "explain": True}
    as_csv = client.post("/predict", json=body, headers={"Accept": "text/csv"})
    assert as_csv.text.splitlines()[0].endswith("base,contribution_note")


def test_keys_with_no_parts_in_common_stay_ignored(client):
    rng = np.random.default_rng(0)
    rows = [
        {"a": f"ORDER-{k * 7}", "b": rng.bytes(16).hex(), "x": k % 7, "y": k % 2}
        for k in range(300)
    ]
    features = ok(client.post("/columns", json={"X": rows, "target": "y"}))["features"]
    assert [each["type"] for each in features[:3]] == ["ignored", "ignored", "number"]


def test_a_time_limit_takes_fewer_rows_and_still_learns(client, name):
    rng = np.random.default_rng(0)
    words = rng.integers(3000, size=(20_000, 60))
    good = rng.random(len(words)) < 0.5
    texts = [
        " ".join(f"w{k}x" for k in own) + " good" * y
        for own, y in zip(words, good.tolist(), strict=True)
    ]
    report = fit(client, name, texts, good.tolist(), time_limit=0.01, preset="balanced")
    assert "time_limit" in [warning["code"] for warning in report["warnings"]]
    assert np.sum(report["metrics"]["confusion_matrix"]) == report["rows"] < 2000
    assert report["metrics"]["accuracy"] > 0.9


def test_a_time_limit_keeps_a_rare_class_and_its_share(client, name):
    x = np.random.default_rng(0).normal(size=20_000)
    body = {"X": x[:, None].tolist(), "y": (x > np.sort(x)[-13]).tolist(), "time_limit": 0.001}
    report = train(client, body | {"name": name})
    assert sum(report["metrics"]["confusion_matrix"][1]) == 12
    assert report["prior"][1] == pytest.approx(12 / 20_000, rel=0.2)


def test_a_text_is_selected_by_what_it_tells_of_the_rate(client, name):
    texts, is_large = notes(
        ["fleet"], ["private"], ["the", "car", "is", "in", "a", "town"], count=1500
    )
    years = np.where(is_large, 10.0, 1) * np.random.default_rng(0).uniform(0.5, 1.5, 1500)
    claims = np.random.default_rng(1).poisson(years * np.where(is_large, 0.3, 3))
    rows = [{"note": text, "years": each} for text, each in zip(texts, years, strict=True)]
    report = train(client, {"X": rows, "y": claims.tolist(), "exposure": "years", "name": name})
    assert (report["features"][0]["type"], report["metrics"]["r2"] > 0) == ("text", True)
    (warning,) = predict(client, name, [rows[0] | {"years": 1e4}])["warnings"]
    assert warning["code"] == "out_of_range"
