"""GRANDE (Marton et al., 2024), hard axis-aligned trees trained by gradient."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, NonNegative, Positive, Rate, Share, settings
from tabtree.layers.noise import drop_mask, is_on
from tabtree.layers.precision import EXACT
from tabtree.models.baselines.shared import table_networks as shared
from tabtree.models.baselines.shared.table_layers import entmax
from tabtree.training.config import BatchSize


@settings
class Config(shared.TableNetworkConfig):
    """Holds GRANDE's settings.

    Attributes:
        n_trees: The number of trees.
        depth: The depth of each tree.
        feature_share: The share of the features that each tree may use, but at least 10 and at most
            50 of them.
        dropout: The probability that a tree is left out of a row's prediction in training.
    """

    n_trees: Count = 2048
    depth: Count = 5
    feature_share: Share = 0.8
    dropout: Rate = 0.0

    batch_size: BatchSize = 64
    learning_rate: Positive = 0.01
    average_epochs: NonNegative = 2.0  # the paper averages its last checkpoints

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        training = {"learning_rate": "log:1e-4..0.25", "dropout": "0.0,0.25,0.5"}
        return training | {"depth": "3..7", "n_trees": "512,1024,2048", "feature_share": "0.5..1.0"}


def straight_through(hard: jax.Array, soft: jax.Array) -> jax.Array:
    """Returns the value of `hard`, with the gradient of `soft`."""
    return hard + (soft - jax.lax.stop_gradient(soft))


class GRANDE(shared.TableNetwork):
    """Sends a row to one leaf of each tree, which holds logits and a weight for its tree."""

    n_trees: int
    depth: int
    feature_share: float
    dropout: float

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False) -> jax.Array:
        """Returns the logits, [rows, outputs]."""
        n_features, n_leaves = features.shape[1], 2**self.depth
        width = min(max(min(int(self.feature_share * n_features), 50), 10), n_features)

        def draw_columns() -> jax.Array:
            scores = jax.random.uniform(self.make_rng("params"), (self.n_trees, n_features))
            return jax.lax.top_k(scores, width)[1]

        columns = self.variable("structure", "columns", draw_columns).value
        normal, shape = nn.initializers.normal(0.05), (self.n_trees, n_leaves - 1, width)

        # ι = hardmax(entmax(I)): the one feature of each node.
        soft = entmax(self.param("choices", normal, shape))
        chosen = straight_through(nn.one_hot(soft.argmax(axis=-1), width), soft)
        # s = ⌊(softsign(ι·τ − ι·x) + 1) / 2⌉: [trees, nodes, rows]
        thresholds = (chosen * self.param("thresholds", normal, shape)).sum(axis=-1, keepdims=True)
        margins = thresholds - jnp.matmul(chosen, features.T[columns], precision=EXACT)
        goes_left = straight_through(margins > 0, (nn.soft_sign(margins) + 1) / 2)

        reach = jnp.ones_like(goes_left[:, :1])  # [trees, leaves so far, rows]
        for level in range(self.depth):
            left = goes_left[:, 2**level - 1 : 2 ** (level + 1) - 1]
            reach = jnp.concatenate([reach * left, reach * (1 - left)], axis=1)

        # ŷ = Σ_T softmax_T(w_T[leaf]) · λ_T[leaf]. The authors give w half the others' learning
        # rate, which under Adam is the same as halving w.
        weights = self.param("weights", normal, (self.n_trees, n_leaves, 1)) / 2
        tree_weights = nn.softmax((reach * weights).sum(axis=1), axis=0)
        if train and is_on(self.dropout):
            tree_weights *= drop_mask(self.make_rng("dropout"), tree_weights.shape, self.dropout)
            tree_weights /= tree_weights.sum(axis=0) + 1e-12
        leaves = self.param("leaves", normal, (self.n_trees, n_leaves, self.n_outputs))
        return jnp.einsum("tlr,tlo->ro", reach * tree_weights[:, None], leaves)


fit = partial(shared.fit_network, GRANDE)
predict = partial(shared.predict_network, GRANDE)
