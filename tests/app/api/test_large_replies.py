"""Replies far larger than their requests come in pieces, and say what small ones say."""

import csv
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tritonclient.http as triton

from tests.samples import codes, ok, predict, problem
from tests.server import CSV, eventually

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
    assert response.headers["transfer-encoding"] == "chunked"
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


def test_a_client_that_leaves_a_stream_frees_its_worker(client, wide):
    for _ in range(5):  # more than there are workers
        with client.stream("POST", "/predict", json={"model": wide, "X": [[0]] * 40_000}) as reply:
            assert next(reply.iter_bytes()).startswith(b'{"model"')
    assert len(predict(client, wide, [[0]] * 400)["predictions"]) == 400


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
