"""The two-level ensemble: forests drawn from the pool of trees, and Δ3, their shared head.

For one forest with trees S:   f = Σ_{i∈S} softmax(w_S)_i · e_i,   ŷ = Δ3(f).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.blocks import block_size, in_blocks, sum_over_blocks
from tabtree.layers.matmul import matmul, quadratic_form
from tabtree.models.dofen.layers import EPSILON, Layer, declare_layer, drop, normalise

REMOVED = -1  # in a forest's list of trees, the place of one that was pruned


def draw_forests(key: jax.Array, n_forests: int, n_trees: int, forest_size: int) -> jax.Array:
    """int [forests, forest_size]: for each forest, trees drawn without replacement."""
    return jax.lax.top_k(jax.random.uniform(key, (n_forests, n_trees)), forest_size)[1]


class Pool(NamedTuple):
    """What all forests share."""

    weights: jax.Array  # w: [heads, trees, rows]
    embeddings: jax.Array  # E: [trees, hidden]
    layers: list[Layer]  # Δ3


class Forests(nn.Module):
    n_outputs: int
    hidden_size: int
    n_layers: int
    dropout: float

    @nn.compact
    def _pool(self, weights: jax.Array) -> Pool:
        shape = (weights.shape[1], self.hidden_size)
        embeddings = self.param("embeddings", nn.initializers.normal(1.0), shape)
        widths = [self.hidden_size] * (self.n_layers - 1) + [self.n_outputs]
        layers = [declare_layer(self, i, (self.hidden_size, n)) for i, n in enumerate(widths)]
        return Pool(weights, jnp.asarray(embeddings), layers)  # a loaded model holds NumPy arrays

    def __call__(self, weights: jax.Array, forests: jax.Array, train: bool) -> jax.Array:
        """Each forest's logits: [forests, rows, outputs]."""
        shared, block_logits, blocks = self._plan(weights, forests, train)
        logits = jax.lax.map(lambda block: block_logits(shared, block), blocks)
        return logits.reshape(len(forests), *logits.shape[2:])

    def mean_loss(
        self, weights: jax.Array, forests: jax.Array, loss: Callable[[jax.Array], jax.Array]
    ) -> jax.Array:
        """The mean over forests of `loss(logits [rows, outputs])`, in training mode."""
        shared, block_logits, blocks = self._plan(weights, forests, True)

        def block_loss(shared: tuple, block: tuple) -> jax.Array:
            return jax.vmap(loss)(block_logits(shared, block)).sum() / len(forests)

        return sum_over_blocks(block_loss, shared, blocks)

    def disjoint_logits(self, weights: jax.Array, n_forests: int) -> jax.Array:
        """As `__call__`, for a pool cut into equal runs of trees, which needs no gather."""
        prepared = prepare(self._pool(weights), fold=False)
        by_forest = weights.reshape(len(weights), n_forests, -1, weights.shape[-1])

        def one_forest(own: jax.Array, embeddings: jax.Array) -> jax.Array:
            shares = jax.nn.softmax(own[0] if len(own) == 1 else own, axis=-2)
            return _head(prepared, _mix(shares, embeddings), is_centred=len(own) == 1)

        embeddings = prepared.embeddings.reshape(n_forests, -1, self.hidden_size)
        return jax.vmap(one_forest, (1, 0))(by_forest, embeddings)

    def _plan(
        self, weights: jax.Array, forests: jax.Array, train: bool
    ) -> tuple[Any, Callable[..., jax.Array], tuple]:
        """What is shared, a function vmapped over a block of forests, and the blocks."""
        pool = self._pool(weights)
        (n_forests, forest_size), (n_heads, _, n_rows) = forests.shape, weights.shape
        size = block_size(n_forests, n_rows * max(self.hidden_size, n_heads * forest_size))

        if train and self.dropout:
            keys = jax.random.split(self.make_rng("dropout"), n_forests)

            def noisy(pool: Pool, forest: tuple) -> jax.Array:
                trees, key = forest
                return logits_with_dropout(pool, trees, key, self.dropout)

            return pool, jax.vmap(noisy, (None, 0)), in_blocks((forests, keys), size)

        # Folding trades a [hidden, hidden] matmul per forest for a [forest_size]² one.
        fold = n_heads == 1 and self.n_layers > 1 and forest_size <= self.hidden_size // 2
        fast = jax.vmap(lambda prepared, forest: fast_logits(prepared, *forest), (None, 0))
        return prepare(pool, fold), fast, in_blocks((forests,), size)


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


def logits_with_dropout(pool: Pool, trees: jax.Array, key: jax.Array, rate: float) -> jax.Array:
    """One forest's logits [rows, outputs], layer by layer as the paper has them."""
    hidden = _mix(_shares(pool.weights, trees), pool.embeddings[trees]).T
    for index, layer in enumerate(pool.layers):
        hidden = normalise(nn.relu(hidden) if index else hidden) * layer.scale + layer.shift
        hidden = drop(hidden, rate, jax.random.fold_in(key, index)) @ layer.kernel + layer.bias
    return hidden


class Prepared(NamedTuple):
    """The pool with all the algebra done that does not depend on the forest."""

    weights: jax.Array
    embeddings: jax.Array  # Ē: E less each row's mean, where there is one head
    folded: tuple[jax.Array, jax.Array] | None  # Ē·W̄ of the first layer, and ĒĒᵀ / hidden
    kernels: list[jax.Array]  # W̄: [hidden, outputs]
    biases: list[jax.Array]


def prepare(pool: Pool, fold: bool) -> Prepared:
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


def fast_logits(prepared: Prepared, trees: jax.Array) -> jax.Array:
    """One forest's logits [rows, outputs]. Equal to `logits_with_dropout` at the rate 0."""
    shares = _shares(prepared.weights, trees)
    if prepared.folded is None:
        return _head(prepared, _mix(shares, prepared.embeddings[trees]), shares.ndim == 2)
    # f is never formed: f·W̄ = pᵀ(Ē·W̄), and its variance is the quadratic form pᵀ(ĒĒᵀ)p.
    projected, gram = prepared.folded
    variance = quadratic_form(gram[trees[:, None], trees], shares)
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
