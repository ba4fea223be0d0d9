"""The standard LCN, whose output is a function of the neurons' Jacobian, and the LLN."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.initialisers import fan_in_uniform
from tabtree.models.lcn.neurons import (
    EXACT,
    Inputs,
    Pass,
    SparseRows,
    activate,
    coefficients_of,
    declare_neurons,
    drop_connections,
    forward,
    project,
)


class _OneNeuronALayer(nn.Module):
    n_features: int
    n_outputs: int
    depth: int = 12
    dropconnect: float = 0.0  # in training, from the random stream "dropout"
    negative_slope: float = 0.0

    def setup(self) -> None:
        self.neurons = declare_neurons(self, self.n_features, (1,) * self.depth)

    def pattern(self, inputs: Inputs) -> jax.Array:
        """Which ReLUs are on, which is the row's path through the tree: bool [rows, depth]."""
        return (
            self._forward(inputs, jnp.zeros((self.depth, 0)), False, 1.0)[0].pre_activations.T >= 0
        )

    def _forward(
        self, inputs: Inputs, basis: jax.Array, train: bool, hardness: jax.Array | float
    ) -> tuple[Pass, jax.Array]:
        """The pass over the neurons, and W·x without DropConnect."""
        if not isinstance(inputs, SparseRows) and inputs.shape[1] != self.n_features:
            raise ValueError(f"Expected {self.n_features} features, but got {inputs.shape[1]}.")
        clean = project(inputs, self.neurons.kernel)
        projected, lateral = clean, None
        if train and self.dropconnect:
            key = self.make_rng("dropout")
            projected, lateral = drop_connections(self.neurons, inputs, self.dropconnect, key)
        activation = partial(activate, hardness=hardness, slope=self.negative_slope)
        return forward(self.neurons, projected, basis, activation, lateral), clean


class LCN(_OneNeuronALayer):
    """g(J, a − J·x): a head that sees each neuron's gradient and offset, and never x itself.

    >>> network = LCN(n_features=20, n_outputs=2, depth=4)
    >>> variables = network.init(jax.random.key(0), jnp.zeros((1, 20)))
    >>> network.apply(variables, jnp.ones((5, 20))).shape
    (5, 2)

    Inputs are [rows, features], or `SparseRows`.
    """

    smooth: bool = False  # ALCN: softplus in place of ReLU, in prediction too
    head_layers: int = 0
    head_width: int = 256

    def setup(self) -> None:
        super().setup()
        widths = [self.head_width] * self.head_layers + [self.n_outputs]
        uniform = fan_in_uniform(self.depth * (self.n_features + 1))
        shape = (self.depth, widths[0], self.n_features)
        self.gradient_kernel = self.param("gradient_kernel", uniform, shape)
        self.offset_kernel = self.param("offset_kernel", uniform, shape[:2])
        self.head_bias = self.param("head_bias", uniform, shape[1:2])
        uniform = fan_in_uniform(self.head_width)
        self.head = [nn.Dense(n, kernel_init=uniform, bias_init=uniform) for n in widths[1:]]

    def __call__(
        self, inputs: Inputs, train: bool = False, hardness: jax.Array | float = 1.0
    ) -> jax.Array:
        """[rows, outputs]. `hardness` is the annealing's λ, and counts in training only."""
        hardness = 0.0 if self.smooth else hardness if train else 1.0
        found, projected = self._forward(inputs, jnp.eye(self.depth), train, hardness)
        if not (train or self.smooth):
            return self._region_outputs(found.gradients)
        return self._head(found.gradients, found.activations - (found.gradients * projected).sum(1))

    def jacobian(self, inputs: Inputs) -> jax.Array:
        """∂a/∂x: [rows, depth, features]."""
        found, _ = self._forward(inputs, self.neurons.kernel.T, False, 0.0 if self.smooth else 1.0)
        return found.gradients.transpose(2, 0, 1)

    def lookup(self, patterns: jax.Array) -> jax.Array:
        """The output in the regions with these activation patterns, bool [regions, depth]."""
        gates = jnp.where(patterns.T, 1.0, self.negative_slope)
        return self._region_outputs(coefficients_of(self.neurons, gates))

    def _region_outputs(self, coefficients: jax.Array) -> jax.Array:
        # With hard gates a = C·(W·x + b), so the offset is C·b: constant to the last bit.
        return self._head(coefficients, (coefficients * self.neurons.bias[:, None]).sum(axis=1))

    def _head(self, coefficients: jax.Array, offsets: jax.Array) -> jax.Array:
        # J = C·W, so the first layer meets W once per step, and not J once per row.
        through = jnp.einsum(
            "ihd,dk->hik", self.gradient_kernel, self.neurons.kernel, precision=EXACT
        )
        hidden = jnp.einsum("hik,ikr->rh", through, coefficients, precision=EXACT)
        hidden += jnp.matmul(offsets.T, self.offset_kernel, precision=EXACT) + self.head_bias
        for layer in self.head:
            hidden = layer(nn.relu(hidden))
        return hidden


class LLN(_OneNeuronALayer):
    """The same ReLU network with an ordinary linear output on (x, a): locally linear."""

    def setup(self) -> None:
        super().setup()
        uniform = fan_in_uniform(self.n_features + self.depth)
        self.input_kernel = self.param("input_kernel", uniform, (self.n_features, self.n_outputs))
        self.neuron_kernel = self.param("neuron_kernel", uniform, (self.depth, self.n_outputs))
        self.head_bias = self.param("head_bias", uniform, (self.n_outputs,))

    def __call__(self, inputs: Inputs, train: bool = False) -> jax.Array:
        found, _ = self._forward(inputs, jnp.zeros((self.depth, 0)), train, 1.0)
        from_neurons = found.activations.T @ self.neuron_kernel
        return project(inputs, self.input_kernel).T + from_neurons + self.head_bias


def jacobian(network: LCN, variables: Any, inputs: Inputs) -> jax.Array:
    """Every neuron's gradient in x, from one forward pass: [rows, depth, features]."""
    return jnp.asarray(network.apply(variables, inputs, method="jacobian"))
