"""A new version reads cells by the live one's features, and says where it cannot."""

import pytest

from app.tables.compatibility import incompatibility
from tests.app.tables.test_cells import ask, learn, values

SPREAD = [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("old", "new", "cell"),
    [
        (["13/02/2024", "01/02/2024"], ["03/04/2024", "05/04/2024"], "01/02/2024"),
        (["13/02/2024", "01/02/2024"], ["2024-04-03", "2024-04-05"], "01/02/2024"),
        (["13/02/2024", "01/02/2024"], ["02/13/2024", "02/01/2024"], "01/02/2024"),
        (["1.234,5", "2,5"], ["1.234", "2.500"], "1.500"),
        (["1.234,5", "2,5"], [1234.5, 2.5], "1.500"),
        (["1.234,5", "2.500"], ["1,234.5", "2.500"], "1.500"),
        (["5 kg", "7 kg"], [5, 7], "6 kg"),
        (["5 kg", "7 kg"], ["5 KG", "8 Kgs"], "6 kg"),
        (["950", "1.2k", "30k", "3m"], ["950", "800"], "2m"),
        (["59:30", "1:02:10"], ["59:30", "45:00"], "12:30"),
        ([*SPREAD, "unknown"], [*SPREAD, "broken"], "unknown"),
        (SPREAD, [7, 7], 7),
    ],
)
def test_a_request_means_the_same_after_a_retraining(old, new, cell):
    before = learn(old)
    after = learn(new, live=before.schema)
    assert ask(after, cell).expected == ask(before, cell)
    assert incompatibility(before.schema, after.schema) is None


def test_a_new_table_is_read_by_what_it_proves_and_a_warning_says_so():
    after = learn(["1,234.5", "2.500"], live=learn(["1.234,5", "2.500"]).schema)
    assert values(after) == [1234.5, 2.5]
    assert "other_convention" in [each.code for each in after.warnings]


def test_categories_stay_categories_and_are_listed_afresh():
    after = learn([7, 8, 8], live=learn(["low", "high"]).schema)
    assert after.schema.inputs[0].categories == ("8", "7")


def test_gaps_are_inherited_until_others_are_given():
    before = learn([*SPREAD, -1], gaps={"c": [-1]}).schema
    assert learn(SPREAD, live=before).schema.inputs[0].gaps == (-1,)
    assert "`gaps`" in incompatibility(before, learn(SPREAD, live=before, gaps={"c": []}).schema)


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        (["5 kg", "7 kg"], ["11 lb", "15 lb"], None, "unit 'lb' in place of 'kg'"),
        (SPREAD, ["low", "high"], None, "type category in place of number"),
        (SPREAD, SPREAD, "category", "type category in place of number"),
    ],
)
def test_a_column_that_the_live_feature_cannot_read_is_named(old, new, kind, words):
    before = learn(old).schema
    assert words in incompatibility(before, learn(new, kind, before).schema)
