"""The exported graph, run by ONNX Runtime, against `core.predict`."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import core
from app.errors import BadInput
from app.onnx import export
from app.tables.schema import Feature
from core.table import UNSEEN, Key
from tests.core.tables import fit, mixed, numbers, reviews, shops

CATEGORIES = {"colour": ["red", "grün", "blue", "7"], "member": ["no", "yes"]}
TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


def run(model, table, classes=None, categories=CATEGORIES, gaps=()):
    features = [
        Feature(c.name, c.kind, categories=tuple(categories.get(c.name, ())), gaps=gaps)
        for c in table.columns
    ]
    data = export(model, features, classes)
    onnx.checker.check_model(data, full_check=True)
    session = onnxruntime.InferenceSession(data)
    inputs, feed = session.get_inputs(), {}
    for declared, column, cells in zip(
        inputs, table.columns, np.hsplit(table.values, len(inputs)), strict=False
    ):
        if column.kind == "category":
            strings = np.array([*categories[column.name], "", "never seen"], object)
            feed[declared.name] = strings[np.nan_to_num(cells, nan=-2).astype(int)]
        else:
            feed[declared.name] = cells.astype(TYPES[declared.type])
    outputs = [output.name for output in session.get_outputs()]
    return list(feed), dict(zip(outputs, session.run(None, feed), strict=True))


def unusual_rows():
    table, _ = mixed(200, seed=1)
    table.values[:3] = [[150, -1, -5, 0, -1], [np.nan] * 5, [-1e30, 0, 1e30, 0, 0]]
    return table


@pytest.mark.parametrize(
    "classes", [["no", "yes"], [False, True], [3, 10, 2**40], [0.5, 1, 2]], ids=str
)
@pytest.mark.parametrize(
    ("preset", "network"),
    [
        ("fast", {}),
        ("fast", {"hidden": []}),
        ("textbook", {"activation": "tanh", "epochs": 50}),
        ("textbook", {"activation": "sigmoid", "loss": "squared_error", "epochs": 50}),
    ],
    ids=str,
)
def test_classes_match(classes, preset, network):
    model, _ = fit(*mixed(300, len(classes)), preset, network)
    table = unusual_rows()
    names, outputs = run(model, table, classes)
    expected = core.predict(model, table)
    assert names == [column.name for column in table.columns]
    assert_allclose(outputs["probabilities"], expected.probabilities, atol=1e-4)
    assert outputs["predictions"].tolist() == [classes[k] for k in expected.values]


def test_numbers_match_also_past_the_training_range():
    model, _ = fit(*mixed(300), "balanced")
    _, outputs = run(model, unusual_rows())
    assert list(outputs) == ["predictions"]
    assert_allclose(outputs["predictions"], core.predict(model, unusual_rows()).values, atol=1e-4)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (100, 1.7e9), (1e-60, 0), (1e60, 0)])
def test_a_table_of_numbers_is_one_matrix_precise_enough_for_its_units(unit, offset):
    x = np.random.default_rng(0).random((200, 2))
    table = numbers(x * unit + offset)
    model, _ = fit(table, core.Target(x.sum(axis=1)))
    names, outputs = run(model, table)
    assert names == ["X"]
    assert_allclose(outputs["predictions"], core.predict(model, table).values, atol=1e-4)


@pytest.mark.parametrize("classes", [0, 2])
def test_known_and_new_ids_each_get_the_answer_of_their_own_model(classes):
    table, target = mixed(300, classes)
    table.values[:, 3] = ids = 10.0**9 + np.arange(300) // 5
    model, _ = fit(table, replace(target, ids=Key("noise", ids)))
    table.values[:6, 3] = [10**9, 10**9 + 59, 10**9 + 60, 10**9 + 0.5, 0, np.nan]
    _, outputs = run(model, table)
    answers = outputs["probabilities" if classes else "predictions"]
    assert_allclose(answers, core.predict(model, table).scores, atol=1e-4)


def test_columns_may_be_named_like_parts_of_the_graph():
    names = "predictions", "predictions_", "Cast_1", "constant_0"
    columns = tuple(core.Column(name, "category", 2) for name in names)
    table = core.Table(columns, np.random.default_rng(0).integers(0, 2, (60, 4)).astype(float))
    model, _ = fit(table, core.Target(table.values @ [1, 2, 3, 4]))
    inputs, outputs = run(model, table, categories={name: ["a", "b"] for name in names})
    assert inputs == ["predictions__", *names[1:]]
    assert_allclose(outputs["predictions"], core.predict(model, table).values, atol=1e-4)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie"])
def test_ids_codes_links_and_exposure_match(loss):
    table, target = shops(1500)
    model, _ = fit(table, target, network={"loss": loss})
    assert len(model.encoding.lookups) > 2
    table.values[:3, :3] = [[-1, 5, 9], [np.nan, np.nan, -9], [0, 10**9 + 0.5, 0]]
    _, outputs = run(model, table, categories={"shop": [f"s{k}" for k in range(60)]})
    assert_allclose(outputs["predictions"], core.predict(model, table).values, 1e-4, 1e-4)


def test_dates_and_times_are_given_as_seconds():
    rng = np.random.default_rng(0)
    cells = np.c_[rng.uniform(-3e9, 5e9, 2000), rng.uniform(0, 86_400, 2000)]
    days = cells[:, 0].astype("datetime64[s]").astype("datetime64[D]").astype("U10")
    table = core.Table((core.Column("day", "date"), core.Column("at", "time")), cells)
    model, _ = fit(
        table,
        core.Target(
            cells[:, 0] // 86_400 % 7 + cells[:, 1] / 1e4 + 9 * np.char.endswith(days, "1")
        ),
    )
    assert any(lookup.holiday for lookup in model.encoding.lookups)
    cells[:3] = [[np.nan, np.nan], [1e15, 0], [-1, 86_399]]
    _, outputs = run(model, table)
    assert_allclose(outputs["predictions"], core.predict(model, table).values, atol=1e-4)


def test_a_number_that_marks_a_gap_is_one():
    model, _ = fit(*mixed(300))
    table, _ = mixed(20, seed=1)
    table.values[:5, 2] = np.nan
    expected = core.predict(model, table).values
    table.values[:5, 2] = -99.9
    assert_allclose(run(model, table, gaps=(-99.9,))[1]["predictions"], expected, atol=1e-4)


def test_a_category_that_means_missing_is_a_gap():
    table, target = mixed(200)
    table.values[:50, 1] = np.nan
    model = fit(table, target)[0]
    expected = core.predict(model, table).values
    table.values[:50, 1] = UNSEEN
    answers = run(model, table, gaps=("never seen",))[1]["predictions"]
    assert_allclose(answers, expected, atol=1e-4)


def test_a_text_column_is_refused_by_name():
    table, target = reviews(60)
    with pytest.raises(BadInput, match="'review'"):
        run(fit(table, target)[0], table)
