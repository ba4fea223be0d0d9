"""DOFEN's network, as the paper has it.

M = Δ1(x)                         each column gives m·d soft conditions
O = reshape(π(M))                 a fixed shuffle deals them into relaxed oblivious trees
w_i = Δ2_i(o_i)                   each tree gives itself a weight for this row
f = Σ_{i∈S} softmax(w_S)_i·e_i    a forest S mixes its trees' embeddings
ŷ = mean over S of Δ3(f)          one head serves all forests
"""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from tabtree.layers.initialisers import fan_in_uniform, initialise
from tabtree.layers.modules import cast, make_part
from tabtree.layers.noise import dropout
from tabtree.layers.precision import EXACT
from tabtree.training.problem import Variables

EPSILON = 1e-5  # of the layer norms
REMOVED = -1  # in a forest's list of trees, the place of one that was pruned

Part = Callable[..., nn.Module]  # a module's class


class _GroupedLayers(nn.Module):
    """Offers Flax's `Dense` and `LayerNorm`, with separate weights for each column or tree."""

    n_layers: int = 1
    dtype: DTypeLike | None = None

    def linear(self, suffix: str, values: jax.Array, width: int, *groups: int) -> jax.Array:
        """Maps [..., *groups, inputs] to [..., *groups, width], with a kernel for each group."""
        uniform, shape = fan_in_uniform(values.shape[-1]), (*groups, values.shape[-1], width)
        kernel = self.param(f"kernel{suffix}", uniform, shape)
        bias = self.param(f"bias{suffix}", uniform, (*groups, width))
        values, kernel, bias = cast(self.dtype, values, kernel, bias)
        return jnp.einsum("...i,...io->...o", values, kernel, precision=EXACT) + bias

    def norm(self, suffix: str, values: jax.Array, *groups: int) -> jax.Array:
        """Normalises the last axis of [..., *groups, inputs], then scales and shifts by group."""
        scale = self.param(f"scale{suffix}", nn.initializers.ones, (*groups, values.shape[-1]))
        shift = self.param(f"shift{suffix}", nn.initializers.zeros, (*groups, values.shape[-1]))
        layer = nn.LayerNorm(EPSILON, use_scale=False, use_bias=False, use_fast_variance=False)
        values, scale, shift = cast(self.dtype, layer(values), scale, shift)
        return values * scale + shift


class Conditions(_GroupedLayers):
    """Computes Δ1 for numeric columns: sigmoid(w·x + b), soft thresholds on one column each.

    Attributes:
        n_conditions: The number of conditions that each column gives.
        n_layers: The number of linear layers, with a ReLU between them.
        dtype: The type of the computation. Parameters stay float32.
    """

    n_conditions: int = 64

    @nn.compact
    def __call__(self, numeric: jax.Array, train: bool = False) -> jax.Array:
        """Maps values [rows, columns] to conditions [rows, columns, n_conditions]."""
        return self.per_column(numeric[..., None])

    def per_column(self, hidden: jax.Array) -> jax.Array:
        """Applies each column's layers and the sigmoid to [rows, columns, inputs]."""
        for i in range(self.n_layers):
            hidden = nn.relu(hidden) if i else hidden
            hidden = self.linear(f"_{i}", hidden, self.n_conditions, hidden.shape[1])
        return nn.sigmoid(hidden)


class CategoryConditions(Conditions):
    """Computes Δ1 for categorical columns: an embedding and a layer norm, then as for numbers.

    Attributes:
        cardinalities: The number of codes in each column. Code 0 is the unknown category.
    """

    cardinalities: tuple[int, ...] = ()

    @nn.compact
    def __call__(self, codes: jax.Array, train: bool = False) -> jax.Array:
        """Maps integer codes [rows, columns] to conditions [rows, columns, n_conditions]."""
        starts = np.cumsum([0, *self.cardinalities[:-1]])

        def draw(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
            # The unknown category may never train, so it starts neutral and not at random.
            return jax.random.normal(key, shape, jnp.float32).at[starts].set(0)

        table = self.param("embedding", draw, (sum(self.cardinalities), self.n_conditions))
        return self.per_column(self.norm("", jnp.asarray(table)[codes + starts], len(starts)))


class TreeWeights(_GroupedLayers):
    """Computes Δ2, a separate small network for each tree, from its conditions to its weight.

    Attributes:
        n_heads: The number of weights that each tree gives.
        dropout: The dropout rate.
        n_layers: The number of blocks of norm, dropout and linear layer, with a ReLU between them.
        dtype: The type of the computation. Parameters stay float32.
    """

    n_heads: int = 1
    dropout: float = 0.0

    @nn.compact
    def __call__(self, conditions: jax.Array, train: bool = False) -> jax.Array:
        """Maps O [rows, trees, depth] to w [rows, trees, heads]."""
        hidden, (_, n_trees, depth) = conditions, conditions.shape
        for i, width in enumerate([depth] * (self.n_layers - 1) + [self.n_heads]):
            hidden = self.norm(f"_{i}", nn.relu(hidden) if i else hidden, n_trees)
            hidden = dropout(self, hidden, self.dropout, train)
            hidden = self.linear(f"_{i}", hidden, width, n_trees)
        return hidden


class Head(_GroupedLayers):
    """Computes Δ3, the network that turns each forest's embedding into logits.

    Attributes:
        n_outputs: The number of logits.
        dropout: The dropout rate.
        n_layers: The number of blocks of norm, dropout and linear layer, with a ReLU between them.
        dtype: The type of the computation. Parameters stay float32.
    """

    n_outputs: int = 1
    dropout: float = 0.0

    @nn.compact
    def __call__(self, hidden: jax.Array, train: bool = False) -> jax.Array:
        """Maps f [forests, rows, hidden] to logits [forests, rows, outputs]."""
        for i, width in enumerate([hidden.shape[-1]] * (self.n_layers - 1) + [self.n_outputs]):
            hidden = self.norm(f"_{i}", nn.relu(hidden) if i else hidden)
            hidden = dropout(self, hidden, self.dropout, train)
            hidden = self.linear(f"_{i}", hidden, width)
        return hidden


class Forests(nn.Module):
    """Holds the trees' embeddings E, and the head that all forests share."""

    n_trees: int
    hidden_size: int
    make_head: Callable[[], nn.Module]
    dtype: DTypeLike | None = None

    def setup(self) -> None:
        """Creates the embeddings and the head, whose parameters lie beside them."""
        shape = (self.n_trees, self.hidden_size)
        self.embeddings = self.param("embeddings", nn.initializers.normal(1.0, jnp.float32), shape)
        self.head = self.make_head()
        nn.share_scope(self, self.head)

    def __call__(self, weights: jax.Array, forests: jax.Array, train: bool) -> jax.Array:
        """Returns Δ3(f), the logits [forests, rows, outputs], from the arguments of `mix`."""
        return self.head(self.mix(weights, forests), train)

    def mix(self, weights: jax.Array, forests: jax.Array) -> jax.Array:
        """Returns f, each forest's weighted mean of its trees' embeddings.

        Args:
            weights: w, as [heads, trees, rows].
            forests: The numbers of each forest's trees, as [forests, size].

        Returns:
            An array [forests, rows, hidden].
        """
        weights, embeddings = cast(self.dtype, weights, self.embeddings)
        # softmax(w_S): [heads, forests, size, rows]
        shares = nn.softmax(weights[:, forests], axis=2, where=(forests != REMOVED)[..., None])
        # Each head mixes its own slice of the embeddings: [forests, size, heads, slice]
        slices = embeddings[forests].reshape(*forests.shape, len(weights), -1)
        mixed = jnp.einsum("hfsr,fshk->frhk", shares, slices, precision=EXACT)
        return mixed.reshape(*mixed.shape[:2], self.hidden_size)


class DOFEN(nn.Module):
    """Maps columns to conditions (Δ1), trees, their weights (Δ2), forests, and logits (Δ3).

    The collection "structure" holds what was drawn when the model was built: `trees`, the
    conditions of each tree, and `forests`, the trees of each forest that is used for prediction.
    Training needs the random stream "forests" and, with dropout, "dropout".

    The fields from `m` to `single_forest` are the settings that `dofen.Config` describes. A part
    is a module's class, which is built with those of the stock part's fields that it declares.

    Attributes:
        n_numeric: The number of numeric columns.
        n_outputs: The number of logits.
        cardinalities: The number of codes in each categorical column. Code 0 means unknown.
        conditions: The part that computes Δ1 for numeric columns.
        category_conditions: The part that computes Δ1 for categorical columns.
        tree_network: The part that computes Δ2.
        head: The part that computes Δ3.
        dtype: The type of the computation. Parameters stay float32.

    Example:
        >>> network = DOFEN(n_numeric=10, n_outputs=2, m=2, n_forests=4)
        >>> variables = jax.jit(network.init)(jax.random.key(0), jnp.zeros((1, 10)))
        >>> jax.jit(network.apply)(variables, jnp.ones((5, 10))).shape
        (5, 2)
    """

    n_numeric: int
    n_outputs: int
    cardinalities: tuple[int, ...] = ()

    m: int = 16
    depth: int = 4
    n_forests: int = 100
    n_train_forests: int | None = None
    n_heads: int = 1
    hidden_size: int = 128
    dropout: float = 0.0
    condition_layers: int = 1
    weight_layers: int = 2
    output_layers: int = 2
    single_forest: bool = False

    conditions: Part = Conditions
    category_conditions: Part = CategoryConditions
    tree_network: Part = TreeWeights
    head: Part = Head
    dtype: DTypeLike | None = None

    @property
    def n_columns(self) -> int:
        """Returns the number of numeric and categorical columns, the paper's N_col."""
        return self.n_numeric + len(self.cardinalities)

    @property
    def pool_size(self) -> int:
        """Returns the number of trees before any pruning, the paper's N_rODT."""
        return self.m * self.n_columns

    @property
    def forest_size(self) -> int:
        """Returns the number of trees in a forest, the paper's N_estimator."""
        return max(2, math.isqrt(self.n_columns)) * self.m

    def setup(self) -> None:
        """Draws the trees and the forests, and builds the parts."""
        # Parameters take their sizes from `trees`, so pruned variables run on the same module.
        self.trees = self.variable("structure", "trees", self.draw_trees)
        # The forests for prediction are drawn once, from the random stream "params".
        self.forests = self.variable(
            "structure", "forests", self.draw_forests, "params", self.n_forests
        )
        sizes = {"n_conditions": self.m * self.depth, "cardinalities": self.cardinalities}
        self.numeric = self.build_part(self.conditions, self.condition_layers, **sizes)
        self.categorical = self.build_part(self.category_conditions, self.condition_layers, **sizes)
        # Δ2, a module from O [rows, trees, depth] to w [rows, trees, heads].
        self.weights = self.build_part(self.tree_network, self.weight_layers, n_heads=self.n_heads)
        self.ensemble = Forests(
            len(self.trees.value),
            self.hidden_size,
            lambda: self.build_part(self.head, self.output_layers, n_outputs=self.n_outputs),
            self.dtype,
        )

    def __call__(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """Returns ŷ, the mean of the forests' logits.

        Args:
            numeric: The scaled numeric columns, as [rows, n_numeric].
            categorical: The integer codes of any categorical columns, as [rows, columns].
            train: Whether to draw new forests and to apply dropout.

        Returns:
            Logits [rows, n_outputs].
        """
        return self.forest_logits(numeric, categorical, train).mean(axis=0)

    def forest_logits(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """Returns Δ3(f), each forest's logits, as [forests, rows, outputs]."""
        weights = self.tree_weights(numeric, categorical, train)
        return self.ensemble(weights, self.chosen_forests(train), train)

    def tree_weights(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """Returns w = Δ2(O), the trees' weights before any softmax, as [heads, trees, rows]."""
        return self.weights(self.tree_conditions(numeric, categorical, train), train).T

    def tree_conditions(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """Returns O, the conditions of each tree, as [rows, trees, depth]."""
        self.check_columns(numeric, categorical)
        # M = Δ1(x): [rows, columns, m × depth]
        parts = [self.numeric(numeric, train)] if self.n_numeric else []
        if self.cardinalities:
            parts.append(self.categorical(categorical, train))
        for shape in (part.shape for part in parts):
            if shape[2:] != (self.m * self.depth,):
                raise ValueError(f"Conditions must be [rows, columns, n_conditions], not {shape}.")
        # O = reshape(π(M))
        return jnp.concatenate(parts, axis=1).reshape(numeric.shape[0], -1)[:, self.trees.value]

    def training_loss(
        self,
        numeric: jax.Array,
        categorical: jax.Array | None,
        loss: Callable[[jax.Array], jax.Array],
    ) -> jax.Array:
        """Returns the mean over newly drawn forests of `loss(logits [rows, outputs])`.

        The paper sums these losses, and the authors' code averages them, as here. On a CPU,
        `fast.FastDOFEN` overrides this method and computes the same value block by block.
        """
        return jax.vmap(loss)(self.forest_logits(numeric, categorical, True)).mean()

    def embed(self, numeric: jax.Array, categorical: jax.Array | None = None) -> jax.Array:
        """Returns the mean over forests of their embeddings f, as [rows, hidden]."""
        weights = self.tree_weights(numeric, categorical)
        return self.ensemble.mix(weights, self.forests.value).mean(axis=0)

    def chosen_forests(self, train: bool) -> jax.Array:
        """Returns the trees of each forest, as [forests, size]. Training draws them anew."""
        if train:
            return self.draw_forests("forests", self.n_train_forests or self.n_forests)
        return self.forests.value

    def draw_trees(self) -> jax.Array:
        """Returns the shuffle π, which uses every condition once, as [trees, depth].

        Condition k of column c has the number c × m × depth + k.
        """
        order = jax.random.permutation(self.make_rng("params"), self.pool_size * self.depth)
        return order.reshape(-1, self.depth)

    def draw_forests(self, stream: str, n_forests: int) -> jax.Array:
        """Returns [forests, size] trees, drawn without replacement from a random stream."""
        n_trees = len(self.trees.value)
        if self.single_forest:
            return jnp.arange(n_trees)[None]
        size = min(self.forest_size, n_trees)  # one column gives fewer trees than a forest holds
        # The highest of some random scores are a draw without replacement.
        scores = jax.random.uniform(self.make_rng(stream), (n_forests, n_trees))
        return jax.lax.top_k(scores, size)[1]

    @nn.nowrap
    def build_part(self, part: Part, n_layers: int, **sizes: object) -> nn.Module:
        """Returns a part, built with those of the keywords that it has fields for."""
        return make_part(part, n_layers=n_layers, dropout=self.dropout, dtype=self.dtype, **sizes)

    def check_columns(self, numeric: jax.Array, categorical: jax.Array | None) -> None:
        """Raises a `ValueError` unless the rows have as many columns as the network."""
        widths = numeric.shape[1], 0 if categorical is None else categorical.shape[1]
        if widths != (self.n_numeric, len(self.cardinalities)):
            raise ValueError(
                f"Expected {self.n_numeric} numeric and {len(self.cardinalities)} categorical "
                f"columns, but got {widths[0]} and {widths[1]}."
            )


def example_row(network: DOFEN) -> tuple[np.ndarray, np.ndarray]:
    """Returns the numeric and the categorical columns of one row of zeros."""
    numeric = np.zeros((1, network.n_numeric), np.float32)
    return numeric, np.zeros((1, len(network.cardinalities)), np.int32)


def initial_variables(network: DOFEN, seed: int) -> Variables:
    """Draws a network's variables.

    Args:
        network: A `DOFEN`, or a subclass.
        seed: The seed of the parameters, the trees and the forests.

    Returns:
        The collections "params" and "structure", and any that a part adds.
    """
    return initialise(network, seed, *example_row(network))
