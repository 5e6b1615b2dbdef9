import pytest


@pytest.mark.parametrize(
    ("names", "likely"),
    [
        ("MS_SubClass Lot_Area Sale_Price Longitude Latitude", "Sale_Price"),
        ("carat price x y z", "price"),
        ("age default balance y", "y"),
        ("Survived Pclass Age Fare", "Survived"),
        ("price label weight", "label"),
        ("cement water strength", "strength"),
        ("cement strength batchId year", "strength"),
    ],
)
def test_the_preview_guesses_the_target_by_names_and_places(client, names, likely):
    rows = [[at * at % 7] * len(names.split()) for at in range(20)]
    reply = client.post("/columns", json={"columns": names.split(), "X": rows}).json()
    assert reply["likely_target"] == likely


def test_no_column_of_dates_ids_or_mostly_gaps_is_guessed(client):
    rows = [
        {
            "size": at % 5,
            "spare": None if at % 2 else at,
            "day": f"2026-01-{at:02}",
            "ref": f"a{at}",
        }
        for at in range(1, 29)
    ]
    assert client.post("/columns", json={"X": rows}).json()["likely_target"] == "size"
