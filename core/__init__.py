"""A multilayer perceptron for tables, in NumPy alone. Values go in and frozen values come out."""

from core.classify import train
from core.config import PRESETS, Activation, Config, Init, Loss, Optimizer, Preset, config_for
from core.evaluation.metrics import decide, measure
from core.evaluation.report import Report
from core.fit import Selection, fit
from core.model import Model, Prediction, cost, intervals, predict, quantiles
from core.notices import FitError, Notice
from core.serialize import from_arrays, to_arrays
from core.table import Column, Table, Target, join

__all__ = [
    "PRESETS",
    "Activation",
    "Column",
    "Config",
    "FitError",
    "Init",
    "Loss",
    "Model",
    "Notice",
    "Optimizer",
    "Prediction",
    "Preset",
    "Report",
    "Selection",
    "Table",
    "Target",
    "config_for",
    "cost",
    "decide",
    "fit",
    "from_arrays",
    "intervals",
    "join",
    "measure",
    "predict",
    "quantiles",
    "to_arrays",
    "train",
]
