from concurrent.futures import ThreadPoolExecutor

import pytest

from app.errors import Conflict
from app.store.blobs import open_blobs
from app.store.modelfile import decode
from app.store.promotion import Candidate
from app.store.registry import Registry
from tests.app.store.test_modelfile import SAVED


@pytest.fixture
def blobs(shared, monkeypatch):
    for variable, value in shared.get("env", {}).items():
        monkeypatch.setenv(variable, value)
    return open_blobs(str(shared["store"]))


def test_what_is_put_can_be_got_listed_and_deleted(blobs):
    assert (blobs.get("a/x"), blobs.names("a")) == (None, [])
    for key in ("a/y", "a/x", "ab/z"):
        blobs.put(key, key.encode() * 2_000_000)
    assert (blobs.get("a/x"), blobs.names("a")) == (b"a/x" * 2_000_000, ["x", "y"])
    for _ in range(2):
        blobs.delete("a/x")
    assert (blobs.get("a/x"), blobs.names("a")) == (None, ["y"])


def test_concurrent_updates_lose_nothing(blobs, shared):
    def increment(writer):
        return int(writer.update("count", lambda old: b"%d" % (int(old or 0) + 1)))

    replicas = [blobs, open_blobs(str(shared["store"]))]
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(increment, replicas * 12)) == list(range(1, 25))


def test_a_number_reserved_before_a_delete_cannot_be_published(blobs):
    registry, file = Registry(blobs), SAVED.read_bytes()
    number = registry.reserve("m")
    registry.delete("m", None)
    with pytest.raises(Conflict):
        registry.publish("m", number, Candidate(file, decode(file, "It")), None)
    assert (list(registry.indexes("")), blobs.names("versions/m")) == ([], [])
