"""Baseline: neural oblivious decision ensembles (Popov, Morozov and Babenko, 2020)."""

from functools import partial
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, Natural, NonNegative, Rate, settings
from tabtree.models.baselines.shared import table_networks as shared


@settings
class Config(shared.TableNetworkConfig):
    n_trees: Count = 2048  # in all layers together
    n_layers: Count = 1
    depth: Count = 6
    n_extra_outputs: Natural = 1  # of each tree, which only later layers read

    # The paper has quasi-hyperbolic Adam with these β, and averages its last checkpoints.
    momentum: Rate = 0.95
    beta2: Rate = 0.998
    average_epochs: NonNegative = 2.0

    def __post_init__(self) -> None:
        if self.n_trees % self.n_layers:
            raise ValueError(
                f"'n_layers' ({self.n_layers}) must divide 'n_trees' ({self.n_trees})."
            )

    def search_space(self) -> dict[str, str]:
        sizes = {"n_layers": "2,4,8", "n_trees": "1024,2048", "depth": "6,8"}
        return sizes | {"n_extra_outputs": "1,2"}


class ObliviousTrees(nn.Module):
    """f_i = entmax(F_i)·x,   c_i = σ_1.5((f_i − b_i) / τ_i),   h = Σ_leaf R_leaf · Π_i c_i."""

    n_trees: int
    depth: int
    n_outputs: int

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        """[rows, features] → [rows, trees, outputs]."""
        shape = (self.depth, self.n_trees)
        choices = self.param("choices", nn.initializers.uniform(1.0), (*shape, features.shape[1]))
        values = shared.entmax(choices) @ features.T  # [depth, trees, rows]

        # A threshold starts at a random row's value, and τ so that no row is yet saturated.
        def at_a_row(key: jax.Array) -> jax.Array:
            rows = jax.random.randint(key, (*shape, 1), 0, len(features))
            return jnp.take_along_axis(values, rows, axis=2)

        margins = values - self.param("thresholds", at_a_row)
        log_scales = self.param(
            "log_scales", lambda _: jnp.log(jnp.abs(margins).max(axis=2, keepdims=True) + 1e-6)
        )
        reach = shared.leaf_shares(entmoid(margins * jnp.exp(-log_scales)))
        sizes = (2**self.depth, self.n_trees, self.n_outputs)
        responses = self.param("responses", nn.initializers.normal(1.0), sizes)
        return jnp.einsum("ltr,lto->rto", reach, responses)


def entmoid(values: jax.Array) -> jax.Array:
    """The first of entmax([x, 0]), in closed form."""
    halves = jnp.clip(values / 2, -1, 1)
    return (halves + jnp.sqrt(2 - halves**2)) ** 2 / 4


class NODE(shared.TableNetwork):
    """Each layer reads the row and all earlier layers. The logits are the mean over all trees."""

    n_trees: int
    n_layers: int
    depth: int
    n_extra_outputs: int

    n_initial_rows: ClassVar[int] = 1024

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False) -> jax.Array:
        logits = []
        for n in range(1, self.n_layers + 1):
            width = self.n_outputs + self.n_extra_outputs * (n < self.n_layers)
            layer = ObliviousTrees(self.n_trees // self.n_layers, self.depth, width)(features)
            features = jnp.hstack([features, layer.reshape(len(layer), -1)])
            logits.append(layer[..., : self.n_outputs])
        return jnp.concatenate(logits, axis=1).mean(axis=1)


fit = partial(shared.fit_network, NODE)
predict = partial(shared.predict_network, NODE)
