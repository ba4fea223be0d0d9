"""A forest of stochastically routed trees, as a head for any features."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.blocks import block_size, in_blocks, sum_over_blocks
from tabtree.layers.matmul import matmul
from tabtree.models.dndf import routing

LEAST_PROBABILITY = 1e-10  # in a leaf: keeps the loss finite, and lets a lost class come back


class Trees(NamedTuple):
    """One tree, or with a leading axis, several."""

    columns: jax.Array  # int [tree features]
    kernel: jax.Array  # [nodes, tree features]
    bias: jax.Array  # [nodes]
    leaves: jax.Array  # π: [classes, leaves]

    def levels(self, features: jax.Array) -> list[jax.Array]:
        """`features` is [all features, rows]."""
        own = features if len(self.columns) == len(features) else features[self.columns]
        return routing.split_functions(self.kernel, self.bias, own)


def map_trees(function: Callable[[Trees], Any], trees: Trees, n_rows: int) -> Any:
    """`function` vmapped over the trees, as many at a time as fit the cache."""
    size = block_size(len(trees.leaves), trees.leaves.shape[-1] * n_rows)
    results = jax.lax.map(_over_block(function, size), in_blocks(trees, size))
    return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), results)


def _over_block(function: Callable[[Any], Any], size: int) -> Callable[[Any], Any]:
    if size > 1:
        return jax.vmap(function)

    def alone(block: Any) -> Any:  # XLA's CPU kernels are slower with an extra axis of size 1
        result = function(jax.tree.map(lambda array: array[0], block))
        return jax.tree.map(lambda array: array[None], result)

    return alone


class Forest(nn.Module):
    """P(y | x) = mean over trees of Σ_l μ_l(x) · π_l[y].

    >>> forest = Forest(n_features=8, n_classes=3, n_trees=4, depth=3)
    >>> variables = forest.init(jax.random.key(0), jnp.zeros((1, 8)))
    >>> forest.apply(variables, jnp.ones((5, 8))).shape
    (5, 3)

    The leaves start uniform. They are in the "leaves" collection, for the paper's update to set,
    or with `joint_leaves` they are parameters. Each tree's features are in "structure".
    """

    n_features: int
    n_classes: int
    n_trees: int = 10
    depth: int = 5
    n_tree_features: int | None = None
    joint_leaves: bool = False

    @nn.compact
    def trees(self) -> Trees:
        width = min(self.n_tree_features or self.n_features, self.n_features)

        def draw_columns() -> jax.Array:
            scores = jax.random.uniform(self.make_rng("params"), (self.n_trees, self.n_features))
            return jnp.sort(jax.lax.top_k(scores, width)[1], axis=1)

        # The other sizes follow from this, so the module also runs on a slice of its trees.
        columns = self.variable("structure", "columns", draw_columns).value
        n_nodes, shape = 2**self.depth - 1, (len(columns), self.n_classes, 2**self.depth)
        kernel = self.param(
            "kernel", nn.initializers.normal(width**-0.5), (len(columns), n_nodes, width)
        )
        bias = self.param("bias", nn.initializers.zeros, (len(columns), n_nodes))
        if self.joint_leaves:
            logits = self.param("leaf_logits", nn.initializers.zeros, shape)
            return Trees(columns, kernel, bias, nn.softmax(logits, axis=1) + LEAST_PROBABILITY)
        leaves = self.variable("leaves", "pi", jnp.full, shape, 1 / self.n_classes, jnp.float32)
        return Trees(columns, kernel, bias, leaves.value)

    def __call__(self, features: jax.Array) -> jax.Array:
        """Class probabilities: [rows, classes]."""
        by_row = self._transposed(features)

        def one_tree(tree: Trees) -> jax.Array:
            return matmul(tree.leaves, routing.leaf_probabilities(tree.levels(by_row)))

        return map_trees(one_tree, self.trees(), len(features)).mean(axis=0).T

    def hard(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """With hard gates: each row's leaves [rows, trees], and probabilities [rows, classes]."""
        by_row = self._transposed(features)

        def one_tree(tree: Trees) -> tuple[jax.Array, jax.Array]:
            leaves = routing.hard_leaves(tree.levels(by_row))
            return leaves, tree.leaves[:, leaves]

        leaves, probabilities = map_trees(one_tree, self.trees(), len(features))
        return leaves.T, probabilities.mean(axis=0).T

    def loss(self, features: jax.Array, classes: jax.Array, weights: jax.Array) -> jax.Array:
        """The mean over trees of −Σ weights · log P_tree(class | row). Differentiable once."""
        trees, one_hot = self.trees(), jax.nn.one_hot(classes, self.n_classes, axis=0)
        n_trees = len(trees.columns)
        size = block_size(n_trees, 2**self.depth * len(features))

        def block_loss(by_row: jax.Array, columns: jax.Array, own: tuple) -> jax.Array:
            def one_tree(tree: Trees) -> jax.Array:
                of_true_class = matmul(tree.leaves.T, one_hot)  # [leaves, rows]
                if not self.joint_leaves:
                    of_true_class = jax.lax.stop_gradient(of_true_class)
                return -weights @ jnp.log(
                    routing.expected_value(tree.levels(by_row), of_true_class)
                )

            return _over_block(one_tree, size)(Trees(columns, *own)).sum() / n_trees

        columns, *own = in_blocks(trees, size)
        return sum_over_blocks(block_loss, self._transposed(features), columns, tuple(own))

    def _transposed(self, features: jax.Array) -> jax.Array:
        if features.shape[1:] != (self.n_features,):
            raise ValueError(
                f"Expected {self.n_features} features, but got the shape {features.shape}."
            )
        return jnp.asarray(features).T
