"""Baseline: SAINT (Somepalli et al., 2021), without its pre-training.

In training a row attends to the others of its batch. The authors predict in the same way, so that
a prediction depends on the rows beside it. Here it attends to itself and to a fixed sample of
training rows, which the model file therefore holds.
"""

from functools import partial
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.settings import Count, NonNegative, Positive, Rate, settings
from tabtree.layers.initialisers import fan_in_uniform
from tabtree.layers.noise import dropout
from tabtree.models.baselines.shared import table_networks as shared

_EMBEDDING_HIDDEN, _HEAD_HIDDEN = 100, 1000
_COLUMN_HEAD_WIDTH, _ROW_HEAD_WIDTH = 16, 64


@settings
class Config(shared.TableNetworkConfig):
    n_blocks: Count = 1
    width: Count = 32  # of a token
    n_heads: Count = 8
    attention_dropout: Rate = 0.1
    dropout: Rate = 0.8

    learning_rate: Positive = 1e-4
    weight_decay: NonNegative = 0.01

    def search_space(self) -> dict[str, str]:
        sizes = {"n_blocks": "1,2,3,6", "width": "8,16,32", "n_heads": "2,4,8"}
        return sizes | {"dropout": "0.0..0.8"} | super().search_space()


class SAINT(shared.TableNetwork):
    """Each block attends over a row's tokens, and then over the rows, with their tokens joined."""

    n_blocks: int
    width: int
    n_heads: int
    attention_dropout: float
    dropout: float

    n_initial_rows: ClassVar[int] = 255

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False, mask: Any = None) -> jax.Array:
        n_rows = len(features)
        sample = self.variable("structure", "sample", lambda: features).value
        if train:
            is_seen = np.ones(n_rows, bool) if mask is None else mask
        else:
            features = jnp.concatenate([features, sample])
            is_seen = np.arange(len(features)) >= n_rows
        allowed = is_seen | np.eye(len(features), dtype=bool)

        tokens = self.with_class_token(self.embedded(features))
        for n in range(self.n_blocks):
            tokens = self.block(tokens, _COLUMN_HEAD_WIDTH, None, train, f"columns_{n}")
            rows = tokens.reshape(len(tokens), -1)
            rows = self.block(rows, _ROW_HEAD_WIDTH, allowed, train, f"rows_{n}")
            tokens = rows.reshape(tokens.shape)
        hidden = nn.relu(self.linear(tokens[:n_rows, 0], _HEAD_HIDDEN, "hidden"))
        return self.linear(hidden, self.n_outputs, "head")

    def embedded(self, features: jax.Array) -> jax.Array:
        """[rows, columns, width]. Each column has a network of its own, with one hidden layer."""
        # `tokens` starts within ±1/√width, where a layer with one input starts within ±1.
        hidden = self.tokens(features, _EMBEDDING_HIDDEN, "tokens") * _EMBEDDING_HIDDEN**0.5
        shape = (self.layout.n_columns, _EMBEDDING_HIDDEN, self.width)
        kernel = self.param("embedding", fan_in_uniform(_EMBEDDING_HIDDEN), shape)
        return jnp.einsum("rch,chw->rcw", nn.relu(hidden), kernel)

    def block(
        self, items: jax.Array, head_width: int, allowed: Any, train: bool, name: str
    ) -> jax.Array:
        """Attention and then GEGLU, each added to its normalised input as in the authors' code."""
        attention = shared.Attention(self.n_heads, head_width, self.attention_dropout, name=name)
        items, width = self.norm(items, f"{name}_attention_norm"), items.shape[-1]
        items = self.norm(items + attention(items, items, train, allowed), f"{name}_norm")
        values, gates = jnp.split(self.linear(items, 8 * width, f"{name}_up"), 2, axis=-1)
        hidden = dropout(self, values * nn.gelu(gates), self.dropout, train)
        return items + self.linear(hidden, width, f"{name}_down")


fit = partial(shared.fit_network, SAINT)
predict = partial(shared.predict_network, SAINT)
