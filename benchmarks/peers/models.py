"""The peers' models, fitted and saved where their servers look."""

import warnings

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.peers.workload import AMOUNTS, HIDDEN, WORDS


def save(folder, numbers, records, customers):
    X = np.float32(numbers.X_train)  # which makes the weights float32 too, as moonfit's are
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), AMOUNTS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(WORDS)),
    )
    pipeline = make_pipeline(columns, _network())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network = _network().fit(X, numbers.y_train)
        pipeline.fit(pd.DataFrame(records.X_train), records.y_train)

    joblib.dump(network, folder / "network.joblib")
    joblib.dump(pipeline, folder / "pipeline.joblib")
    graph = to_onnx(network, X[:1], options={"zipmap": False})
    (folder / "network.onnx").write_bytes(graph.SerializeToString())
    _save_catboost(folder, customers)


def _save_catboost(folder, table):
    words = [name for name, cell in table.X_train[0].items() if isinstance(cell, str)]
    model = CatBoostClassifier(cat_features=words, verbose=False, allow_writing_files=False)
    model.fit(pd.DataFrame(table.X_train), table.y_train).save_model(folder / "trees.cbm")


def _network():
    return MLPClassifier(HIDDEN, max_iter=10, random_state=0)
