"""The store is the truth, whatever is done to its indexes, and forgets what is deleted."""

import fcntl
import json
import os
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
from app.store.promotion import Candidate
from app.store.registry import Registry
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
def test_the_only_version_is_not_deleted_by_its_number(client, name, promote, code):
    for _ in range(2):
        train(client, quick(name, promote=promote))
    ok(client.delete(f"/models/{name}?version=1"))
    assert problem(client.delete(f"/models/{name}?version=2"), 409)["code"] == code
    problem(client.delete(f"/models/{name}?keep_model=true"), 422)
    assert versions(client, name)[1] == [2]


@pytest.mark.parametrize("query", ["", "?version=2&keep_model=false"])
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


def test_nothing_of_a_deleted_version_lives_on_in_a_later_one(server, client, name):
    def request(note, labels):
        X = [{"size": row / 7, "weight": row * 37 % 100 / 3} for row in range(100)]
        X[5]["weight"] = note
        return quick(name, X=X, y=labels * 50)

    sentence = f"ask {name} about the divorce"
    train(client, request(sentence, [f"{name}-old", "other"]))
    assert not files_with(server.store, b"divorce")
    assert train(client, request(1.5, ["yes", "no"]))["held_back"]
    ok(client.put(f"/models/{name}/live", json={"version": 2}))
    ok(client.delete(f"/models/{name}?version=1"))
    assert not files_with(server.store, f"{name}-old".encode())


def test_a_delete_removes_the_draft_that_a_kill_left(server, client, name):
    train(client, quick(name))
    draft = next(server.store.glob(".draft*/")) / "left-by-a-kill"
    draft.write_bytes(name.encode())
    ok(client.delete(f"/models/{name}"))
    assert not draft.exists()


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


@pytest.fixture
def small_disk(start, tmp_path):
    """A server whose store is a disk of 1 MB, and a function that leaves so many bytes free."""
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    script = 'mount -t tmpfs -o size=1m none "$MOONFIT_STORE" && exec "$0" serve'
    server = start(tmp_path, command=[*private, "sh", "-c", script, MOONFIT], api_key="key")
    filler = Path(f"/proc/{server.process.pid}/root{tmp_path}/filler")

    def leave(free):
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(2**20))
        os.truncate(filler, filler.stat().st_size - free)

    return server.client, leave, filler.parent


@pytest.mark.slow
def test_a_rollback_and_a_delete_work_on_a_full_disk(small_disk):
    client, leave, _ = small_disk
    for _ in range(2):
        train(client, quick("m"))
    leave(0)
    problem(client.post("/train", json=quick("m")), 503)
    ok(client.get("/health/ready"))
    assert ok(client.put("/models/m/live", json={"version": 1}))["live"]
    ok(client.delete("/models/m"))
    problem(client.get("/models/m"), 404)


@pytest.mark.slow
def test_a_jobs_status_follows_the_store_wherever_the_disk_fills(small_disk):
    client, leave, store = small_disk
    train(client, quick("m"))
    outcomes = set()
    for pages in range(16):
        leave(pages * 4096)
        before = versions(client, "m")[1]
        response = client.post("/train", json=quick("m"))
        after = versions(client, "m")[1]
        assert response.is_success == (after != before), (pages, response.text)
        assert sorted(int(file.stem) for file in (store / "versions/m").iterdir()) == after[::-1]
        outcomes.add(response.status_code)
    assert outcomes == {201, 503}
