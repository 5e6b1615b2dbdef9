"""FastAPI around a model, written with care for speed.

Pydantic validates the body, the route is `async` to spare the trip to a thread, and orjson writes
the reply straight from arrays. Each factory imports only its own runtime, and reads its model from
the current folder.
"""

from operator import itemgetter

import numpy as np
import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel


class Matrix(BaseModel):
    X: list[list[float]]


class Records(BaseModel):
    X: list[dict[str, float | str | None]]


def onnx_runtime():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("network.onnx", options)
    return _app(Matrix, lambda X: session.run(["probabilities"], {"X": np.float32(X)})[0])


def scikit_learn():
    import joblib

    network = joblib.load("network.joblib")
    return _app(Matrix, lambda X: network.predict_proba(np.float32(X)))


def scikit_learn_pipeline():
    import joblib
    import pandas as pd

    pipeline = joblib.load("pipeline.joblib")

    def probabilities_of(records):
        # The pipeline knows a gap as NaN, and would take None for a new category.
        rows = [{k: np.nan if v is None else v for k, v in record.items()} for record in records]
        return pipeline.predict_proba(pd.DataFrame(rows, dtype=object))

    return _app(Records, probabilities_of)


def catboost():
    from catboost import CatBoostClassifier

    model = CatBoostClassifier().load_model("trees.cbm")
    cells_of = itemgetter(*model.feature_names_)  # a DataFrame would cost more than the trees
    return _app(Records, lambda X: model.predict_proba(list(map(cells_of, X)), thread_count=1))


def _app(body_type, probabilities_of):
    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})

    @app.post("/predict")
    async def predict(body: body_type):
        probabilities = np.ascontiguousarray(probabilities_of(body.X))
        reply = {"predictions": probabilities.argmax(axis=1), "probabilities": probabilities}
        content = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(content, media_type="application/json")

    @app.get("/health")
    async def health():
        return {"status": "ok"}

    return app
