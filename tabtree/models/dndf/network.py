"""Neural decision forests, as the paper has them:

    d_n = σ(f_n(x))                          the chance that node n sends x to the left
    μ_l = Π d_n · Π (1 − d_n)                over the left and the right turns on the way to leaf l
    P_T(y | x) = Σ_l μ_l · π_l[y]            one tree
    P(y | x) = mean over T of P_T(y | x)     the forest
    π_l[y] ∝ Σ_{rows of class y} π_l[y] · μ_l / P_T(y | x)     the leaf update

Level k of a tree has 2ᵏ nodes, and its arrays hold the levels one after another. Node j of level k
has the children j (left) and j + 2ᵏ (right), so bit k of a leaf's number is its turn at level k.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.modules import call_options, cast
from tabtree.models.dndf.uniform_leaves import warn_if_differentiated

LEAST_PROBABILITY = 1e-10  # in a leaf: keeps the loss finite, and lets a lost class come back


class Trees(NamedTuple):
    columns: jax.Array  # int [trees, tree features]
    kernel: jax.Array  # [trees, nodes, tree features]
    bias: jax.Array  # [trees, nodes]
    leaves: jax.Array  # π: [trees, classes, leaves]


class Forest(nn.Module):
    """A head for any features. **Gradient descent alone does not train it.**

    Its leaves start uniform, so every route predicts the same and the gradient is zero. Call
    `update_leaves` before each epoch, as the paper does; or set `joint_leaves`, which makes the
    leaves parameters. Differentiating it with uniform leaves draws a warning.

    >>> forest = Forest(n_features=2, n_classes=2, n_trees=4, depth=3)
    >>> rows, classes = jnp.eye(2), jnp.arange(2)
    >>> variables = forest.init(jax.random.key(0), rows)
    >>> _, leaves = forest.apply(variables, rows, classes, method="update_leaves", mutable="leaves")
    >>> forest.apply(variables | leaves, rows).argmax(axis=1).tolist()
    [0, 1]

    π is in the collection "leaves", and each tree's choice of features in "structure".
    """

    n_features: int
    n_classes: int
    n_trees: int = 10
    depth: int = 5
    n_tree_features: int | None = None
    joint_leaves: bool = False
    gate: Callable[[jax.Array], jax.Array] = nn.sigmoid
    check_leaves: bool = True  # the warning above; `jax.export` refuses its callback
    dtype: Any = None  # of the computation; the variables stay float32
    n_heads: int = 1  # the features are so many equal parts, and tree t reads part t mod n_heads

    @nn.compact
    def trees(self) -> Trees:
        n_offered = self.n_features // self.n_heads
        width = min(self.n_tree_features or n_offered, n_offered)

        def draw_columns() -> jax.Array:
            scores = jax.random.uniform(self.make_rng("params"), (self.n_trees, n_offered))
            starts = jnp.arange(self.n_trees)[:, None] % self.n_heads * n_offered
            return starts + jnp.sort(jax.lax.top_k(scores, width)[1], axis=1)

        # The other sizes follow from this, so the module also runs on a slice of its trees.
        columns = self.variable("structure", "columns", draw_columns).value
        n_nodes, shape = 2**self.depth - 1, (len(columns), self.n_classes, 2**self.depth)
        normal = nn.initializers.normal(width**-0.5, jnp.float32)
        kernel = self.param("kernel", normal, (len(columns), n_nodes, width))
        bias = self.param("bias", nn.initializers.zeros, (len(columns), n_nodes))
        if self.joint_leaves:
            logits = self.param("leaf_logits", nn.initializers.zeros, shape)
            return Trees(columns, kernel, bias, nn.softmax(logits, axis=1) + LEAST_PROBABILITY)
        leaves = self.variable("leaves", "pi", jnp.full, shape, 1 / self.n_classes, jnp.float32)
        return Trees(columns, kernel, bias, leaves.value)

    def __call__(self, features: jax.Array) -> jax.Array:
        """P(y | x): [rows, classes]."""
        return self.tree_probabilities(features).mean(axis=0)

    def gates(self, features: jax.Array) -> jax.Array:
        """d: [trees, rows, nodes]."""
        self.check_features(features)
        columns, kernel, bias, _ = self.trees()
        features, kernel, bias = cast(self.dtype, features, kernel, bias)
        return self.gate(jnp.einsum("rtk,tnk->trn", features[:, columns], kernel) + bias[:, None])

    def reach(self, gates: jax.Array) -> jax.Array:
        """μ: [trees, rows, leaves]. From the gates of the upper levels alone, that of the next."""
        reach = jnp.ones((*gates.shape[:2], 1), gates.dtype)
        while (width := reach.shape[-1]) <= gates.shape[-1]:
            left = gates[..., width - 1 : 2 * width - 1]
            reach = jnp.concatenate([reach * left, reach * (1 - left)], axis=-1)
        return reach

    def tree_probabilities(self, features: jax.Array) -> jax.Array:
        """P_T(y | x): [trees, rows, classes]."""
        reach, leaves = cast(self.dtype, self.reach(self.gates(features)), self.trees().leaves)
        if self.check_leaves and not self.joint_leaves:
            reach = warn_if_differentiated(reach, leaves)
        return jnp.einsum("trl,tcl->trc", reach, leaves)

    def loss(self, features: jax.Array, classes: jax.Array, weights: jax.Array) -> jax.Array:
        """The mean over trees of −Σ weights · log P_T(class | row)."""
        probabilities = self.tree_probabilities(features)
        of_class = (probabilities * nn.one_hot(classes, self.n_classes, dtype=bool)).sum(axis=2)
        return -(jnp.log(of_class) @ weights).mean()

    def hard(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """With hard gates: each row's leaves [rows, trees], and probabilities [rows, classes]."""
        with jax.default_matmul_precision("highest"):  # a rounding error can flip a hard gate
            reach = self.reach((self.gates(features) >= 0.5).astype(jnp.float32))
            probabilities = jnp.einsum("trl,tcl->rc", reach, self.trees().leaves) / len(reach)
        return reach.argmax(axis=2).T, probabilities

    def update_leaves(
        self,
        features: jax.Array,
        classes: jax.Array,
        weights: jax.Array | None = None,
        n_iterations: int = 20,
    ) -> None:
        """The paper's update of π, with the routing fixed. Apply it with `mutable="leaves"`.

        It is an EM step, so it never raises any tree's loss on these rows.
        """
        if self.joint_leaves:
            raise ValueError("Joint leaves are parameters, which only the optimiser updates.")
        reach = self.reach(self.gates(features))
        weights = jnp.ones(len(classes)) if weights is None else weights

        def iterate(_: int, leaves: jax.Array) -> jax.Array:
            return normalised(leaf_counts(leaves, reach, classes, weights), leaves)

        leaves = jax.lax.fori_loop(0, n_iterations, iterate, self.trees().leaves)
        self.put_variable("leaves", "pi", leaves)

    def check_features(self, features: jax.Array) -> None:
        if features.shape[1:] != (self.n_features,):
            raise ValueError(
                f"Expected {self.n_features} features, but got the shape {features.shape}."
            )


def leaf_counts(
    leaves: jax.Array, reach: jax.Array, classes: jax.Array, weights: jax.Array
) -> jax.Array:
    """Σ_{rows of class y} weight · π_l[y] · μ_l / P_T(y | x): [trees, classes, leaves]."""
    is_class, reach = nn.one_hot(classes, leaves.shape[1]), reach.astype(leaves.dtype)
    ratios = is_class * weights[:, None] / jnp.einsum("trl,tcl->trc", reach, leaves)
    return leaves * jnp.einsum("trc,trl->tcl", ratios.astype(leaves.dtype), reach)


def normalised(counts: jax.Array, leaves: jax.Array) -> jax.Array:
    """The new π. A leaf that no row reaches keeps what it had."""
    total = counts.sum(axis=-2, keepdims=True)
    return jnp.where(total > 1e-20, jnp.maximum(counts / total, LEAST_PROBABILITY), leaves)


class DNDF(nn.Module):
    """Class probabilities from a `Forest` on a backbone's features, flattened to one row each.

    The backbone is any Flax module, or None for the shallow forest. If its `__call__` takes
    `train` or `mask` (bool [rows], False for padding), it is given them.
    """

    backbone: nn.Module | None
    forest: Forest
    dtype: Any = None  # of the inputs and the result; the backbone and the forest have their own

    def __call__(self, inputs: jax.Array, train: bool = False) -> jax.Array:
        return cast(self.dtype, self.forest(self.features(inputs, train)))[0]

    def features(self, inputs: jax.Array, train: bool = False, mask: Any = None) -> jax.Array:
        inputs = inputs if self.dtype is None else inputs.astype(self.dtype)
        return backbone_features(self.backbone, inputs, train, mask)

    def loss(
        self, inputs: jax.Array, classes: jax.Array, weights: jax.Array, mask: Any = None
    ) -> jax.Array:
        """The forest's loss, with the backbone in training mode."""
        return self.forest.loss(self.features(inputs, True, mask), classes, weights)

    def update_leaves(
        self,
        inputs: jax.Array,
        classes: jax.Array,
        weights: jax.Array | None = None,
        n_iterations: int = 20,
    ) -> None:
        self.forest.update_leaves(self.features(inputs), classes, weights, n_iterations)


class SoftmaxNetwork(nn.Module):
    """The same backbone with the usual head, for comparison. It gives logits."""

    backbone: nn.Module | None
    n_classes: int

    @nn.compact
    def __call__(self, inputs: jax.Array, train: bool = False, mask: Any = None) -> jax.Array:
        return nn.Dense(self.n_classes, name="head")(self.features(inputs, train, mask))

    def features(self, inputs: jax.Array, train: bool = False, mask: Any = None) -> jax.Array:
        return backbone_features(self.backbone, inputs, train, mask)


def backbone_features(
    backbone: nn.Module | None, inputs: jax.Array, train: bool, mask: Any
) -> jax.Array:
    if backbone is not None:
        inputs = backbone(inputs, **call_options(backbone, train, mask))
    return jnp.reshape(inputs, (inputs.shape[0], -1))
