"""A table past a limit is refused by that limit's name, before it is built."""

import io
import zipfile

import pyarrow as pa
import pytest

from app import tables
from app.errors import TooLarge
from app.limits import Limits
from tests.app.tables.saving import FORMATS, XLSX, as_parquet, as_workbook


def rewritten(workbook, old, new):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as source,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


@pytest.mark.slow
def test_each_limit_is_named_in_every_format(limited):
    service = limited(
        max_cells=1000, max_rows=80, max_columns=20, max_classes=3, max_train_bytes=100_000
    )
    past = {
        "MOONFIT_MAX_ROWS": [{"y": i % 2} for i in range(81)],
        "MOONFIT_MAX_CELLS": [dict.fromkeys("abcdefghijklmnopqrsy", i) for i in range(60)],
        "MOONFIT_MAX_COLUMNS": [dict.fromkeys("abcdefghijklmnopqrsty", i) for i in range(2)],
        "MOONFIT_MAX_CLASSES": [{"x": i, "y": label} for i, label in enumerate("abcd")],
    }
    for limit, rows in past.items():
        assert limit in service.train(rows, 422, target="y")["detail"]
        for media_type, save in FORMATS.items():
            problem = service.train(save(rows), 422, media_type=media_type, target="y")
            assert limit in problem["detail"]
    padded = rewritten(as_workbook([["y"]]), b"<sheetData>", b"<sheetData>" + b" " * 200_000)
    assert "MOONFIT_MAX_TRAIN_BYTES" in service.train(padded, 413, target="y")["detail"]


@pytest.mark.parametrize(
    "far_cell",
    [
        b'<row r="1048576"><c r="ZZ1048576"><v>1</v></c></row>',
        b'<row r="1048576">' + b"<c/>" * 700 + b"<c><v>1</v></c></row>",
    ],
    ids=["placed", "unplaced"],
)
def test_a_small_workbook_that_spans_a_huge_sheet_is_refused(service, model, far_cell):
    file = rewritten(as_workbook([["income"], [1]]), b"</sheetData>", far_cell + b"</sheetData>")
    assert service.predict(model, file, 422, media_type=XLSX)["code"] == "too_many_cells"


def test_a_small_workbook_that_repeats_a_huge_text_is_refused(service, model):
    cells = as_workbook([["income"], *[[12345]] * 2_000])
    file = io.BytesIO(rewritten(cells, b't="n"><v>12345', b't="s"><v>0'))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/SharedStrings.xml", f"<sst><si><t>{'a' * 300_000}</t></si></sst>")
    service.predict(model, file.getvalue(), 413, media_type=XLSX)


def test_a_small_parquet_file_of_countless_cells_is_refused(service, model):
    file = as_parquet(pa.table({str(index): pa.nulls(1_000_000) for index in range(51)}))
    assert service.predict(model, file, 422)["code"] == "too_many_cells"


def test_records_that_share_no_keys_are_refused(service, model):
    rows = [{f"key {index}": 1} for index in range(5_000)]
    assert service.predict(model, rows, 422)["code"] == "too_sparse"


def test_a_stray_cell_is_pointed_out(service, model):
    stray = b'<row r="1048576"><c r="AU1048576"><v>1</v></c></row></sheetData>'
    file = rewritten(as_workbook([["income"], [1]]), b"</sheetData>", stray)
    detail = service.predict(model, file, 422, media_type=XLSX)["detail"]
    assert "row 1,048,576 and column 47" in detail
    assert "MOONFIT_MAX_CELLS" in detail


def test_a_column_of_huge_nulls_costs_nothing_until_it_is_used(service, model, homes, expected):
    huge = pa.chunked_array([pa.nulls(1, pa.binary(10_000_000))] * len(homes))
    table = pa.Table.from_pylist(homes).append_column("blob", huge)
    assert service.predict(model, as_parquet(table))["probabilities"] == expected
    problem = service.train(as_parquet(table), 413, target="sold")
    assert "MOONFIT_MAX_TRAIN_BYTES" in problem["detail"]


def test_text_that_repeats_its_start_is_measured_as_it_expands():
    encoded = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    file = as_parquet([{"a": "a" * 1000}] * 1000, **encoded)
    sheet = tables.read_file(file, "", None, None, [], Limits(max_train_bytes=100_000))
    with pytest.raises(TooLarge):
        sheet.column(0).distinct()
