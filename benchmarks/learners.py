"""The presets and their peers, all with default settings on one thread.

A learner takes a `Split` and a seed, and prepares what it needs. It returns a function that fits,
which alone is timed. That in turn returns a function that answers for the test rows.
"""

import catboost
import lightgbm
import numpy as np
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import core
from app import tables
from app.limits import Limits
from app.work.options import TrainOptions


def as_dataset(split):
    options = TrainOptions(task="classification" if split.classes else "regression")
    return tables.read_for_training(_sheet(split.X), options, Limits(), split.y.tolist())


def as_table(schema, frame):
    return tables.read_for_prediction(schema, _sheet(frame))[0]


def moonfit(preset, split, seed):
    dataset = as_dataset(split)
    asked = as_table(dataset.schema, split.X_test)

    def answer(model):
        values, probabilities, _ = core.predict(model, asked)
        if not split.classes:
            return values
        return probabilities @ np.eye(split.classes)[dataset.schema.classes]

    def fit():
        model, _ = core.fit(dataset.table, dataset.target, core.recipe_for(preset), seed=seed)
        return lambda: answer(model)

    return fit


def sklearn_mlp(split, seed):
    text = _text_columns(split)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    network = MLPClassifier(random_state=seed)
    if not split.classes:
        network = MLPRegressor(random_state=seed)
        network = TransformedTargetRegressor(network, transformer=StandardScaler())
    return _estimator(make_pipeline(columns, network), split)


def light_gbm(split, seed):
    kind = lightgbm.LGBMClassifier if split.classes else lightgbm.LGBMRegressor
    return _estimator(kind(n_jobs=1, random_state=seed, verbose=-1), split)


def cat_boost(split, seed):
    kind = catboost.CatBoostClassifier if split.classes else catboost.CatBoostRegressor
    quiet = {"verbose": 0, "allow_writing_files": False}
    model = kind(thread_count=1, random_seed=seed, cat_features=_text_columns(split), **quiet)
    return _estimator(model, _with_named_gaps(split))


def real_mlp(split, seed):
    import pytabkit

    options = {"device": "cpu", "n_threads": 1, "random_state": seed, "verbosity": 0}
    model = pytabkit.RealMLP_TD_Regressor(**options)
    if split.classes:  # its authors' advice for good probabilities
        options |= {"val_metric_name": "cross_entropy", "use_ls": False}
        model = pytabkit.RealMLP_TD_Classifier(**options)
    split, medians = _with_named_gaps(split), split.X.median(numeric_only=True)
    filled = split._replace(X=split.X.fillna(medians), X_test=split.X_test.fillna(medians))
    return _estimator(model, filled)


def _sheet(frame):
    data = frame.to_csv(index=False).encode()
    return tables.read_file(data, "text/csv", None, None, ["x0"], Limits())


def _estimator(model, split):
    def fit():
        model.fit(split.X, split.y)
        return lambda: (model.predict_proba if split.classes else model.predict)(split.X_test)

    return fit


def _text_columns(split):
    return list(split.X.select_dtypes("category"))


def _with_named_gaps(split):
    def named(frame):
        text = frame[_text_columns(split)].astype(object).fillna("gap").astype("category")
        return frame.assign(**text)

    return split._replace(X=named(split.X), X_test=named(split.X_test))
