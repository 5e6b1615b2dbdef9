"""The tables that every server learns, and the forms in which their rows are sent."""

from collections.abc import Callable
from typing import NamedTuple

import httpx
import numpy as np
import orjson

from benchmarks import public_tables

HIDDEN = (128, 128)
FEATURES = 20
TRAINING_ROWS = 4000
TEST_ROWS = 1000
WORDS = {
    "plan": ["free", "silver", "gold"],
    "region": ["north", "south", "east", "west"],
    "device": ["phone", "laptop", "tablet"],
    "channel": ["search", "friend", "advert", "shop", "mail"],
}
AMOUNTS = ["age", "income", "visits", "minutes", "tickets", "months"]

JSON = {"Content-Type": "application/json"}
HEADER_LENGTH = "Inference-Header-Content-Length"


class Table(NamedTuple):
    X_train: list
    y_train: list
    X_test: list
    y_test: list


def numbers():
    X = np.random.default_rng(0).normal(size=(TRAINING_ROWS + TEST_ROWS, FEATURES)).round(4)
    return _split(X.tolist(), X[:, :5].sum(axis=1) + X[:, 5] * X[:, 6] > 0)


def records():
    """Number and text columns. Every record has a gap in one of each."""
    rng, count = np.random.default_rng(0), TRAINING_ROWS + TEST_ROWS
    columns = {name: rng.normal(size=count).round(4) for name in AMOUNTS}
    columns |= {name: rng.choice(words, count) for name, words in WORDS.items()}
    rows = [
        {name: column[row].item() for name, column in columns.items()}
        | {rng.choice(names).item(): None for names in (AMOUNTS, list(WORDS))}
        for row in range(count)
    ]
    return _split(rows, columns["age"] + columns["visits"] + (columns["plan"] == "gold") > 0.3)


def customers():
    """A real table: which customers of a telephone company leave. Four columns are categories."""
    X, y, X_test, y_test, *_ = public_tables.load("mlc_churn")
    train, test = (orjson.loads(frame.to_json(orient="records")) for frame in (X, X_test))
    return Table(train, y.tolist(), test[:TEST_ROWS], y_test[:TEST_ROWS].tolist())


def _split(X, is_positive):
    y = is_positive.astype(int).tolist()
    return Table(X[:TRAINING_ROWS], y[:TRAINING_ROWS], X[TRAINING_ROWS:], y[TRAINING_ROWS:])


class Call(NamedTuple):
    """A request, and how to read the probabilities from its reply."""

    path: str
    body: bytes
    headers: dict[str, str]
    read: Callable[[httpx.Response], object]

    def probabilities(self, client):
        reply = client.post(self.path, content=self.body, headers=self.headers)
        return np.reshape(self.read(reply.raise_for_status()), (-1, 2))


def json_rows(model, rows):
    body = orjson.dumps({"model": model, "X": rows})
    return Call("/predict", body, JSON, lambda reply: reply.json()["probabilities"])


def logged_records(model, rows):
    records = [row | {"customer": f"C{at}"} for at, row in enumerate(rows)]
    body = orjson.dumps({"model": model, "X": records, "id": "customer"})
    return json_rows(model, rows)._replace(body=body)


def json_tensor(model, rows):
    tensor = _tensor(rows) | {"data": np.ravel(rows).tolist()}
    body = orjson.dumps({"inputs": [tensor], "outputs": [{"name": "predict_proba"}]})
    return Call(_infer(model), body, JSON, lambda reply: reply.json()["outputs"][0]["data"])


def binary_tensor(model, rows):
    data = np.array(rows, "<f4").tobytes()
    tensor = _tensor(rows) | {"parameters": {"binary_data_size": len(data)}}
    output = {"name": "probabilities", "parameters": {"binary_data": True}}
    header = orjson.dumps({"inputs": [tensor], "outputs": [output]})

    def read(reply):
        return np.frombuffer(reply.content[int(reply.headers[HEADER_LENGTH]) :], "<f4")

    return Call(_infer(model), header + data, {HEADER_LENGTH: str(len(header))}, read)


def _tensor(rows):
    return {"name": "X", "datatype": "FP32", "shape": np.shape(rows)}


def _infer(model):
    return f"/v2/models/{model}/infer"
