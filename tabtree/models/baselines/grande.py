"""Baseline: GRANDE (Marton et al., 2024), hard axis-aligned trees trained by gradient."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, NonNegative, Positive, Rate, Share, settings
from tabtree.layers.noise import drop_mask, is_on
from tabtree.layers.precision import EXACT
from tabtree.models.baselines.shared import table_networks as shared
from tabtree.training.config import BatchSize


@settings
class Config(shared.TableNetworkConfig):
    n_trees: Count = 2048
    depth: Count = 5
    feature_share: Share = 0.8  # for each tree; at least 10 features and at most 50
    dropout: Rate = 0.0  # of whole trees

    batch_size: BatchSize = 64
    learning_rate: Positive = 0.01
    average_epochs: NonNegative = 2.0  # the paper averages its last checkpoints

    def search_space(self) -> dict[str, str]:
        rates = {"learning_rate": "log:1e-4..0.25", "dropout": "0.0,0.25,0.5"}
        return rates | {"depth": "3..7", "n_trees": "512,1024,2048", "feature_share": "0.5..1.0"}


def straight_through(hard: jax.Array, soft: jax.Array) -> jax.Array:
    """The value of the first, with the gradient of the second."""
    return hard + (soft - jax.lax.stop_gradient(soft))


class GRANDE(shared.TableNetwork):
    """A row reaches one leaf of each tree. Leaves hold logits, and a weight for their tree."""

    n_trees: int
    depth: int
    feature_share: float
    dropout: float

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False) -> jax.Array:
        n_features, n_leaves = features.shape[1], 2**self.depth
        width = min(max(min(int(self.feature_share * n_features), 50), 10), n_features)

        def draw_columns() -> jax.Array:
            scores = jax.random.uniform(self.make_rng("params"), (self.n_trees, n_features))
            return jax.lax.top_k(scores, width)[1]

        columns = self.variable("structure", "columns", draw_columns).value
        normal, shape = nn.initializers.normal(0.05), (self.n_trees, n_leaves - 1, width)

        # ι = hardmax(entmax(I)): the one feature of each node.
        soft = shared.entmax(self.param("choices", normal, shape))
        chosen = straight_through(nn.one_hot(soft.argmax(axis=-1), width), soft)
        # s = ⌊(softsign(ι·τ − ι·x) + 1) / 2⌉: [trees, nodes, rows]
        thresholds = (chosen * self.param("thresholds", normal, shape)).sum(axis=-1, keepdims=True)
        margins = thresholds - jnp.matmul(chosen, features.T[columns], precision=EXACT)
        goes_left = straight_through(margins > 0, (nn.soft_sign(margins) + 1) / 2)

        reach = jnp.ones_like(goes_left[:, :1])  # [trees, leaves so far, rows]
        for level in range(self.depth):
            left = goes_left[:, 2**level - 1 : 2 ** (level + 1) - 1]
            reach = jnp.concatenate([reach * left, reach * (1 - left)], axis=1)

        # ŷ = Σ_T softmax_T(w_T[leaf]) · λ_T[leaf]. The authors' w learns at half the others' rate,
        # which under Adam is the same as halving it.
        weights = self.param("weights", normal, (self.n_trees, n_leaves, 1)) / 2
        shares = nn.softmax((reach * weights).sum(axis=1), axis=0)
        if train and is_on(self.dropout):
            shares *= drop_mask(self.make_rng("dropout"), shares.shape, self.dropout)
            shares /= shares.sum(axis=0) + 1e-12
        leaves = self.param("leaves", normal, (self.n_trees, n_leaves, self.n_outputs))
        return jnp.einsum("tlr,tlo->ro", reach * shares[:, None], leaves)


fit = partial(shared.fit_network, GRANDE)
predict = partial(shared.predict_network, GRANDE)
