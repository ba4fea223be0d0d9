"""The whole of DOFEN as one Flax module."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.models.dofen.conditions import CategoricalConditions, NumericConditions
from tabtree.models.dofen.forests import Forests, draw_forests
from tabtree.models.dofen.thresholds import Thresholds
from tabtree.models.dofen.trees import TreeWeights, shuffle_into_trees, spread_columns


class DOFEN(nn.Module):
    """Columns → conditions (Δ1) → trees → their weights (Δ2) → forests → logits (Δ3).

    >>> network = DOFEN(n_numeric=10, n_outputs=2)
    >>> variables = network.init(jax.random.key(0), jnp.zeros((1, 10)))
    >>> network.apply(variables, jnp.ones((5, 10))).shape
    (5, 2)

    The "structure" collection holds what was drawn when the model was built: `trees`, the
    conditions of each tree, and `forests`, the trees of each forest used for prediction.
    Training needs the random streams "forests" and, with dropout, "dropout".
    """

    n_numeric: int
    n_outputs: int
    cardinalities: tuple[int, ...] = ()  # of the categorical columns; code 0 means unknown
    m: int = 16  # trees per column; each column gives m × depth conditions
    depth: int = 4  # the paper's d
    n_forests: int = 100  # for prediction
    n_train_forests: int | None = None  # drawn at each training step; by default `n_forests`
    n_heads: int = 1  # weights per tree, each mixing its own slice of the embedding
    hidden_size: int = 128
    dropout: float = 0.0
    condition_layers: int = 1  # in Δ1
    weight_layers: int = 2  # in Δ2; 0, beyond the paper, is a weighted sum of the conditions
    output_layers: int = 2  # in Δ3
    single_forest: bool = False  # the paper's first ablation: one forest of the whole pool

    # Beyond the paper.
    own_thresholds: bool = False  # in place of Δ1 and the shuffle; `trees` then holds columns
    n_trees: int | None = None  # with `own_thresholds`; by default m × columns
    disjoint_forests: bool = False  # the pool is cut into `n_forests` parts, never redrawn

    @property
    def n_columns(self) -> int:
        return self.n_numeric + len(self.cardinalities)

    @property
    def forest_size(self) -> int:
        """The paper's N_estimator."""
        return max(2, math.isqrt(self.n_columns)) * self.m

    @property
    def pool_size(self) -> int:
        return self.n_trees or self.m * self.n_columns

    def setup(self) -> None:
        per_column = self.m * self.depth
        self.numeric = NumericConditions(per_column, self.condition_layers)
        self.categorical = CategoricalConditions(
            self.cardinalities, per_column, self.condition_layers
        )
        self.thresholds = Thresholds(self.cardinalities)
        self.weights = TreeWeights(self.n_heads, self.weight_layers, self.dropout)
        self.ensemble = Forests(self.n_outputs, self.hidden_size, self.output_layers, self.dropout)
        # Condition k of column c has the number c × per_column + k. Parameters take their sizes
        # from `trees`, so pruned variables run on the same module.
        self.trees = self.variable("structure", "trees", self._draw_trees)
        self.forests = self.variable(
            "structure", "forests", lambda: self._draw("params", self.n_forests)
        )

    def __call__(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """The mean of the forests' logits: [rows, outputs]."""
        return self.forest_logits(numeric, categorical, train).mean(axis=0)

    def forest_logits(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """[forests, rows, outputs]."""
        forests = self._training_forests() if train else self.forests.value
        return self.ensemble(self.tree_weights(numeric, categorical, train), forests, train)

    def training_loss(
        self,
        numeric: jax.Array,
        categorical: jax.Array | None,
        loss: Callable[[jax.Array], jax.Array],
    ) -> jax.Array:
        """The mean of `loss(logits [rows, outputs])` over freshly drawn forests.

        It equals the same mean over `forest_logits(train=True)`, in less time and memory. It can
        be differentiated once, with respect to the parameters and the inputs.
        """
        weights = self.tree_weights(numeric, categorical, True)
        if self.disjoint_forests and not self.dropout:
            return jax.vmap(loss)(self.ensemble.disjoint_logits(weights, self.n_forests)).mean()
        return self.ensemble.mean_loss(weights, self._training_forests(), loss)

    def tree_weights(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """w: [heads, trees, rows]. Rows come last, so that picking trees copies whole lines."""
        given = numeric.shape[1], 0 if categorical is None else categorical.shape[1]
        if given != (self.n_numeric, len(self.cardinalities)):
            raise ValueError(
                f"Expected {self.n_numeric} numeric and {len(self.cardinalities)} categorical "
                f"columns, but got {given[0]} and {given[1]}."
            )
        if self.own_thresholds:
            return self.weights(self.thresholds(numeric, categorical, self.trees.value), train)
        parts = [self.numeric(numeric)] if self.n_numeric else []
        if categorical is not None and self.cardinalities:
            parts.append(self.categorical(categorical))
        conditions = jnp.concatenate(parts).reshape(-1, len(numeric))  # M: [conditions, rows]
        return self.weights(list(conditions[self.trees.value.T]), train)  # O, one level at a time

    def _draw_trees(self) -> jax.Array:
        key = self.make_rng("params")
        if self.own_thresholds:
            return spread_columns(key, self.pool_size, self.depth, self.n_columns)
        return shuffle_into_trees(key, self.pool_size * self.depth, self.depth)

    def _training_forests(self) -> jax.Array:
        return self._draw("forests", self.n_train_forests or self.n_forests)

    def _draw(self, stream: str, n_forests: int) -> jax.Array:
        n_trees = len(self.trees.value)
        if self.single_forest:
            return jnp.arange(n_trees)[None]
        if self.disjoint_forests:
            return jnp.arange(n_trees).reshape(self.n_forests, -1)
        size = min(self.forest_size, n_trees)  # one column gives fewer trees than a forest holds
        return draw_forests(self.make_rng(stream), n_forests, n_trees, size)
