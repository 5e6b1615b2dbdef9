"""Reports as people lay them out give the clean table, and no row to predict vanishes unsaid."""

import io
import json
import random
from unittest import mock

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import tables
from app.errors import BadInput
from app.limits import Limits
from app.tables.formats import csv as delimited
from app.tables.schema import Feature
from tests.app.tables.saving import XLSX, as_workbook

HEADER = ["region", "staff", "sales"]
NEARLY_JSON = ["0", "-1.234", "2.5", "1e3", "07", "[1]", "1],[2", "true", "null", "", " 3"]
RNG = random.Random(0)
GROUPS = {
    region: [[region, RNG.randint(2, 30), RNG.randint(500, 4000) / 10] for _ in range(size)]
    for region, size in {"East": 6, "West": 4, "North": 1, "South": 5}.items()
}
ROWS = [row for rows in GROUPS.values() for row in rows]


def csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def summary(title, rows, divisor=1):
    return [title, *(round(sum(row[at] for row in rows) / divisor, 1) for at in (1, 2))]


def report(after_group, at_the_end=()):
    body = [row for name, rows in GROUPS.items() for row in (*rows, *after_group(name, rows))]
    return csv([HEADER, *body, *at_the_end])


def read(file, large=False, wanted=("sales",), **hints):
    data = file.encode() if isinstance(file, str) else file
    with mock.patch.object(delimited, "SMALL_BYTES", 0 if large else 2**19):
        return tables.read_file(data, "", None, None, wanted, Limits(), **hints)


def cells(sheet):
    at = [sheet.header.index(name) for name in HEADER]
    rows = sheet.rows(0, sheet.height)
    return [[row[at[0]], float(row[at[1]]), float(row[at[2]])] for row in rows]


def merged():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["Sales report"], ["region", "Figures"], [None, "staff", "sales"], *ROWS]:
        workbook.active.append(row)
    for span in ("A1:C1", "A2:A3", "B2:C2", "A4:A9", "A10:A13", "A15:A19"):
        workbook.active.merge_cells(span)
    workbook.save(file)
    return file.getvalue()


LAID_OUT = {
    "subtotals": report(lambda name, rows: [summary(f"{name} Total", rows)]),
    "one title for all": report(
        lambda _, rows: [summary("Subtotal", rows)], [summary("Sum", ROWS)]
    ),
    "totals and means": report(
        lambda name, rows: [summary(f"Total {name}", rows), summary("Average", rows, len(rows))],
        [summary("Grand Total", ROWS)],
    ),
    "spaced out": report(lambda name, rows: [summary(f"Summe {name}", rows), ["", "", ""], []]),
    "no titles": report(lambda _, rows: [summary("", rows)]),
    "margins": report(lambda _, rows: [summary("All", rows)], [summary("Overall", ROWS)]),
    "totals first": csv(
        [HEADER, summary("Total", ROWS)]
        + [row for name, rows in GROUPS.items() for row in (summary(f"{name} Total", rows), *rows)]
    ),
    "groups named again": csv(
        [["region", "rep", *HEADER[1:]]]
        + [
            [name, row[0] and "ann", *row[1:]]
            for name, rows in GROUPS.items()
            for row in (*rows, summary("", rows))
        ]
    ),
    "header in capitals": report(lambda *_: [[name.upper() for name in HEADER]]),
    "counted rows": csv([HEADER, *([at, *row] for at, row in enumerate(ROWS, 1))]),
    "header again": report(lambda *_: [HEADER]),
    "files joined": report(lambda *_: [["\ufeffregion", "staff", "sales"]]),
    "row names": csv([HEADER, *([f'"{at}"', *row] for at, row in enumerate(ROWS))]),
    "bare row names": csv([HEADER, *([f"r{at}", *row] for at, row in enumerate(ROWS))], "\t"),
    "spaces": csv([HEADER, *ROWS], " "),
    "aligned": "".join(f"{a:>8}{b:>7}{c:>9} \n" for a, b, c in [HEADER, *ROWS]),
    "merged cells": merged(),
    "json columns": json.dumps({n: [row[at] for row in ROWS] for at, n in enumerate(HEADER)}),
    "json by label": json.dumps(
        {n: {i: row[at] for i, row in enumerate(ROWS)} for at, n in enumerate(HEADER)}, indent=1
    ),
}


@pytest.fixture(scope="module")
def sales(service):
    return service.train(csv([HEADER, *ROWS]), target="sales")


@pytest.fixture(scope="module")
def grades(service):
    rows = [[grade, size, size * 1.5] for size, grade in enumerate(["good", "poor", "average"] * 4)]
    return service.train(
        csv([["quality", "size", "y"], *rows]), target="y", types={"size": "number"}
    )


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("form", LAID_OUT)
def test_a_layout_gives_the_clean_rows(form, large):
    assert cells(read(LAID_OUT[form], large)) == ROWS


def test_subtotals_are_left_out_of_training_and_said_to_be(service, sales):
    model = service.train(LAID_OUT["subtotals"], target="sales")
    assert (model["curve"], model.warning("totals_row")["count"]) == (sales["curve"], 4)


@settings(max_examples=60)
@given(st.randoms(use_true_random=True), st.integers(0, 10**6))
def test_a_category_that_sounds_like_a_total_is_data(rng, seed):
    rng.seed(seed)
    kinds = ["Total loss", "average", "dent", "scratch"]
    rows = [[kinds[at % 4], 2024, rng.randint(1, 999)] for at in range(rng.randint(12, 60))]
    assert cells(read(csv([HEADER, *rows]))) == rows


@settings(max_examples=100)
@given(st.integers(0, 10**6))
def test_grades_and_reviews_are_no_summaries(seed):
    rng = random.Random(seed)
    marks = [rng.randint(1, 5) for _ in range(40)]
    grades = [[["bad", "poor", "average", "good", "top"][mark - 1], mark] for mark in marks]
    reviews = [
        [f"{rng.choice(['total', 'fine', 'mean', 'ok'])} {at}", m] for at, m in enumerate(marks)
    ]
    for rows in (grades, reviews):
        assert read(csv([["said", "sales"], *rows, ["top", 5]])).height == 41


@pytest.mark.parametrize("last", [["Total", 12, 210.5], summary("East", ROWS)])
def test_a_last_row_like_the_others_is_trained_on(last):
    assert cells(read(csv([HEADER, *ROWS, last]))) == [*ROWS, last]


def test_a_stray_comma_after_ids_is_no_row_name():
    with pytest.raises(BadInput, match="3 values where 2"):
        read("id,sales\n1,12,5\n2,7,25\n3,9,5\n")


def test_a_first_row_with_many_gaps_is_no_title():
    assert read("Sales\n1,,\n1,2,3\n4,5,6\n").row_numbers().tolist() == [2, 3, 4]


@pytest.mark.parametrize("last", ["average,44", "average,25", "Total,44"])
def test_a_last_row_that_may_be_data_gets_its_answer(service, grades, last):
    reply = service.predict(grades, f"quality,size\ngood,20\npoor,30\n{last}\n")
    assert len(reply["predictions"]) == 3
    assert "rows" not in reply


@pytest.mark.parametrize(
    ("body", "rows", "code"),
    [
        ("good,1\n,\npoor,2\n", [2, 4], "blank_row"),
        ("good,1\npoor,2\n,\n\n", [2, 3], "blank_row"),
        ("good,1\nquality,size\npoor,2\n", [2, 4], "repeated_header"),
        ("good,1\npoor,2\nTotal,3\ngood,7\n", [2, 3, 5], "totals_row"),
    ],
)
def test_skipped_rows_show_in_the_reply(service, grades, body, rows, code):
    reply = service.predict(grades, "quality,size\n" + body)
    assert (reply["rows"], len(reply["predictions"])) == (rows, len(rows))
    assert reply.warning(code)["count"] == 1


def test_an_empty_line_in_a_lone_column_is_a_gap(service):
    model = service.train([[1], [5], [9]], columns=["x"], y=[0.5, 1.5, 2.5])
    expected = service.predict(model, [[1], [None], [9], [None]])["predictions"]
    assert service.predict(model, 'x\n1\n\n9\n""\n\n')["predictions"] == expected


def test_text_with_no_header_is_pointed_out_and_then_read(service):
    rows = [[c, s, "keep" if s == "small" else "drop"] for c in "abc" for s in ("small", "large")]
    for target in ("x2", "label"):
        assert "header=false" in service.train(csv(rows * 2), 422, target=target)["detail"]
    assert service.train(csv(rows * 2), target="keep").warning("doubtful_header")
    model = service.train(csv(rows * 2), target="x2", header=False)
    assert model["rows"] == 12
    assert len(service.predict(model, "a,small\nb,large\n")["predictions"]) == 2


def test_a_header_of_numbers_is_one_if_the_caller_says_so():
    assert read("0,1\n2,3\n4,5\n", header=True).names == ("0", "1")
    assert read("size,2024\n2,3\n4,5\n", wanted=()).names == ("size", "2024")
    assert read("2023 net sales,2024 net sales\n2,3\n4,5\n", wanted=()).height == 2


def test_a_sheet_is_chosen_by_name_or_number(service):
    file = as_workbook([HEADER, *ROWS[:5]], [HEADER, *ROWS])
    assert [read(file, sheet=sheet).height for sheet in (None, "sheet1", 2, "2")] == [5, 16, 16, 16]
    problem = service.train(file, 422, media_type=XLSX, target="sales", sheet="2025")
    assert problem["code"] == "unknown_sheet"
    assert "'Sheet', 'Sheet1'" in problem["detail"]


def test_json_columns_are_a_table(service, client, sales):
    columns = json.loads(LAID_OUT["json columns"])
    assert service.train(columns, target="sales")["curve"] == sales["curve"]
    bare = client.post("/predict", params={"model": sales["model"]}, json=columns)
    assert len(bare.json()["predictions"]) == len(ROWS)
    assert service.predict(sales, columns | {"staff": [1]}, 422).place == (
        "ragged_rows",
        None,
        "staff",
    )


@pytest.mark.parametrize(
    ("file", "code", "cause"),
    [
        (b"", "no_rows", "is empty"),
        (b"\xef\xbb\xbf\r\n", "no_rows", "is empty"),
        (b"region,staff\n", "no_rows", "a header, 'region', 'staff', and 0 rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\x81", "unreadable_file", "an image"),
        (b"RIFF\n\x01\0\0WEBPVP8 \x81", "unreadable_file", "an image"),
        (b"%PDF-1.7\n1 0 obj\n", "unreadable_file", "a PDF"),
        (b"region,staff\n" + b"a" * 200_000 + b",1\n", "cell_too_long", "131,072 characters"),
        (b'region,staff\n"a,1\n' + b"a,1\n" * 50_000, "invalid_csv", "Row 2 has a quote"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message_names_the_true_cause(service, sales, file, code, cause):
    problem = service.predict(sales, file, 422)
    assert problem["code"] == code
    assert cause in problem["detail"]


def test_columns_tells_what_was_decided_and_agrees_with_train(service):
    body = [
        [at, row[0], f"{row[1]}.000", str(row[2]).replace(".", ",")] for at, row in enumerate(ROWS)
    ]
    file = csv([["Report"], ["n", *HEADER], *body[:3], [], *body[3:]], ";")
    found = service.send("/columns", file).json()
    assert (found["columns"], found["rows"]) == (["n", *HEADER], len(ROWS))
    assert (found["separator"], found["decimal"], found["header_row"]) == (";", ",", 2)
    assert found["skipped_rows"] == [{"row": 1, "reason": "title"}, {"row": 6, "reason": "blank"}]
    assert found["first_rows"][0] == ["0", "East", ROWS[0][1] * 1000, ROWS[0][2]]
    assert [each["type"] for each in found["features"]] == [
        "ignored",
        "category",
        "number",
        "number",
    ]
    assert found["features"][1]["distinct"] == 4

    options = {"target": "sales", "types": {"staff": "category"}}
    found, model = service.send("/columns", file, **options).json(), service.train(file, **options)
    assert (found["task"], found["problem"]) == (model["task"], None)
    assert [f["type"] for f in found["features"][:3]] == [f["type"] for f in model["features"]]
    refused = service.train(file, 422, target="profit")
    assert (
        service.send("/columns", file, target="profit").json()["problem"]["detail"]
        == refused["detail"]
    )


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("top", [[], [["a", "b"]], [["Report"], ["a", "b"]]], ids=len)
@pytest.mark.parametrize("last", ["", ",0"])
def test_decimal_commas_are_no_separators_before_a_target_is_chosen(service, separator, top, last):
    file = csv([*top, ["1,5", f"9{last}"], ["7,25", f"4{last}"], ["3,5", f"6{last}"]], separator)
    found = service.send("/columns", file).json()
    assert found["separator"] == separator
    assert found["first_rows"] == [[1.5, 9], [7.25, 4], [3.5, 6]]


def test_columns_heeds_gaps_before_a_target_is_chosen(service):
    found = service.send("/columns", csv([HEADER, *ROWS]), gaps={"region": ["West"]}).json()
    assert (found["features"][0]["distinct"], found["features"][0]["empty"]) == (3, 4)


def test_columns_passes_over_a_cover_sheet_as_train_does(service):
    file = as_workbook([["Read me"], ["first"]], [HEADER, *ROWS[:9]], [HEADER, *ROWS])
    found = service.send("/columns", file, XLSX).json()
    assert (found["sheet"], found["sheets"]) == ("Sheet1", ["Sheet", "Sheet1", "Sheet2"])
    assert found["rows"] == service.train(file, media_type=XLSX, target="sales")["rows"]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(NEARLY_JSON), min_size=1, max_size=3), max_size=3),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_the_shortcut_for_bare_numbers_changes_no_outcome(rows, line_end):
    schema = tables.Schema((Feature("a", "number"), Feature("b", "number")))
    file = ("a,b\n" + csv([[1, 2], *rows]).replace("\n", line_end)).encode()

    def outcome(verbatim):
        try:
            sheet = tables.read_file(
                file, "", None, None, "ab", Limits(), schema=schema, verbatim=verbatim
            )
            table, warnings = tables.read_for_prediction(schema, sheet)
        except BadInput as problem:
            return vars(problem)
        return repr(table.values.tolist()), sheet.row_numbers().tolist(), warnings

    assert outcome(verbatim=False) == outcome(verbatim=True)
