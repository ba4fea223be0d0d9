"""The canonical LCN: a lookup table on the activation pattern of a ReLU network of any widths."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.types import DType
from tabtree.errors import InputError
from tabtree.layers.modules import cast
from tabtree.layers.precision import EXACT
from tabtree.models.lcn.network import Inputs, declare_neurons, project

MAX_TABULATED_NEURONS = 16


def all_patterns(n_neurons: int) -> np.ndarray:
    """Returns every activation pattern of n neurons, in counting order: bool [2ⁿ, n]."""
    if n_neurons > MAX_TABULATED_NEURONS:
        raise InputError(
            f"A full table takes at most {MAX_TABULATED_NEURONS} neurons, not {n_neurons}."
        )
    return (np.arange(2**n_neurons)[:, None] >> np.arange(n_neurons)[::-1]) % 2 == 1


class CanonicalLCN(nn.Module):
    """Computes the paper's canonical form g(o): a table of outputs by activation pattern o.

    The table's patterns are the variable `structure/patterns`. A pattern holds 1 where a neuron
    must be on, −1 where it must be off, and 0 where it does not matter. That keeps the table of
    Theorem 2 at one entry per leaf. A fresh module lists all 2ⁿ patterns. Only the table's outputs
    get a gradient.

    Attributes:
        n_features: The number of input features.
        n_outputs: The number of outputs.
        widths: The number of neurons in each layer. A layer sees the inputs and all earlier layers.
        negative_slope: The slope of the ReLU below zero.
        dtype: The type of the computation. The parameters stay float32.
    """

    n_features: int
    n_outputs: int
    widths: tuple[int, ...]
    negative_slope: float = 0.0
    dtype: DType = None

    def setup(self) -> None:
        """Declares the neurons, the patterns and their outputs."""
        self.neurons = declare_neurons(self, self.n_features, self.widths, self.dtype)
        self.patterns = self.variable(
            "structure", "patterns", lambda: np.where(all_patterns(sum(self.widths)), 1, -1)
        )
        shape = (len(self.patterns.value), self.n_outputs)
        self.table = self.param("table", nn.initializers.normal(1.0), shape)

    def __call__(self, inputs: Inputs) -> jax.Array:
        """Returns the table's entry for each row.

        Args:
            inputs: [rows, features], or `SparseRows`.

        Returns:
            The outputs, [rows, n_outputs]. A row that matches no pattern gets NaN.
        """
        return self.lookup(self.pattern(inputs))

    def pattern(self, inputs: Inputs) -> jax.Array:
        """Returns which ReLUs are on: bool [rows, neurons]."""
        kernel, lateral, bias = self.neurons
        from_inputs = project(inputs, kernel) + bias

        # Each pass over  z = W·x + V·σ(z) + b  makes one more layer's values final.
        def next_layer(_: int, z: jax.Array) -> jax.Array:
            return from_inputs + project(nn.leaky_relu(z, self.negative_slope), lateral.T)

        return jax.lax.fori_loop(1, len(self.widths), next_layer, from_inputs) >= 0

    def lookup(self, patterns: jax.Array) -> jax.Array:
        """Returns the outputs for these activation patterns, bool [rows, neurons]."""
        entries = jnp.asarray(self.patterns.value, jnp.float32)
        agreement = jnp.matmul(jnp.where(patterns, 1.0, -1.0), entries.T, precision=EXACT)
        matches = agreement == jnp.abs(entries).sum(axis=1)  # [rows, entries]
        (table,) = cast(self.dtype, self.table)
        outputs = table[matches.argmax(axis=1)]
        return jnp.where(matches.any(axis=1, keepdims=True), outputs, jnp.nan)
