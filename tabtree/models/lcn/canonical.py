"""The canonical LCN: a lookup table on the activation pattern of a ReLU network of any widths."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.errors import InputError
from tabtree.layers.modules import cast
from tabtree.models.lcn.network import Inputs, declare_neurons, project

MAX_TABULATED_NEURONS = 16


def all_patterns(n_neurons: int) -> np.ndarray:
    """bool [2ⁿ, n], in counting order."""
    if n_neurons > MAX_TABULATED_NEURONS:
        raise InputError(
            f"A full table takes at most {MAX_TABULATED_NEURONS} neurons, not {n_neurons}."
        )
    return (np.arange(2**n_neurons)[:, None] >> np.arange(n_neurons)[::-1]) % 2 == 1


class CanonicalLCN(nn.Module):
    """g(o): each entry of the table is a pattern, in `structure/patterns`, and its output.

    A pattern holds 1 where a neuron must be on, −1 where it must be off, and 0 where it does not
    matter. That keeps the table of Theorem 2 at one entry per leaf. A fresh module lists all 2ⁿ
    patterns. A row that matches no entry gives NaN. Only the outputs get a gradient.
    """

    n_features: int
    n_outputs: int
    widths: tuple[int, ...]
    negative_slope: float = 0.0
    dtype: Any = None

    def setup(self) -> None:
        self.neurons = declare_neurons(self, self.n_features, self.widths, self.dtype)
        self.patterns = self.variable(
            "structure", "patterns", lambda: np.where(all_patterns(sum(self.widths)), 1, -1)
        )
        shape = (len(self.patterns.value), self.n_outputs)
        self.table = self.param("table", nn.initializers.normal(1.0), shape)

    def __call__(self, inputs: Inputs) -> jax.Array:
        return self.lookup(self.pattern(inputs))

    def pattern(self, inputs: Inputs) -> jax.Array:
        """bool [rows, neurons]."""
        kernel, lateral, bias = self.neurons
        from_inputs = project(inputs, kernel) + bias

        # Each pass settles one more layer of  z = W·x + V·σ(z) + b.
        def settle(_: int, z: jax.Array) -> jax.Array:
            return from_inputs + project(nn.leaky_relu(z, self.negative_slope), lateral.T)

        return jax.lax.fori_loop(1, len(self.widths), settle, from_inputs) >= 0

    def lookup(self, patterns: jax.Array) -> jax.Array:
        entries = jnp.asarray(self.patterns.value, jnp.float32)
        matches = jnp.where(patterns, 1.0, -1.0) @ entries.T == jnp.abs(entries).sum(axis=1)
        outputs = cast(self.dtype, self.table)[0][matches.argmax(axis=1)]
        return jnp.where(matches.any(axis=1, keepdims=True), outputs, jnp.nan)
