"""The multilayer perceptron: a backbone, or with `n_outputs` a whole model."""

import flax.linen as nn
import jax

from tabtree._utils.types import DType
from tabtree.layers.noise import dropout


class MLP(nn.Module):
    """Applies dense layers, each followed by a ReLU and dropout.

    Attributes:
        widths: The width of each hidden layer.
        dropout: The dropout rate.
        n_outputs: The width of a last, linear layer. With None there is no such layer.
        dtype: The type of the computation. Parameters stay float32.
    """

    widths: tuple[int, ...] = (256, 256)
    dropout: float = 0.0
    n_outputs: int | None = None
    dtype: DType = None

    @nn.compact
    def __call__(self, inputs: jax.Array, train: bool = False) -> jax.Array:
        """Maps inputs [rows, ...] to [rows, n_outputs], or to the last hidden layer."""
        hidden = inputs.reshape(inputs.shape[0], -1)
        for width in self.widths:
            hidden = nn.relu(nn.Dense(width, dtype=self.dtype)(hidden))
            hidden = dropout(self, hidden, self.dropout, train)
        if self.n_outputs is None:
            return hidden
        return nn.Dense(self.n_outputs, dtype=self.dtype)(hidden)
