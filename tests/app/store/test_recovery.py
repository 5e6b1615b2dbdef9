"""The store is the truth, whatever is done to its indexes, and forgets what is deleted."""

import fcntl
import json
import shutil
import subprocess
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from app.errors import Conflict
from app.store.folder import Folder
from app.store.modelfile import decode
from app.store.registry import Registry
from app.store.review import Candidate
from tests.app.store.test_modelfile import SAVED
from tests.samples import endless, job_when, ok, predict, problem, quick, train
from tests.server import MOONFIT


def constant(name, level, **options):
    """A request to train a model that answers about `level`."""
    return quick(name, y=[level + row / 60 for row in range(60)], **options)


def answer(client, name, **options):
    return round(predict(client, name, **options)["predictions"][0], -2)


def versions(client, name):
    listed = ok(client.get(f"/models/{name}/versions"))
    return listed["live"], [each["version"] for each in listed["versions"]]


def files_with(store, text):
    return [file for file in store.rglob("*") if file.is_file() and text in file.read_bytes()]


def publish(registry):
    file = SAVED.read_bytes()
    return registry.publish("m", registry.reserve("m"), Candidate(file, decode(file, "It")), True)


def test_an_older_index_gives_no_number_out_twice(server, client, name):
    index = server.store / "models" / f"{name}.json"
    train(client, constant(name, 100))
    older = index.read_bytes()
    for level in (200, 300):
        train(client, constant(name, level, promote=False))
    ok(client.delete(f"/models/{name}?version=3"))
    index.write_bytes(older)
    assert train(client, constant(name, 900, promote=True))["versions"] == [1, 2, 4]
    assert (answer(client, name), answer(client, name, version=2)) == (900, 200)


@pytest.mark.parametrize("content", [None, b"", b'{"name": "another"}'])
def test_a_lost_index_is_rebuilt_as_it_was(server, client, name, content):
    for level in (100, 200, 300):
        train(client, constant(name, level, promote=level == 100))
    ok(client.delete(f"/models/{name}?version=3"))
    index = server.store / "models" / f"{name}.json"
    index.unlink() if content is None else index.write_bytes(content)
    assert name in [model["model"] for model in ok(client.get("/models?limit=1000"))["models"]]
    assert (versions(client, name), answer(client, name)) == ((1, [2, 1]), 100)
    ok(client.delete(f"/models/{name}"))
    index.unlink()
    problem(client.get(f"/models/{name}"), 404)
    assert train(client, quick(name))["versions"] == [4]


def test_from_the_files_alone_no_version_is_guessed_to_be_live(server, client, name):
    for level in (100, 200):
        train(client, constant(name, level))
    for folder in ("models", "spares"):
        (server.store / folder / f"{name}.json").unlink()
    assert versions(client, name) == (None, [2, 1])
    ok(client.put(f"/models/{name}/live", json={"version": 1}))
    assert answer(client, name) == 100


def test_the_cache_follows_a_store_that_was_put_back(server, client, name):
    train(client, constant(name, 100))
    assert answer(client, name) == 100
    shutil.rmtree(server.store / "versions" / name)
    for folder in ("models", "spares"):
        (server.store / folder / f"{name}.json").unlink()
    assert train(client, constant(name, 900))["version"] == 1
    assert answer(client, name) == 900


def test_a_version_file_is_never_overwritten(tmp_path):
    registry = Registry(blobs := Folder(tmp_path))
    number = registry.reserve("m")
    blobs.put("versions/m/1.moonfit", b"earlier")
    with pytest.raises(Conflict):
        registry.publish("m", number, Candidate(SAVED.read_bytes(), None), True)
    assert blobs.get("versions/m/1.moonfit") == b"earlier"


@pytest.mark.parametrize("spoil", [lambda data: data[:500], lambda _: SAVED.read_bytes()])
def test_a_spoiled_file_is_flagged_and_neither_exported_nor_promoted(server, client, name, spoil):
    for _ in range(2):
        train(client, quick(name))
        predict(client, name)
    file = server.store / "versions" / name / "1.moonfit"
    file.write_bytes(spoil(file.read_bytes()))
    problem(client.get(f"/models/{name}/export?version=1"), 409)
    problem(client.put(f"/models/{name}/live", json={"version": 1}), 409)
    first = ok(client.get(f"/models/{name}/versions?limit=1"))
    second = ok(client.get(f"/models/{name}/versions", params={"before": first["next"]}))
    (sound,), (spoiled,) = first["versions"], second["versions"]
    assert (sound["live"], sound["damaged"], sound["rows"]) == (True, None, 60)
    assert f"{name}/1.moonfit" in spoiled["damaged"]
    file.with_stem("2").unlink()
    assert all(each["damaged"] for each in ok(client.get(f"/models/{name}/versions"))["versions"])


@pytest.mark.parametrize(
    ("promote", "code"), [(True, "version_is_live"), (False, "version_is_last")]
)
def test_keep_model_refuses_to_delete_the_only_version(client, name, promote, code):
    for _ in range(2):
        train(client, quick(name, promote=promote))
    ok(client.delete(f"/models/{name}?version=1&keep_model=true"))
    assert problem(client.delete(f"/models/{name}?version=2&keep_model=true"), 409)["code"] == code
    problem(client.delete(f"/models/{name}?keep_model=true"), 422)
    assert versions(client, name)[1] == [2]


@pytest.mark.parametrize("query", ["", "?version=2"])
def test_a_delete_leaves_nothing_of_the_table(server, client, name, query):
    def labelled(label, **options):
        request = quick(name, wait=False, promote=True, X_test=[[0, 1]], **options)
        return train(client, request | {"y": [f"{name}-{label}", "other"] * 30})

    old = job_when(client, labelled("old"), "succeeded")
    new = job_when(client, labelled("new"), "succeeded")
    failed = job_when(client, labelled("bad", task="regression"), "failed")
    assert f"{name}-bad" in failed["error"]["detail"]
    record = server.store / "jobs" / old["id"]  # as store format 1 has it
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": None}))

    ok(client.delete(f"/models/{name}?version=1"))
    assert ok(client.get(f"/jobs/{old['id']}"))["result"] is None
    assert ok(client.get(f"/jobs/{new['id']}")) == new
    ok(client.delete(f"/models/{name}{query}"))
    assert not files_with(server.store, f"{name}-".encode())
    assert ok(client.get(f"/jobs/{failed['id']}"))["error"]["code"] == failed["error"]["code"]


class Crashing(Folder):
    """A folder whose process dies after so many writes."""

    writes_left = -1

    def put(self, key, data):
        self._spend()
        super().put(key, data)

    def delete(self, key):
        self._spend()
        super().delete(key)

    def _spend(self):
        if not self.writes_left:
            raise SystemExit
        self.writes_left -= 1


@pytest.mark.parametrize(("version", "after"), [(None, []), (1, [2])])
def test_a_crash_at_any_step_of_a_delete_leaves_all_or_nothing(tmp_path, version, after):
    for writes in count():
        registry = Registry(blobs := Crashing(tmp_path / str(writes)))
        publish(registry), publish(registry)
        blobs.writes_left = writes
        with suppress(SystemExit):
            registry.delete("m", version)

        restarted = Registry(Folder(blobs.root))
        index = restarted.index("m")
        assert list(index.versions) in ([1, 2], after)
        assert all(restarted.open(index, number) for number in index.versions)
        restarted.finish_deletes()
        assert blobs.names("versions/m") == [f"{number}.moonfit" for number in index.versions]
        (blobs.root / "models" / "m.json").unlink()
        assert publish(restarted).versions == [*index.versions, 3]
        if blobs.writes_left:
            assert list(index.versions) == after
            break


@pytest.mark.slow
def test_a_suspended_server_finishes_its_training(start):
    sleeper, other = start(), start()
    request = endless("m", network={"epochs": 3000, "hidden": [256, 256]})
    job = job_when(sleeper.client, train(sleeper.client, request), "running")
    family = sleeper.family()
    with (sleeper.store / ".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # so that it is not caught in the middle of a write
        for process in family:
            process.suspend()
    try:
        time.sleep(8)
        assert ok(other.client.get(f"/jobs/{job['id']}"))["status"] == "running"
    finally:
        for process in family:
            process.resume()
    assert job_when(sleeper.client, job, "succeeded")["result"]["version"] == 1


@pytest.mark.slow
def test_a_delete_works_on_a_full_disk(start, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    script = 'mount -t tmpfs -o size=1m none "$MOONFIT_STORE" && exec "$0" serve'
    server = start(tmp_path, command=[*private, "sh", "-c", script, MOONFIT], api_key="key")
    train(server.client, quick("m"))
    problem(server.client.post("/train", json=quick("m", y=[0] * 60)), 422)
    with pytest.raises(OSError, match="No space"):
        Path(f"/proc/{server.process.pid}/root{tmp_path}/filler").write_bytes(bytes(2**20))
    problem(server.client.post("/train", json=quick("m")), 503)
    ok(server.client.delete("/models/m"))
    problem(server.client.get("/models/m"), 404)
