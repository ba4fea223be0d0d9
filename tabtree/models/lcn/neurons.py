"""The densely connected network with one neuron a layer, and the dynamic program for its Jacobian.

z_i = W_i·x + Σ_{k<i} V_ik·a_k + b_i        a_i = σ(z_i)
∇a_i = σ′(z_i) · (W_i + Σ_{k<i} V_ik·∇a_k)
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.noise import drop_mask

# A rounding error can flip a hard gate, so accelerators must not use their fast, coarse products.
EXACT = jax.lax.Precision.HIGHEST


class SparseRows(NamedTuple):
    """Rows by their non-zeros, padded with the value 0. Both arrays are [rows, width]."""

    indices: jax.Array
    values: jax.Array


Inputs = jax.Array | SparseRows


class Neurons(NamedTuple):
    kernel: jax.Array  # Wᵀ: [features, neurons]
    lateral: jax.Array  # V: [neurons, neurons], zero where k does not feed i
    bias: jax.Array  # b: [neurons]


def declare_neurons(module: nn.Module, n_features: int, widths: tuple[int, ...]) -> Neurons:
    """Adds the parameters of layers that each see the inputs and all earlier layers."""
    layer = np.repeat(np.arange(len(widths)), widths)
    feeds = layer[:, None] > layer  # [to, from]
    bound = ((n_features + feeds.sum(axis=1)) ** -0.5).astype(np.float32)  # PyTorch's default

    def uniform(scale: np.ndarray) -> Callable[..., jax.Array]:
        return lambda key, shape: scale * jax.random.uniform(key, shape, minval=-1, maxval=1)

    return Neurons(
        jnp.asarray(module.param("kernel", uniform(bound), (n_features, len(layer)))),
        module.param("lateral", uniform(bound[:, None] * feeds), feeds.shape) * feeds,
        module.param("bias", uniform(bound), layer.shape),
    )


def project(inputs: Inputs, kernel: jax.Array) -> jax.Array:
    """x·kernel, as [outputs, rows]."""
    if isinstance(inputs, SparseRows):
        return _terms(inputs, kernel).sum(axis=1).T
    return jnp.matmul(inputs, kernel, precision=EXACT).T


def _terms(inputs: Inputs, kernel: jax.Array) -> jax.Array:
    """Each product x_d·W_id: [rows, features or non-zeros, outputs]."""
    if isinstance(inputs, SparseRows):
        return jnp.asarray(kernel)[inputs.indices] * inputs.values[..., None]
    return inputs[..., None] * kernel


def drop_connections(
    neurons: Neurons, inputs: Inputs, rate: float, key: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """DropConnect with a mask per row: W·x as [neurons, rows], and V as [neurons, neurons, rows].

    A weight that meets a zero has no effect, so sparse rows draw bits for their non-zeros only.
    """
    terms = _terms(inputs, neurons.kernel)
    shape = (*neurons.lateral.shape, len(terms))
    # Drawn flat and kept, or XLA would draw it again, unvectorised, in the backward pass.
    mask = jax.lax.optimization_barrier(drop_mask(key, (terms.size + math.prod(shape),), rate))
    projected = (terms * mask[: terms.size].reshape(terms.shape)).sum(axis=1).T
    return projected, neurons.lateral[..., None] * mask[terms.size :].reshape(shape)


def activate(
    z: jax.Array, hardness: jax.Array | float, slope: float
) -> tuple[jax.Array, jax.Array]:
    """σ(z) and σ′(z), for σ = λ·ReLU + (1 − λ)·softplus with λ = `hardness`, leaky by `slope`."""
    value = hardness * nn.relu(z) + (1 - hardness) * nn.softplus(z)
    gate = hardness * (z >= 0) + (1 - hardness) * nn.sigmoid(z)
    return slope * z + (1 - slope) * value, slope + (1 - slope) * gate


class Pass(NamedTuple):
    pre_activations: jax.Array  # z: [neurons, rows]
    activations: jax.Array  # a: [neurons, rows]
    gradients: jax.Array  # [neurons, len(basis row), rows]


def forward(
    neurons: Neurons,
    projected: jax.Array,
    basis: jax.Array,
    activation: Callable[[jax.Array], tuple[jax.Array, jax.Array]],
    noisy_lateral: jax.Array | None = None,
) -> Pass:
    """One pass over the neurons gives their values and their gradients together.

    With `basis` = W, the gradients are the Jacobian J. With the identity they are the coefficients
    C in J = C·W, which are [neurons, neurons] per row however many features there are.
    """
    n_neurons, n_rows = projected.shape
    if noisy_lateral is None:
        noisy_lateral = neurons.lateral[..., None]

    def one_neuron(earlier: tuple, neuron: tuple) -> tuple[tuple, jax.Array]:
        activations, gradients = earlier  # zero from this neuron on
        index, from_inputs, noisy_row, row, own = neuron
        z = from_inputs + (noisy_row * activations).sum(axis=0)
        value, gate = activation(z)
        gradient = gate * (own[:, None] + jnp.tensordot(row, gradients, 1, precision=EXACT))
        return (activations.at[index].set(value), gradients.at[index].set(gradient)), z

    start = jnp.zeros_like(projected), jnp.zeros((n_neurons, basis.shape[1], n_rows))
    from_inputs = projected + neurons.bias[:, None]
    in_order = jnp.arange(n_neurons), from_inputs, noisy_lateral, neurons.lateral, basis
    (activations, gradients), pre_activations = jax.lax.scan(one_neuron, start, in_order)
    return Pass(pre_activations, activations, gradients)


def coefficients_of(neurons: Neurons, gates: jax.Array) -> jax.Array:
    """C [neurons, neurons, rows] for given σ′ [neurons, rows], as in a region that no row is in."""
    identity = jnp.eye(len(gates))
    # Fed in where the pre-activations would be, with nothing added, and passed through as gates.
    silent = neurons._replace(bias=jnp.zeros_like(neurons.bias))
    return forward(silent, gates, identity, lambda gate: (jnp.zeros_like(gate), gate)).gradients
