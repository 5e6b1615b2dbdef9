"""One table, in each form that Python holds it in, gives one model and one set of answers."""

import io
import json
import math
import sys
import warnings
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import moonfit
from moonfit.cells import cells
from tests.server import PENGUINS

pytestmark = pytest.mark.filterwarnings("ignore::moonfit.ServiceWarning")

QUICK = {"preset": "textbook", "network": {"epochs": 40}}
SALES = QUICK | {"types": {"remark": "text"}}  # which would be left out, as it does not help
TYPES = {
    "day": "date",
    "zoned": "date",
    "shop": "category",
    "plan": "category",
    "visits": "number",
    "member": "category",
    "price": "number",
    "opens": "time",
    "took": "number",
    "card": "category",
    "remark": "text",
}


def sales(count=60):
    rng = np.random.default_rng(0)
    hours = pd.to_timedelta(rng.integers(0, 9000, (2, count)).ravel(), "h")
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + hours[:count],
            "zoned": pd.Timestamp("2024-01-01", tz="Asia/Kolkata") + hours[count:],
            "shop": pd.Categorical(rng.choice([10, 20, 35], count)),
            "plan": rng.choice(["gold", "básico"], count),
            "visits": pd.array(rng.integers(0, 9, count), "Int64"),
            "member": pd.array(rng.random(count) < 0.5, "boolean"),
            "price": rng.normal(50, 10, count).astype("float32"),
            "opens": [time(hour, 30) for hour in rng.integers(0, 24, count)],
            "took": pd.to_timedelta(rng.integers(1, 10**6, count), "ms"),
            "card": pd.array(10**18 + rng.integers(0, 3, count), "Int64"),
            "remark": [" ".join(rng.choice(["it", "came", "so", "late"], 7)) for _ in range(count)],
        },
        index=rng.choice(list("abc"), count),
    )
    sold = frame["price"] > 50
    return frame.mask(np.arange(count)[:, None] == [3] * frame.shape[1]).assign(sold=sold)


@pytest.fixture
def without_pyarrow(monkeypatch):
    return lambda: monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)


@pytest.fixture(scope="module")
def report(service):
    return service.train(sales(), target="sold", **SALES)


@pytest.fixture(scope="module")
def answers(service, report):
    return service.predict(report.model, sales())


@pytest.fixture(scope="module")
def prices(service):
    return service.train(sales(), target="price", **QUICK).model


def test_a_frame_keeps_its_types(service, report):
    previewed = service.columns(sales().drop(columns="sold"))
    assert {each["name"]: each["type"] for each in previewed.features} == TYPES
    assert {each["name"]: each["type"] for each in report.features} == TYPES
    assert (report.rows, report.classes) == (60, [False, True])
    assert sorted(report.features[-2]["categories"]) == [str(10**18 + at) for at in range(3)]


@pytest.mark.parametrize("parquet", [True, False])
def test_a_row_that_looks_like_a_total_is_answered(service, report, parquet, without_pyarrow):
    if not parquet:
        without_pyarrow()
    rows = sales()[4:7].assign(plan=["gold", "gold", "Total"], visits=[1, 2, 3], price=[4, 5, 9])
    assert len(service.predict(report.model, rows.assign(took=0, card=0))) == 3


def test_a_frame_gets_a_frame_with_its_index_and_labels_of_their_own_type(report, answers):
    assert list(answers) == ["prediction", "probability_false", "probability_true"]
    assert answers.index.equals(sales().index)
    assert answers["prediction"].dtype == bool
    assert (answers["prediction"] == (answers["probability_true"] > 0.5)).all()
    assert (answers.attrs["model"], answers.attrs["version"]) == (report.model, 1)


def test_pandas_without_pyarrow_gives_the_same_model(service, report, answers, without_pyarrow):
    without_pyarrow()
    again = service.train(sales(), target="sold", **SALES)
    assert (again.features, again.metrics) == (report.features, report.metrics)
    pd.testing.assert_frame_equal(service.predict(again.model, sales()), answers)


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def polars(frame):
    return pl.from_pandas(frame.astype({"shop": "Int64"})).with_columns(
        pl.col("shop").cast(pl.String).cast(pl.Categorical)
    )


@pytest.mark.parametrize("convert", [arrow, polars])
def test_other_frames_give_the_same_model_and_get_their_own_kind(service, answers, convert):
    rows = convert(sales().drop(columns="sold"))
    model = service.train(rows, sales()["sold"], **SALES).model
    got = service.predict(model, rows, keep="plan")
    assert type(got) is type(rows)
    assert got["plan"].equals(rows["plan"])
    assert np.array_equal(got["probability_true"], answers["probability_true"])
    assert service.predict(model, rows[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.astype({"card": object}).to_records(index=False),
        lambda frame: frame.drop(columns="sold").to_numpy(),
        lambda frame: frame.drop(columns="sold").itertuples(index=False),
        lambda frame: io.StringIO(frame.astype({"price": float}).to_csv(index=False)),
        lambda frame: io.BytesIO(frame.to_parquet()),
    ],
    ids=["records", "columns", "structured", "objects", "tuples", "text file", "binary file"],
)
def test_rows_in_any_other_form_get_the_same_answers(service, report, answers, convert):
    reply = service.predict(report.model, convert(sales()))
    assert np.allclose(np.array(reply.probabilities)[:, 1], answers["probability_true"], atol=1e-6)


def test_one_record_and_a_path(service, report, answers):
    for record in (sales().iloc[0], sales().iloc[0].to_dict()):
        assert service.predict(report.model, record).predictions == [answers["prediction"].iloc[0]]
    assert service.columns(PENGUINS).rows == service.columns(str(PENGUINS)).rows == 344


def test_kept_columns_and_intervals_stand_beside_the_predictions(service, prices):
    got = service.predict(prices, sales(), keep=["shop", "zoned"], coverage=0.8, quantiles=[0.5])
    assert list(got) == ["shop", "zoned", "prediction", "low", "high", "quantile_0.5"]
    pd.testing.assert_frame_equal(got[["shop", "zoned"]], sales()[["shop", "zoned"]])
    assert (got["low"] < got["high"]).all()


@pytest.mark.parametrize("convert", [pd.DataFrame, arrow, polars])
def test_a_scored_frame_can_be_scored_again(service, prices, convert):
    scored = convert(sales().assign(prediction=0, prediction_=1))
    with service.predict_file(prices, scored, keep="*") as pieces:
        header = b"".join(pieces).decode().splitlines()[0].split(",")
    got = service.predict(prices, scored, keep="*")
    assert header == ["row", *sales(), "prediction__", "prediction_", "prediction"]
    assert header[1:] == list(getattr(got, "column_names", got.columns))
    assert np.all(np.array(got["prediction"]) > 1)


def test_a_frames_answer_is_the_services_csv(service, prices):
    options = {"coverage": 0.8, "quantiles": np.array([0.1, 0.95]), "explain": True}
    with service.predict_file(prices, sales(), **options) as pieces:
        csv = pd.read_csv(io.BytesIO(b"".join(pieces))).drop(columns="row")
    got = service.predict(prices, sales(), **options)
    pd.testing.assert_frame_equal(got.reset_index(drop=True), csv)


def test_a_label_that_is_not_text_can_be_the_positive_one(service):
    report = service.train(sales(), target="sold", positive=np.False_, **QUICK)
    assert "speak of the class False." in str(report)
    assert not service.predict(report.model, sales(), threshold=1e-9)["prediction"].any()


@pytest.mark.filterwarnings("error")
def test_an_empty_frame_gets_an_empty_answer(service, report, answers):
    pd.testing.assert_frame_equal(service.predict(report.model, sales()[:0]), answers[:0])


@pytest.mark.parametrize("parquet", [True, False])
def test_names_need_not_be_text_and_large_labels_stay_whole(service, parquet, without_pyarrow):
    if not parquet:
        without_pyarrow()
    frame = pd.DataFrame({0: np.linspace(-1, 1, 40), (1, "b"): ["on", "off"] * 20})
    frame[2] = 2**57 + (frame[0] > 0).astype("int64")
    model = service.train(frame, target=2, **QUICK).model
    assert (
        service.predict(model, frame.iloc[[0, -1]])["prediction"].tolist()
        == frame[2].iloc[[0, -1]].tolist()
    )


@pytest.mark.parametrize("parquet", [True, False])
def test_an_infinity_is_refused_by_its_place(service, report, parquet, without_pyarrow):
    if not parquet:
        without_pyarrow()
    with pytest.raises(moonfit.Error) as refusal:
        service.predict(report.model, sales()[:2].assign(price=[1, -math.inf]))
    assert (refusal.value.row, refusal.value.column) == (2, "price")


def test_arrays_with_labels_and_test_rows(service):
    X = np.linspace(-1, 1, 40)[:, None]
    report = service.train(X, (X > 0).astype(np.int8), X_test=X[[0, -1]], **QUICK)
    assert report.predictions == [0, 1]
    assert service.evaluate(report.model, X, np.where(X > 0, 1, 0)).metrics["accuracy"] > 0.9


def test_labels_beside_a_frame_replace_none_of_its_columns(service):
    frame = pd.DataFrame({"y": np.linspace(-1, 1, 40)})
    report = service.train(frame, pd.Series(pd.Categorical([1.5] * 20 + [2.5] * 20)), **QUICK)
    assert ([each["name"] for each in report.features], report.classes) == (["y"], [1.5, 2.5])
    assert service.evaluate(report.model, frame, [1.5] * 20 + [2.5] * 20).metrics["accuracy"] > 0.9
    with pytest.raises(moonfit.Error, match="40 rows and 2 labels"):
        service.evaluate(report.model, frame, [1.5, 2.5])


def test_the_callers_own_options_outweigh_a_categorical(service):
    frame = sales().astype({"plan": "category"})
    report = service.train(frame, target="sold", types={"shop": "number"}, ignore="plan", **QUICK)
    types = {each["name"]: each["type"] for each in report.features}
    assert (types["shop"], types["plan"]) == ("number", "ignored")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array(["2024-03-01T12:00", "NaT"], "M8[s]"), ["2024-03-01T12:00:00", None]),
        (np.array([1500, "NaT"], "m8[ms]"), [1.5, None]),
        (np.ma.array([1.0, 2.0, np.nan], mask=[0, 1, 0]), [1.0, None, None]),
        (pd.Series([2**63 - 1, None], dtype="Int64"), [2**63 - 1, None]),
        (pd.Series([pd.Period("2024-03"), None]), ["2024-03", None]),
        (pd.cut(pd.Series([1, 9]), [0, 5]), ["(0, 5]", None]),
        (pl.Series([date(2024, 3, 1), None]), ["2024-03-01", None]),
        (pa.array([timedelta(minutes=1), None]), [60, None]),
        ([datetime(2024, 3, 1, 12), pd.NaT, pd.NA], ["2024-03-01T12:00:00", None, None]),
        ([Decimal("1.5"), Decimal("NaN"), 10**30, np.True_], [1.5, None, str(10**30), True]),
    ],
)
def test_cells(values, expected):
    assert json.loads(json.dumps(cells(values), allow_nan=False)) == expected


@given(st.lists(st.floats(), min_size=1))
def test_every_float_is_sent_exactly_or_as_a_gap(values):
    for column in (values, np.array(values), pd.Series(values), pl.Series(values)):
        sent = json.loads(json.dumps(cells(column), allow_nan=False))
        assert np.array_equal(np.array(sent, float), values, equal_nan=True)


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_categorical_dates_match_plain_ones_at_any_resolution(service, name, unit):
    days = pd.Series(pd.date_range("2024-01-01", periods=3).repeat(20)).dt.as_unit(unit)
    frame = pd.DataFrame({"day": days.astype("category"), "y": np.arange(60.0) // 20 + 0.5})
    service.train(frame, name=name, target="y", **QUICK)
    for plain in (days[:1].dt.as_unit("us").to_frame("day"), [{"day": date(2024, 1, 1)}]):
        with warnings.catch_warnings(action="error"):  # such as one of an unseen category
            assert len(service.predict(name, plain))


def test_options_too_long_for_a_query_go_in_the_body(service, name):
    rng = np.random.default_rng(0)
    columns = {f"a rather long name, number {at}": rng.integers(0, 2, 30) for at in range(1500)}
    frame = pd.DataFrame(columns).astype("category").assign(y=rng.normal(size=30))
    report = service.train(frame, name=name, target="y", preset="textbook", network={"epochs": 1})
    assert {feature["type"] for feature in report.features} == {"category"}
