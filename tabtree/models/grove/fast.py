"""Grove's twin for the CPU: the variables and results of `network.py`, on DOFEN's twin."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.matmul import matmul
from tabtree.layers.noise import is_on
from tabtree.layers.precision import EXACT
from tabtree.layers.twins import Twins
from tabtree.models.dofen import FastDOFEN
from tabtree.models.grove import fast_thresholds
from tabtree.models.grove.fast_thresholds import Cuts
from tabtree.models.grove.network import Grove
from tabtree.models.grove.thresholds import oblique_inputs, soft_sign


class FastGrove(Grove, FastDOFEN):
    """Computes what `Grove` does from the same variables, faster on a CPU."""

    def training_loss(
        self,
        numeric: jax.Array,
        categorical: jax.Array | None,
        loss: Callable[[jax.Array], jax.Array],
    ) -> jax.Array:
        """Returns the mean of the forests' losses. Disjoint forests are a reshape of the pool."""
        forests = self.forests.value
        is_pruned = forests.size != len(self.trees.value)
        if not self.disjoint_forests or is_pruned or is_on(self.dropout):
            return super().training_loss(numeric, categorical, loss)

        def forest_logits(pool: Any, weights: jax.Array, embeddings: jax.Array) -> jax.Array:
            shares = jax.nn.softmax(weights[0] if self.n_heads == 1 else weights, axis=-2)
            return pool.mixture_logits(shares, embeddings)

        pool = self.pool(numeric, categorical, True).prepare(fold=False)
        weights = pool.weights.reshape(self.n_heads, *forests.shape, len(numeric))
        embeddings = pool.embeddings.reshape(*forests.shape, self.hidden_size)
        logits = pool.map_forests(forest_logits, weights.swapaxes(0, 1), embeddings)
        return jax.vmap(loss)(logits).mean()

    def tree_weights(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """Returns w, as [heads, trees, rows]. A weighted sum of thresholds is one fused loop."""
        if self.weight_layers:
            return super().tree_weights(numeric, categorical, train)
        params = self.stored("params", "weights")
        if not self.own_thresholds:
            levels = jnp.stack(self.tree_levels(numeric, categorical))
            sums = jnp.einsum("dtr,tdh->htr", levels, params["kernel"], precision=EXACT)
            return sums + params["bias"].T[..., None]

        cuts, values = self._cuts(numeric, categorical)
        oblique = self._oblique_levels(values)

        def of_head(kernel: jax.Array, bias: jax.Array) -> jax.Array:
            on_cuts = fast_thresholds.weighted_sum(kernel[:, : self.depth], cuts, values)
            return on_cuts + sum(kernel[:, -1:] * level for level in oblique) + bias[:, None]

        kernels = jnp.unstack(params["kernel"], axis=-1)
        return jnp.stack(list(map(of_head, kernels, params["bias"].T)))

    def tree_levels(self, numeric: jax.Array, categorical: jax.Array | None) -> list[jax.Array]:
        """Returns O, as one array [trees, rows] for each condition of the trees."""
        if not self.own_thresholds:
            return super().tree_levels(numeric, categorical)
        cuts, values = self._cuts(numeric, categorical)
        return fast_thresholds.conditions(cuts, values) + self._oblique_levels(values)

    def _threshold_variables(self) -> dict[str, Any]:
        return self.stored("structure", "thresholds") | self.stored("params", "thresholds")

    def _cuts(self, numeric: jax.Array, categorical: jax.Array | None) -> tuple[Cuts, jax.Array]:
        """Returns the trees' thresholds, and the values [columns, rows] that they cut."""
        self.check_columns(numeric, categorical)
        variables = self._threshold_variables()
        if self.cardinalities:
            starts = np.cumsum([0, *self.cardinalities[:-1]])
            numeric = jnp.hstack([numeric, variables["positions"][categorical + starts]])
        return Cuts.of(variables, self.trees.value), jnp.asarray(numeric).T

    def _oblique_levels(self, values: jax.Array) -> list[jax.Array]:
        """Returns the oblique conditions as a list of one array [trees, rows], or of none."""
        if not self.oblique:
            return []
        variables = self._threshold_variables()
        u = oblique_inputs(values.T, variables["mixed"]).T
        return [soft_sign(matmul(variables["mix"], u) + variables["offset"][:, None])]


TWINS = Twins({Grove: FastGrove}, digest="2889f7067710")
