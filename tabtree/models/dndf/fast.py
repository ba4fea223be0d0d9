"""dNDF's twins for the CPU: the variables and results of `network.py` and `backbones.py`.

Rows lie on the last axis, and trees go in blocks that fit the cache. The loss reads only the true
class's leaves, and sums from the leaves up. Convolutions are products with all patches.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from tabtree.layers.blocks import block_size, in_blocks, map_blocks, sum_over_blocks
from tabtree.layers.matmul import matmul
from tabtree.layers.twins import Twins
from tabtree.models.dndf.backbones import WINDOW, LeNet
from tabtree.models.dndf.network import Forest, Trees

# Left alone, XLA fuses the levels and computes the lower ones again for each level above them.
_materialise = jax.lax.optimization_barrier


class FastForest(Forest):
    """Computes what `Forest` does, faster on a CPU."""

    def __call__(self, features: jax.Array) -> jax.Array:
        """Returns P(y | x): [rows, classes]."""
        transposed = self._transposed(features)

        def one_tree(tree: Trees) -> jax.Array:
            return matmul(tree.leaves, tree_reach(tree, transposed))

        return _map_trees(one_tree, self.trees(), len(features)).mean(axis=0).T

    def hard(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Returns each row's leaves and probabilities under hard gates, by following its path."""
        transposed = self._transposed(features)

        def one_tree(tree: Trees) -> tuple[jax.Array, jax.Array]:
            node = jnp.zeros(len(features), jnp.int32)  # of each row, within the level
            for scores in _scores_by_level(tree, transposed):
                turns_right = jnp.take_along_axis(scores, node[None], axis=0)[0] < 0
                node += len(scores) * turns_right
            return node, tree.leaves[:, node]

        leaves, probabilities = _map_trees(one_tree, self.trees(), len(features))
        return leaves.T, probabilities.mean(axis=0).T

    def loss(self, features: jax.Array, classes: jax.Array, weights: jax.Array) -> jax.Array:
        """Returns the mean over trees of −Σ weights · log P_T(class | row)."""
        trees, one_hot = self.trees(), jax.nn.one_hot(classes, self.n_classes, axis=0)
        n_trees = len(trees.columns)
        size = block_size(n_trees, 2**self.depth * len(features))

        def block_loss(transposed: jax.Array, columns: jax.Array, arrays: tuple) -> jax.Array:
            block = Trees(columns, *arrays)
            if size == 1:  # XLA's CPU kernels are slower with an extra axis of size 1
                block = Trees(*(array[0] for array in block))
            of_true_class = _times(block.leaves.mT, one_hot)  # [..., leaves, rows]
            if not self.joint_leaves:
                of_true_class = jax.lax.stop_gradient(of_true_class)
            likelihoods = _expected_value(_scores_by_level(block, transposed), of_true_class)
            return -(jnp.log(likelihoods) @ weights).sum() / n_trees

        columns, *arrays = in_blocks(trees, size)
        return sum_over_blocks(block_loss, self._transposed(features), columns, tuple(arrays))

    def _transposed(self, features: jax.Array) -> jax.Array:
        self.check_features(features)
        return jnp.asarray(features).T


class FastLeNet(LeNet):
    """Computes what `LeNet` does, faster on a CPU."""

    def maps(self, images: jax.Array) -> jax.Array:
        """Returns the last pooled feature maps: [rows, channels, height, width]."""
        maps = images.transpose(3, 1, 2, 0)  # [channels, height, width, rows]
        for index in range(len(self.channels)):
            params: dict[str, jax.Array] = self.get_variable("params", f"Convolution_{index}")
            maps = jax.nn.relu(_max_pool(_convolve(params["kernel"], params["bias"], maps)))
        return maps.reshape(-1, len(images)).T.reshape(len(images), *maps.shape[:3])


TWINS = Twins({Forest: FastForest, LeNet: FastLeNet}, digest="36c43f8467d4")


def _map_trees(function: Callable[[Trees], Any], trees: Trees, n_rows: int) -> Any:
    """Applies a function of one tree to all, vmapped over as many at a time as fit the cache."""
    size = block_size(len(trees.leaves), trees.leaves.shape[-1] * n_rows)
    return map_blocks(_over_block(function, size), trees, size)


def _over_block(function: Callable[[Any], Any], size: int) -> Callable[[Any], Any]:
    if size > 1:
        return jax.vmap(function)

    def alone(block: Any) -> Any:  # XLA's CPU kernels are slower with an extra axis of size 1
        result = function(jax.tree.map(lambda array: array[0], block))
        return jax.tree.map(lambda array: array[None], result)

    return alone


def _scores_by_level(tree: Trees, features: jax.Array) -> list[jax.Array]:
    """Returns each level's f_n, [..., 2ᵏ, rows], for a tree or a block, from [features, rows]."""
    reads_all = tree.columns.shape[-1] == len(features)
    selected = features if reads_all else features[tree.columns]
    # With the bias as one more column, its gradient comes from the same product.
    weights = jnp.concatenate([tree.kernel, tree.bias[..., None]], axis=-1)
    inputs = jnp.concatenate([selected, jnp.ones_like(selected[..., :1, :])], axis=-2)
    starts = [2**level - 1 for level in range(1, weights.shape[-2].bit_length())]
    return [_times(level, inputs) for level in jnp.split(weights, starts, axis=-2)]


def _times(weights: jax.Array, values: jax.Array) -> jax.Array:
    """Returns weights @ values. Values that a block's trees share take one product for all.

    Under `vmap` their gradient is a product per tree and a sum. XLA fuses those, and cuts them
    into tasks so small that they take ten times as long on two cores as on one.
    """
    if values.ndim == weights.ndim:
        return matmul(weights, values)
    return matmul(weights.reshape(-1, len(values)), values).reshape(*weights.shape[:-1], -1)


def tree_reach(tree: Trees, features: jax.Array) -> jax.Array:
    """Returns μ of one tree, [leaves, rows], from [features, rows]."""
    reach = jnp.ones((1, features.shape[1]))
    for scores in _scores_by_level(tree, features):
        left = _materialise(reach * jax.nn.sigmoid(scores))
        reach = _materialise(jnp.concatenate([left, reach - left]))
    return reach


def _expected_value(scores_by_level: list[jax.Array], values: jax.Array) -> jax.Array:
    """Returns Σ_l μ_l · values_l for values [..., leaves, rows], from the leaves up, with no μ."""
    for scores in reversed(scores_by_level):
        left, right = jnp.split(values, 2, axis=-2)
        gate = _materialise(jax.nn.sigmoid(scores))
        values = _materialise(gate * left + (1 - gate) * right)
    return values[..., 0, :]


def _convolve(kernel: jax.Array, bias: jax.Array, maps: jax.Array) -> jax.Array:
    """Convolves maps, [channels, height, width, rows], as a product with all their patches.

    Inside a scan, the gradient of a real convolution falls back on a CPU to far slower loops.
    """
    height, width = maps.shape[1] - WINDOW + 1, maps.shape[2] - WINDOW + 1
    # One axis at a time, so that the gradient adds up 5 + 5 slices and not 25.
    patches = _materialise(
        jnp.concatenate([maps[:, :, left : left + width] for left in range(WINDOW)])
    )
    patches = jnp.concatenate([patches[:, top : top + height] for top in range(WINDOW)])
    product = matmul(kernel, patches.reshape(len(patches), -1)) + bias
    return product.reshape(len(kernel), height, width, -1)


def _max_pool(maps: jax.Array) -> jax.Array:
    """Pools 2 × 2 by a reshape, since the gradient of `nn.max_pool` is very slow on a CPU."""
    height, width = maps.shape[1] // 2, maps.shape[2] // 2
    blocks = maps[:, : 2 * height, : 2 * width].reshape(len(maps), height, 2, width, 2, -1)
    rows = jnp.maximum(blocks[:, :, 0], blocks[:, :, 1])
    return jnp.maximum(rows[:, :, :, 0], rows[:, :, :, 1])
