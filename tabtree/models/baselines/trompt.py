"""Trompt (Chen et al., 2023), in which prompts weigh the columns anew for each row."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, Positive, settings
from tabtree.layers.initialisers import fan_in_uniform
from tabtree.models.baselines.shared import table_networks as shared

# A cell expands a row to columns × width × prompts values. So many may exist at once, in all cells.
MAX_EXPANDED_VALUES = 2**23


@settings
class Config(shared.TableNetworkConfig):
    """Holds Trompt's settings. The default sizes are the paper's.

    Attributes:
        n_cells: The number of cells, each of which refines the last one's output.
        n_prompts: The number of prompts, which must be even. Each weighs the columns in its own
            way.
        width: The length of every embedding.
    """

    n_cells: Count = 6
    n_prompts: Count = 128
    width: Count = 128

    learning_rate: Positive = 3e-4

    def __post_init__(self) -> None:
        if self.n_prompts % 2:
            raise ValueError("'n_prompts' must be even: they are normalised in two groups.")

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        sizes = {"n_cells": "1,3,6,12", "n_prompts": "64,128", "width": "64,128"}
        return sizes | super().search_space()


class Trompt(shared.TableNetwork):
    """Chains cells, and reads each one's output with one downstream network and its own loss."""

    n_cells: int
    n_prompts: int
    width: int

    @property
    def max_rows(self) -> int:
        """The most rows whose expanded features fit in `MAX_EXPANDED_VALUES`."""
        per_row = self.n_cells * self.layout.n_columns * self.width * self.n_prompts
        return max(MAX_EXPANDED_VALUES // per_row, 1)

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False) -> jax.Array:
        """Returns the logits that are read from each cell, [cells, rows, outputs]."""
        outputs = [jnp.zeros((len(features), self.n_prompts, self.width))]
        for n in range(self.n_cells):
            outputs.append(self.cell(features, outputs[-1], f"cell_{n}"))
        by_prompt = jnp.stack(outputs[1:])  # [cells, rows, prompts, width]
        prompt_weights = nn.softmax(self.linear(by_prompt, 1, "prompt_weights"), axis=2)
        pooled = (prompt_weights * by_prompt).sum(axis=2)
        hidden = self.norm(nn.relu(self.linear(pooled, self.width, "hidden")), "norm")
        return self.linear(hidden, self.n_outputs, "head")

    def cell(self, features: jax.Array, previous: jax.Array, name: str) -> jax.Array:
        """Returns a cell's output O, [rows, prompts, width], given the previous cell's."""

        def embeddings(kind: str, count: int) -> jax.Array:
            table = self.param(f"{name}_{kind}", nn.initializers.normal(0.01), (count, self.width))
            return self.norm(table, f"{name}_{kind}_norm")

        # SE = Dense([E_prompt, O_prev]) + E_prompt + O_prev;   M = softmax(SE · E_columnᵀ)
        prompts = jnp.broadcast_to(embeddings("prompts", self.n_prompts), previous.shape)
        joined = jnp.concatenate([prompts, previous], axis=-1)
        prompts += self.linear(joined, self.width, f"{name}_fusion") + previous
        importance = nn.softmax(prompts @ embeddings("columns", self.layout.n_columns).T)

        # E_feature [rows, columns, width]. Only numbers pass a ReLU.
        tokens = self.tokens(features, self.width, f"{name}_tokens")
        is_number = (jnp.arange(self.layout.n_columns) < self.layout.n_numeric)[:, None]
        tokens = self.norm(jnp.where(is_number, nn.relu(tokens), tokens), f"{name}_tokens_norm")

        # Dense(E_feature) has a copy of each value per prompt: [rows, prompts, columns, width]
        slopes = self.param(f"{name}_slopes", fan_in_uniform(1), (self.n_prompts,))
        shifts = self.param(f"{name}_shifts", fan_in_uniform(1), (self.n_prompts,))
        expanded = nn.relu(tokens[:, None] * slopes[:, None, None] + shifts[:, None, None])
        # O = Σ_column M ⊙ Ê,  where Ê = GroupNorm(ReLU(Dense(E_feature))) + E_feature
        pooled = PooledGroupNorm(name=f"{name}_expansion_norm")(expanded, importance)
        return pooled + importance @ tokens


class PooledGroupNorm(nn.Module):
    """Takes a weighted mean, over columns, of values that are normalised in two groups of prompts.

    The norm is affine and the weights sum to 1, so the mean is taken first. That spares a
    normalised copy of the network's largest array.
    """

    @nn.compact
    def __call__(self, values: jax.Array, weights: jax.Array) -> jax.Array:
        """Returns Σ_column weights ⊙ GroupNorm(values), [rows, prompts, width].

        Args:
            values: An array [rows, prompts, columns, width].
            weights: An array [rows, prompts, columns] that sums to 1 over the columns.
        """
        n_rows, n_prompts = values.shape[:2]
        scale = self.param("scale", nn.initializers.ones, (n_prompts,))
        bias = self.param("bias", nn.initializers.zeros, (n_prompts,))
        groups = values.reshape(n_rows, 2, -1)
        mean = groups.mean(axis=-1, keepdims=True)
        variance = jnp.maximum(jnp.square(groups).mean(axis=-1, keepdims=True) - mean**2, 0)
        pooled = jnp.einsum("rpc,rpcw->rpw", weights, values)
        normalised = (pooled.reshape(n_rows, 2, -1) - mean) * jax.lax.rsqrt(variance + 1e-6)
        return normalised.reshape(pooled.shape) * scale[:, None] + bias[:, None]


fit = partial(shared.fit_network, Trompt)
predict = partial(shared.predict_network, Trompt)
