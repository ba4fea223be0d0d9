"""DOFEN's twin for the CPU: the variables and results of `network.py`, arranged for XLA's kernels.

Rows lie on the last axis. A tree's layers are too narrow for a matmul to pay, so the depth axis is
a Python list of [trees, rows] arrays, and Δ1 and Δ2 fuse into elementwise loops. Forests go in
blocks that fit the cache; `fast_forests.py` has the work on each.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.blocks import block_size, in_blocks, sum_over_blocks
from tabtree.layers.noise import drop_mask, is_on
from tabtree.layers.twins import Twins
from tabtree.models.dofen.fast_forests import Layer, Pool, PreparedPool, layer_norm, noisy_logits
from tabtree.models.dofen.network import DOFEN, EPSILON

Levels = list[jax.Array]  # `depth` arrays of [trees, rows]


class FastDOFEN(DOFEN):
    """Computes what `DOFEN` does from the same variables, faster on a CPU.

    It cannot draw variables, and it runs the stock parts only. `TWINS.choose` puts it in the place
    of a network where that is right.
    """

    def forest_logits(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """Returns each forest's logits [forests, rows, outputs], computed block by block."""
        shared, block_logits, blocks = self._plan(numeric, categorical, train)
        logits = jax.lax.map(lambda block: block_logits(shared, block), blocks)
        return logits.reshape(-1, *logits.shape[2:])

    def training_loss(
        self,
        numeric: jax.Array,
        categorical: jax.Array | None,
        loss: Callable[[jax.Array], jax.Array],
    ) -> jax.Array:
        """Returns the mean of the forests' losses, holding one block's activations at a time."""
        shared, block_logits, blocks = self._plan(numeric, categorical, True)
        n_forests = blocks[0].shape[0] * blocks[0].shape[1]

        def block_loss(shared: tuple, block: tuple) -> jax.Array:
            return jax.vmap(loss)(block_logits(shared, block)).sum() / n_forests

        return sum_over_blocks(block_loss, shared, blocks)

    def tree_weights(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        """Returns w = Δ2(O), as [heads, trees, rows]."""
        params = self.stored("params", "weights")
        levels = self.tree_levels(numeric, categorical)
        for index, layer in enumerate(layers_of(params, self.weight_layers)):
            levels = _normalise([nn.relu(level) for level in levels] if index else levels)
            if train and is_on(self.dropout):
                shape = (len(numeric), len(self.trees.value), len(levels))
                mask = drop_mask(self.weights.make_rng("dropout"), shape, self.dropout).T
                levels = [
                    (level * layer.scale[:, i, None] + layer.shift[:, i, None]) * mask[i]
                    for i, level in enumerate(levels)
                ]
                levels = _linear(levels, layer.kernel, layer.bias)
            else:
                levels = _linear(levels, *layer.merged())
        return jnp.stack(levels)

    def tree_levels(self, numeric: jax.Array, categorical: jax.Array | None) -> Levels:
        """Returns O, as one array [trees, rows] for each level of the trees."""
        self.check_columns(numeric, categorical)
        trees, starts = self.trees.value, np.cumsum([0, *self.cardinalities[:-1]])
        if not self.cardinalities and self.condition_layers == 1:
            params = self.stored("params", "numeric")
            return _conditions_by_level(params, trees, jnp.asarray(numeric).T)
        parts = []
        if self.n_numeric:
            params = self.stored("params", "numeric")
            parts.append(_conditions(params, numeric.T[:, None, :], self.condition_layers))
        if self.cardinalities:
            params = self.stored("params", "categorical")
            embedded = params["embedding"][categorical + starts]
            embedded = layer_norm(embedded, params["scale"], params["shift"])
            parts.append(_conditions(params, embedded.transpose(1, 2, 0), self.condition_layers))
        return list(jnp.concatenate(parts).reshape(-1, len(numeric))[trees.T])

    def pool(self, numeric: jax.Array, categorical: jax.Array | None, train: bool) -> Pool:
        """Returns what all forests share: the trees' weights and embeddings, and the head."""
        weights = self.tree_weights(numeric, categorical, train)
        params = self.stored("params", "ensemble")
        return Pool(weights, params["embeddings"], layers_of(params, self.output_layers))

    def stored(self, collection: str, module: str) -> dict[str, Any]:
        """Returns a submodule's variables in one collection, as JAX arrays."""
        return jax.tree.map(jnp.asarray, self.get_variable(collection, module))

    def _plan(
        self, numeric: jax.Array, categorical: jax.Array | None, train: bool
    ) -> tuple[Pool | PreparedPool, Callable[..., jax.Array], tuple]:
        """Returns what is shared, a function from it and a block to logits, and the blocks."""
        pool, forests = self.pool(numeric, categorical, train), self.chosen_forests(train)
        n_forests, forest_size = forests.shape
        widest = max(self.hidden_size, self.n_heads * forest_size)
        size = block_size(n_forests, len(numeric) * widest)

        if train and is_on(self.dropout):
            keys = [self.ensemble.make_rng("dropout") for _ in pool.layers]
            noisy = jax.vmap(partial(noisy_logits, keys, self.dropout), (None, 0))
            return pool, noisy, in_blocks((forests, jnp.arange(n_forests, dtype=jnp.uint32)), size)

        # Folding trades a [hidden, hidden] matmul per forest for a [forest_size]² one.
        fold = self.n_heads == 1 and self.output_layers > 1 and forest_size <= self.hidden_size // 2
        return pool.prepare(fold), _block_logits, in_blocks((forests,), size)


TWINS = Twins({DOFEN: FastDOFEN}, digest="53d75a8ebd46")


def _block_logits(prepared: PreparedPool, block: tuple[jax.Array]) -> jax.Array:
    return prepared.map_forests(PreparedPool.forest_logits, *block)


def layers_of(params: dict[str, jax.Array], count: int) -> list[Layer]:
    """Returns the layers of Δ2 or Δ3, from that part's parameters."""
    return [Layer(*(params[f"{name}_{i}"] for name in Layer._fields)) for i in range(count)]


def _conditions(params: dict[str, jax.Array], hidden: jax.Array, n_layers: int) -> jax.Array:
    """Computes Δ1, from [columns, inputs, rows] to [columns, conditions, rows]."""
    for index in range(n_layers):
        kernel, hidden = params[f"kernel_{index}"], nn.relu(hidden) if index else hidden
        if hidden.shape[1] == 1:  # as a product this fuses with the sigmoid; as a matmul it won't
            hidden = kernel[:, 0, :, None] * hidden
        else:
            hidden = jnp.einsum("cio,cir->cor", kernel, hidden)
        hidden = hidden + params[f"bias_{index}"][..., None]
    return nn.sigmoid(hidden)


def _conditions_by_level(
    params: dict[str, jax.Array], trees: jax.Array, values: jax.Array
) -> Levels:
    """Computes Δ1 in the trees' order, by shuffling the parameters and not the activations."""
    kernel, bias = params["kernel_0"].reshape(-1, 1), params["bias_0"].reshape(-1, 1)
    per_column = len(kernel) // len(values)
    return [
        nn.sigmoid(kernel[level] * values[level // per_column] + bias[level]) for level in trees.T
    ]


def _normalise(levels: Levels) -> Levels:
    mean = sum(levels) / len(levels)
    centred = [level - mean for level in levels]
    inverse_deviation = jax.lax.rsqrt(sum(c * c for c in centred) / len(levels) + EPSILON)
    return [level * inverse_deviation for level in centred]


def _linear(levels: Levels, kernel: jax.Array, bias: jax.Array) -> Levels:
    return [
        sum((level * kernel[:, i, j, None] for i, level in enumerate(levels)), bias[:, j, None])
        for j in range(kernel.shape[-1])
    ]
