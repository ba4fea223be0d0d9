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
from tabtree.models.dndf.backbones import SIDE, LeNet
from tabtree.models.dndf.network import Forest, Trees

# Left alone, XLA fuses the levels and computes the lower ones again for each level above them.
_keep = jax.lax.optimization_barrier


class FastForest(Forest):
    def __call__(self, features: jax.Array) -> jax.Array:
        by_row = self._transposed(features)

        def one_tree(tree: Trees) -> jax.Array:
            return matmul(tree.leaves, leaf_probabilities(tree, by_row))

        return map_trees(one_tree, self.trees(), len(features)).mean(axis=0).T

    def hard(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        by_row = self._transposed(features)

        def one_tree(tree: Trees) -> tuple[jax.Array, jax.Array]:
            place = jnp.zeros(len(features), jnp.int32)
            for level in _levels(tree, by_row):
                place += len(level) * (jnp.take_along_axis(level, place[None], axis=0)[0] < 0)
            return place, tree.leaves[:, place]

        leaves, probabilities = map_trees(one_tree, self.trees(), len(features))
        return leaves.T, probabilities.mean(axis=0).T

    def loss(self, features: jax.Array, classes: jax.Array, weights: jax.Array) -> jax.Array:
        trees, one_hot = self.trees(), jax.nn.one_hot(classes, self.n_classes, axis=0)
        n_trees = len(trees.columns)
        size = block_size(n_trees, 2**self.depth * len(features))

        def block_loss(by_row: jax.Array, columns: jax.Array, own: tuple) -> jax.Array:
            block = Trees(columns, *own)
            if size == 1:  # XLA's CPU kernels are slower with an extra axis of size 1
                block = Trees(*(array[0] for array in block))
            of_true_class = _times(block.leaves.mT, one_hot)  # [..., leaves, rows]
            if not self.joint_leaves:
                of_true_class = jax.lax.stop_gradient(of_true_class)
            likelihoods = _expected_value(_levels(block, by_row), of_true_class)
            return -(jnp.log(likelihoods) @ weights).sum() / n_trees

        columns, *own = in_blocks(trees, size)
        return sum_over_blocks(block_loss, self._transposed(features), columns, tuple(own))

    def _transposed(self, features: jax.Array) -> jax.Array:
        self.check_features(features)
        return jnp.asarray(features).T


class FastLeNet(LeNet):
    def maps(self, images: jax.Array) -> jax.Array:
        maps = images.transpose(3, 1, 2, 0)  # [channels, height, width, rows]
        for index in range(len(self.channels)):
            own: Any = self.get_variable("params", f"Convolution_{index}")
            maps = jax.nn.relu(_max_pool(_convolve(own["kernel"], own["bias"], maps)))
        return maps.reshape(-1, len(images)).T.reshape(len(images), *maps.shape[:3])


TWINS = Twins({Forest: FastForest, LeNet: FastLeNet}, digest="d727545318a8")


def map_trees(function: Callable[[Trees], Any], trees: Trees, n_rows: int) -> Any:
    """`function` of one tree, vmapped over as many at a time as fit the cache."""
    size = block_size(len(trees.leaves), trees.leaves.shape[-1] * n_rows)
    return map_blocks(_over_block(function, size), trees, size)


def _over_block(function: Callable[[Any], Any], size: int) -> Callable[[Any], Any]:
    if size > 1:
        return jax.vmap(function)

    def alone(block: Any) -> Any:  # XLA's CPU kernels are slower with an extra axis of size 1
        result = function(jax.tree.map(lambda array: array[0], block))
        return jax.tree.map(lambda array: array[None], result)

    return alone


def _levels(tree: Trees, features: jax.Array) -> list[jax.Array]:
    """f_n for each level of one tree or a block: [..., 2ᵏ, rows]. `features` is [all, rows]."""
    own = features if tree.columns.shape[-1] == len(features) else features[tree.columns]
    # With the bias as one more column, its gradient comes from the same product.
    weights = jnp.concatenate([tree.kernel, tree.bias[..., None]], axis=-1)
    inputs = jnp.concatenate([own, jnp.ones_like(own[..., :1, :])], axis=-2)
    starts = [2**level - 1 for level in range(1, weights.shape[-2].bit_length())]
    return [_times(level, inputs) for level in jnp.split(weights, starts, axis=-2)]


def _times(weights: jax.Array, values: jax.Array) -> jax.Array:
    """Values that a block's trees share take one product for all of them.

    Under `vmap` their gradient is a product per tree and a sum. XLA fuses those, and cuts them
    into tasks so small that they take ten times as long on two cores as on one.
    """
    if values.ndim == weights.ndim:
        return matmul(weights, values)
    return matmul(weights.reshape(-1, len(values)), values).reshape(*weights.shape[:-1], -1)


def leaf_probabilities(tree: Trees, features: jax.Array) -> jax.Array:
    """μ of one tree: [leaves, rows]."""
    reach = jnp.ones((1, features.shape[1]))
    for level in _levels(tree, features):
        left = _keep(reach * jax.nn.sigmoid(level))
        reach = _keep(jnp.concatenate([left, reach - left]))
    return reach


def _expected_value(levels: list[jax.Array], values: jax.Array) -> jax.Array:
    """Σ_l μ_l · values_l for values [..., leaves, rows], from the leaves up, with no μ."""
    for level in reversed(levels):
        left, right = jnp.split(values, 2, axis=-2)
        gate = _keep(jax.nn.sigmoid(level))
        values = _keep(gate * left + (1 - gate) * right)
    return values[..., 0, :]


def _convolve(kernel: jax.Array, bias: jax.Array, maps: jax.Array) -> jax.Array:
    """Inside a scan, the gradient of a real convolution falls back on a CPU to far slower loops."""
    height, width = maps.shape[1] - SIDE + 1, maps.shape[2] - SIDE + 1
    # One axis at a time, so that the gradient adds up 5 + 5 slices and not 25.
    patches = _keep(jnp.concatenate([maps[:, :, left : left + width] for left in range(SIDE)]))
    patches = jnp.concatenate([patches[:, top : top + height] for top in range(SIDE)])
    product = matmul(kernel, patches.reshape(len(patches), -1)) + bias
    return product.reshape(len(kernel), height, width, -1)


def _max_pool(maps: jax.Array) -> jax.Array:
    """2 × 2, by a reshape, since the gradient of `nn.max_pool` is very slow on a CPU."""
    height, width = maps.shape[1] // 2, maps.shape[2] // 2
    blocks = maps[:, : 2 * height, : 2 * width].reshape(len(maps), height, 2, width, 2, -1)
    rows = jnp.maximum(blocks[:, :, 0], blocks[:, :, 1])
    return jnp.maximum(rows[:, :, :, 0], rows[:, :, :, 1])
