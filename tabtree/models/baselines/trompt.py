"""Baseline: Trompt (Chen et al., 2023), in which prompts weigh the columns anew for each row."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, Positive, settings
from tabtree.layers.initialisers import fan_in_uniform
from tabtree.models.baselines.shared import table_networks as shared


@settings
class Config(shared.TableNetworkConfig):
    n_cells: Count = 6
    n_prompts: Count = 128
    width: Count = 128

    learning_rate: Positive = 3e-4

    def __post_init__(self) -> None:
        if self.n_prompts % 2:
            raise ValueError("'n_prompts' must be even: they are normalised in two groups.")

    def search_space(self) -> dict[str, str]:
        sizes = {"n_cells": "1,3,6,12", "n_prompts": "64,128", "width": "64,128"}
        return sizes | super().search_space()


class Trompt(shared.TableNetwork):
    """One downstream network reads every cell's output, and each reading has its own loss."""

    n_cells: int
    n_prompts: int
    width: int

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False) -> jax.Array:
        outputs = [jnp.zeros((len(features), self.n_prompts, self.width))]
        for n in range(self.n_cells):
            outputs.append(self.cell(features, outputs[-1], f"cell_{n}"))
        read = jnp.stack(outputs[1:])  # [cells, rows, prompts, width]
        read = (nn.softmax(self.linear(read, 1, "prompt_weights"), axis=2) * read).sum(axis=2)
        hidden = self.norm(nn.relu(self.linear(read, self.width, "hidden")), "norm")
        return self.linear(hidden, self.n_outputs, "head")

    def cell(self, features: jax.Array, previous: jax.Array, name: str) -> jax.Array:
        """O_prev [rows, prompts, width] → O."""

        def embeddings(own: str, count: int) -> jax.Array:
            table = self.param(f"{name}_{own}", nn.initializers.normal(0.01), (count, self.width))
            return self.norm(table, f"{name}_{own}_norm")

        # SE = Dense([E_prompt, O_prev]) + E_prompt + O_prev;   M = softmax(SE · E_columnᵀ)
        prompts = jnp.broadcast_to(embeddings("prompts", self.n_prompts), previous.shape)
        joined = jnp.concatenate([prompts, previous], axis=-1)
        prompts += self.linear(joined, self.width, f"{name}_fusion") + previous
        importance = nn.softmax(prompts @ embeddings("columns", self.layout.n_columns).T)

        # E_feature [rows, columns, width]. Only numbers pass a ReLU.
        tokens = self.tokens(features, self.width, f"{name}_tokens")
        is_number = (jnp.arange(self.layout.n_columns) < self.layout.n_numeric)[:, None]
        tokens = self.norm(jnp.where(is_number, nn.relu(tokens), tokens), f"{name}_tokens_norm")

        # Ê = GroupNorm(ReLU(Dense(E_feature))) + E_feature: [rows, columns, width, prompts]
        slopes = self.param(f"{name}_slopes", fan_in_uniform(1), (self.n_prompts,))
        shifts = self.param(f"{name}_shifts", fan_in_uniform(1), (self.n_prompts,))
        expanded = nn.relu(tokens[..., None] * slopes + shifts)
        expanded = nn.GroupNorm(2, name=f"{name}_expansion_norm")(expanded) + tokens[..., None]
        return jnp.einsum("rpc,rcwp->rpw", importance, expanded)


fit = partial(shared.fit_network, Trompt)
predict = partial(shared.predict_network, Trompt)
