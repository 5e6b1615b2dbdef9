"""Which version answers, and which models stay in memory."""

import pytest

from tests.samples import ok, predict, quick, train
from tests.server import CSV


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_whoever_has_seen_the_success_gets_the_new_version(start, workers):
    client = start(workers=workers).client
    client.headers["Connection"] = "close"  # so that any process may get the next request
    for version in range(1, 13):
        job = train(client, quick("m", version, wait=False, promote=True))
        while ok(client.get(f"/jobs/{job['id']}"))["status"] != "succeeded":
            client.post("/predict", json={"model": "m", "X": [[0, 1]]})
        assert predict(client, "m")["version"] == version


@pytest.mark.slow
def test_an_old_version_never_displaces_a_live_one_and_a_lack_of_room_is_logged(start):
    server = start(cache_bytes=1)
    for _ in range(2):
        train(server.client, quick("a"))
    for version in (None, 1, None):
        predict(server.client, "a", version=version)
    assert "MOONFIT_CACHE_BYTES" not in server.log
    train(server.client, quick("b"))
    predict(server.client, "b")
    assert "a is in use, but does not fit in MOONFIT_CACHE_BYTES" in server.log


@pytest.mark.slow
def test_a_model_of_very_many_ids_stays_loaded_beside_another(start):
    server, ids = start(), 500_000
    table = "user,y\n" + "".join(f"u{row % ids},{row % ids % 7}.5\n" for row in range(2 * ids))
    query = {"name": "large", "target": "y", "preset": "fast", "time_limit": 1}
    ok(server.client.post("/train", params=query, content=table, headers=CSV))
    train(server.client, quick("small"))
    predict(server.client, "large", [{"user": "u1"}])
    predict(server.client, "small")
    for file in server.store.glob("versions/*/*"):
        file.unlink()
    for _ in range(3):
        predict(server.client, "large", [{"user": "U2"}])
        predict(server.client, "small")
