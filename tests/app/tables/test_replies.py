"""A scored file opens in a spreadsheet, with the caller's own columns as they were."""

import csv
import io
from datetime import datetime, time

import openpyxl
import pytest

from tests.app.tables.saving import XLSX, as_workbook


@pytest.fixture(scope="module")
def score(service):
    model = service.train([{"x": x + 0.5, "y": 2.5 * x} for x in range(9)], target="y")
    return lambda file, **options: service.send("/predict", file, model=model["model"], **options)


def opened(reply):
    assert reply.headers["content-type"] == XLSX, reply.text
    return openpyxl.load_workbook(io.BytesIO(reply.content)).active


def test_a_star_keeps_every_column_unless_one_has_that_name(score):
    assert score("id,x\na,1\n", accept="text/csv", keep="*").text.startswith(
        "row,id,x,prediction\n"
    )
    assert score("*,x\na,1\n", accept="text/csv", keep="*").text.startswith("row,*,prediction\n")


def test_csv_for_a_spreadsheet_is_spelled_like_the_file(score):
    file = "città;x\nKöln, Rh.;1,5\n"
    reply = score(file, accept="text/csv", keep="*", spreadsheet=True)
    assert reply.content.startswith(b"\xef\xbb\xbf")
    header, row = csv.reader(io.StringIO(reply.content.decode("utf-8-sig")), delimiter=";")
    assert (header, row[:3]) == (["row", "città", "x", "prediction"], ["2", "Köln, Rh.", "1,5"])
    assert row[3] == str(score(file).json()["predictions"][0]).replace(".", ",")


def test_a_workbook_comes_back_with_its_types(score):
    own = ["007", "12", datetime(2024, 1, 31), datetime(2024, 1, 31, 8, 5), time(9, 30), True, None]
    file = as_workbook([[*"abcdefg", "x"], [*own, 1.5]])
    sheet = opened(score(file, media_type=XLSX, accept=XLSX, keep="*"))
    header, row = sheet.values
    assert header == ("row", *"abcdefg", "x", "prediction")
    assert row == (2, *own, 1.5, pytest.approx(score([{"x": 1.5}]).json()["predictions"][0]))


def test_in_a_workbook_text_stays_text(score):
    texts = ["=1+1", "{=A1}", "https://example.com", "007", "1234567890123456789", "<r><b></r>"]
    sheet = opened(score(f"a;b;c;d;e;f;x\n{';'.join(texts)};1,5\n", accept=XLSX, keep="*"))
    assert [(cell.value, cell.data_type) for cell in sheet[2][1:8]] == [
        *((text, "s") for text in texts),
        (1.5, "n"),
    ]


def test_a_reply_that_excel_could_not_open_is_refused(score):
    reply = score([{"x": 1, "note": "a" * 40_000}], accept=XLSX, keep="note")
    assert reply.json()["code"] == "too_large_for_excel"


def test_kept_numbers_keep_their_spelling(service):
    model = service.train([{"a": x + 0.5, "b": x % 3 + 0.5, "y": x} for x in range(9)], target="y")
    reply = service.send(
        "/predict", "a,b\n1.50,2e0\n", accept="text/csv", model=model["model"], keep="*"
    )
    assert "\n2,1.50,2e0," in reply.text


def test_a_star_passes_over_a_column_of_lists(score):
    reply = score([{"tags": ["a"], "x": 1}], accept="text/csv", keep="*")
    assert reply.text.startswith("row,x,prediction\n")


def test_a_kept_cell_loses_nothing_to_a_number(score):
    file = "phone,version,part,stock,x\n+4915112345678,1.10,12E3,NA,1\n+4930123,1.9,7E1,12,2\n"
    _, first, second = opened(score(file, accept=XLSX, keep="*")).values
    assert first[1:5] == ("+4915112345678", "1.10", "12E3", "NA")
    assert second[1:5] == ("+4930123", "1.9", "7E1", 12)


def test_the_numbers_and_dates_of_a_german_file_are_typed_and_look_the_same(score):
    file = "Betrag;Tag;Monat;x\n1.234,50;31.01.2024;2024-01;1,5\n2.500;01.02.2024 08:30;2024-02;2\n"
    sheet = opened(score(file, accept=XLSX, keep="*"))
    _, first, second = sheet.values
    assert first[1:5] == (1234.5, datetime(2024, 1, 31), "2024-01", 1.5)
    assert second[1:3] == (2500, datetime(2024, 2, 1, 8, 30))
    assert [sheet[cell].number_format for cell in ("B2", "B3")] == ["0.00", "General"]
