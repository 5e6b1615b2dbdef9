"""The Open Inference Protocol, through Triton's own client."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.samples import PENGUIN, moons, ok, predict, quick, train, train_penguins


@pytest.fixture(scope="module")
def v2(server):
    train(server.client, quick("v2-moons"))
    train(server.client, quick("v2-moons", seed=1))
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def tensor(name, array, **options):
    datatype = np_to_triton_dtype(array.dtype)
    return triton.InferInput(name, array.shape, datatype).set_data_from_numpy(array, **options)


def test_health_and_metadata(v2):
    assert v2.is_server_live()
    assert v2.is_server_ready()
    assert v2.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    ready = [
        v2.is_model_ready(*at)
        for at in [["v2-moons"], ["v2-moons", "1"], ["v2-moons", "3"], ["no"]]
    ]
    assert ready == [True, True, False, False]
    metadata = v2.get_model_metadata("v2-moons")
    assert metadata["versions"] == ["1", "2"]
    assert metadata["inputs"] == [{"name": "X", "datatype": "FP64", "shape": [-1, 2]}]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("dtype", "rows"), [("f4", 1), ("f8", 70_000), ("i4", 9), ("f2", 9)])
def test_a_matrix_gets_the_answers_of_predict(v2, client, dtype, rows, binary):
    X = moons(rows, 0)[0].astype(dtype)
    wanted = [triton.InferRequestedOutput(n, binary) for n in ("predictions", "probabilities")]
    result = v2.infer("v2-moons", [tensor("X", X, binary_data=binary)], "1", wanted, request_id="7")
    expected = predict(client, "v2-moons", X.tolist(), version=1)
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("7", "1")
    assert ("data" in result.get_output("predictions")) is not binary
    assert result.as_numpy("predictions").tolist() == expected["predictions"]
    assert np.allclose(result.as_numpy("probabilities"), expected["probabilities"], atol=1e-5)


@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_columns_with_text_and_gaps(v2, client, name, shape):
    train_penguins(client, name)
    rows = [PENGUIN, PENGUIN | {"island": "Île", "year": None}]
    inputs = []
    for column in v2.get_model_metadata(name)["inputs"]:
        cells = np.array(
            [row[column["name"]] for row in rows],
            object if column["datatype"] == "BYTES" else float,
        )
        inputs.append(tensor(column["name"], cells.reshape(shape)))
    result, expected = v2.infer(name, inputs), predict(client, name, rows)
    assert [label.decode() for label in result.as_numpy("predictions")] == expected["predictions"]
    assert np.allclose(result.as_numpy("probabilities"), expected["probabilities"], atol=1e-5)
    assert json.loads(result.get_response()["parameters"]["warnings"]) == expected["warnings"] != []


def test_compressed_requests_are_read(v2):
    for algorithm in ("gzip", "deflate"):
        result = v2.infer(
            "v2-moons", [tensor("X", np.zeros((3, 2)))], request_compression_algorithm=algorithm
        )
        assert result.as_numpy("predictions").shape == (3,)


def test_nested_data_is_read_as_flat_data_is(v2, client):
    def infer(data):
        X = {"name": "X", "datatype": "FP32", "shape": [2, 2], "data": data}
        return ok(client.post("/v2/models/v2-moons/infer", json={"inputs": [X]}))

    assert infer([[0, 1], [1, None]]) == infer([0, 1, 1, None]) != infer([0, 1, 1, 0])


def test_errors_reach_the_client_in_words(v2):
    with pytest.raises(InferenceServerException, match="3 values where the model expects 2"):
        v2.infer("v2-moons", [tensor("X", np.zeros((1, 3)))])
    with pytest.raises(InferenceServerException, match="no model"):
        v2.infer("nope", [tensor("X", np.zeros((1, 2)))])


@pytest.mark.parametrize(
    "change",
    [
        {"shape": [3, 2]},
        {"shape": [10**12, 2]},
        {"shape": [-1, 2]},
        {"datatype": "FP8"},
        {"data": None},
        {"data": [[0], [1, 2]]},
        {"data": [{}, 1]},
        {"parameters": {"binary_data_size": 8}},
    ],
)
def test_a_bad_tensor_is_a_400(v2, client, change):
    X = {"name": "X", "datatype": "FP32", "shape": [1, 2], "data": [0, 1]} | change
    response = client.post("/v2/models/v2-moons/infer", json={"inputs": [X]})
    assert (response.status_code, list(response.json())) == (400, ["error"])


def test_a_gap_may_be_nan_in_json_too(v2):
    X = np.array([[0.5, np.nan]])
    as_json, as_binary = (
        v2.infer("v2-moons", [tensor("X", X, binary_data=binary)], request_id='"NaN" \\')
        for binary in (False, True)
    )
    assert (
        as_json.as_numpy("probabilities").tolist() == as_binary.as_numpy("probabilities").tolist()
    )
    assert as_json.get_response()["id"] == '"NaN" \\'


@pytest.mark.parametrize("count", [1, 2, 5])
def test_class_count_gives_the_likeliest_classes(v2, client, count):
    X = moons(6, 3)[0]
    wanted = [triton.InferRequestedOutput("probabilities", class_count=count)]
    ranked = v2.infer("v2-moons", [tensor("X", X)], outputs=wanted).as_numpy("probabilities")
    expected = predict(client, "v2-moons", X.tolist())
    assert ranked.shape == (6, min(count, 2))
    for row, label, shares in zip(
        ranked, expected["predictions"], expected["probabilities"], strict=True
    ):
        share, index, name = row[0].decode().split(":")
        assert (name, float(share)) == (str(label), pytest.approx(shares[int(index)], abs=1e-5))


def test_a_model_of_one_column_takes_a_tensor_of_any_name(v2, client, name):
    train(client, quick(name, X=[[x] for x in range(60)], y=[x / 3 for x in range(60)]))
    inputs = [tensor("input-0", np.array([[3.0], [40.0]]))]
    expected = predict(client, name, [[3], [40]])["predictions"]
    assert v2.infer(name, inputs).as_numpy("predictions").tolist() == pytest.approx(expected)
    with pytest.raises(InferenceServerException, match="has classes"):
        v2.infer(name, inputs, outputs=[triton.InferRequestedOutput("predictions", class_count=1)])
