"""How much each column of the table matters to a trained network."""

import numpy as np

from core.learning.examples import Setup
from core.network import VECTOR_WIDTH, fold_scales, forward, with_vectors
from core.table import Array


def importance(setup: Setup, flat: Array, exposure: int | None) -> Array:
    """Return each column's share of the output's movement, at the cost of one backward pass.

    Gradient times centred input, summed over the inputs of a column, is to first order what the
    output would lose if that column were replaced by its mean.
    """
    examples, layout, recipe = setup
    study, network = examples.study, layout.view(flat)
    rows = examples.sample(min(512, layout.piece_rows(len(flat))))
    inputs = examples.inputs(np.tile(rows, (len(flat), 1)))
    z, backward = forward(network, recipe.activation, inputs)
    # Of many outputs, follow each row's winning class against the mean of all.
    outputs = z.shape[1]
    lead = (np.arange(outputs)[:, None] == z.sum(axis=0).argmax(axis=0)) - (outputs > 1) / outputs
    delta = backward(np.broadcast_to(lead, z.shape).astype(z.dtype), layout.view(flat.copy()))
    slopes, x = fold_scales(network).weights[0].mT @ delta, with_vectors(network, inputs)
    moves = (slopes * (x - x.mean(axis=2, keepdims=True))).mean(axis=0)
    sources = [*study.sources, *np.repeat([v.column for v in study.stage.vectors], VECTOR_WIDTH)]
    effects = np.zeros((study.cells.shape[1], len(rows)))
    for column, move in zip(sources, moves, strict=True):
        effects[column] += move
    if exposure is not None:  # under a log link, its logarithm joins the output
        logarithms = np.log(study.cells[rows, exposure])
        effects[exposure] = logarithms - logarithms.mean()
    sizes = np.abs(effects).mean(axis=1)
    return sizes / sizes.sum() if 0 < sizes.sum() < np.inf else np.full(len(sizes), 1 / len(sizes))
