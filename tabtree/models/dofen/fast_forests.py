"""The forests and the head Δ3 of DOFEN's twin for the CPU. Rows lie on the last axis."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.matmul import matmul, quadratic_form
from tabtree.layers.noise import drop_mask
from tabtree.models.dofen.network import EPSILON, REMOVED


class Layer(NamedTuple):
    """Holds a layer norm and the linear map after it. Any leading axis has a layer per tree."""

    scale: jax.Array  # [..., inputs]
    shift: jax.Array  # [..., inputs]
    kernel: jax.Array  # [..., inputs, outputs]
    bias: jax.Array  # [..., outputs]

    def merged(self) -> tuple[jax.Array, jax.Array]:
        """Returns the kernel and the bias with the norm's scale and shift folded into them."""
        bias = self.bias + (self.shift[..., None] * self.kernel).sum(axis=-2)
        return self.scale[..., None] * self.kernel, bias


class Pool(NamedTuple):
    """Holds what all forests share."""

    weights: jax.Array  # w: [heads, trees, rows]
    embeddings: jax.Array  # E: [trees, hidden]
    layers: list[Layer]  # Δ3

    def prepare(self, fold: bool) -> "PreparedPool":
        """Does all the algebra that does not depend on the forest. It holds without dropout.

        A norm and the linear map after it are (h·W̄) / σ(h) + b. W̄ is the kernel, times the norm's
        scale, less its mean over the inputs, which subtracts h's mean.

        Args:
            fold: Whether to multiply the embeddings by the first kernel too, so that f is never
                formed. It needs a single head.
        """
        kernels, biases = zip(*(layer.merged() for layer in self.layers), strict=True)
        centred = [kernel - kernel.mean(axis=0) for kernel in kernels]
        embeddings = self.embeddings
        if len(self.weights) == 1:  # the shares sum to one, so every mixture is then centred too
            embeddings = embeddings - embeddings.mean(axis=1, keepdims=True)
        folded = None
        if fold:
            folded = embeddings @ centred[0], embeddings @ embeddings.T / embeddings.shape[1]
        return PreparedPool(self.weights, embeddings, folded, centred, list(biases))


class PreparedPool(NamedTuple):
    """Holds a pool with Δ3's norms folded into its kernels."""

    weights: jax.Array
    embeddings: jax.Array  # Ē: E less each row's mean, where there is one head
    folded: tuple[jax.Array, jax.Array] | None  # Ē·W̄ of the first layer, and ĒĒᵀ / hidden
    kernels: list[jax.Array]  # W̄: [hidden, outputs]
    biases: list[jax.Array]

    def map_forests(self, function: Callable[..., jax.Array], *arrays: jax.Array) -> jax.Array:
        """Maps `function(pool, *slices)` over the first axis of the arrays, that of the forests.

        Each forest gets a copy of the kernels. To multiply all by one kernel, XLA would first
        transpose the forests' activations.
        """

        def of_forest(kernels: list[jax.Array], *slices: jax.Array) -> jax.Array:
            return function(self._replace(kernels=kernels), *slices)

        copies = [jnp.broadcast_to(k, (len(arrays[0]), *k.shape)) for k in self.kernels]
        return jax.vmap(of_forest)(copies, *arrays)

    def forest_logits(self, trees: jax.Array) -> jax.Array:
        """Returns the logits [rows, outputs] of the forest that has these trees."""
        shares = tree_shares(self.weights, trees)
        if self.folded is None:
            return self.mixture_logits(shares, self.embeddings[trees])
        # With shares p, f·W̄ = pᵀ(Ē·W̄), and f's variance is the quadratic form pᵀ(ĒĒᵀ)p.
        projected, gram = self.folded
        variance = quadratic_form(gram[trees].T[trees], shares)
        scaled = shares * jax.lax.rsqrt(jnp.maximum(variance, 0) + EPSILON)
        return self._later_layers(matmul(projected[trees].T, scaled) + self.biases[0][:, None])

    def mixture_logits(self, shares: jax.Array, embeddings: jax.Array) -> jax.Array:
        """Returns the logits [rows, outputs] of one forest, by forming f.

        Args:
            shares: softmax(w) as [size, rows], or with several heads as [heads, size, rows].
            embeddings: The forest's rows of `self.embeddings`.
        """
        mixed, is_centred = _mix(shares, embeddings), shares.ndim == 2
        first = normed_linear(mixed, self.kernels[0], self.biases[0], is_centred)
        return self._later_layers(first)

    def _later_layers(self, hidden: jax.Array) -> jax.Array:
        for kernel, bias in zip(self.kernels[1:], self.biases[1:], strict=True):
            hidden = normed_linear(nn.relu(hidden), kernel, bias, is_centred=False)
        return hidden.T


def noisy_logits(
    keys: list[jax.Array], rate: float, pool: Pool, forest: tuple[jax.Array, jax.Array]
) -> jax.Array:
    """Returns one forest's logits [rows, outputs] under dropout.

    Args:
        keys: The key of each layer's dropout mask, which covers all forests.
        rate: The dropout rate.
        pool: What all forests share.
        forest: The forest's trees, and its number, which selects its part of each mask.
    """
    trees, number = forest
    hidden = _mix(tree_shares(pool.weights, trees), pool.embeddings[trees]).T
    for index, (layer, key) in enumerate(zip(pool.layers, keys, strict=True)):
        hidden = layer_norm(nn.relu(hidden) if index else hidden, layer.scale, layer.shift)
        mask = drop_mask(key, hidden.shape, rate, first=number * hidden.size)
        hidden = (hidden * mask) @ layer.kernel + layer.bias
    return hidden


def layer_norm(values: jax.Array, scale: jax.Array, shift: jax.Array) -> jax.Array:
    """Normalises the last axis, then scales and shifts it."""
    centred = values - values.mean(axis=-1, keepdims=True)
    variance = jnp.square(centred).mean(axis=-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + EPSILON) * scale + shift


def tree_shares(weights: jax.Array, trees: jax.Array) -> jax.Array:
    """Returns softmax(w) over one forest's trees, as [size, rows] or [heads, size, rows]."""
    absent = jnp.where(trees == REMOVED, -jnp.inf, 0.0)[:, None]
    # A lone head loses its axis, because XLA reduces slowly over arrays with an axis of size 1.
    chosen = weights[0][trees] if len(weights) == 1 else weights[:, trees]
    return jax.nn.softmax(chosen + absent, axis=-2)


def _mix(shares: jax.Array, embeddings: jax.Array) -> jax.Array:
    """Returns f = Σ share · embedding, as [hidden, rows]. Each head mixes its own slice."""
    by_head = embeddings.T.reshape(*shares.shape[:-2], -1, len(embeddings))
    return matmul(by_head, shares).reshape(-1, shares.shape[-1])


def normed_linear(
    hidden: jax.Array, centred_kernel: jax.Array, bias: jax.Array, is_centred: bool
) -> jax.Array:
    """Maps [hidden, rows] to [outputs, rows]."""
    variance = jnp.square(hidden).mean(axis=0)
    if not is_centred:
        variance = jnp.maximum(variance - jnp.square(hidden.mean(axis=0)), 0)
    return matmul(centred_kernel.T, hidden) * jax.lax.rsqrt(variance + EPSILON) + bias[:, None]
