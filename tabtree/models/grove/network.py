"""Grove's network: DOFEN with other conditions, a simpler Δ2 and fixed forests.

    o_ik = s(a_ik·(x_c − t_ik) + b_ik)    tree i owns a soft threshold on a column c at each level k
    o_i* = s(v_i·u + b_i)                 and one oblique condition, on the standardised columns u
    w_i = k_i·o_i + β_i                   its weight for a row is a weighted sum of those
    f = Σ_{i∈S} softmax(w_S)_i·e_i        as in DOFEN, but each tree is in exactly one forest S
    ŷ = mean over S of Δ3(f)              as in DOFEN

Here s(z) = z / √(1 + z²). With every change switched off, the module computes what `DOFEN` does.
"""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.initialisers import fan_in_uniform
from tabtree.layers.modules import cast
from tabtree.layers.precision import EXACT
from tabtree.models.dofen import DOFEN, Conditions, TreeWeights
from tabtree.models.grove.thresholds import Thresholds, spread_columns
from tabtree.models.grove.variants import on_top_of

SUM_GAIN = 4.0  # so that from the first step a row attends to a few trees, not to all alike


class WeightedSum(TreeWeights):
    """Computes each tree's weight w as a weighted sum of its conditions.

    exp(w) is then a product of one factor per condition: a soft "and", as in a hard tree's leaf.
    """

    @nn.compact
    def __call__(self, conditions: jax.Array, train: bool = False) -> jax.Array:
        """Maps O [rows, trees, conditions] to w [rows, trees, heads]."""
        _, n_trees, n_conditions = conditions.shape
        uniform, shape = fan_in_uniform(n_conditions), (n_trees, n_conditions, self.n_heads)
        kernel = self.param("kernel", lambda key: SUM_GAIN * uniform(key, shape))
        bias = self.param("bias", nn.initializers.zeros, (n_trees, self.n_heads))
        conditions, kernel, bias = cast(self.dtype, conditions, kernel, bias)
        return jnp.einsum("rtd,tdh->rth", conditions, kernel, precision=EXACT) + bias


class Grove(DOFEN):
    """Maps columns to the trees' own conditions, their weights, fixed forests, and logits.

    It is called as `DOFEN` is, and has the same parts. `grove.Config` describes its fields. With
    `own_thresholds`, the variable "structure/trees" holds the column of each condition, and a
    swapped `conditions` part is copied for each tree. On its own the module starts with thresholds
    at random, which suits standardised columns; `grove.fit` places them on the training rows.

    Example:
        >>> network = Grove(n_numeric=10, n_outputs=2, n_trees=8)
        >>> variables = jax.jit(network.init)(jax.random.key(0), jnp.zeros((1, 10)))
        >>> jax.jit(network.apply)(variables, jnp.ones((5, 10))).shape
        (5, 2)
    """

    depth: int = 6
    n_forests: int = 4
    hidden_size: int = 32
    weight_layers: int = 0

    n_trees: int | None = 192
    own_thresholds: bool = True
    oblique: bool = True
    disjoint_forests: bool = True

    @property
    def pool_size(self) -> int:
        """Returns the number of trees, rounded up so that disjoint forests are of one size."""
        n_trees = self.n_trees or super().pool_size
        if self.disjoint_forests:
            return math.ceil(n_trees / self.n_forests) * self.n_forests
        return n_trees

    def setup(self) -> None:
        """Builds DOFEN's parts, and the trees' own thresholds."""
        super().setup()
        swapped = None if self.conditions is Conditions else self.conditions
        self.thresholds = Thresholds(self.cardinalities, self.oblique, swapped, self.dtype)

    def tree_conditions(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """Returns O, as [rows, trees, conditions]. An oblique condition comes last."""
        if not self.own_thresholds:
            return super().tree_conditions(numeric, categorical, train)
        self.check_columns(numeric, categorical)
        return self.thresholds(numeric, categorical, self.trees.value, train)

    def chosen_forests(self, train: bool) -> jax.Array:
        """Returns the trees of each forest, as [forests, size]. Disjoint forests never change."""
        return self.forests.value if self.disjoint_forests else super().chosen_forests(train)

    def draw_trees(self) -> jax.Array:
        """Returns the column of each threshold, or else DOFEN's shuffle, as [trees, depth]."""
        if not self.own_thresholds:
            return super().draw_trees()
        return spread_columns(self.make_rng("params"), self.pool_size, self.depth, self.n_columns)

    def draw_forests(self, stream: str, n_forests: int) -> jax.Array:
        """Returns [forests, size] trees. Disjoint forests are equal runs of consecutive trees."""
        if not self.disjoint_forests:
            return super().draw_forests(stream, n_forests)
        return jnp.arange(len(self.trees.value)).reshape(n_forests, -1)

    @nn.nowrap
    def build_part(
        self, part: Callable[..., nn.Module], n_layers: int, **sizes: object
    ) -> nn.Module:
        """Returns a part as `DOFEN` builds it, except that Δ2 of no layers is a `WeightedSum`."""
        if n_layers == 0 and isinstance(part, type) and issubclass(part, TreeWeights):
            part = on_top_of(part, WeightedSum)
        return super().build_part(part, n_layers, **sizes)
