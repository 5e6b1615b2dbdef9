"""Which columns are free text, which are ids, and what is kept of each."""

from itertools import permutations

import pytest

from app import tables
from app.handlers.options import TrainOptions
from app.limits import Limits


def phrases(words, length, joint=" "):
    return [joint.join(each) for each in permutations(words.split(), length)][:24]


def read(cells):
    sheet = tables.from_columns({"c": cells, "other": [row % 3 for row in range(len(cells))]})
    labels = [row % 2 for row in range(len(cells))]
    return tables.read_for_training(sheet, TrainOptions(), Limits(), labels)


SENTENCES = phrases("my parcel came late and badly damaged", 7)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (SENTENCES, "text"),
        (SENTENCES[:3] * 20, "text"),
        (phrases("Red Wool Scarf Blue Hat", 2), "text"),
        (phrases("red wool scarf for men", 3) * 5, "text"),
        (phrases("посылка пришла поздно снова", 3), "text"),
        (phrases("पार्सल देर से आया", 3), "text"),
        (phrases("包裹 到得 太晚 损坏", 3, ""), "text"),
        (phrases("พัสดุ มาถึง ล่าช้า เสียหาย", 4, ""), "text"),
        (phrases("E42 node7 disk0 sda1 rc=5", 4), "text"),
        (phrases("Bank Of New York", 4) * 5, "category"),
        (["北京市", "上海市", "广东省"] * 8, "category"),
        ([f"user {row % 100}" for row in range(150)], "category"),
        ([f"https://example.com/a/{each}" for each in phrases("a b c d", 4, "-")], "ignored"),
    ],
)
def test_text_is_told_from_ids_and_keys_in_any_script(cells, kind):
    assert read(cells).schema.inputs[0].kind == kind


@pytest.mark.parametrize("height", [3, 30])
def test_each_text_cell_points_at_its_own_text(height):
    sheet = tables.from_columns({"a": SENTENCES, "b": SENTENCES[::-1]})
    schema = tables.read_for_training(sheet, TrainOptions(), Limits(), [0, 1] * 12).schema
    rows = [["first", None], [" ", 7], ["third", "first"]] * (height // 3)
    table, _ = tables.read_for_prediction(schema, tables.Sheet(None, height, 2, rows))
    texts = [[table.texts[int(at)] if at >= 0 else None for at in row] for row in table.values[-3:]]
    assert texts == [["first", None], [None, "7"], ["third", "first"]]


def test_one_text_column_trains_and_the_model_keeps_no_sentence(service, client):
    rows = [
        {"c": f"{row} {each}", "y": each.endswith("late")} for row, each in enumerate(SENTENCES)
    ]
    model = service.train(rows, target="y", preset="fast", network={})
    assert model.feature()["type"] == "text"
    assert b"parcel came" not in client.get(f"/models/{model['model']}/export").content
    assert len(service.predict(model, [["a new text"], [None]])["predictions"]) == 2
