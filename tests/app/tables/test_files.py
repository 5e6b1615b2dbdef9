"""Files as people save them give what the clean table gives, or a message that says why not."""

import csv
import gzip
import io
import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.tables.formats.csv import SMALL_BYTES
from tests.app.tables.saving import FORMATS, XLSX, as_csv, as_parquet, as_workbook, grid


def text(rows, separator=",", **dialect):
    return as_csv(rows, separator, lineterminator="\n", **dialect).decode()


def incomes(rows, thousands, point):
    marks = str.maketrans({",": thousands, ".": point})
    return [row | {"income": f"{row['income']:,}".translate(marks)} for row in rows]


def with_line(rows, index, line):
    lines = text(rows).splitlines()
    return "\n".join([*lines[:index], line, *lines[index:]]) + "\n"


SAVED = {
    "plain": text,
    "semicolons": lambda rows: text(rows, ";"),
    "tabs": lambda rows: text(rows, "\t"),
    "bars": lambda rows: text(rows, "|"),
    "sep line": lambda rows: "sep=;\n" + text(rows, ";"),
    "spaces": lambda rows: text(rows, ";").replace(";", "; "),
    "spaces before quotes": lambda rows: text(rows, ";", quoting=csv.QUOTE_ALL).replace(";", "; "),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda rows: text(rows, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "crlf": as_csv,
    "cr": lambda rows: text(rows).replace("\n", "\r"),
    "mixed line ends": lambda rows: text(rows).replace("\n", "\r\n", 9).replace("s\n", "s\r", 3),
    "utf-16": lambda rows: as_csv(rows, "\t").decode().encode("utf-16"),
    "windows-1252": lambda rows: text(rows).encode("cp1252"),
    "12,5": lambda rows: text(incomes(rows, "", ","), ";"),
    "1.234,5": lambda rows: text(incomes(rows, ".", ","), ";"),
    "1,234.5": lambda rows: text(incomes(rows, ",", ".")),
    "1 234,5": lambda rows: text(incomes(rows, "\N{NO-BREAK SPACE}", ",")),
    "titles": lambda rows: 'Homes,,,,\n"Exported: 1; 2",sold\n\n' + text(rows),
    "empty rows": lambda rows: with_line(rows, 3, "\n   \n,,,,\n , ") + "\n,,,,\n",
    "empty last column": lambda rows: text(rows).replace("\n", ",\n"),
    "empty last cells": lambda rows: text(rows).replace("\n", ",\n").replace(",\n", "\n", 1),
}
NOT_DATA = {
    "units_row": lambda rows: with_line(rows, 1, "EUR,(count),,,"),
    "totals_row": lambda rows: text(rows) + f"{sum(r['income'] for r in rows):.2f},,Total,,\n",
}


@pytest.fixture(scope="module")
def many(homes):
    """Enough rows for the reader of large files."""
    rows = homes * 300
    assert len(text(rows)) > SMALL_BYTES
    return rows


@pytest.mark.parametrize("form", SAVED | NOT_DATA)
def test_a_saved_form_gives_the_same_model(service, model, homes, form):
    trained = service.train((SAVED | NOT_DATA)[form](homes), target="sold")
    assert (trained["features"], trained["curve"]) == (model["features"], model["curve"])
    assert bool(trained.warning(form)) == (form in NOT_DATA)


@pytest.mark.parametrize("size", ["homes", pytest.param("many", marks=pytest.mark.slow)])
@pytest.mark.parametrize("form", SAVED | NOT_DATA)
def test_a_saved_form_gives_the_same_predictions_at_any_size(
    request, service, model, expected, form, size
):
    rows = request.getfixturevalue(size)
    reply = service.predict(model, (SAVED | NOT_DATA)[form](rows))
    assert len(reply["predictions"]) == len(rows)
    last = [yes for _, yes in reply["probabilities"][-len(expected) :]]
    assert last == pytest.approx([yes for _, yes in expected], abs=1e-5)
    skipped = [form] * (form in NOT_DATA) + ["blank_row"] * (form == "empty rows")
    assert [w["code"] for w in reply["warnings"]] == skipped
    assert len(reply.get("rows", ())) == len(rows) * len(skipped)


@pytest.mark.parametrize("media_type", FORMATS)
def test_every_format_gives_the_same_model(service, client, model, homes, expected, media_type):
    file = FORMATS[media_type](homes)
    assert service.train(file, media_type=media_type, target="sold")["curve"] == model["curve"]
    upload = {"file": ("homes.gz", gzip.compress(file))}
    reply = client.post("/predict", params={"model": model["model"]}, files=upload)
    assert reply.json()["probabilities"] == expected


@pytest.mark.parametrize(
    ("charset", "codec"),
    [("cp1251",) * 2, ("windows-31j", "cp932"), ("utf-8-sig",) * 2, ("utf-16le", "utf-16")],
)
def test_a_declared_charset_is_used(service, charset, codec):
    file = as_csv([{"c": "Москва", "y": 0}, {"c": "Тула", "y": 1}] * 3).decode().encode(codec)
    model = service.train(file, media_type=f"text/csv; charset={charset}", target="y")
    assert model.feature()["categories"] == ["Москва", "Тула"]


@pytest.mark.parametrize(
    ("words", "codec"),
    [
        ("Москва Тула", "cp1251"),
        ("да нет", "cp1251"),
        ("서울 부산", "cp949"),
        ("北京 上海", "gbk"),
        ("Köln Zürich", "cp1252"),
        ("ÉTÉ déjà", "cp1252"),
        ("Ísafjörður Þórshöfn", "cp1252"),
        ("££ £££", "cp1252"),
    ],
)
def test_a_charset_that_is_not_declared_is_found(service, words, codec):
    rows = [{"c": word, "x": at / 7, "y": at % 2} for at, word in enumerate(words.split() * 20)]
    model = service.train(as_csv(rows).decode().encode(codec), target="y")
    assert sorted(model.feature()["categories"]) == sorted(words.split())


def test_a_charset_that_does_not_fit_is_refused(service):
    file = "c,y\nМосква,1\n".encode("cp1251")  # noqa: RUF001
    problem = service.train(file, 422, media_type="text/csv; charset=utf-8", target="y")
    assert "charset" in problem["detail"]


@pytest.mark.parametrize(
    ("file", "value", "said"),
    [
        ("x\n1,5\n", 1.5, False),
        ('x,z\n"1,234",a\n', 1234, False),
        ("x,z\n1.234,a\n", 1.234, False),
        ("x;z\n1,234;a\n2.5;a\n", 1234, False),
        ("x;z\n1,234;a\n2,5;a\n", 1.234, False),
        ("x;z\n1.234;a\n2,5;a\n", 1234, False),
        ("x;z\n1.234;2,5\n", 1234, False),
        ("x;z\n1,234;2.5\n", 1234, False),
        ("x;z\n1,234;a\n", 1.234, True),
        ("x;z\n1.234;a\n", 1.234, True),
        ("x\n1,234\n", 1234, True),
    ],
)
def test_the_decimal_mark_is_decided_or_said_not_to_be(service, file, value, said):
    model = service.train([[0], [900], [2000]], columns=["x"], y=[0.5, 1.5, 2.5])
    reply = service.predict(model, file)
    assert reply["predictions"][0] == pytest.approx(
        service.predict(model, [[value]])["predictions"][0], abs=1e-6
    )
    assert bool(reply.warning("ambiguous_number")) == said


@pytest.mark.parametrize(
    ("line", "code"),
    [("1,2", "ragged_rows"), ("1,2,3,4,5,6", "ragged_rows"), ("many,2,Köln,,", "not_a_number")],
)
def test_a_bad_row_is_named_at_any_size(service, model, homes, many, line, code):
    for rows in (homes, many):
        file = "Title\n\n" + with_line(rows, len(rows) - 1, " \n\n" + line)
        assert service.predict(model, file, 422).place[:2] == (code, len(rows) + 4)


def test_a_quote_left_open_swallows_no_rows(service, model, homes, many):
    for rows in (homes, many):
        file = with_line([row | {"città": "Köln"} for row in rows], len(rows) - 5, '1,2,,,"no')
        assert service.predict(model, file, 422).place[:2] == ("invalid_csv", len(rows) - 4)


def test_one_late_cell_decides_a_large_column(service):
    lines = [f"{10_000 + i % 7},{i % 97}.25,{i % 2}" for i in range(50_000)]
    file = "\n".join(["zip,size,y", *lines, "01234,large,1"])
    model = service.train(file, target="y", network={"epochs": 1})
    assert (model.feature("zip")["type"], model.feature("size")["type"]) == ("category", "number")
    assert "row 50002" in model.warning("words_as_gaps")["message"]


def test_a_row_of_dashes_under_the_header_teaches_nothing(service, model, homes):
    assert (
        service.train(with_line(homes, 1, "-,-,---,-,-"), target="sold")["curve"] == model["curve"]
    )


def test_a_row_that_only_resembles_totals_is_kept(service):
    file = "loss,cost,y\n" + "part,3,a\ntotal,9,b\n" * 4
    assert service.train(file, target="y")["rows"] == 8


def test_a_file_serves_a_model_of_unnamed_columns_and_says_how(service):
    model = service.train([[0, 1], [1, 0]], y=[0, 1])
    expected = service.predict(model, [[1, 0]])["probabilities"]
    for file, code in (("1,0\n", "no_header"), ("a,b\n1,0\n", "matched_by_position")):
        reply = service.predict(model, file)
        assert (reply["probabilities"], reply["warnings"][0]["code"]) == (expected, code)


def test_line_breaks_that_curl_dropped_are_pointed_out(service):
    assert "--data-binary" in service.train("a,b1,23,4", 422, target="b")["detail"]


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_an_undeclared_body_is_json(client, model, homes, headers):
    body = json.dumps({"model": model["model"], "X": homes})
    assert client.post("/predict", content=body, headers=headers).status_code == 200
    refused = client.post("/train?target=sold", content=as_csv(homes), headers=headers)
    assert "Content-Type: text/csv" in refused.json()["detail"]


def test_a_broken_json_line_is_named(service, model, homes):
    file = f"{json.dumps(homes[0])}\n\n{{'income': 1}}\n"
    problem = service.predict(model, file, 422, media_type="application/x-ndjson")
    assert problem.place[:2] == ("invalid_json", 3)


def test_a_workbook_may_have_a_cover_titles_dates_and_errors(service, model, homes):
    rows = [
        row | {"built": date.fromisoformat(row["built"]), "rooms": row["rooms"] or "#DIV/0!"}
        for row in homes
    ]
    table = [[], [None, "Homes"], *([None, *row] for row in grid(rows))]
    file = as_workbook([["Read me"]], table)
    assert service.train(file, media_type=XLSX, target="sold")["curve"] == model["curve"]


def test_parquet_types_are_read_for_what_they_mean(service, model, homes):
    table = pa.table(
        {
            "income": [Decimal(str(row["income"])) for row in homes],
            "rooms": pa.array([row["rooms"] for row in homes], pa.uint8()),
            "città": pa.array([row["città"] for row in homes], pa.large_string()),
            "built": pa.array(
                [datetime.fromisoformat(row["built"]) for row in homes],
                pa.timestamp("ns", "Asia/Tokyo"),
            ),
            "sold": pa.array([row["sold"] for row in homes]).dictionary_encode(),
            "tags": [[1]] * len(homes),
            "__index_level_0__": list(range(len(homes)))[::-1],
        }
    )
    file = as_parquet(table)
    assert service.train(file, target="sold", ignore=["tags"])["curve"] == model["curve"]
    assert service.train(file, 422, target="sold").place == ("nested_cell", 1, "tags")


def test_csv_replies_say_where_each_row_stood_and_run_no_formula(service):
    labels = ["=1+1", "+a", "-b", "@c", 'say "d", twice']
    model = service.train([{"x": x, "y": label} for x, label in enumerate(labels)], target="y")
    file = "Title\n=id,x\n-1.50,0\n\n007,1\n-2+3,2\n"
    reply = service.send("/predict", file, accept="text/csv", model=model["model"], keep=["=id"])
    header, *rows = csv.reader(io.StringIO(reply.text))
    assert header[:3] == ["row", "'=id", "prediction"]
    assert header[-1] == 'probability_say "d", twice'
    assert [row[:2] for row in rows] == [["3", "-1.50"], ["5", "007"], ["6", "'-2+3"]]
    assert [row[2] for row in rows] == ["'=1+1", "'+a", "'-b"]


@pytest.mark.parametrize(
    ("cell", "options", "read"),
    [
        (datetime(9999, 12, 31), {"use_deprecated_int96_timestamps": True}, "9999-12-31"),
        (timedelta(seconds=1.25), {}, 1.25),
        (time(10, 30), {}, "10:30:00"),
        ("Köln", {"use_dictionary": False, "column_encoding": {"a.b": "DELTA_BYTE_ARRAY"}}, "Köln"),
        (b"\xff\x00k", {}, "\\xff\x00k"),
    ],
    ids=["int96", "duration", "time", "delta", "bytes"],
)
def test_a_parquet_cell_loses_nothing(service, cell, options, read):
    file = as_parquet([{"a.b": cell, "a": [1]}, {"a.b": None, "a": None}], **options)
    assert service.send("/columns", file).json()["first_rows"] == [[read, None], [None, None]]


def test_a_parquet_uuid_is_its_digits(service):
    pq.write_table(
        pa.table({"id": pa.array([b"\xab" * 16, None], pa.uuid())}), file := io.BytesIO()
    )
    assert service.send("/columns", file.getvalue()).json()["first_rows"] == [["ab" * 16], [None]]


def test_a_time_of_day_in_a_workbook_is_one(service):
    found = service.send(
        "/columns", as_workbook([["at"], [time(9, 5)], [time(23, 0)]]), XLSX
    ).json()
    assert (found["features"][0]["type"], found["first_rows"]) == (
        "time",
        [["09:05:00"], ["23:00:00"]],
    )
