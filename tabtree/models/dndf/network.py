"""Neural decision forests, as the paper has them:

    d_n = σ(f_n(x))                          the probability that node n sends x to the left
    μ_l = Π d_n · Π (1 − d_n)                over the left and the right turns on the way to leaf l
    P_T(y | x) = Σ_l μ_l · π_l[y]            one tree
    P(y | x) = mean over T of P_T(y | x)     the forest
    π_l[y] ∝ Σ_{rows of class y} π_l[y] · μ_l / P_T(y | x)     the leaf update

In the code, d are the "gates", μ is the "reach", and π are the "leaves".

Level k of a tree has 2ᵏ nodes, and its arrays hold the levels one after another. Node j of level k
has the children j (left) and j + 2ᵏ (right), so bit k of a leaf's number is its turn at level k.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.types import DType
from tabtree.layers.modules import call_options, cast
from tabtree.layers.precision import EXACT
from tabtree.models.dndf.uniform_leaves import warn_if_differentiated

MIN_PROBABILITY = 1e-10  # in a leaf: keeps the loss finite, and lets a lost class come back


class Trees(NamedTuple):
    """Holds the arrays of a forest. Node n computes f_n = kernel_n · x[columns] + bias_n."""

    columns: jax.Array  # the features that each tree reads: int [trees, tree features]
    kernel: jax.Array  # [trees, nodes, tree features]
    bias: jax.Array  # [trees, nodes]
    leaves: jax.Array  # π: [trees, classes, leaves]


class Forest(nn.Module):
    """Computes class probabilities from any features, by routing them softly through trees.

    By default the leaves are parameters, so any optimiser trains the whole forest. The paper
    instead calls `update_leaves` before each epoch. That writes π to the collection "leaves", and
    wherever that collection exists, it is used in place of the parameters.

    Attributes:
        n_features: The number of input features.
        n_classes: The number of classes.
        n_trees: The number of trees.
        depth: The depth of each tree, which has 2**depth leaves.
        n_tree_features: How many features each tree reads. They are drawn by `init`, and kept in
            the collection "structure". None means all.
        joint_leaves: Whether the leaves start as parameters. Otherwise they start uniform in
            "leaves", and nothing learns until `update_leaves` has been called.
        gate: The function from f_n to d_n.
        check_leaves: Whether to warn when gradients are taken while the "leaves" are still uniform.
            The check calls the host, which `jax.export` refuses.
        dtype: The type of the computation. The variables stay float32.
        n_heads: The number of equal parts into which the features are cut. Tree t reads part
            t mod n_heads.

    Example:
        >>> forest = Forest(n_features=2, n_classes=2, n_trees=4, depth=3)
        >>> rows, classes = jnp.eye(2), jnp.arange(2)
        >>> variables = forest.init(jax.random.key(0), rows)
        >>> _, pi = forest.apply(variables, rows, classes, method="update_leaves", mutable="leaves")
        >>> forest.apply(variables | pi, rows).argmax(axis=1).tolist()
        [0, 1]
    """

    n_features: int
    n_classes: int
    n_trees: int = 10
    depth: int = 5
    n_tree_features: int | None = None
    joint_leaves: bool = True
    gate: Callable[[jax.Array], jax.Array] = nn.sigmoid
    check_leaves: bool = True
    dtype: DType = None
    n_heads: int = 1

    def __call__(self, features: jax.Array) -> jax.Array:
        """Returns P(y | x), the mean of the trees' probabilities.

        Args:
            features: [rows, n_features].

        Returns:
            The probabilities, [rows, n_classes].
        """
        return self.tree_probabilities(features).mean(axis=0)

    def gates(self, features: jax.Array) -> jax.Array:
        """Returns d, the probability that each node sends each row left: [trees, rows, nodes]."""
        self.check_features(features)
        columns, kernel, bias, _ = self.trees()
        features, kernel, bias = cast(self.dtype, features, kernel, bias)
        scores = jnp.einsum("rtk,tnk->trn", features[:, columns], kernel, precision=EXACT)
        return self.gate(scores + bias[:, None])

    def reach(self, gates: jax.Array) -> jax.Array:
        """Returns μ, the probability that each row reaches each leaf: [trees, rows, leaves].

        From the gates of the upper levels alone, it gives the reach of the next level's nodes.
        """
        reach = jnp.ones((*gates.shape[:2], 1), gates.dtype)
        for level in range(gates.shape[-1].bit_length()):
            left = gates[..., 2**level - 1 : 2 ** (level + 1) - 1]
            reach = jnp.concatenate([reach * left, reach * (1 - left)], axis=-1)
        return reach

    def tree_probabilities(self, features: jax.Array) -> jax.Array:
        """Returns P_T(y | x) for each tree: [trees, rows, classes]."""
        reach, leaves = cast(self.dtype, self.reach(self.gates(features)), self.trees().leaves)
        if self.check_leaves and not self.joint_leaves:
            reach = warn_if_differentiated(reach, leaves)
        return jnp.einsum("trl,tcl->trc", reach, leaves, precision=EXACT)

    def loss(self, features: jax.Array, classes: jax.Array, weights: jax.Array) -> jax.Array:
        """Returns the paper's loss, in which each tree predicts by itself.

        Args:
            features: [rows, n_features].
            classes: Each row's class, int [rows].
            weights: Each row's weight, [rows]. For a mean over the rows, they sum to 1.

        Returns:
            The mean over trees of −Σ weights · log P_T(class | row).
        """
        is_class = nn.one_hot(classes, self.n_classes, dtype=bool)
        likelihoods = (self.tree_probabilities(features) * is_class).sum(axis=2)  # [trees, rows]
        return -jnp.matmul(jnp.log(likelihoods), weights, precision=EXACT).mean()

    def hard(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Sends each row down the likelier side of every gate.

        Args:
            features: [rows, n_features].

        Returns:
            The leaf reached in each tree, int [rows, trees], and the mean of those leaves'
            distributions, [rows, classes].
        """
        with jax.default_matmul_precision("highest"):  # also in a subclass's `gates`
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
        """Runs the paper's update of π with the routing fixed. Apply it with `mutable="leaves"`.

        It is an EM step, so it never raises any tree's loss on these rows.

        Args:
            features: [rows, n_features].
            classes: Each row's class, int [rows].
            weights: Each row's weight, [rows]. By default all are equal.
            n_iterations: How many times the update is repeated.
        """
        reach = self.reach(self.gates(features))
        weights = jnp.ones(len(classes)) if weights is None else weights

        def iterate(_: int, leaves: jax.Array) -> jax.Array:
            return normalised(leaf_counts(leaves, reach, classes, weights), leaves)

        leaves = jax.lax.fori_loop(0, n_iterations, iterate, self.trees().leaves)
        self.put_variable("leaves", "pi", leaves)

    @nn.compact
    def trees(self) -> Trees:
        """Declares the variables, and returns them."""
        columns = self._columns()
        # The other sizes follow from the columns, so the module also runs on a slice of its trees.
        n_trees, width = columns.shape
        n_nodes, shape = 2**self.depth - 1, (n_trees, self.n_classes, 2**self.depth)
        normal = nn.initializers.normal(width**-0.5, jnp.float32)
        kernel = self.param("kernel", normal, (n_trees, n_nodes, width))
        bias = self.param("bias", nn.initializers.zeros, (n_trees, n_nodes))
        if self.joint_leaves and not self.has_variable("leaves", "pi"):
            logits = self.param("leaf_logits", nn.initializers.zeros, shape)
            return Trees(columns, kernel, bias, nn.softmax(logits, axis=1) + MIN_PROBABILITY)
        leaves = self.variable("leaves", "pi", jnp.full, shape, 1 / self.n_classes, jnp.float32)
        return Trees(columns, kernel, bias, leaves.value)

    def check_features(self, features: jax.Array) -> None:
        """Refuses an array that is not [rows, n_features]."""
        if features.shape[1:] != (self.n_features,):
            raise ValueError(
                f"Expected {self.n_features} features, but got the shape {features.shape}."
            )

    def _columns(self) -> jax.Array:
        """Returns the features that each tree reads: int [trees, tree features]."""
        part_size = self.n_features // self.n_heads
        part_starts = jnp.arange(self.n_trees)[:, None] % self.n_heads * part_size
        if self.n_tree_features is None:
            return part_starts + jnp.arange(part_size)
        width = min(self.n_tree_features, part_size)

        def draw() -> jax.Array:
            scores = jax.random.uniform(self.make_rng("params"), (self.n_trees, part_size))
            return part_starts + jnp.sort(jax.lax.top_k(scores, width)[1], axis=1)

        return self.variable("structure", "columns", draw).value


def leaf_counts(
    leaves: jax.Array, reach: jax.Array, classes: jax.Array, weights: jax.Array
) -> jax.Array:
    """Returns Σ_{rows of class y} weight · π_l[y] · μ_l / P_T(y | x): [trees, classes, leaves]."""
    is_class, reach = nn.one_hot(classes, leaves.shape[1]), reach.astype(leaves.dtype)
    probabilities = jnp.einsum("trl,tcl->trc", reach, leaves, precision=EXACT)
    ratios = (is_class * weights[:, None] / probabilities).astype(leaves.dtype)
    return leaves * jnp.einsum("trc,trl->tcl", ratios, reach, precision=EXACT)


def normalised(counts: jax.Array, leaves: jax.Array) -> jax.Array:
    """Returns the new π from `leaf_counts`. A leaf that no row reaches keeps its old π."""
    total = counts.sum(axis=-2, keepdims=True)
    return jnp.where(total > 1e-20, jnp.maximum(counts / total, MIN_PROBABILITY), leaves)


class DNDF(nn.Module):
    """Computes class probabilities with a `Forest` on the features of a backbone.

    Attributes:
        backbone: Any Flax module, whose output is flattened to [rows, features]; or None for the
            shallow forest. If its `__call__` takes `train`, or `mask` (bool [rows], False for
            padding), it is given them.
        forest: The forest.
        dtype: The type of the inputs and the result. The backbone and the forest have their own.

    Example:
        >>> network = DNDF(nn.Dense(8), Forest(n_features=8, n_classes=3, n_trees=2, depth=2))
        >>> variables = network.init(jax.random.key(0), jnp.zeros((1, 20)))
        >>> network.apply(variables, jnp.ones((5, 20))).shape
        (5, 3)
    """

    backbone: nn.Module | None
    forest: Forest
    dtype: DType = None

    def __call__(self, inputs: jax.Array, train: bool = False) -> jax.Array:
        """Returns P(y | x).

        Args:
            inputs: A batch of what the backbone takes, such as rows or images.
            train: Whether the backbone runs in training mode.

        Returns:
            The probabilities, [rows, classes].
        """
        return cast(self.dtype, self.forest(self.features(inputs, train)))[0]

    def features(
        self, inputs: jax.Array, train: bool = False, mask: jax.Array | None = None
    ) -> jax.Array:
        """Returns what the forest reads: [rows, features]."""
        inputs = inputs if self.dtype is None else inputs.astype(self.dtype)
        return _backbone_features(self.backbone, inputs, train, mask)

    def loss(
        self,
        inputs: jax.Array,
        classes: jax.Array,
        weights: jax.Array,
        mask: jax.Array | None = None,
    ) -> jax.Array:
        """Returns `Forest.loss` on the features, with the backbone in training mode."""
        return self.forest.loss(self.features(inputs, True, mask), classes, weights)

    def update_leaves(
        self,
        inputs: jax.Array,
        classes: jax.Array,
        weights: jax.Array | None = None,
        n_iterations: int = 20,
    ) -> None:
        """Runs `Forest.update_leaves` on the features. Apply it with `mutable="leaves"`."""
        self.forest.update_leaves(self.features(inputs), classes, weights, n_iterations)


class SoftmaxNetwork(nn.Module):
    """Computes logits with a linear layer on the same backbone, for comparison with the forest."""

    backbone: nn.Module | None
    n_classes: int

    @nn.compact
    def __call__(
        self, inputs: jax.Array, train: bool = False, mask: jax.Array | None = None
    ) -> jax.Array:
        """Returns the logits: [rows, classes]."""
        head = nn.Dense(self.n_classes, precision=EXACT, name="head")
        return head(self.features(inputs, train, mask))

    def features(
        self, inputs: jax.Array, train: bool = False, mask: jax.Array | None = None
    ) -> jax.Array:
        """Returns what the linear layer reads: [rows, features]."""
        return _backbone_features(self.backbone, inputs, train, mask)


def _backbone_features(
    backbone: nn.Module | None, inputs: jax.Array, train: bool, mask: jax.Array | None
) -> jax.Array:
    if backbone is not None:
        inputs = backbone(inputs, **call_options(backbone, train, mask))
    return jnp.reshape(inputs, (inputs.shape[0], -1))
