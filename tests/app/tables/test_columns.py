"""What each column is taken to be, and how new rows are matched to it."""

import random
import unicodedata
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.app.tables.saving import as_csv

AMOUNTS = [3, 14, 15, 92, 65, 35, 89, 79, 32, 38, 46, 26]


def same(first, second):
    return np.allclose(first, second, atol=1e-5)


def test_columns_are_matched_by_name(service, model, homes, expected):
    shuffled = [{"note": [1]} | dict(reversed(row.items())) for row in homes]
    assert service.predict(model, shuffled)["probabilities"] == expected


def test_case_spaces_and_unicode_form_of_a_name_do_not_count(service, model, homes, expected):
    def respell(row):
        return {unicodedata.normalize("NFD", f"{k.title()} "): v for k, v in row.items()}

    rows = [respell(row) if index % 2 else row for index, row in enumerate(homes[1:], 1)]
    assert same(service.predict(model, rows)["probabilities"], expected[1:])


def test_a_name_that_two_columns_could_have_is_refused(service, model, homes, expected):
    assert same(service.predict(model, [homes[0] | {"Income": 1}])["probabilities"], expected[:1])
    row = {key.title(): cell for key, cell in homes[0].items()} | {"INCOME": 1}
    assert service.predict(model, [row], 422)["code"] == "duplicate_column"


def test_a_missing_column_is_named(service, model):
    problem = service.predict(model, {"salary": 40}, 422)
    assert problem.place == ("missing_column", None, "income")
    assert "'rooms'" in problem["detail"]


def test_a_key_that_some_rows_lack_is_a_gap(service, model, homes, expected):
    rows = [{k: v for k, v in row.items() if v is not None} for row in homes[8:]]
    assert same(service.predict(model, rows)["probabilities"], expected[8:])


def test_arrays_hold_the_inputs_in_order_with_or_without_the_ignored(service, homes):
    model = service.train(homes, target="rooms", ignore=["città", "built"])
    named = service.predict(model, homes[0])["probabilities"]
    income, _, city, built, sold = homes[0].values()
    assert service.predict(model, [[income, city, built, sold]])["probabilities"] == named
    assert service.predict(model, [[income, sold]])["probabilities"] == named
    service.predict(model, [list(homes[0].values())], 422)


@pytest.mark.parametrize(
    ("rows", "code", "row", "words"),
    [
        ([[1, 2, 3]], "wrong_width", 1, "3 values where the model expects 2"),
        ([[1, 2], [3], [4, 5, 6]], "ragged_rows", 2, "1 values where 2"),
        ([], "no_rows", None, "0 rows"),
        ([1, 2], "not_rows", 1, "list of arrays"),
        ([[1, 2], {"a": 1}], "not_rows", 2, "list of arrays"),
        ("", "no_rows", None, "0 rows"),
        ([[1, 2], [3, [4]]], "nested_cell", 2, "list"),
        ([[1, 2], [[3, 4], []]], "nested_cell", 2, "list"),
        ([[1, 2], [3, True]], "not_a_number", 2, "'true'"),
    ],
)
def test_rows_of_the_wrong_shape_are_refused(service, rows, code, row, words):
    model = service.train([[0, 1], [1, 0]], y=[0, 1])
    problem = service.predict(model, rows, 422)
    assert problem.place[:2] == (code, row)
    assert words in problem["detail"]


def test_types_are_fixed_at_training(service, model, homes):
    rows = [homes[0] | {"rooms": rooms} for rooms in (None, 2.5, "3", 3, "n/a")]
    gap, between, text, three, marked = service.predict(model, rows)["probabilities"]
    assert same(text, three)
    assert same(gap, marked)
    assert between != three
    problem = service.predict(model, [homes[0], homes[0] | {"rooms": "many"}], 422)
    assert problem.place == ("not_a_number", 2, "rooms")


def test_a_number_is_one_category_however_it_is_written(service):
    file = "zone,y\n" + "1,a\n2,b\n3,a\n" * 4
    model = service.train(file, target="y", types={"zone": "category"})
    replies = [
        service.predict(model, table)
        for table in ([[2]], [[2.0]], {"zone": "2"}, "zone\n2.0\n", "zone\n 2\n")
    ]
    assert all(reply == replies[0] and not reply["warnings"] for reply in replies)
    assert replies[0]["predictions"] == ["b"]


def test_spellings_of_a_category_are_merged(service):
    model = service.column(["Gold", "gold", "gold ", "gold", "Tin", None] * 2)
    assert model.feature()["categories"] == ["gold", "Tin"]


def test_unseen_and_far_off_values_get_an_answer_and_one_warning(service, model, homes):
    rows = [homes[0] | {"città": f"Town {i}", "income": 1e300} for i in range(300)]
    reply = service.predict(model, rows)
    assert np.isfinite(reply["probabilities"]).all()
    assert {(w["column"], w["count"]) for w in reply["warnings"]} == {
        ("città", 300),
        ("income", 300),
    }


def test_warnings_for_many_columns_are_capped(service):
    model = service.train([[letter] * 40 for letter in "abab"], y=[0, 1, 0, 1])
    assert len(service.predict(model, [["z"] * 40])["warnings"]) == 11


def test_codes_with_leading_zeros_are_text(service):
    model = service.train("c,y\n" + "01234,a\n90210,b\n1234,b\n" * 3, target="y")
    assert model.feature()["categories"] == ["01234", "1234", "90210"]


def test_na_is_a_value_in_text_and_a_gap_among_numbers(service):
    assert service.column(["NA", "None", "EU"] * 4).feature()["distinct"] == 3
    marked = service.column([*AMOUNTS, "NA", "None", "n/a", "?", "NaN", "#DIV/0!"])
    assert marked["curve"] == service.column([*AMOUNTS, *[None] * 6])["curve"]
    assert not marked.warning("words_as_gaps")


@pytest.mark.parametrize("word", ["unknown", "about 7", "inf", "5 kg"])
def test_a_word_among_numbers_is_a_gap_with_a_warning(service, word):
    model = service.column([*AMOUNTS, word])
    assert model.feature()["type"] == "number"
    assert f"'{word}' in row 13" in model.warning("words_as_gaps")["message"]
    assert service.predict(model, {"c": word, "other": 1}).warning("words_as_gaps")


@pytest.mark.parametrize("form", ["{} kg", "${}", "{}%", "{},0 €"])
def test_a_unit_in_every_cell_is_dropped_with_a_warning(service, form):
    model = service.column([form.format(amount) for amount in AMOUNTS])
    assert model["curve"] == service.column(AMOUNTS)["curve"]
    assert model.warning("unit_dropped")["column"] == "c"
    problem = service.predict(model, {"c": "5 lb", "other": 1}, 422)
    assert problem.place == ("not_a_number", 1, "c")


def test_mixed_units_are_never_quietly_a_category(service):
    assert service.column(["5 kg", "300 g", "2 kg", "40 g"] * 3).warning("mixed_column")


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([f"id-{i}" for i in range(12)], "key"),
        ([f"order no {i}" for i in range(12)], "key"),
        ([f"ann.lee{chr(97 + i)}@example.com" for i in range(12)], "key"),
        ([7] * 12, "constant"),
        (["same"] * 12, "constant"),
        ([None] * 12, "empty"),
        (list(range(12)), "counts the rows"),
        (list(range(1, 13)), "counts the rows"),
    ],
)
def test_a_useless_column_is_ignored_with_its_reason(service, cells, reason):
    model = service.column(cells)
    assert model.feature()["type"] == "ignored"
    assert reason in model.feature()["reason"]
    service.predict(model, {"other": 1})


def test_types_overrule(service):
    keys = [f"id-{i}" for i in range(12)]
    assert service.column(keys, types={"c": "category"}).feature()["distinct"] == 12
    assert service.column(range(12), types={"C": "number"}).feature()["type"] == "number"
    assert service.column([20240131, 20240301] * 3, types={"c": "date"}).feature()["type"] == "date"
    assert service.column(keys, 422, types={"c": "number"}).place == ("not_a_number", 1, "c")
    assert service.column(keys, 422, types={"c": "date"}).place == ("not_a_date", 1, "c")


def test_a_table_with_no_usable_column_is_refused(service):
    assert service.train([[1]] * 6, 422, y=[0, 1] * 3)["code"] == "no_usable_column"


def test_only_a_true_row_counter_is_ignored(service):
    assert service.column(range(2000, 2012)).feature()["type"] == "number"
    assert service.column([0, 1, 2, 3, 5, 4, 6]).feature()["type"] == "number"
    alone = service.train([[dose] for dose in range(12)], y=[0] * 6 + [1] * 6)
    assert alone.feature("x0")["type"] == "number"


@pytest.mark.parametrize(
    "option", [{"ignore": ["z"]}, {"types": {"z": "date"}}, {"weight": "z"}, {"group": "z"}]
)
def test_an_option_that_names_no_column_is_refused(service, option):
    assert service.column(AMOUNTS, 422, **option).place == ("unknown_column", None, "z")


@pytest.mark.slow
def test_fifty_thousand_categories_make_a_small_model(service, client):
    file = "c,y\n" + "".join(f"shop {i % 50_000},{i % 2}\n" for i in range(60_000))
    model = service.train(file, target="y", network={"epochs": 1, "batch_size": 512})
    assert model.feature()["distinct"] == 50_000
    assert len(model.feature()["categories"]) == 1_000
    assert len(client.get(f"/models/{model['model']}/export").content) < 2_000_000


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT00:00:00Z",
        "%Y-%m-%d 05:30:00+05:30",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y 12:00 AM",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
        "%Y/%m/%d",
    ],
)
def test_dates_in_any_spelling_give_the_same_model(service, model, homes, expected, form):
    rows = [row | {"built": f"{datetime.fromisoformat(row['built']):{form}}"} for row in homes]
    assert model.feature("built")["type"] == "date"
    assert service.train(rows, target="sold")["curve"] == model["curve"]
    assert service.predict(model, as_csv(rows))["probabilities"] == expected


@pytest.mark.parametrize("spelled", ["2024-04", "Apr 2024", "2024 April", "2024 Q2"])
def test_a_month_or_quarter_is_its_first_day(service, spelled):
    assert service.column(["2023-01-01", spelled, spelled]).feature()["example"] == "2024-04-01"


def test_dates_teach_the_calendar(service):
    days = [datetime(2023, 1, 1, tzinfo=UTC) + timedelta(day) for day in range(420)]
    rows, weekend = [[str(day.date())] for day in days], [day.weekday() > 4 for day in days]
    model = service.train(rows[:400], y=weekend[:400], network={"epochs": 500})
    assert service.predict(model, rows[400:])["predictions"] == weekend[400:]


def test_the_order_of_day_and_month_is_fixed_at_training(service):
    model = service.column([f"{month + 8}/{month:02}/2024" for month in range(1, 13)])
    rows = [{"c": cell, "other": 1} for cell in ("02/03/2024", "2024-03-02", "2024-02-03")]
    spelled, march, february = service.predict(model, rows)["probabilities"]
    assert same(spelled, march)
    assert not same(spelled, february)
    problem = service.predict(model, {"c": "03/31/2024", "other": 1}, 422)
    assert problem.place == ("not_a_date", 1, "c")


def test_an_order_that_nothing_decides_is_said(service):
    assert service.column([f"{day}/03/2024" for day in range(1, 12)]).warning("ambiguous_date")
    service.column(["13/01/2024", "01/13/2024", "14/01/2024"], 422)


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1.7e12)])
def test_changing_units_changes_nothing(service, scale, offset):
    x, y = np.array(AMOUNTS, float)[:, None], np.sqrt(AMOUNTS)
    moved = (x * scale + offset).tolist()
    plain = service.train(x.tolist(), y=y.tolist(), X_test=x.tolist())["predictions"]
    other = service.train(moved, y=(y * scale + offset).tolist(), X_test=moved)["predictions"]
    assert np.allclose((np.array(other) - offset) / scale, plain, atol=0.01)


def test_a_row_scores_the_same_alone_and_among_500(service, model, homes):
    rows = (homes * 9)[:500]
    together = service.predict(model, as_csv(rows))["probabilities"]
    for index in (0, 8, 499):
        assert same(service.predict(model, rows[index])["probabilities"], together[index])


def test_a_column_that_gives_the_target_away_is_named(service):
    rng = random.Random(1)
    y = [rng.random() for _ in range(200)]
    rows = [{"noise": rng.random(), "copy": 3 * v**2, "half": "lh"[v > 0.5]} for v in y]
    for labels, leaks in ((y, {"copy"}), ([v > 0.5 for v in y], {"copy", "half"})):
        warnings = service.train(rows, y=labels)["warnings"]
        assert {w["column"] for w in warnings if w["code"] == "target_leak"} == leaks


def test_labels_in_order_are_no_leak(service):
    rows = [{"tied": i % 2, "kind": "abc"[i % 3]} for i in range(600)]
    assert not service.train(rows, y=[0] * 300 + [1] * 300).warning("target_leak")
