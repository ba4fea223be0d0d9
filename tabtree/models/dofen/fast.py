"""DOFEN's twin for the CPU: the variables and results of `network.py`, arranged for XLA's kernels.

Rows lie on the last axis. A tree's layers are too narrow for a matmul to pay, so the depth axis is
a Python list of [trees, rows] arrays, and Δ1 and Δ2 fuse into elementwise loops. Forests go in
blocks that fit the cache, with Δ3's norms folded into its kernels.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.blocks import block_size, in_blocks, sum_over_blocks
from tabtree.layers.matmul import matmul, quadratic_form
from tabtree.layers.noise import drop_mask, is_on
from tabtree.layers.twins import Twins
from tabtree.models.dofen import fast_thresholds
from tabtree.models.dofen.fast_thresholds import Cuts
from tabtree.models.dofen.network import DOFEN, EPSILON, REMOVED
from tabtree.models.dofen.thresholds import Thresholds, mixable, soft_sign

Levels = list[jax.Array]  # `depth` arrays of [trees, rows]


class FastDOFEN(DOFEN):
    def forest_logits(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        shared, block_logits, blocks = self._plan(numeric, categorical, train)
        logits = jax.lax.map(lambda block: block_logits(shared, block), blocks)
        return logits.reshape(-1, *logits.shape[2:])

    def training_loss(
        self,
        numeric: jax.Array,
        categorical: jax.Array | None,
        loss: Callable[[jax.Array], jax.Array],
    ) -> jax.Array:
        if self.disjoint_forests and not is_on(self.dropout):
            pool = self._pool(numeric, categorical, True)
            return jax.vmap(loss)(_disjoint_logits(pool, self.n_forests)).mean()
        shared, block_logits, blocks = self._plan(numeric, categorical, True)
        n_forests = blocks[0].shape[0] * blocks[0].shape[1]

        def block_loss(shared: tuple, block: tuple) -> jax.Array:
            return jax.vmap(loss)(block_logits(shared, block)).sum() / n_forests

        return sum_over_blocks(block_loss, shared, blocks)

    def tree_weights(
        self, numeric: jax.Array, categorical: jax.Array | None = None, train: bool = False
    ) -> jax.Array:
        own = self._read("params", "weights")
        if self.own_thresholds and not self.weight_layers:
            cuts, values = self._cuts(numeric, categorical)
            mixes = self._oblique(values)

            def of_head(kernel: jax.Array, bias: jax.Array) -> jax.Array:
                on_cuts = fast_thresholds.weighted_sum(kernel[:, : self.depth], cuts, values)
                return on_cuts + sum(kernel[:, -1:] * level for level in mixes) + bias[:, None]

            return jnp.stack(list(map(of_head, jnp.unstack(own["kernel"], axis=-1), own["bias"].T)))
        levels = self._levels(numeric, categorical)
        if not self.weight_layers:
            levels = _linear(levels, own["kernel"], own["bias"])
        for index, layer in enumerate(_layers(own, self.weight_layers)):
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

    def _read(self, collection: str, module: str) -> dict[str, Any]:
        return jax.tree.map(jnp.asarray, self.get_variable(collection, module))

    def _cuts(self, numeric: jax.Array, categorical: jax.Array | None) -> tuple[Cuts, jax.Array]:
        """The trees' own thresholds, and the values [columns, rows] that they cut."""
        self.check_columns(numeric, categorical)
        own = self._read("structure", "thresholds") | self._read("params", "thresholds")
        if self.cardinalities:
            starts = np.cumsum([0, *self.cardinalities[:-1]])
            numeric = jnp.hstack([numeric, own["positions"][categorical + starts]])
        return Cuts.of(own, self.trees.value), jnp.asarray(numeric).T

    def _oblique(self, values: jax.Array) -> Levels:
        """One level, or none."""
        if not self.oblique:
            return []
        own = self._read("structure", "thresholds") | self._read("params", "thresholds")
        u = mixable(values.T, own["mixed"]).T
        return [soft_sign(matmul(own["mix"], u) + own["offset"][:, None])]

    def _levels(self, numeric: jax.Array, categorical: jax.Array | None) -> Levels:
        if self.own_thresholds:
            cuts, values = self._cuts(numeric, categorical)
            return fast_thresholds.conditions(cuts, values) + self._oblique(values)
        self.check_columns(numeric, categorical)
        trees, starts = self.trees.value, np.cumsum([0, *self.cardinalities[:-1]])
        if not self.cardinalities and self.condition_layers == 1:
            return _own_conditions(self._read("params", "numeric"), trees, jnp.asarray(numeric).T)
        parts = []
        if self.n_numeric:
            own = self._read("params", "numeric")
            parts.append(_conditions(own, numeric.T[:, None, :], self.condition_layers))
        if self.cardinalities:
            own = self._read("params", "categorical")
            embedded = _layer_norm(
                own["embedding"][categorical + starts], own["scale"], own["shift"]
            )
            parts.append(_conditions(own, embedded.transpose(1, 2, 0), self.condition_layers))
        return list(jnp.concatenate(parts).reshape(-1, len(numeric))[trees.T])

    def _pool(self, numeric: jax.Array, categorical: jax.Array | None, train: bool) -> "Pool":
        weights, own = (
            self.tree_weights(numeric, categorical, train),
            self._read("params", "ensemble"),
        )
        return Pool(weights, own["embeddings"], _layers(own, self.output_layers))

    def _plan(
        self, numeric: jax.Array, categorical: jax.Array | None, train: bool
    ) -> tuple[Any, Callable[..., jax.Array], tuple]:
        """What is shared, a function vmapped over a block of forests, and the blocks."""
        pool, forests = self._pool(numeric, categorical, train), self.chosen_forests(train)
        n_forests, forest_size = forests.shape
        widest = max(self.hidden_size, self.n_heads * forest_size)
        size = block_size(n_forests, len(numeric) * widest)

        if train and is_on(self.dropout):
            keys = [self.ensemble.make_rng("dropout") for _ in pool.layers]
            noisy = jax.vmap(partial(_noisy_logits, keys, self.dropout), (None, 0))
            return pool, noisy, in_blocks((forests, jnp.arange(n_forests, dtype=jnp.uint32)), size)

        # Folding trades a [hidden, hidden] matmul per forest for a [forest_size]² one.
        fold = self.n_heads == 1 and self.output_layers > 1 and forest_size <= self.hidden_size // 2
        return _prepare(pool, fold), _block_logits, in_blocks((forests,), size)


TWINS = Twins({DOFEN: FastDOFEN}, digest="208f9fdbf64b", parts=(Thresholds,))


class Layer(NamedTuple):
    """A layer norm and then a linear map. Leading axes, if any, hold one layer per tree."""

    scale: jax.Array  # [..., inputs]
    shift: jax.Array  # [..., inputs]
    kernel: jax.Array  # [..., inputs, outputs]
    bias: jax.Array  # [..., outputs]

    def merged(self) -> tuple[jax.Array, jax.Array]:
        """The kernel and bias that act on normalised inputs, with the scale and shift inside."""
        bias = self.bias + (self.shift[..., None] * self.kernel).sum(axis=-2)
        return self.scale[..., None] * self.kernel, bias


def _layers(params: dict[str, jax.Array], count: int) -> list[Layer]:
    return [Layer(*(params[f"{name}_{i}"] for name in Layer._fields)) for i in range(count)]


def _layer_norm(values: jax.Array, scale: jax.Array, shift: jax.Array) -> jax.Array:
    centred = values - values.mean(axis=-1, keepdims=True)
    variance = jnp.square(centred).mean(axis=-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + EPSILON) * scale + shift


def _conditions(params: dict[str, jax.Array], hidden: jax.Array, n_layers: int) -> jax.Array:
    """Δ1: [columns, inputs, rows] → [columns, conditions, rows]."""
    for index in range(n_layers):
        kernel, hidden = params[f"kernel_{index}"], nn.relu(hidden) if index else hidden
        if hidden.shape[1] == 1:  # as a product this fuses with the sigmoid; as a matmul it won't
            hidden = kernel[:, 0, :, None] * hidden
        else:
            hidden = jnp.einsum("cio,cir->cor", kernel, hidden)
        hidden = hidden + params[f"bias_{index}"][..., None]
    return nn.sigmoid(hidden)


def _own_conditions(params: dict[str, jax.Array], trees: jax.Array, values: jax.Array) -> Levels:
    """Δ1 on numbers, in the trees' order: it is the parameters that are permuted, not the rows."""
    kernel, bias = params["kernel_0"].reshape(-1, 1), params["bias_0"].reshape(-1, 1)
    per_column = len(kernel) // len(values)
    return [nn.sigmoid(kernel[own] * values[own // per_column] + bias[own]) for own in trees.T]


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


class Pool(NamedTuple):
    """What all forests share."""

    weights: jax.Array  # w: [heads, trees, rows]
    embeddings: jax.Array  # E: [trees, hidden]
    layers: list[Layer]  # Δ3


def _shares(weights: jax.Array, trees: jax.Array) -> jax.Array:
    """softmax(w) over one forest's trees: [forest_size, rows] or [heads, forest_size, rows]."""
    absent = jnp.where(trees == REMOVED, -jnp.inf, 0.0)[:, None]
    # A lone head loses its axis, because XLA reduces slowly over arrays with an axis of size 1.
    chosen = weights[0][trees] if len(weights) == 1 else weights[:, trees]
    return jax.nn.softmax(chosen + absent, axis=-2)


def _mix(shares: jax.Array, embeddings: jax.Array) -> jax.Array:
    """f = Σ share · embedding, each head mixing its own slice of the embeddings: [hidden, rows]."""
    by_head = embeddings.T.reshape(*shares.shape[:-2], -1, len(embeddings))
    return matmul(by_head, shares).reshape(-1, shares.shape[-1])


def _noisy_logits(
    keys: list[jax.Array], rate: float, pool: Pool, forest: tuple[jax.Array, jax.Array]
) -> jax.Array:
    """One forest's logits [rows, outputs], under its own part of each layer's dropout mask."""
    trees, number = forest
    hidden = _mix(_shares(pool.weights, trees), pool.embeddings[trees]).T
    for index, (layer, key) in enumerate(zip(pool.layers, keys, strict=True)):
        hidden = _layer_norm(nn.relu(hidden) if index else hidden, layer.scale, layer.shift)
        mask = drop_mask(key, hidden.shape, rate, first=number * hidden.size)
        hidden = (hidden * mask) @ layer.kernel + layer.bias
    return hidden


def _disjoint_logits(pool: Pool, n_forests: int) -> jax.Array:
    """[forests, rows, outputs], for a pool cut into equal runs of trees, which needs no gather."""
    prepared, (n_heads, _, n_rows) = _prepare(pool, fold=False), pool.weights.shape

    def one_forest(prepared: Prepared, own: jax.Array, embeddings: jax.Array) -> jax.Array:
        shares = jax.nn.softmax(own[0] if n_heads == 1 else own, axis=-2)
        return _head(prepared, _mix(shares, embeddings), is_centred=n_heads == 1)

    weights = pool.weights.reshape(n_heads, n_forests, -1, n_rows)
    embeddings = prepared.embeddings.reshape(n_forests, -1, pool.embeddings.shape[1])
    return _each_forest(one_forest, prepared, weights.swapaxes(0, 1), embeddings)


class Prepared(NamedTuple):
    """The pool with all the algebra done that does not depend on the forest."""

    weights: jax.Array
    embeddings: jax.Array  # Ē: E less each row's mean, where there is one head
    folded: tuple[jax.Array, jax.Array] | None  # Ē·W̄ of the first layer, and ĒĒᵀ / hidden
    kernels: list[jax.Array]  # W̄: [hidden, outputs]
    biases: list[jax.Array]


def _prepare(pool: Pool, fold: bool) -> Prepared:
    """Without dropout, a norm and the linear map after it are  (h·W̄) / σ(h) + b.

    W̄ is the kernel, times the norm's scale, less its mean over inputs: that subtracts h's mean.
    """
    kernels, biases = zip(*(layer.merged() for layer in pool.layers), strict=True)
    centred = [kernel - kernel.mean(axis=0) for kernel in kernels]
    embeddings = pool.embeddings
    if len(pool.weights) == 1:  # the shares sum to one, so every mixture is then centred too
        embeddings = embeddings - embeddings.mean(axis=1, keepdims=True)
    folded = None
    if fold:
        folded = embeddings @ centred[0], embeddings @ embeddings.T / embeddings.shape[1]
    return Prepared(pool.weights, embeddings, folded, centred, list(biases))


def _each_forest(function: Callable, prepared: Prepared, *own: jax.Array) -> jax.Array:
    """A `vmap`, with a copy of the kernels for each forest.

    To multiply all by one kernel, XLA would first transpose the forests' activations.
    """
    copies = [jnp.broadcast_to(k, (len(own[0]), *k.shape)) for k in prepared.kernels]
    return jax.vmap(lambda kernels, *own: function(prepared._replace(kernels=kernels), *own))(
        copies, *own
    )


def _block_logits(prepared: Prepared, block: tuple[jax.Array]) -> jax.Array:
    return _each_forest(_logits, prepared, *block)


def _logits(prepared: Prepared, trees: jax.Array) -> jax.Array:
    """One forest's logits [rows, outputs]. With no dropout."""
    shares = _shares(prepared.weights, trees)
    if prepared.folded is None:
        return _head(prepared, _mix(shares, prepared.embeddings[trees]), shares.ndim == 2)
    # f is never formed: f·W̄ = pᵀ(Ē·W̄), and its variance is the quadratic form pᵀ(ĒĒᵀ)p.
    projected, gram = prepared.folded
    variance = quadratic_form(gram[trees].T[trees], shares)
    scaled = shares * jax.lax.rsqrt(jnp.maximum(variance, 0) + EPSILON)
    return _later_layers(prepared, matmul(projected[trees].T, scaled) + prepared.biases[0][:, None])


def _head(prepared: Prepared, mixed: jax.Array, is_centred: bool) -> jax.Array:
    """Δ3: f [hidden, rows] → logits [rows, outputs]."""
    first = _normed_linear(mixed, prepared.kernels[0], prepared.biases[0], is_centred)
    return _later_layers(prepared, first)


def _later_layers(prepared: Prepared, hidden: jax.Array) -> jax.Array:
    for kernel, bias in zip(prepared.kernels[1:], prepared.biases[1:], strict=True):
        hidden = _normed_linear(nn.relu(hidden), kernel, bias, is_centred=False)
    return hidden.T


def _normed_linear(
    hidden: jax.Array, centred_kernel: jax.Array, bias: jax.Array, is_centred: bool
) -> jax.Array:
    """[hidden, rows] → [outputs, rows]."""
    variance = jnp.square(hidden).mean(axis=0)
    if not is_centred:
        variance = jnp.maximum(variance - jnp.square(hidden.mean(axis=0)), 0)
    return matmul(centred_kernel.T, hidden) * jax.lax.rsqrt(variance + EPSILON) + bias[:, None]
