"""What holds for any table."""

import pickle
from contextlib import suppress
from datetime import datetime
from unittest import mock

import numpy as np
import orjson
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from app import tables
from app.errors import BadInput, Problem
from app.handlers.options import TrainOptions
from app.limits import Limits
from app.tables.formats import csv as delimited
from tests.app.tables.saving import FORMATS, as_csv

LIMITS = Limits()
WORDS = st.text("abÉß中 ,;|\"'\n", max_size=6).map(lambda word: f"w{word}z")
CELLS = {
    "number": st.integers(-(10**9), 10**9) | st.floats(-1e9, 1e9).map(lambda x: float(f"{x:.9g}")),
    "category": WORDS,
    "date": st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)).map(datetime.isoformat),
}
AWKWARD = st.sampled_from(
    [
        *("", " ", "NA", "nan", "inf", "1e999", "0", "007", "1_0", "1,234", "1.234", "1,5", "2.5"),
        *("$5", "5 kg", "true", "Total", "2024-01-31", "01/02/2024", "13/02/2024", "2024-02-30"),
        *("2024-01-31T10:00Z", "0000-01-01", "-", ".", "+.5", "1e3", "٣", "²", "a", 'a"b', "a\nb"),
    ]
)
VALUES = st.recursive(
    AWKWARD
    | st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(AWKWARD, inner, max_size=2),
    max_leaves=2,
)


@st.composite
def clean_tables(draw):
    kinds = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))
    types = {f"c{index}": kind for index, kind in enumerate(kinds)}
    full = st.fixed_dictionaries({name: CELLS[kind] for name, kind in types.items()})
    gappy = st.fixed_dictionaries({name: st.none() | CELLS[kind] for name, kind in types.items()})
    rows = [draw(full), *draw(st.lists(gappy, min_size=1, max_size=12))]
    ordered = [{name: row[name] for name in types} for row in rows]
    return [row | {"y": "ab"[index % 2]} for index, row in enumerate(ordered)], types


def learn(file, media_type="text/csv", **options):
    sheet = tables.read_file(file, media_type, None, None, ["y"], LIMITS)
    return sheet, tables.read_for_training(sheet, TrainOptions(target="y", **options), LIMITS)


def by_arrow():
    return mock.patch.object(delimited, "SMALL_BYTES", 0)


def meaning(cell, kind, categories):
    if cell is None:
        return np.nan
    if kind == "date":
        return (datetime.fromisoformat(cell) - datetime(1970, 1, 1)).total_seconds()
    return categories.index(cell) if kind == "category" else cell


@settings(max_examples=40)
@given(clean_tables())
def test_any_table_survives_each_format_unchanged(table):
    rows, types = table
    read = [learn(save(rows), media_type, types=types) for media_type, save in FORMATS.items()]
    with by_arrow():
        read.append(learn(as_csv(rows), types=types))
    schema = read[0][1].schema
    expected = [
        [meaning(row[name], kind, schema.find(name).categories) for name, kind in types.items()]
        for row in rows
    ]
    for sheet, dataset in read:
        assert dataset.schema == schema
        np.testing.assert_array_equal(dataset.table.values, expected)
        np.testing.assert_array_equal(tables.read_for_prediction(schema, sheet)[0].values, expected)
    assert tables.Schema.from_json(orjson.loads(orjson.dumps(schema.to_json()))) == schema
    assert pickle.loads(pickle.dumps(schema)) == schema


@settings(max_examples=150)
@given(
    st.lists(st.tuples(AWKWARD, AWKWARD, AWKWARD), min_size=1, max_size=6), st.sampled_from(",;")
)
def test_small_and_large_files_are_read_alike(cells, separator):
    file = as_csv([dict(zip("aby", row, strict=True)) for row in cells * 2], separator)

    def outcome():
        try:
            dataset = learn(file)[1]
        except BadInput as problem:
            return vars(problem)
        return dataset.schema, repr(dataset.table.values.tolist()), dataset.warnings

    small = outcome()
    with by_arrow():
        assert outcome() == small


@settings(max_examples=200)
@given(st.lists(st.tuples(VALUES, VALUES), min_size=2, max_size=6), st.integers(1, 3))
def test_any_cells_are_refused_or_read_the_same_again(rows, repeats):
    lines = b"\n".join(orjson.dumps({"a": a, "y": y}) for a, y in rows * repeats)
    with suppress(BadInput):
        sheet, dataset = learn(lines)
        assert not np.isinf(dataset.table.values).any()
        try:
            table, target, _ = tables.read_for_evaluation(dataset.schema, sheet)
        except BadInput as problem:
            assume(problem.code != "nested_cell")  # in a row that had no label
            raise AssertionError(problem) from None
        np.testing.assert_array_equal(table.values, dataset.table.values)
        np.testing.assert_array_equal(target.values, dataset.target.values)


TRAINED_ON = [
    *([1.5, 2000], ["1.234,5", "2,5"], ["1,234.5", "2,500"], ["5 kg", "7 kg", "6 kg", "broken"]),
    *(["2024-01-31", "2024-02-01"], ["13/01/2024", "01/02/24"], ["01/13/2024", "01/02/2024"]),
    *(["9:30", "10:00"], ["1:02:10", "59:30"], ["a", "007", "7", "2.5"]),
]
ASKED = AWKWARD | st.sampled_from(
    ["01/13/2024", "1.2.24", "12:30", "2k", 7, 2.5, 45_000, 1_700_000_000, 1_700_000_000_123, None]
)


@settings(max_examples=400)
@given(st.sampled_from(TRAINED_ON), st.lists(ASKED, min_size=2, max_size=12))
def test_a_row_is_read_the_same_alone_and_in_any_json_batch(trained_on, cells):
    sheet = tables.from_columns({"c": trained_on * 2})
    labels = [0, 1] * len(trained_on)
    schema = tables.read_for_training(sheet, TrainOptions(), LIMITS, labels).schema

    def read(some):
        body = orjson.dumps([{"c": cell} for cell in some])
        sheet = tables.read_file(body, "", None, None, ["c"], LIMITS)
        return tables.read_for_prediction(schema, sheet, "gap")[0].values[:, 0]

    np.testing.assert_array_equal(read(cells), [read([cell])[0] for cell in cells])


@settings(max_examples=80)
@given(data=st.data())
def test_no_damaged_file_causes_a_server_error(service, model, files, data):
    media_type = data.draw(st.sampled_from(list(files)))
    file = bytearray(files[media_type])
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(file)))
        patch = data.draw(st.binary(max_size=4))
        file[start : start + data.draw(st.sampled_from([len(patch), 0, 9]))] = patch
    reply = service.send("/predict", bytes(file), media_type, model=model["model"])
    assert reply.status_code < 500, reply.text


@settings(max_examples=40)
@given(rows=st.lists(st.lists(VALUES, min_size=2, max_size=2), max_size=5) | VALUES)
def test_no_rows_cause_a_server_error(client, rows):
    options = {"target": "x1", "preset": "textbook", "network": {"epochs": 2}}
    assert client.post("/train", json={"X": rows, "X_test": [[1]]} | options).status_code < 500


@pytest.fixture(scope="module")
def files(homes):
    return {media_type: save(homes[:5]) for media_type, save in FORMATS.items()}


@pytest.mark.parametrize(
    "stored", [None, {}, {"inputs": []}, {"inputs": [{"name": "a", "kind": "category"}]}]
)
def test_a_stored_schema_that_makes_no_sense_is_refused(stored):
    with pytest.raises(ValueError, match=r"[Ss]chema|categories"):
        tables.Schema.from_json(stored)


def test_tensors_are_read_like_rows():
    columns = {"a": np.array([1.5, 2, np.nan], "f4"), "b": np.array(["x", "y", "x"], object)}
    dataset = tables.read_for_training(
        tables.from_columns(columns), TrainOptions(), LIMITS, y=[0, 1, 0]
    )
    table, _ = tables.read_for_prediction(
        dataset.schema, tables.from_matrix(np.array([["2", "y"]], object))
    )
    assert table.values.tolist() == [dataset.table.values[1].tolist()] == [[2, 1]]
    with pytest.raises(Problem, match="Row 1, column 'a'"):
        tables.read_for_prediction(dataset.schema, tables.from_matrix(np.array([[np.inf, 1]])))
