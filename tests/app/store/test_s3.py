"""S3 as it behaves on a bad day."""

import pytest

from app.errors import Unavailable
from app.store.blobs import open_blobs
from app.store.jobs import Job, JobStore
from tests.app.store.s3 import serving
from tests.samples import job_when, ok, quick, train

URL = "s3://models/store"


@pytest.fixture
def s3(monkeypatch):
    with serving() as running:
        for variable, value in running.variables.items():
            monkeypatch.setenv(variable, value)
        yield running


def increment(blobs):
    return int(blobs.update("count", lambda old: b"%d" % (int(old or 0) + 1)))


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_a_store_that_ignores_a_condition_is_refused(s3, header):
    s3.ignored_header = header
    with pytest.raises(Unavailable, match="conditional writes"):
        open_blobs(URL)


@pytest.mark.parametrize("rival_writes", [0, 2])
@pytest.mark.parametrize("status", [500, 400], ids=["retried", "not retried"])
def test_a_write_whose_reply_is_lost_is_applied_once(s3, status, rival_writes):
    blobs, rival = open_blobs(URL), open_blobs(URL)

    def lose_reply(_):
        s3.after_write = lambda _: 200
        for _ in range(rival_writes):
            increment(rival)
        return status

    for before in (0, 1 + rival_writes):  # a new key, and then an old one
        s3.after_write = lose_reply
        assert increment(blobs) == before + 1
        assert int(blobs.get("count")) == before + 1 + rival_writes


@pytest.mark.slow
def test_every_start_on_minio_succeeds(minio, monkeypatch):
    for variable, value in minio.items():
        monkeypatch.setenv(variable, value)
    assert [increment(open_blobs(URL)) for _ in range(100)] == list(range(1, 101))


def test_jobs_are_read_many_at_once(s3):
    job_store = JobStore(open_blobs(URL), is_stored=lambda name, version: False)
    jobs = [Job(model=f"m{number}", status="succeeded") for number in range(30)]
    for job in jobs:
        job_store.add(job)
    s3.read_seconds = 0.1
    assert list(job_store.newest_first()) == jobs[::-1]
    assert s3.most_reads_at_once > 5


@pytest.mark.slow
def test_a_slow_but_steady_upload_is_not_cut_off(s3):
    blobs, data = open_blobs(URL), b"x" * 4_000_000
    s3.upload_seconds_per_mb = 1.5
    assert blobs.update("file", lambda _: data) == blobs.get("file") == data


@pytest.mark.slow
def test_a_training_outlasts_a_limit_of_one_write_a_second(s3, start):
    client = start(store=URL, env=s3.variables, api_key="key").client
    s3.seconds_between_writes = 1
    assert job_when(client, train(client, quick("m", wait=False)), "succeeded")["result"]["live"]
    assert ok(client.get("/models/m"))["versions"] == [1]
    assert s3.throttled
