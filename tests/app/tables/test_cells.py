"""Amounts, times and gaps as people write them, and what must not be taken for them."""

import math
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import tables
from app.errors import BadInput
from app.handlers.options import TrainOptions
from app.limits import Limits
from tests.app.tables.saving import FORMATS, XLSX, as_csv, as_parquet

GAP = math.nan
HOUR, DAY = 3600, 86_400
JULY_31 = datetime(2023, 7, 31, tzinfo=UTC).timestamp()
PARQUET = "application/vnd.apache.parquet"


def learn(cells, kind=None, live=None, **options):
    """Read these cells, each in two rows, as the column `c`."""
    rows = 2 * len(cells)
    sheet = tables.from_columns({"c": cells * 2, "other": [row % 2 + 5 for row in range(rows)]})
    options = TrainOptions(types={"c": kind} if kind else None, **options)
    return tables.read_for_training(sheet, options, Limits(), [0, 1] * len(cells), live)


def values(dataset):
    column = dataset.table.values[:, 0]
    return pytest.approx(column[: len(column) // 2].tolist(), nan_ok=True, rel=1e-12)


def ask(dataset, cell):
    """What the cell means at prediction, alone and in a batch; None if it is refused."""
    read = []
    for rows in (1, 20):
        sheet = tables.Sheet(("c", "other"), rows, 2, [[cell, 5]] * rows)
        try:
            read.append(tables.read_for_prediction(dataset.schema, sheet)[0].values[0, 0])
        except BadInput:
            read.append(None)
    assert repr(read[0]) == repr(read[1])
    return None if read[0] is None else pytest.approx(read[0], nan_ok=True, rel=1e-12)


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (["2,276.51", "(152.08)", "(1,000)", "7.25-"], [2276.51, -152.08, -1000, -7.25]),
        (["$5", "($7)", "$ (1,234.50)", "$8-", "- $9", " $ -   "], [5, -7, -1234.5, -8, -9, 0]),
        (["1.234,50 €", "(3,5 €)", "(4,5) €", "5,5- €", "12,- €"], [1234.5, -3.5, -4.5, -5.5, 12]),
        (["12.5 kg", "(3.5) kg", "(4 kg)", "2.25- kg"], [12.5, -3.5, -4, -2.25]),
        (["USD12.50", "(USD4.20)", "USD (3)"], [12.5, -4.2, -3]),
        (["R 12.50", "(R 1,200.00)"], [12.5, -1200]),
        (["12,50 zł", "4- zł"], [12.5, -4]),
        (["(5)", "(120)", "(45)"], [-5, -120, -45]),
        (["3 miles per hour", "1 mile per hour"], [3, 1]),
        (["3 inches", "1 inch"], [3, 1]),
        (["3 kg CO2e per m^2 per year", "5 kg CO2e per m^2 per year"], [3, 5]),
        (
            ["20230731", "20230732", "20230801", "20230802", "20230803"],
            [20230731, 20230732, 20230801, 20230802, 20230803],
        ),
        (["12%", "(3%)", "(4)%"], [12, -3, -4]),
        (["12", "(3)", "5"], [12, -3, 5]),
        (["5.10 CR", "7", "8.20 DR"], [-5.1, 7, 8.2]),
        (["950", "1.1K", "3M", "2bn", "1.5m", "4 B"], [950, 1100, 3e6, 2e9, 1.5e6, 4e9]),
        (["80", "1.2k", "45k", "300k", "1.5m", "12m"], [80, 1200, 45e3, 3e5, 1.5e6, 12e6]),
        (["1.2B", "3.5B", "800M"], [1.2e9, 3.5e9, 8e8]),
        (["$5m", "($1.2m)", "$2 billion"], [5e6, -1.2e6, 2e9]),
        (["1,2 Mio. €", "300 k€", "900 €"], [1.2e6, 3e5, 900]),
        (["1.2 K", "3.4 K", "950", "300"], [1200, 3400, 950, 300]),
        (["5 m", "7 m", "12 m", "8"], [5, 7, 12, 8]),
        (["5M", "10M", "7"], [5, 10, 7]),
        (["300 K", "290 K", "280"], [300, 290, 280]),
        (["2700K", "4000K"], [2700, 4000]),
        (["673 sq. ft.", "1,458.5 sq ft", "900 SqFt"], [673, 1458.5, 900]),
        (["6.5 l/100km", "7 l/100km"], [6.5, 7]),
        (["120", "340", "(1)", "560", "(2)"], [120, 340, GAP, 560, GAP]),
        (["45 min", "30 min"], [45, 30]),
        (["45 min", "2 h", "1h 5m", "2 hours and 1 second"], [2700, 7200, 3900, 7201]),
        (["0 days 01:00:00.5", "-1 days +23:00:00", "NaT"], [HOUR + 0.5, -HOUR, GAP]),
        (["1 day, 2:00:00", "2:00:00", "1.03:00:00"], [26 * HOUR, 2 * HOUR, 27 * HOUR]),
        (["PT1H30M", "P1DT0.5S", "-PT5S"], [5400, DAY + 0.5, -5]),
        (["12:30", "39:15"], [12.5 * HOUR, 39.25 * HOUR]),
        (["12:30", "59:30", "1:02:10"], [750, 3570, 3730]),
        (["1:23.4", "59.8"], [83.4, 59.8]),
    ],
)
def test_amounts_and_durations_are_numbers(cells, meant):
    dataset = learn(cells)
    assert (dataset.schema.inputs[0].kind, values(dataset)) == ("number", meant)
    assert [ask(dataset, cell) for cell in cells] == meant


@pytest.mark.parametrize(
    "cells",
    [
        ["5K", "10K", "15K", "Marathon"],
        ["12A", "12B", "3K", "14M"],
        ["1M", "3M", "1Y"],
        ["(1)", "(2)", "(3)"],
        ["(1) Yes", "(2) No"],
        ["(10) Yes", "(20) No"],
        ["(1999)", "(2004)"],
        ["R12", "R13", "USD14"],
        ["R10.13", "R73.03"],
        ["1", "2+", "2", "2-", "3", "3-"],
        ["50-", "55-", "60-"],
        ["10-20", "20-30"],
        ["10:30-11:30", "11:30-12:30"],
        ["16:9", "4:3", "16:10"],
        ["(555) 123-4567", "555-123-4568"],
        ["1st floor", "2nd floor"],
        ["2.3k", "1.1k", "766m", "150m"],
        ["100m", "400m", "5k", "10k"],
        ["20B", "31B", "14K", "7K"],
        ["2010-11", "2011-12", "2012-13", "2013-14", "2009-10"],
        ["1234567890123456789", "1234567890123456790", "1234567890123456791"],
    ],
)
def test_what_only_looks_like_an_amount_or_a_time_is_a_category(cells):
    assert sorted(learn(cells).schema.find("c").categories) == sorted(cells)


def test_a_factor_is_read_at_prediction_only_where_it_is_sure():
    plain, metres = learn([950, 300]), learn(["5 m", "7 m"])
    assert [ask(plain, cell) for cell in ("1.2k", "2M", "(5)", "2 m")] == [1200, 2e6, -5, None]
    assert [ask(metres, cell) for cell in ("2M", "2k", "2 km")] == [2, None, None]


def test_a_form_that_was_a_gap_in_training_is_a_gap_at_prediction():
    dataset = learn(["673", "854", "900 - 1100", "1000", "(1)", "1200"])
    assert [ask(dataset, cell) for cell in ("1,300-1,450", "(2)", "big")] == [GAP, GAP, None]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["00:00", "9:30", "15:00:00.0"], None),
        (["12:00 AM", "9.30 a.m.", "3pm"], None),
        (["24:00", "9h30", "15:00:00+02"], None),
        (["0 Uhr", "9.30 Uhr", "15 Uhr"], None),
        (["00:00 CET", "9:30 AM PST", "15:00 CEST"], None),
        ([0, 930, 1500], "time"),
        (["000000", "093000", "150000"], "time"),
        ([0, 9.5 / 24, 0.625], "time"),
        ([0, 9.5, 15], "time"),
        (["2024-01-31", "2024-01-31 09:30", "2024-02-29T15:00"], "time"),
    ],
)
def test_times_of_day_are_seconds_since_midnight(cells, kind):
    dataset = learn(cells, kind)
    assert (dataset.schema.inputs[0].kind, values(dataset)) == ("time", [0, 9.5 * HOUR, 15 * HOUR])
    assert [ask(dataset, cell) for cell in (cells[1], "3 PM", "25:00")] == [34_200, 54_000, None]


@pytest.mark.parametrize(
    "cell",
    [
        *("20230731T120000", "20230731T1400+0200", "20230731 120000", "2023-07-31 12:00:00 UTC"),
        *("31JUL2023:12:00:00", "31-JUL-23 12.00.00.000000 PM", "31/Jul/2023:12:00:00 +0000"),
        *("Mon Jul 31 12:00:00 2023", "July 31, 2023 at 12 p.m.", "2023年7月31日 12:00"),
        *("20230731T12", "2023-07-31T12"),
        *(45138.5, "45138,5", 1690804800000, "1690804800", 1690804800 * 10**9, 202307311200),
    ],
)
def test_a_date_is_read_as_programs_write_it(cell):
    noon, counted = JULY_31 + DAY / 2, str(cell)[-1].isdigit() and str(cell)[:5].isdigit()
    assert learn([cell, "2020-01-01"], "date" if counted else None).table.values[0, 0] == noon
    assert ask(learn(["2023-01-01", "2023-12-01"]), cell) == noon


@pytest.mark.parametrize("spelling", ["%Y%m%d", "%Y%m%d%H%M%S", "%G-W%V-%u"])
def test_a_column_of_compact_dates_is_one_of_dates(spelling):
    days = [JULY_31 + day * DAY for day in range(0, 200, 40)]
    cells = [datetime.fromtimestamp(day, UTC).strftime(spelling) for day in days]
    assert values(learn(cells)) == days


def test_compact_dates_stay_numbers_for_a_model_that_took_them_so():
    cells = list(range(20230701, 20230709))
    assert ask(learn(cells), 20230731) == JULY_31
    assert values(learn(cells, live=learn(cells, "number").schema)) == cells


def test_milliseconds_near_1970_are_read_and_other_numbers_refused():
    dataset = learn(["1960-01-01", "1985-01-01"])
    days = [-4000, -1, 0, 10, 365, 2330]
    assert [ask(dataset, day * DAY * 1000) for day in days] == [day * DAY for day in days]
    assert [ask(dataset, cell) for cell in (5, 20241301, True)] == [None] * 3


@pytest.mark.parametrize("media_type", [XLSX, PARQUET])
def test_times_and_durations_of_a_typed_file_answer_like_their_text(service, media_type):
    rows = [
        {"at": time(hour, 30), "took": timedelta(minutes=hour * 7 % 11), "y": hour / 2}
        for hour in range(24)
    ]
    model = service.train(FORMATS[media_type](rows), media_type=media_type, target="y")
    assert model.feature("at")["type"] == "time"
    typed = service.predict(model, FORMATS[media_type](rows[:2]), media_type=media_type)
    spelled = [{"at": "12:30 AM", "took": "PT0S"}, {"at": "1:30", "took": "0 days 00:07:00"}]
    assert service.predict(model, spelled)["predictions"] == pytest.approx(typed["predictions"])


def test_codes_of_19_digits_stay_apart_in_every_format(service):
    codes = [1234567890123456789 + step for step in range(3)]
    rows = [{"c": code, "y": "abc"[step]} for step, code in enumerate(codes)] * 4
    decimals = pa.Table.from_pylist([row | {"c": Decimal(row["c"])} for row in rows])
    for table in (rows, as_csv(rows), as_parquet(rows), as_parquet(decimals)):
        model = service.train(table, target="y")
        assert model.feature()["categories"] == list(map(str, codes))
    assert service.predict(model, [[code] for code in codes])["predictions"] == ["a", "b", "c"]
    assert service.labels(codes * 3)["classes"] == codes


def test_typed_text_has_the_marks_of_the_training_file_and_a_json_number_has_none(service):
    file = "c;other;y\n" + "".join(f"{1 + i % 3}.{100 + i};0,5;{i % 2}\n" for i in range(12))
    model = service.train(file, target="y")
    typed, number, small = (service.predict(model, {"c": c}) for c in ("1.500", 1500, 1.5))
    assert typed == number != small


def test_an_example_can_be_typed_back():
    dataset = learn(["2,196", "0,5", "1.234,5"])
    assert ask(dataset, str(dataset.schema.inputs[0].example)) == 2.2


@pytest.mark.parametrize(
    ("cells", "gaps", "asked"),
    [
        (["1", "2", "0.0"], [0], 0),
        (["1 kg", "2 kg", "-1 kg"], [-1], "-1"),
        (["1", "2", "refused"], ["Refused"], "REFUSED"),
        (["a", "b", "unknown"], ["unknown"], "Unknown"),
        (["2024-01-31", "2024-02-01", "9999-12-31"], ["9999-12-31"], "9999-12-31T00:00:00"),
    ],
)
def test_gaps_serves_a_column_of_any_type(cells, gaps, asked):
    dataset = learn(cells, gaps={"c": gaps})
    assert np.isnan(dataset.table.values[:3, 0]).tolist() == [False, False, True]
    assert ask(dataset, asked) == GAP


def test_a_cap_on_the_target_is_kept_and_named(service):
    model = service.labels([min(7.5 * step, 500) for step in range(80)])
    assert (model["rows"], model.warning("capped_target")["count"]) == (80, 13)
    assert not service.labels([7.5 * step for step in range(80)]).warning("capped_target")


def test_bad_cells_become_gaps_on_request(service, model, homes):
    bad = [{"income": "lots"}, {"built": "soon"}, {"rooms": [1]}]
    rows = [homes[0] | cells for cells in bad]
    assert "`bad_cells`" in service.predict(model, rows[:2], 422)["detail"]
    reply = service.predict(model, rows, bad_cells="gap")
    blank = service.predict(model, [homes[0] | dict.fromkeys(cells) for cells in bad])
    assert np.allclose(reply["probabilities"], blank["probabilities"])
    named = {(each["code"], each["column"], each["count"]) for each in reply["warnings"]}
    assert {("bad_cells", name, 1) for name in ("income", "built", "rooms")} <= named
    assert service.evaluate(model, as_csv(rows[:2]), bad_cells="gap")["rows"] == 2


PIECES = [*"0159()-+.,:' /$%kMhdPT", "00", "30", "2023", "jan", " days ", "pm", "e308", "٣", "万"]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=1, max_size=4),
    st.sampled_from([None, "number", "date", "time"]),
)
def test_any_cells_are_refused_or_read_alike_in_training_and_prediction(cells, kind):
    try:
        dataset = learn(cells, kind)
    except BadInput:
        return
    table, _ = tables.read_for_prediction(
        dataset.schema, tables.from_columns({"c": cells * 2, "other": [5, 6] * len(cells)})
    )
    np.testing.assert_array_equal(table.values, dataset.table.values)
    assert not np.isinf(table.values).any()
