"""The target, its weights and its groups."""

import numpy as np
import pytest

from tests.app.tables.saving import as_csv, grid


@pytest.mark.parametrize("classes", [["down", "up"], [False, True], [9, 10], ["10", "9"]])
def test_labels_keep_their_json_type(service, classes):
    model = service.labels(classes[::-1] * 3)
    assert repr(model["classes"]) == repr(classes)
    assert type(service.predict(model, [[1]])["predictions"][0]) is type(classes[0])


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["10", "9.0"], [9, 10]),
        (["TRUE", "false"], [False, True]),
        (["1", "2", "other"], ["1", "2", "other"]),
        (["01", "02"], ["01", "02"]),
        (["NA", "None"], ["NA", "None"]),
        (["0", "1", "NA"], [0, 1]),
        (["Yes", "Yes", "yes ", "no"], ["Yes", "no"]),
        (["9007199254740993", "9007199254740992"], [2**53, 2**53 + 1]),
    ],
)
def test_csv_labels_are_integers_or_booleans_only_if_all_are(service, cells, classes):
    file = as_csv([{"x": index % 5, "y": cell} for index, cell in enumerate(cells * 4)])
    assert repr(service.train(file, target="y")["classes"]) == repr(classes)


@pytest.mark.parametrize("y", [[1, "1", True], [1, True, 0]])
def test_labels_of_mixed_types_are_refused(service, y):
    assert service.labels(y, 422).place == ("mixed_labels", 2, "y")


@pytest.mark.parametrize(
    ("y", "options", "task", "warned"),
    [
        ([0, 1], {}, "classification", False),
        ([1, 2, 3] * 3, {}, "classification", True),
        ([1, 2, 3] * 3, {"task": "regression"}, "regression", False),
        (list(range(21)) * 3, {}, "regression", False),
        (list(range(2, 22, 2)), {}, "regression", False),
        ([0.5, 1.5] * 3, {}, "regression", False),
        ([0.5, 1.5] * 3, {"task": "classification"}, "classification", False),
        ([f"{i}.5" for i in range(30)], {}, "regression", True),
    ],
)
def test_the_task_follows_the_labels(service, y, options, task, warned):
    model = service.labels(y, **options)
    assert (model["task"], bool(model.warning("task_guessed"))) == (task, warned)


@pytest.mark.parametrize("labels", [["a", "b"], [0.5, 1.5]])
def test_a_row_with_no_label_is_left_out_and_counted(service, labels):
    model = service.labels([*labels, None, *labels, " "])
    assert (model["rows"], model.warning("blank_labels")["count"]) == (4, 2)
    assert service.labels([None, None], 422)["code"] == "no_labels"


def test_a_rare_class_is_kept_with_a_warning(service):
    model = service.labels(["a", "b"] * 10 + ["c"])
    assert model["classes"] == ["a", "b", "c"]
    assert "'c'" in model.warning("rare_class")["message"]


def test_one_class_is_refused(service):
    assert service.labels(["a"] * 6, 422)["code"] == "one_class"


def test_a_constant_target_is_predicted_with_a_warning(service):
    model = service.labels([2.5] * 6, X_test=[[3]])
    assert model["predictions"] == pytest.approx([2.5])
    assert model["warnings"]


def test_a_handful_of_rows_is_learned(client):
    rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    reply = client.post("/train", json={"X": rows, "y": [0, 1, 1, 0], "X_test": rows})
    assert reply.json()["predictions"] == [0, 1, 1, 0]


def test_a_model_no_better_than_the_baseline_says_so(service):
    model = service.train([[0], [0], [1], [1]] * 10, y=[0, 1] * 20)
    assert any("baseline" in warning["message"] for warning in model["warnings"])


def test_labels_are_given_once_and_one_to_a_row(service):
    assert service.train([[1], [2]], 422, y=[0, 1, 0])["code"] == "length_mismatch"
    service.train([[1], [2]], 422)
    service.train([[1, 0], [2, 1]], 422, y=[0, 1], target="x1")


def test_weights_tip_the_answer(service):
    rows = [{"x": x, "w": w, "y": y} for x in (0, 1) for w, y in [(1, "a")] * 3 + [(9, "b")]]

    def share_of_b(**options):
        model = service.train(rows, target="y", network={"epochs": 200}, **options)
        return service.predict(model, {"x": 0})["probabilities"][0][1]

    assert share_of_b(ignore=["w"]) == pytest.approx(0.25, abs=0.03)
    assert share_of_b(weight="w") == pytest.approx(0.75, abs=0.03)
    assert share_of_b(ignore=["w"], class_weight="balanced") == pytest.approx(0.5, abs=0.03)
    assert share_of_b(weight="w", class_weight={"a": 3}) == pytest.approx(0.5, abs=0.03)


def test_rows_of_no_weight_are_left_out_and_bad_weights_refused(service):
    model = service.column([1, 1, 2, 2, 0, 0], weight="c")
    assert (model["rows"], model.warning("zero_weights")["count"]) == (4, 2)
    assert service.column([1, -1, 2], 422, weight="c").place == ("invalid_weight", 2, "c")
    assert service.column([1, 2, None], 422, weight="c").place == ("invalid_weight", 3, "c")
    assert service.column([1, 2], 422, class_weight={"z": 1})["code"] == "invalid_weight"


def test_a_group_keeps_its_rows_out_of_their_own_validation(service):
    rng = np.random.default_rng(0)
    people = [
        dict(zip("abcdef", rng.normal(size=6).tolist(), strict=True), who=i, y=int(rng.integers(2)))
        for i in range(60)
    ]
    visits = [each | {"a": each["a"] + rng.normal(0, 0.01)} for each in people * 10]
    options = {"target": "y", "preset": "fast", "network": {}}
    flattered = service.train([each | {"who": 0} for each in visits], **options)
    grouped = service.train(visits, group="who", **options)
    assert grouped.feature("who")["type"] == "ignored"
    assert grouped["metrics"]["log_loss"] > flattered["metrics"]["log_loss"] + 0.1


def test_evaluation_takes_labels_in_any_form(service, model, homes):
    metrics = service.evaluate(model, homes)["metrics"]
    assert metrics["accuracy"] == model["metrics"]["accuracy"]
    assert service.evaluate(model, as_csv(homes))["metrics"] == metrics
    assert service.evaluate(model, grid(homes)[1:])["metrics"] == metrics
    shouted = [row["sold"].upper() for row in homes]
    assert service.evaluate(model, homes, y=shouted)["metrics"] == metrics


def test_evaluation_counts_the_labels_that_the_model_never_saw(service, model, homes):
    reply = service.evaluate(model, homes[:4], y=["yes", "maybe", None, "no"])
    assert (reply["rows"], reply.warning("unknown_labels")["count"]) == (2, 1)
    assert service.evaluate(model, homes[:2], 422, y=[0, 1])["code"] == "unknown_labels"


@pytest.mark.parametrize(
    ("label", "options", "cause"),
    [
        ("u-{}".format, {}, "ids"),
        ("{}.5".format, {"task": "classification"}, "`task` to regression"),
        (lambda i: f"{i} or {i + 1}" if i % 2 else f"{i}.5", {}, "amounts, mixed with '1 or 2'"),
        ("19{:02}-01-31".format, {}, "dates"),
        ("the parcel came {} days late".format, {}, "free text"),
    ],
)
def test_labels_that_hardly_repeat_are_refused_with_the_likely_cause(
    service, label, options, cause
):
    file = as_csv([{"x": index % 5, "y": label(index)} for index in range(30)])
    problem = service.train(file, 422, target="y", **options)
    assert problem.place == ("unique_labels", None, "y")
    assert cause in problem["detail"]


def test_evaluation_reads_whole_labels_as_training_did(service):
    file = as_csv([{"x": index % 5, "y": ("1,500", "2,500")[index % 2]} for index in range(12)])
    model = service.train(file, target="y")
    assert (model["classes"], service.evaluate(model, file)["rows"]) == ([1500, 2500], 12)


def test_labels_that_differ_by_a_final_point_are_one_class(service):
    model = service.labels(["<=50K", ">50K", "<=50K.", ">50K.", ">50K."] * 2)
    assert (model["classes"], model.warning("labels_merged")["count"]) == (["<=50K", ">50K"], 6)
    assert service.evaluate(model, [[1], [2]], y=["<=50K.", ">50K."])["rows"] == 2


def test_a_target_with_losses_in_brackets_is_a_regression(service):
    profits = [f"({-p:,.2f})" if p < 0 else f"{p:,.2f}" for p in np.linspace(-2000, 1000, 12)]
    rows = [{"x": index % 5, "y": profit} for index, profit in enumerate(profits)]
    for table in (rows, as_csv(rows)):
        model = service.train(table, target="y")
        assert (model["task"], model["rows"]) == ("regression", 12)
