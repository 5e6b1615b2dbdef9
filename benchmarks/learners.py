"""The presets and their peers, all with default settings on one thread.

A learner takes a `Split` and a seed, and prepares what it needs. It returns a function that fits,
which alone is timed. That in turn returns a function that answers for the test rows.
"""

import tempfile

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import core
from app import tables
from app.handlers.options import TrainOptions
from app.limits import Limits
from app.tables.training.selection import as_selected, text_selection

CALENDAR = "month", "day", "weekday", "hour", "dayofyear"


def as_dataset(split):
    options = TrainOptions(task="classification" if split.classes else "regression")
    return tables.read_for_training(_sheet(split.X), options, Limits(), split.y.tolist())


def as_table(schema, frame):
    return tables.read_for_prediction(schema, _sheet(frame))[0]


def moonfit(preset, split, seed):
    read, config = as_dataset(split), core.config_for(preset)

    def answer(schema, model):
        answers = core.predict(model, as_table(schema, split.X_test)).scores
        return answers @ np.eye(split.classes)[schema.classes] if split.classes else answers

    def fit():
        selection = text_selection(read.schema, config)
        model, report = core.fit(read.table, read.target, config, seed=seed, selection=selection)
        return lambda: answer(as_selected(read.schema, config, model, report)[0], model)

    return fit


def sklearn_mlp(split, seed):
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), _categories(split)),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    network = MLPClassifier(random_state=seed)
    if not split.classes:
        network = MLPRegressor(random_state=seed)
        network = TransformedTargetRegressor(network, transformer=StandardScaler())
    return _estimator(make_pipeline(columns, network), split)


def light_gbm(split, seed):
    if len(split.texts) == split.X.shape[1]:  # it reads no text
        return None
    kind = lightgbm.LGBMClassifier if split.classes else lightgbm.LGBMRegressor
    return _estimator(
        kind(n_jobs=1, random_state=seed, verbose=-1),
        _each(split, lambda X: _with_calendars(X.drop(columns=list(split.texts)))),
    )


def cat_boost(split, seed):
    kind = catboost.CatBoostClassifier if split.classes else catboost.CatBoostRegressor
    quiet = {"verbose": 0, "allow_writing_files": False}
    kinds = {"cat_features": _categories(split), "text_features": list(split.texts) or None}
    model = kind(thread_count=1, random_seed=seed, **kinds, **quiet)
    return _estimator(model, _each(_with_named_gaps(split), _with_calendars))


def skrub_pipeline(split, seed):
    import skrub

    model = skrub.tabular_pipeline("classifier" if split.classes else "regressor")
    return _estimator(model, _each(split, _with_calendars))


def tf_idf(split, seed):
    """A linear model of words and their pairs, for tables with text."""
    if not split.texts:
        return None
    columns = make_column_transformer(
        *((TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), name) for name in split.texts),
        (OneHotEncoder(handle_unknown="ignore"), _categories(split)),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    model = LogisticRegression(C=10, max_iter=1000) if split.classes else Ridge()
    return _estimator(make_pipeline(columns, model), _with_named_gaps(split))


def auto_gluon(split, seed):
    from autogluon.tabular import TabularPredictor

    kind = {0: "regression", 2: "binary"}.get(split.classes, "multiclass")
    folder, metric = tempfile.TemporaryDirectory(), "log_loss" if split.classes else "rmse"
    model = TabularPredictor("_y", kind, metric, folder.name, verbosity=0)

    def answer():
        with folder:
            return (model.predict_proba if split.classes else model.predict)(
                split.X_test
            ).to_numpy()

    def fit():
        model.fit(split.X.assign(_y=split.y), num_cpus=1)
        return answer

    return fit


def real_mlp(split, seed):
    import pytabkit

    options = {"device": "cpu", "n_threads": 1, "random_state": seed, "verbosity": 0}
    model = pytabkit.RealMLP_TD_Regressor(**options)
    if split.classes:  # its authors' advice for good probabilities
        options |= {"val_metric_name": "cross_entropy", "use_ls": False}
        model = pytabkit.RealMLP_TD_Classifier(**options)
    medians = split.X.median(numeric_only=True)
    return _estimator(model, _each(_with_named_gaps(split), lambda X: X.fillna(medians)))


def _sheet(frame):
    data = frame.to_csv(index=False).encode()
    return tables.read_file(data, "text/csv", None, None, ["x0"], Limits())


def _estimator(model, split):
    def fit():
        model.fit(split.X, split.y)
        return lambda: (model.predict_proba if split.classes else model.predict)(split.X_test)

    return fit


def _categories(split):
    return list(split.X.select_dtypes("category"))


def _with_named_gaps(split):
    def named(frame):
        categories = frame[_categories(split)].astype(object).fillna("gap").astype("category")
        return frame.assign(**categories, **frame[list(split.texts)].fillna(""))

    return _each(split, named)


def _with_calendars(frame):
    """Turn each date into seconds, and add its parts."""
    for name, dates in frame.select_dtypes("datetime").items():
        parts = {f"{name}_{part}": getattr(dates.dt, part) for part in CALENDAR}
        frame = frame.assign(**parts, **{name: (dates - pd.Timestamp(0)).dt.total_seconds()})
    return frame


def _each(split, change):
    return split._replace(X=change(split.X), X_test=change(split.X_test))
