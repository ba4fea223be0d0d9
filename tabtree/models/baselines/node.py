"""NODE: neural oblivious decision ensembles (Popov, Morozov and Babenko, 2020)."""

import dataclasses
import math
from functools import partial
from typing import ClassVar, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, Natural, NonNegative, Rate, settings
from tabtree.layers.blocks import block_size, map_blocks
from tabtree.models.baselines.shared import table_networks as shared
from tabtree.models.baselines.shared.table_layers import entmax
from tabtree.training.config import TrainConfig

# The logits are a mean over trees, so one step moves them by about the learning rate, and a few
# hundred steps leave them near zero. The authors go on for at least so many steps after the best.
MIN_STEPS = 5000
VALUES_PER_TREE = 24_000  # about what one tree's activations take, which sizes the blocks of trees


@settings
class Config(shared.TableNetworkConfig):
    """Holds NODE's settings.

    Attributes:
        n_trees: The number of trees in all layers together.
        n_layers: The number of layers of trees. Each reads the row and all earlier layers.
        depth: The depth of each tree.
        n_extra_outputs: The number of outputs of each tree that only later layers read.
        epochs: The greatest number of passes over the training rows. "auto" takes as many as make
            5,000 gradient steps, and at least 100.
    """

    n_trees: Count = 2048
    n_layers: Count = 1
    depth: Count = 6
    n_extra_outputs: Natural = 1
    epochs: Count | Literal["auto"] = "auto"  # type: ignore[assignment]

    # The paper has quasi-hyperbolic Adam with these β, and averages its last checkpoints.
    momentum: Rate | None = 0.95
    beta2: Rate | None = 0.998
    average_epochs: NonNegative = 2.0

    def __post_init__(self) -> None:
        if self.n_trees % self.n_layers:
            raise ValueError(
                f"'n_layers' ({self.n_layers}) must divide 'n_trees' ({self.n_trees})."
            )

    def for_rows(self, n_rows: int) -> Self:
        """Returns these settings with a value for each "auto", given the training rows' count."""
        config = super().for_rows(n_rows)
        if config.epochs != "auto":
            return config
        steps_per_epoch = math.ceil(max(n_rows, 1) / config.batch_size)
        epochs = max(math.ceil(MIN_STEPS / steps_per_epoch), TrainConfig.epochs)
        return dataclasses.replace(config, epochs=epochs)

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default, which are the paper's."""
        sizes = {"n_layers": "2,4,8", "n_trees": "1024,2048", "depth": "6,8"}
        return sizes | {"n_extra_outputs": "1,2"}


def entmoid(values: jax.Array) -> jax.Array:
    """Returns σ_1.5(x), the first element of entmax([x, 0]), in closed form."""
    halves = jnp.clip(values / 2, -1, 1)
    return (halves + jnp.sqrt(2 - halves**2)) ** 2 / 4


def leaf_probabilities(goes_left: jax.Array) -> jax.Array:
    """Returns the probability of each leaf of an oblivious tree.

    Args:
        goes_left: The probability of a left turn at each level, [depth, ...].

    Returns:
        An array [2**depth, ...]. Bit k of a leaf's number is 1 if its path turns right at level k.
    """
    reach = jnp.ones((1, *goes_left.shape[1:]), goes_left.dtype)
    for left in goes_left:
        reach = jnp.concatenate([reach * left, reach * (1 - left)])
    return reach


def expected_responses(goes_left: jax.Array, responses: jax.Array) -> jax.Array:
    """Returns Σ_leaf P(leaf) · R_leaf for each tree and row.

    P(leaf) is the product of the probabilities of the two halves of its path. Summing over one
    half and then the other takes 2·2^(depth/2) values for each tree and row, and not 2^depth.

    Args:
        goes_left: The probability of a left turn, [depth, trees, rows].
        responses: The leaves' values R, [trees, 2**depth, outputs].

    Returns:
        The trees' outputs, [trees, outputs, rows].
    """
    middle = (len(goes_left) + 1) // 2
    upper, lower = leaf_probabilities(goes_left[:middle]), leaf_probabilities(goes_left[middle:])
    by_halves = responses.reshape(len(responses), len(lower), len(upper), -1)
    by_lower_half = jnp.einsum("tluo,utr->tlor", by_halves, upper)
    return (by_lower_half * lower.swapaxes(0, 1)[:, :, None]).sum(axis=1)


class ObliviousTrees(nn.Module):
    """Computes one layer of trees, in which all nodes of level i share a condition c_i.

    f_i = entmax(F_i)·x,   c_i = σ_1.5((f_i − b_i) / τ_i),   h = Σ_leaf R_leaf · Π_i c_i.
    """

    n_trees: int
    depth: int
    n_outputs: int

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        """Returns each tree's outputs, [rows, trees, outputs], for features [rows, features]."""
        shape = (self.depth, self.n_trees)
        choices = self.param("choices", nn.initializers.uniform(1.0), (*shape, features.shape[1]))
        weights = entmax(choices)

        # A threshold starts at a random row's value, and τ so that no row is yet saturated.
        def at_a_row(key: jax.Array) -> jax.Array:
            rows = jax.random.randint(key, (*shape, 1), 0, len(features))
            return jnp.take_along_axis(weights @ features.T, rows, axis=2)

        def widest_margin(_: jax.Array) -> jax.Array:
            margins = jnp.abs(weights @ features.T - thresholds)
            return jnp.log(margins.max(axis=2, keepdims=True) + 1e-6)

        thresholds = self.param("thresholds", at_a_row)
        log_scales = self.param("log_scales", widest_margin)
        sizes = (2**self.depth, self.n_trees, self.n_outputs)
        responses = self.param("responses", nn.initializers.normal(1.0), sizes)

        def outputs_of(trees: list[jax.Array]) -> jax.Array:
            weights, thresholds, log_scales = (array.swapaxes(0, 1) for array in trees[:3])
            goes_left = entmoid((weights @ features.T - thresholds) * jnp.exp(-log_scales))
            return expected_responses(goes_left, trees[3])

        trees = [array.swapaxes(0, 1) for array in (weights, thresholds, log_scales, responses)]
        if jax.default_backend() != "cpu":
            return outputs_of(trees).transpose(2, 0, 1)
        # A few trees at a time stay in the cache, which repays computing them again backwards.
        size = block_size(self.n_trees, VALUES_PER_TREE)
        return map_blocks(jax.checkpoint(outputs_of), trees, size).transpose(2, 0, 1)


class NODE(shared.TableNetwork):
    """Stacks layers of trees, of which each reads the row and all earlier layers' outputs."""

    n_trees: int
    n_layers: int
    depth: int
    n_extra_outputs: int

    n_initial_rows: ClassVar[int] = 1024

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False) -> jax.Array:
        """Returns the logits, [rows, outputs], which are the mean over all trees."""
        logits = []
        for n in range(1, self.n_layers + 1):
            width = self.n_outputs + (self.n_extra_outputs if n < self.n_layers else 0)
            layer = ObliviousTrees(self.n_trees // self.n_layers, self.depth, width)(features)
            features = jnp.hstack([features, layer.reshape(len(layer), -1)])
            logits.append(layer[..., : self.n_outputs])
        return jnp.concatenate(logits, axis=1).mean(axis=1)


fit = partial(shared.fit_network, NODE)
predict = partial(shared.predict_network, NODE)
