"""The multilayer perceptron: its parameters, the forward pass and backpropagation.

Activations have the shape (members, units, rows), so a layer is `W @ a + b` for a whole ensemble.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import prod, sqrt
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator

from core.config import Activation, Init
from core.table import Array, Indices

EMBEDDING_WIDTH = 6
# NumPy takes longer to convert a Python number than to clip a row.
ZERO, HALF, ONE, INFINITY = (np.array(each, np.float32) for each in (0, 0.5, 1, np.inf))


class Network(NamedTuple):
    weights: tuple[Annotated[Array, "members", "units out", "units in"], ...]
    biases: tuple[Annotated[Array, "members", "units out", 1], ...]
    scales: Array | None = None  # (members, 1, inputs): a factor on each input
    embeddings: Array | None = None  # (members, slots, EMBEDDING_WIDTH)
    # A skip connection from the first inputs to the outputs. It is fitted beforehand, and stays.
    shortcut: Annotated[Array, "outputs", "dense inputs"] | None = None


class Inputs(NamedTuple):
    dense: Array  # (members, inputs, rows)
    slots: Indices  # (members, rows, columns): the indices of a row's embeddings


class Layout(NamedTuple):
    """Where each parameter lies in a flat (members, size) array, which optimizers move as one."""

    widths: Sequence[int]  # inputs, hidden layers, outputs
    scaled: bool
    slots: int = 0  # how many embeddings there are
    shortcut: Array | None = None

    @property
    def shapes(self) -> list[tuple[int, int]]:
        weights = [(after, before) for before, after in pairwise(self.widths)]
        biases = [(width, 1) for width in self.widths[1:]]
        embeddings = [(self.slots, EMBEDDING_WIDTH)] * (self.slots > 0)
        return weights + biases + [(1, self.widths[0])] * self.scaled + embeddings

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes))

    def piece_rows(self, members: int) -> int:
        """How many rows to pass at once, so that memory and the time between pauses stay small."""
        return max(16, min(2**21 // sum(self.widths), 2**31 // self.size) // members)

    def view(self, flat: Array) -> Network:
        parts, start = [], 0
        for shape in self.shapes:
            parts.append(flat[:, start : (start := start + prod(shape))].reshape(-1, *shape))
        depth = len(self.widths) - 1
        scales, embeddings, *_ = *parts[2 * depth :], None, None
        weights, biases = tuple(parts[:depth]), tuple(parts[depth : 2 * depth])
        return Network(weights, biases, scales, embeddings, self.shortcut)


def initialise(layout: Layout, init: Init, members: int, rng: Generator) -> Array:
    """Draw random weights, with zero biases."""
    flat = np.zeros((members, layout.size), np.float32)
    for weights in layout.view(flat).weights:
        _, fan_out, fan_in = weights.shape
        variance = 2 / fan_in if init == "he" else 2 / (fan_in + fan_out)
        weights[...] = sqrt(variance) * rng.standard_normal(weights.shape, np.float32)
    return flat


def sigmoid(z: Array) -> Array:
    """Return 1 / (1 + exp(-z)), in a form that cannot overflow."""
    y: Array = HALF + HALF * np.tanh(HALF * z)
    return y


def activate(activation: Activation, z: Array) -> Array:
    """Return a = f(z), where possible in the memory of z."""
    match activation:
        case "relu":
            # Of the two, `maximum` starts sooner and `clip` runs faster.
            return np.maximum(z, ZERO, out=z) if z.size < 1000 else z.clip(ZERO, INFINITY, out=z)
        case "tanh":
            return np.tanh(z, out=z)
        case "sigmoid":
            return sigmoid(z)


def derivative(activation: Activation, a: Array) -> Array:
    """Return f'(z), from a = f(z)."""
    match activation:
        case "relu":
            return (a > 0).astype(a.dtype)
        case "tanh":
            return 1 - a * a
        case "sigmoid":
            return a * (1 - a)


def fold_scales(network: Network) -> Network:
    """Return the same function, with the input scales multiplied into the first weights."""
    if network.scales is None:
        return network
    first, *rest = network.weights
    return network._replace(weights=(first * network.scales, *rest), scales=None)


def dropout_mask(drop_probability: float, rng: Generator, shape: Sequence[int]) -> Array:
    """Return 0 for a dropped unit and 1 / (1 - p) for a kept one, so the mean is unchanged."""
    size = prod(shape)
    draws = rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size].reshape(shape)
    kept = draws >= int(drop_probability * 2**16)
    return np.multiply(kept, 1 / (1 - drop_probability), dtype=np.float32)


Backward = Callable[[Array, Network], Array]


def with_embeddings(network: Network, inputs: Inputs) -> Array:
    """Return all of the first layer's inputs: the dense ones, then each id's embedding."""
    dense, slots = inputs
    if network.embeddings is None:
        return dense
    embeddings = np.stack(
        [own.take(at, axis=0) for own, at in zip(network.embeddings, slots, strict=True)]
    )
    return np.concatenate([dense.mT, embeddings.reshape(*slots.shape[:2], -1)], axis=2).mT


def input_layer(network: Network, inputs: Inputs) -> tuple[Array, Backward]:
    """Return the first layer's product with its inputs, and its backward pass."""
    x, W = with_embeddings(network, inputs), fold_scales(network).weights[0]

    def backward(delta: Array, gradient: Network) -> Array:
        product = np.matmul(delta, x.mT, out=gradient.weights[0])
        if network.scales is not None:  # the product rule splits the gradient of W in two
            np.sum(product * network.weights[0], axis=1, keepdims=True, out=gradient.scales)
            product *= network.scales
        if gradient.embeddings is not None:  # sum over the rows that looked each up
            row_gradients = delta.mT @ W[:, :, inputs.dense.shape[1] :]
            places = inputs.slots[..., None] * EMBEDDING_WIDTH + np.arange(EMBEDDING_WIDTH)
            for own, at, row_gradient in zip(
                gradient.embeddings, places, row_gradients, strict=True
            ):
                own[...] = np.bincount(at.ravel(), row_gradient.ravel(), own.size).reshape(
                    own.shape
                )
        return delta

    return W @ x, backward


def forward(
    network: Network,
    activation: Activation,
    inputs: Inputs,
    mask: Callable[[Sequence[int]], Array] | None = None,
) -> tuple[Array, Backward]:
    """The forward pass: return the last layer's sums z, and the backward pass as a closure."""
    z, input_backward = input_layer(network, inputs)
    z += network.biases[0]
    passed = []
    for layer in range(1, len(network.weights)):
        a = activate(activation, z)
        kept = mask(a.shape) if mask else None
        signal = a if kept is None else a * kept
        passed.append((layer, a, kept, signal))
        z = network.weights[layer] @ signal
        z += network.biases[layer]
    if network.shortcut is not None:
        z += network.shortcut @ inputs.dense

    def backward(delta: Array, gradient: Network) -> Array:
        """Carry delta = dL/dz from the last layer to the first, and fill in `gradient`."""
        ones = np.ones((delta.shape[-1], 1), delta.dtype)  # a product with ones is the fastest sum
        for layer, a, kept, signal in reversed(passed):
            np.matmul(delta, signal.mT, out=gradient.weights[layer])
            np.matmul(delta, ones, out=gradient.biases[layer])
            W = network.weights[layer]
            # With one output the product has a single term, which BLAS is not used for.
            delta = W.mT * delta if W.shape[1] == 1 else W.mT @ delta
            delta *= derivative(activation, a)
            if kept is not None:
                delta *= kept
        np.matmul(delta, ones, out=gradient.biases[0])
        return input_backward(delta, gradient)

    return z, backward


def outputs(network: Network, activation: Activation, inputs: Array) -> Array:
    """The forward pass for inference: map (inputs, rows) to z, and keep no activations."""
    (first, *weights), (bias, *biases), *_ = fold_scales(network)
    # The members read the same inputs, so their first layers make one product.
    z: Array = (first.reshape(-1, len(inputs)) @ inputs).reshape(*first.shape[:2], -1)
    z += bias
    for W, b in zip(weights, biases, strict=True):
        z = W @ activate(activation, z)
        z += b
    if network.shortcut is not None:
        z += network.shortcut @ inputs[: network.shortcut.shape[1]]
    return z
