"""How much each column of the table matters to a trained network."""

import numpy as np

from core.examples import Setup
from core.network import fold_scales, forward
from core.table import Array


def importance(setup: Setup, flat: Array) -> Array:
    """Return each column's share of the output's movement, at the cost of one backward pass.

    Inputs are centred, so gradient times input, summed over the inputs of a column, is to first
    order what the output would lose if that column were replaced by its mean.
    """
    examples, layout, recipe = setup
    (inputs,) = examples.inputs(examples.sample(min(512, layout.piece_rows(len(flat))))[None])
    network = layout.view(flat)
    z, backward = forward(network, recipe.activation, inputs)
    # Of many outputs, follow each row's winning class against the mean of all.
    outputs = z.shape[1]
    lead = (np.arange(outputs)[:, None] == z.sum(axis=0).argmax(axis=0)) - (outputs > 1) / outputs
    delta = backward(np.broadcast_to(lead, z.shape).astype(z.dtype), layout.view(flat.copy()))
    first = fold_scales(network).weights[0]
    slopes = first.reshape(-1, len(inputs)).T @ delta.reshape(-1, delta.shape[-1])
    columns = examples.cells.shape[1]
    effects = np.zeros((columns, inputs.shape[1]), np.float32)
    for column, effect in zip(examples.encoding.sources, slopes * inputs, strict=True):
        effects[column] += effect
    sizes = np.abs(effects).mean(axis=1, dtype=np.float64)
    return sizes / sizes.sum() if 0 < sizes.sum() < np.inf else np.full(columns, 1 / columns)
