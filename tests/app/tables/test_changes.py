"""A new version reads cells as the earlier one did where it can, and says where it cannot."""

import pytest

from app import tables
from tests.app.tables.test_cells import ask, learn

SPREAD = [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("old", "new", "cell"),
    [
        (["13/02/2024", "01/02/2024"], ["03/04/2024", "05/04/2024"], "01/02/2024"),
        (["13/02/2024", "01/02/2024"], ["2024-04-03", "2024-04-05"], "01/02/2024"),
        (["1.234,5", "2,5"], ["1.234", "2.500"], "1.500"),
        (["1.234,5", "2,5"], [1234.5, 2.5], "1.500"),
        (["5 kg", "7 kg"], [5, 7], "6 kg"),
        (["5 kg", "7 kg"], ["5 KG", "8 Kgs"], "6 kg"),
        (["950", "1.2k", "3m"], ["950", "800"], "2m"),
        (["59:30", "1:02:10"], ["59:30", "45:00"], "12:30"),
        ([*SPREAD, "unknown"], SPREAD, "unknown"),
        ([*SPREAD, -9999], SPREAD, -9999),
    ],
)
def test_what_the_new_table_leaves_open_is_read_as_before(old, new, cell):
    before = learn(old)
    after = learn(new, earlier=before.schema)
    assert ask(after, cell).expected == ask(before, cell)
    assert tables.reading_change(before.schema.inputs[0], after.schema.inputs[0]) is None


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            ["13/02/2024", "01/02/2024"],
            ["02/13/2024", "02/01/2024"],
            "2024-01-02 in place of 2024-02-01",
        ),
        (["5 kg", "7 kg"], ["11 lb", "15 lb"], "refuse '5 kg', as its unit is 'lb'"),
        (["1.234,5", "2.500"], ["1,234.5", "2.500"], "'1.234' as 1.234 in place of 1234"),
        (SPREAD, [*SPREAD, -9999], "'-9999' as a gap"),
        (SPREAD, ["low", "high"], "type category in place of number"),
        (["low", "high"], SPREAD, "refuse 'high'"),
    ],
)
def test_a_cell_that_would_mean_something_else_is_named(old, new, words):
    before = learn(old).schema
    assert words in tables.reading_change(
        before.inputs[0], learn(new, earlier=before).schema.inputs[0]
    )


@pytest.mark.parametrize(
    ("cells", "old", "new"),
    [
        (["a", "b"], "category", "text"),
        (["a", "b"], "text", "category"),
        (["9:30", "10:00"], "category", "time"),
    ],
)
def test_a_new_type_that_takes_the_same_cells_is_no_change(cells, old, new):
    assert tables.reading_change(*(learn(cells, k).schema.inputs[0] for k in (old, new))) is None
