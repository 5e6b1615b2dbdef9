"""A multilayer perceptron for tables, in NumPy alone. Values go in and frozen values come out."""

from core.arrays import from_arrays, to_arrays
from core.classify import train
from core.fitting import fit
from core.intervals import intervals, quantiles
from core.judging.metrics import decide, measure
from core.judging.report import Report
from core.model import Model, Prediction, cost, predict
from core.notices import FitError, Notice
from core.recipe import PRESETS, Activation, Init, Loss, Optimizer, Preset, Recipe, recipe_for
from core.studying.study import useless_texts
from core.table import Column, Table, Target, join

__all__ = [
    "PRESETS",
    "Activation",
    "Column",
    "FitError",
    "Init",
    "Loss",
    "Model",
    "Notice",
    "Optimizer",
    "Prediction",
    "Preset",
    "Recipe",
    "Report",
    "Table",
    "Target",
    "cost",
    "decide",
    "fit",
    "from_arrays",
    "intervals",
    "join",
    "measure",
    "predict",
    "quantiles",
    "recipe_for",
    "to_arrays",
    "train",
    "useless_texts",
]
