"""Hyperparameters: the four presets, and how they adapt to the size of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil, log2, sqrt
from types import MappingProxyType
from typing import Any, Literal

from core.notices import FitError

Preset = Literal["fast", "balanced", "best", "textbook"]
Activation = Literal["relu", "sigmoid", "tanh"]
ChosenLoss = Literal["cross_entropy", "squared_error", "poisson", "tweedie"]  # by a caller
Loss = ChosenLoss | Literal["quantile"]
Optimizer = Literal["sgd", "adam", "muon"]
Init = Literal["he", "xavier"]

SMALL = 8000  # rows
OPTIONS = (
    *("hidden", "activation", "loss", "optimizer", "learning_rate", "momentum", "batch_size"),
    *("epochs", "init", "dropout", "weight_decay", "restarts", "members"),
)


@dataclass(frozen=True, slots=True)
class Config:
    """The defaults are plain backpropagation, with nothing added."""

    hidden: tuple[int, ...] = (16,)
    activation: Activation = "relu"
    loss: Loss = "cross_entropy"
    optimizer: Optimizer = "sgd"
    learning_rate: float = 0.5
    momentum: float = 0.0
    batch_size: int | Literal["full"] = "full"
    epochs: int = 1000
    init: Init = "he"
    dropout: float = 0.0  # the probability that a hidden unit is dropped
    weight_decay: float = 0.0
    restarts: int = 1  # random starts, of which the best is kept
    members: int = 1

    bins: int = 0  # most quantile bins for a number; with none it is only standardised
    ids: bool = False  # target-encode and embed ids, including numbers that are really codes
    amounts: bool = False  # give a skewed, non-negative target a floor at 0, and perhaps a log link
    folds: int = 0  # of cross-validation, one to a member; with 0, nothing is held out
    anneal: bool = False  # use a learning-rate schedule, and a moving average of the weights
    learn_scales: bool = False  # learn a scale for each input, under an L1 penalty
    checkpoints: int = 100  # the most epochs at which the loss is measured
    min_steps: int = 0  # when set, sizes and epochs follow the shape of the table
    monotone: tuple[tuple[str, int], ...] = ()  # columns, each with the sign of its effect
    pinned: frozenset[str] = frozenset()  # the options a caller chose, which are never adapted


_BALANCED = Config(
    hidden=(48, 48, 48),
    optimizer="muon",
    learning_rate=0.035,
    momentum=0.8,
    batch_size=256,
    epochs=16,
    weight_decay=0.15,
    members=5,
    bins=16,
    ids=True,
    amounts=True,
    folds=5,
    anneal=True,
    learn_scales=True,
    checkpoints=20,
    min_steps=120,
)
PRESETS: Mapping[str, Config] = MappingProxyType(
    {
        "fast": replace(
            _BALANCED,
            hidden=(24, 24),
            learning_rate=0.04,
            momentum=0.75,
            batch_size=384,
            epochs=6,
            members=2,
            folds=10,
            min_steps=48,
        ),
        "balanced": _BALANCED,
        "best": replace(
            _BALANCED, hidden=(64,) * 4, epochs=28, weight_decay=0.25, members=10, folds=10
        ),
        "textbook": Config(),
    }
)


def config_for(preset: str, **overrides: Any) -> Config:
    """Return a preset with some of its `OPTIONS` replaced."""
    if preset not in PRESETS:
        raise FitError("preset", f"Unknown preset {preset!r}: use one of {', '.join(PRESETS)}.")
    for name in overrides:
        if name not in OPTIONS:
            raise FitError("network", f"Unknown option {name!r}: use {', '.join(OPTIONS)}.")
    if "hidden" in overrides:
        overrides["hidden"] = tuple(overrides["hidden"])
    return replace(PRESETS[preset], **overrides, pinned=frozenset(overrides))


def adapt(config: Config, rows: int, classes: int, exposure: bool = False) -> Config:
    """Adapt the options that the caller left open to the task and to the size of the table."""
    if not classes:
        config = _suggest(config, loss="poisson" if exposure else "squared_error")
    if not config.hidden:  # whoever asks for no hidden layer wants a linear model
        config = replace(config, bins=0, learn_scales=False)
    if config.optimizer == "sgd":  # its steps have no fixed size to balance a penalty against
        config = replace(_suggest(config, weight_decay=0.0), learn_scales=False)
    else:
        config = _suggest(config, momentum=config.momentum or 0.9)
    if not config.hidden or config.optimizer == "sgd" or config.activation == "sigmoid":
        config = replace(config, min_steps=5 * config.min_steps)  # these learn more slowly
    if (
        rows < SMALL
        and config.members == config.folds
        and not {"hidden", "members"} & config.pinned
    ):
        config = _for_small_table(config, rows)
    if config.min_steps:
        config = _sized(config, rows, classes)
    return _suggest(config, learning_rate=_safe_rate(config, rows, classes))


def for_forecasting(config: Config, windows: int) -> Config:
    """Lag features are nearly forecasts already, so a small network needs few passes over them."""
    config = replace(config, loss="quantile", bins=0, folds=max(config.members, 5), checkpoints=6)
    return _suggest(
        config,
        hidden=tuple(2 * width // 3 for width in config.hidden),
        epochs=max(config.epochs // 4, 3),
        batch_size=min(512, max(32, windows // 40)),
    )


def for_quantiles(config: Config, rows: int, held_out: int) -> Config:
    """The quantile model of a regression, which takes about a tenth of the time."""
    steps = config.epochs * rows / batch_rows(config, rows)
    steps, batch = min(max(steps / 6, 40), 200), min(held_out // 4, 256)
    epochs = ceil(steps * batch / held_out)
    small = replace(_BALANCED, hidden=(16, 16), bins=4, members=2, folds=4, checkpoints=1)
    return replace(small, learning_rate=0.1, batch_size=batch, epochs=epochs)


def batch_rows(config: Config, rows: int) -> int:
    return rows if config.batch_size == "full" else min(config.batch_size, rows)


def _suggest(config: Config, **values: Any) -> Config:
    return replace(config, **{k: v for k, v in values.items() if k not in config.pinned})


def _for_small_table(config: Config, rows: int) -> Config:
    """On a small table more and smaller members do better, in the same time."""
    members, depth = config.members * 8 // 5, len(config.hidden) - (rows < 2500)
    hidden = tuple(16 * round(width / 24) for width in config.hidden[:depth])
    return replace(config, hidden=hidden, members=members, folds=members)


def _sized(config: Config, rows: int, classes: int) -> Config:
    """Each fourfold growth of a large table brings larger batches, fewer epochs, wider layers."""
    growth = min(max(0, round(log2(rows / 20_000) / 2)), 3)
    least_width = min(16 * round(classes / 5), 128)
    batch = batch_rows(config, rows) << (growth + (rows >= SMALL))
    config = _suggest(
        config,
        hidden=tuple(max(width + 16 * max(growth - 1, 0), least_width) for width in config.hidden),
        batch_size=min(batch, 4096, max(32, rows // 4)),
        members=max(config.members // 2 * 2, 1) if growth else config.members,  # to share two cores
    )
    steps = ceil(rows / batch_rows(config, rows))
    epochs = round(config.epochs * max(min(sqrt(16_000 / rows), 1), 1 / 8))
    return _suggest(config, epochs=max(epochs, 3, ceil(config.min_steps / steps)))


def _safe_rate(config: Config, rows: int, classes: int) -> float:
    """The preset's learning rate, adjusted for the optimizer, the batch size and the task."""
    noise = sqrt(min(1.0, batch_rows(config, rows) / min(rows, 32)))
    if config.optimizer != "sgd":
        return noise * (config.learning_rate if config.anneal else 0.01)
    # A linear output has no bound on its error, so it stands a far smaller step.
    return noise**2 * (0.5 if classes else 0.05) * max(1 - config.momentum, 0.2)
