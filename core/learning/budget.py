"""Refusing a training that is too large, before it starts."""

from dataclasses import replace
from math import ceil

from core.network import Layout
from core.notices import FitError
from core.recipe import Recipe, batch_rows

# What takes as long as so many multiply-adds:
CALLS_PER_LAYER = 2e6  # the NumPy calls that one layer makes in one step
PER_SIGNAL = 50  # the passes over one unit's value for one row
PER_PARAMETER = 100  # the update of one parameter


def afford(
    recipe: Recipe, layout: Layout, rows: int, max_parameters: float, max_work: float
) -> Recipe:
    """Return the recipe, with a preset's own epochs cut if need be, or raise FitError."""
    networks = recipe.members * recipe.restarts
    if (parameters := networks * layout.size) > max_parameters:
        raise FitError(
            "max_parameters",
            f"The network has {parameters:,} parameters, over max_parameters"
            f" ({max_parameters:,.0f}). Use smaller hidden layers, or fewer members or restarts.",
        )
    update = PER_PARAMETER * layout.size
    if recipe.optimizer == "muon":
        matrices = layout.shapes[: len(recipe.hidden)]
        update += sum(12 * min(shape) ** 2 * max(shape) for shape in matrices)
    step = networks * update + recipe.restarts * CALLS_PER_LAYER * len(layout.widths)
    row = networks * (3 * layout.size + PER_SIGNAL * sum(layout.widths))
    epoch = rows * row + ceil(rows / batch_rows(recipe, rows)) * step
    if recipe.epochs * epoch <= max_work:
        return recipe
    if not recipe.pinned and epoch <= max_work:
        return replace(recipe, epochs=int(max_work / epoch))
    raise FitError(
        "max_work",
        f"The training would take {recipe.epochs * epoch:.1e} multiply-adds, over max_work"
        f" ({max_work:.1e}). Use fewer epochs, members or restarts, smaller hidden layers, or a"
        " larger batch_size.",
    )
