"""No real row, value or feature is lost to a guess."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from tests.app.tables.saving import as_csv, as_parquet, as_workbook
from tests.app.tables.test_cells import ask, learn, values

FAST = {"target": "y", "preset": "fast", "network": {}}
THIS_YEAR = datetime.now(UTC).year


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def file_of(**columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return as_csv([dict(zip(columns, row, strict=True)) for row in rows])


def look(service, file, **options):
    return service.send("/columns", file, **options).json()


def with_effects(rng, ids, rows=600):
    """A table whose target is each id's own effect."""
    which = rng.integers(len(ids), size=rows)
    effects = 10 * rng.normal(size=len(ids))
    y = effects[which] + rng.normal(0, 0.5, rows)
    return file_of(c=np.array(ids)[which], x=rng.normal(size=rows), y=y), effects


def test_a_quantity_that_is_named_like_an_id_keeps_its_size(service, rng):
    months = 2 * rng.integers(0, 150, 600)
    model = service.train(
        file_of(months_as_customer=months, y=months / 2 + rng.random(600)), **FAST
    )
    reply = service.predict(model, [[10], [11], [150], [151], [281]])
    assert reply["predictions"] == pytest.approx([5, 5.5, 75, 75.5, 140.5], abs=4)
    assert not reply["warnings"]


def test_copies_of_rows_do_not_make_an_id_of_an_amount(service, rng):
    spend = 2 * np.minimum(rng.lognormal(4, 1.3, 1800).astype(int), 700)
    y = rng.random(1800) < np.where(spend > 400, 0.85, 0.2)
    rows = np.r_[:1800, :180]
    model = service.train(file_of(spend=spend[rows], x=rng.random(1800)[rows], y=y[rows]), **FAST)
    asked = [[amount, 0.5] for amount in (800, 801, 866, 867)]
    assert min(yes for _, yes in service.predict(model, asked)["probabilities"]) > 0.65
    assert model["codes"] == []


def test_a_new_value_of_a_numeric_id_keeps_its_size_and_is_pointed_out(service, rng):
    account = 5000 + 2 * rng.integers(0, 100, 1200)
    y = rng.normal(0, 5, 200)[account - 5000] + account / 2
    model = service.train(file_of(account=account, y=y), **FAST)
    reply = service.predict(model, [[5011], [5189], [5010]])
    assert reply["predictions"][:2] == pytest.approx([2505.5, 2594.5], abs=10)
    assert reply.warning("unseen_category")["count"] == 2
    assert not service.predict(model, [[5010]])["warnings"]


@pytest.mark.parametrize(
    "ids",
    [
        [f"0015g{case}{number:03}" for case in ("aB", "Ab") for number in range(20)],
        [f"{code}.{end}" for code in range(250, 260) for end in ("1", "10", "2", "20")],
    ],
    ids=["case", "final zero"],
)
def test_two_spellings_of_an_id_stay_apart(service, rng, ids):
    file, effects = with_effects(rng, ids)
    model = service.train(file, **FAST)
    assert (model.feature()["distinct"], model["metrics"]["r2"] > 0.97) == (40, True)
    asked = file_of(c=ids, x=[0] * 40)
    assert service.predict(model, asked)["predictions"] == pytest.approx(effects, abs=3)


def test_a_price_that_is_written_in_two_ways_is_a_number(service, rng):
    cells = rng.choice(["2.5", "2.50", "3.2", "3.20", "9.99"], 600)
    model = service.train(file_of(c=cells, y=cells.astype(float) + rng.random(600)), **FAST)
    assert model.feature()["type"] == "number"


def test_a_value_falls_back_to_the_only_category_that_is_like_it():
    dataset = learn(["02441", "00017", "017", "aB1", "Ab1", "Cd2"])
    code = dataset.schema.inputs[0].categories.index
    like = [ask(dataset, cell) for cell in (2441, "2441", "2441.0", "CD2")]
    assert like == [code("02441")] * 3 + [code("Cd2")]
    assert [ask(dataset, cell) for cell in (17, "AB1")] == [-1, -1]


@pytest.mark.parametrize("pile", [-999, -200, 99.99, 9999])
def test_no_value_of_a_feature_is_taken_for_missing(pile):
    cells = [0.99, 2.99, 4.99, 5.5, 7, 9.99, pile, pile]
    assert values(learn(cells)) == cells


@pytest.mark.parametrize(
    ("rest", "pile"), [([5, 9, 12, 15, 19, 25.5], 99), ([74.5, 80, 93, 99.5, 105, 110], -100)]
)
def test_a_lesser_pile_in_a_target_is_real(service, rest, pile):
    assert service.labels([*rest, *[pile] * 4])["rows"] == 10


@pytest.mark.parametrize("marker", [-200, -999, 9999])
def test_a_pile_at_a_classic_marker_is_asked_about_once(service, name, marker):
    rows = [{"c": at % 5, "y": y} for at, y in enumerate([0.4, 1.5, 3.1, 7.9, marker, marker])]
    problem = service.train(rows, 422, target="y")
    assert problem.place == ("ambiguous_target", None, "y")
    assert problem["choices"] == [{"gaps": {"y": [marker]}}, {"gaps": {"y": []}}]
    assert f'{{"y": [{marker}]}}' in problem["detail"]
    for choice, kept in zip(problem["choices"], (4, 6), strict=True):
        model = service.train(rows, target="y", name=name, promote=True, **choice)
        assert model["rows"] == service.evaluate(model, rows)["rows"] == kept
        assert service.train(as_csv(rows), target="y", name=name)["rows"] == kept


def test_a_title_alone_keeps_its_row_and_earns_a_warning(service):
    file = "product,price,y\nBrite,3.5,20\nBrite Total,4.5,31\nDent,2.5,9\nTotal,70,800\n"
    model = service.train(file, target="y")
    assert (model["rows"], model.warning("doubtful_total")["count"]) == (4, 2)


def test_a_total_adds_up_within_rounding(service):
    assert look(service, "part,share\na,33.4\nb,33.2\nc,33.3\nTotal,100.0\n")["rows"] == 3
    assert look(service, "part,share\na,33\nb,34\nc,32\nTotal,110\n")["rows"] == 4


@pytest.mark.parametrize(
    "lines",
    [
        ["le colis est cassé", "ma note est bonne", "une commande est là", "le colis est bon"],
        ["le colis est cassé; ma commande", "bon, et vite", "a | b"],
    ],
)
def test_every_line_of_a_lone_text_column_is_answered(service, lines):
    rows = [{"note": f"le colis {at} est bien arrivé hier soir", "y": at % 2} for at in range(8)]
    reply = service.predict(service.train(rows, target="y"), "\n".join(["note", *lines]))
    assert len(reply["predictions"]) == len(lines)


def test_a_first_row_of_gaps_or_new_words_is_answered(service):
    numbers = service.train("a,b,y\n1,5,0\n2,3,1\n4,4,0\n", target="y")
    assert len(service.predict(numbers, "a,b\n-,-\n1,2\n3,4\n")["predictions"]) == 3
    unnamed = service.train([["red", "s"], ["blue", "m"]] * 3, y=[0, 1] * 3)
    assert len(service.predict(unnamed, "pink,xl\nred,s\n")["predictions"]) == 2


def test_the_time_is_no_row_counter(service):
    rows = [{"t": t, "x": t * 7 % 5, "y": t / 2} for t in range(30)]
    assert service.train(rows, target="y", time="t").feature("t")["type"] == "number"


@pytest.mark.parametrize(
    ("years", "first", "last"),
    [(range(-85, -30), -85, -31), (range(-95, -20), -95, -21), (range(-5, 8), -5, 7)],
)
def test_a_year_of_two_digits_is_never_decades_ahead(years, first, last):
    dataset = learn([f"12/14/{(THIS_YEAR + year) % 100:02}" for year in years])
    read = dataset.table.values[: len(years), 0].astype("M8[s]").astype("M8[Y]").astype(int) + 1970
    assert (read.min(), read.max()) == (THIS_YEAR + first, THIS_YEAR + last)


@pytest.mark.parametrize(("later", "spread"), [("warranty_until", 0), ("Garantie", 365)])
def test_the_time_is_the_date_of_the_row_and_not_one_that_follows(service, rng, later, spread):
    days = [date(2023, 6, 1) + timedelta(int(day)) for day in rng.integers(0, 365, 200)]
    ends = [day + timedelta(700 + int(rng.integers(spread + 1))) for day in days]
    file = file_of(**{later: ends}, order_date=days, y=rng.random(200))
    assert service.train(file, **FAST)["metrics"]["split_column"] == "order_date"


def test_names_that_differ_by_case_are_two_columns(service, rng):
    b, big = rng.normal(size=(2, 200))
    model = service.train(file_of(b=b, B=big, y=b - big), **FAST)
    rows = [{"B": 1, "b": -1}, {"b": 1, "B": -1}]
    for table in rows, as_csv(rows):
        assert service.predict(model, table)["predictions"] == pytest.approx([-2, 2], abs=0.5)
    assert service.predict(model, {"b": 1}, 422).place == ("missing_column", None, "B")


def test_repeated_names_are_numbered_as_pandas_does(service):
    names, row = ["Region", "Region", "Region.1", "y"], ["a", "b", "c", 1]
    files = [
        "Region,Region,Region.1,y\na,b,c,1\n",
        as_workbook([names, row]),
        as_parquet(pa.table([[cell] for cell in row], names=names)),
    ]
    for found in (look(service, file) for file in files):
        assert found["columns"] == ["Region", "Region.2", "Region.1", "y"]
        assert found["first_rows"] == [["a", "b", "c", "1"]]


def test_a_comma_at_the_end_of_a_quoted_header_is_no_column(service):
    file = '"id","y","mean radius",\n900,M,1.5\n901,B,2.5\n902,M,0.5\n'
    assert look(service, file)["columns"] == ["id", "y", "mean radius"]


def test_a_file_may_have_conventions_of_its_own_and_json_may_not(service):
    rows = [{"n": 300 * k + 0.5, "d": f"{13 + k}/0{1 + k}/2024", "y": k / 2} for k in range(9)]
    model = service.train(rows, target="y")
    meant = service.predict(model, [[1234, "2024-02-03"], [2.5, "2024-02-13"]])
    reply = service.predict(model, "n;d\n1.234;02/03/2024\n2,5;02/13/2024\n")
    assert reply["predictions"] == meant["predictions"]
    assert [(each["code"], each["column"]) for each in reply["warnings"]] == [
        ("other_convention", "n"),
        ("other_convention", "d"),
    ]
    batch = service.predict(model, [["1.234", "02/03/2024"], ["2,5", None]])
    alone = service.predict(model, [[1.234, "2024-03-02"]])
    assert batch["predictions"][:1] == pytest.approx(alone["predictions"])
