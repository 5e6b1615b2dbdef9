"""Replies far larger than their requests wait in a file, and say what small ones say."""

import csv
import io
import json
import time
from contextlib import ExitStack
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tritonclient.http as triton

from tests.samples import codes, ok, predict, problem
from tests.server import CSV, eventually
from tests.wire import all_replies, connect, post

AS_CSV = {"Accept": "text/csv"}
CLASSES = 300


def train_classes(client, name, labels, **options):
    X = [[place] for place in range(len(labels))] * 4
    request = {"name": name, "X": X, "y": labels * 4, "task": "classification"}
    network = {"epochs": 2, "hidden": [4]}
    return client.post(
        "/train", json=request | {"preset": "textbook", "network": network} | options
    )


@pytest.fixture(scope="module")
def wide(client):
    labels = [f'class "{place}", é' for place in range(CLASSES)]
    return ok(train_classes(client, "many-classes", labels))["model"]


def test_every_form_of_a_reply_in_pieces_agrees_with_a_small_one(server, client, wide):
    few = [[0], [150], [299], [10**6]]
    X, small = few * 250, predict(client, wide, few)
    expected = np.tile(small["probabilities"], (250, 1))

    response = client.post("/predict", json={"model": wide, "X": X})
    assert int(response.headers["content-length"]) > 2**21
    assert ok(response)["predictions"] == small["predictions"] * 250
    assert np.allclose(ok(response)["probabilities"], expected, atol=1e-6)
    assert (codes(ok(response)), ok(response)["warnings"][0]["count"]) == (["out_of_range"], 250)

    response = client.post("/predict", json={"model": wide, "X": X, "keep": "x0"}, headers=AS_CSV)
    header, *rows = csv.reader(response.text.splitlines())
    assert header[:4] == ["row", "x0", "prediction", f"probability_{small['classes'][0]}"]
    assert [row[:3] for row in rows[-2:]] == [
        ["999", "299", small["predictions"][2]],
        ["1000", "1000000", small["predictions"][3]],
    ]
    assert np.allclose(np.array([row[3:] for row in rows], float), expected, atol=1e-6)
    assert '"count": 250' in response.headers["moonfit-warnings"]

    with triton.InferenceServerClient(server.url.removeprefix("http://")) as v2:
        inputs = [
            triton.InferInput("X", [2000, 1], "FP64").set_data_from_numpy(np.array(X * 2, float))
        ]
        for binary in (True, False):
            wanted = [
                triton.InferRequestedOutput(n, binary) for n in ("predictions", "probabilities")
            ]
            result = v2.infer(wide, inputs, outputs=wanted)
            assert np.allclose(result.as_numpy("probabilities")[1000:], expected, atol=1e-6)
            assert len(result.as_numpy("predictions")) == 2000


def test_slow_readers_hold_no_worker(client, wide):
    request = {"model": wide, "X": [[0]] * 4000}
    with ExitStack() as unread:
        for _ in range(4):  # more than there are workers
            reply = unread.enter_context(client.stream("POST", "/predict", json=request))
        assert len(predict(client, wide, [[0]] * 1000)["predictions"]) == 1000
        assert len(json.loads(reply.read())["predictions"]) == 4000


def test_a_client_of_http_1_0_gets_no_chunks(server, wide):
    key = (server.store / "api-key").read_bytes().strip()
    body = json.dumps({"model": wide, "X": [[0]] * 1000}).encode()
    request = post(body, b"Authorization: Bearer %s\r\n" % key).replace(b"HTTP/1.1", b"HTTP/1.0")
    head, _, reply = all_replies(connect(server, request)).partition(b"\r\n\r\n")
    assert b"transfer-encoding" not in head
    assert len(json.loads(reply)["predictions"]) == 1000


@pytest.mark.slow
def test_a_steady_reader_gets_all_and_the_spool_has_a_limit(start):
    server = start(reply_timeout=2, max_reply_bytes=30_000_000)
    ok(train_classes(server.client, "m", list(range(CLASSES))))
    with server.client.stream("POST", "/predict", json={"model": "m", "X": [[0]] * 4000}) as reply:
        size, pieces = 0, reply.iter_raw(50_000)
        for piece in islice(pieces, 60):  # 6 seconds, in which only the kernel's buffer drains
            size += len(piece)
            time.sleep(0.1)
        assert size + sum(map(len, pieces)) == int(reply.headers["content-length"])
    response = server.client.post("/predict", json={"model": "m", "X": [[0]] * 20_000})
    assert "MOONFIT_MAX_REPLY_BYTES" in problem(response, 413)["detail"]
    assert len(predict(server.client, "m", [[0]] * 4000)["predictions"]) == 4000


def test_answers_that_cannot_stream_are_refused_by_their_limit(client, name, wide):
    rows = "x0,y\n" + "1,a\n" * 200_000
    response = client.post(f"/models/{wide}/evaluate?target=y", content=rows, headers=CSV)
    assert "MOONFIT_MAX_CELLS" in problem(response, 422)["detail"]
    response = train_classes(client, name, list(range(CLASSES)), X_test=[[0]] * 30_000)
    assert "MOONFIT_MAX_TEST_BYTES" in problem(response, 422)["detail"]


def test_an_option_of_very_many_items_is_refused_at_once(client, wide):
    response = client.post("/predict", json={"model": wide, "X": [[0]], "keep": [1] * 200_000})
    assert "`keep` takes the options past their limit" in problem(response, 422)["detail"]


def repeated_text():
    text = pa.DictionaryArray.from_arrays(pa.array(np.zeros(10_000, "i4")), ["x" * 60_000])
    file = io.BytesIO()
    pq.write_table(pa.table({"x0": np.zeros(10_000), "text": text}), file, compression="zstd")
    return file.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("case", ["classes", "labels", "keep"])
def test_a_huge_reply_takes_little_memory(start, case):
    server = start()
    labels = ["a" * 60_000, "b" * 60_000] if case == "labels" else list(range(1000))
    ok(train_classes(server.client, "m", labels[:2] if case == "keep" else labels))
    eventually(lambda: not server.workers())
    request = {
        "classes": {"json": {"X": [[0]] * 45_000}},
        "labels": {"json": {"X": [[0]] * 10_000}},
        "keep": {"content": repeated_text(), "headers": AS_CSV | {"Content-Type": "x/parquet"}},
    }[case]
    query = {"model": "m"} | ({"keep": "text"} if case == "keep" else {})
    size = peak = 0
    with server.client.stream("POST", "/predict", params=query, **request) as reply:
        assert reply.status_code == 200, reply.read()
        for piece in reply.iter_raw(20_000_000):
            size += len(piece)
            peak = max(peak, *(process.memory_info().rss for process in server.family()))
            ok(server.client.get("/health"))
    assert size > 500_000_000
    assert peak < 250_000_000
