"""A multilayer perceptron for tables, in NumPy alone. Values go in and frozen values come out."""

from core.classify import train
from core.config import PRESETS, Activation, ChosenLoss, Config, Init, Optimizer, Preset, config_for
from core.evaluation.metrics import decide, measure
from core.evaluation.report import Report
from core.features.series import SeriesSpec
from core.fit import Selection, fit
from core.forecast import fit_forecaster
from core.model import Model, Prediction, cost, intervals, predict, quantiles
from core.notices import FitError, Notice
from core.serialize import from_arrays, to_arrays
from core.table import Column, Table, Target, join
from core.training.trainer import Budget

__all__ = [
    "PRESETS",
    "Activation",
    "Budget",
    "ChosenLoss",
    "Column",
    "Config",
    "FitError",
    "Init",
    "Model",
    "Notice",
    "Optimizer",
    "Prediction",
    "Preset",
    "Report",
    "Selection",
    "SeriesSpec",
    "Table",
    "Target",
    "config_for",
    "cost",
    "decide",
    "fit",
    "fit_forecaster",
    "from_arrays",
    "intervals",
    "join",
    "measure",
    "predict",
    "quantiles",
    "to_arrays",
    "train",
]
