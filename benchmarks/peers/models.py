"""The peers' models, fitted and saved where their servers look."""

import warnings

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from onnx import TensorProto, helper, numpy_helper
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
    (folder / "network.onnx").write_bytes(_as_onnx(network).SerializeToString())
    _save_catboost(folder, customers)


def _as_onnx(network):
    """The least graph that gives the network's two probabilities."""
    *hidden, (W, b) = zip(network.coefs_, network.intercepts_, strict=True)
    layers = [*hidden, (np.hstack([0 * W, W]), np.hstack([0 * b, b]))]
    nodes, constants, signal = [], [], "X"
    for k, (W, b) in enumerate(layers):
        constants += [numpy_helper.from_array(W, f"W{k}"), numpy_helper.from_array(b, f"b{k}")]
        nodes.append(helper.make_node("Gemm", [signal, f"W{k}", f"b{k}"], [f"z{k}"]))
        operator, signal = ("Relu", f"a{k}") if k < len(hidden) else ("Softmax", "probabilities")
        nodes.append(helper.make_node(operator, [f"z{k}"], [signal]))
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("X", signal)
    )
    graph = helper.make_graph(nodes, "network", *ends, constants)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])


def _save_catboost(folder, table):
    words = [name for name, cell in table.X_train[0].items() if isinstance(cell, str)]
    model = CatBoostClassifier(cat_features=words, verbose=False, allow_writing_files=False)
    model.fit(pd.DataFrame(table.X_train), table.y_train).save_model(folder / "trees.cbm")


def _network():
    return MLPClassifier(HIDDEN, max_iter=10, random_state=0)
