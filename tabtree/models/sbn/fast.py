"""SBN's twin for the CPU: the variables and results of `network.py`, with no pass for a norm.

Rows lie on the last axis. No batch norm touches the [branches, rows] array: each is folded into
the small matrix next to it.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.matmul import matmul
from tabtree.layers.twins import Twins
from tabtree.models.sbn.branches import Start
from tabtree.models.sbn.network import EPSILON, SBN, BatchNorm

_SPARSE_SHARE = 0.015  # of the cells of W1: with fewer in use, a gather beats the dense product


class DenseLayers(NamedTuple):
    """Holds a fitted SBN as logits = w2·silu(w1·(x − centres) + bias1) + bias2."""

    centres: jax.Array  # [features]
    w1: jax.Array  # [branches, features]
    bias1: jax.Array  # [branches]
    w2: jax.Array  # [classes, branches]
    bias2: jax.Array  # [classes]


def is_sparse(n_cells: int, n_branches: int, n_features: int) -> bool:
    """Returns whether so few of W1's cells are in use that they are gathered."""
    return n_cells < _SPARSE_SHARE * (n_branches * n_features)


class FastSBN(SBN):
    """Computes what `SBN` does, faster on a CPU."""

    def __call__(
        self,
        features: jax.Array,
        train: bool = False,
        real: jax.Array | None = None,
        start: Start | None = None,
    ) -> jax.Array:
        """Returns the logits: [rows, classes]."""
        self.check_features(features)
        w1, w2 = self.matrices(start)
        gathers = is_sparse(self.get_variable("structure", "w1_cells").size, *w1.shape)
        if train:
            real = jnp.ones(len(features), bool) if real is None else real
            if gathers:
                hidden = self._sparse_hidden(features, real)
            else:
                hidden = self._dense_hidden(features, real, w1)
            return self._training_logits(hidden, real, w2).T
        inputs = self.input_norm(features).T
        slope, offset = _running_affine(self.branch_norm)
        hidden = self._sparse_product(inputs) if gathers else matmul(w1, inputs)
        hidden = hidden * slope[:, None] + offset[:, None]
        slope, offset = _running_affine(self.output_norm)
        return matmul(w2 * slope, nn.silu(hidden)).T + w2 @ offset

    def dense_layers(self) -> DenseLayers:
        """Returns the network as it predicts, with its three norms folded into W1 and W2."""
        w1, w2 = self.matrices()
        input_slope, _ = _running_affine(self.input_norm)
        slope, offset = _running_affine(self.branch_norm)
        output_slope, output_offset = _running_affine(self.output_norm)
        return DenseLayers(
            centres=self.input_norm.mean.value,
            w1=slope[:, None] * w1 * input_slope,
            bias1=slope * (w1 @ self.input_norm.shift) + offset,
            w2=w2 * output_slope,
            bias2=w2 @ output_offset,
        )

    def _sparse_product(self, inputs: jax.Array) -> jax.Array:
        """Returns r₁·W1 times [features, rows], from the cells in use alone."""
        branches, columns = divmod(self.get_variable("structure", "w1_cells"), self.n_features)
        values: jax.Array = self.get_variable("params" if self.train_w1 else "frozen", "w1")
        terms = (self.get_variable("params", "r1") * values)[:, None] * inputs[columns]
        return jax.ops.segment_sum(terms, branches, self.n_branches)

    def _sparse_hidden(self, features: jax.Array, real: jax.Array) -> jax.Array:
        """Returns what `_dense_hidden` does, for a W1 that is nearly all zeros."""
        hidden = self._sparse_product(self.input_norm(features, True, real).T)
        return jnp.where(real, self.branch_norm(hidden.T, True, real).T, 0)

    def _dense_hidden(self, features: jax.Array, real: jax.Array, w1: jax.Array) -> jax.Array:
        """Returns BN₁'s output in training: [branches, rows], with zeros for padding."""
        n_rows = real.sum()
        mean = jnp.where(real[:, None], features, 0).sum(axis=0) / n_rows
        centred = jnp.where(real[:, None], features - mean, 0).T  # [features, rows]
        variance = jnp.square(centred).sum(axis=1) / n_rows
        kernel = w1 * _batch_slope(self.input_norm, mean, variance, n_rows)

        # BN₁'s input is kernel·centred plus a constant, which BN₁ takes off again.
        constant = (w1 * self.input_norm.shift).sum(axis=1)
        shift = self.branch_norm.shift[:, None]
        if self.n_features < len(features):  # its variance then costs less from the covariance
            covariance = centred @ centred.T / n_rows
            variance = jnp.maximum((kernel @ covariance * kernel).sum(axis=1), 0)
            slope = _batch_slope(self.branch_norm, constant, variance, n_rows)[:, None]
            # With the shift as one more column, its gradient comes from the same product.
            return matmul(jnp.hstack([kernel * slope, shift]), jnp.vstack([centred, real]))
        hidden = matmul(kernel, centred)
        variance = jnp.square(hidden).sum(axis=1) / n_rows
        slope = _batch_slope(self.branch_norm, constant, variance, n_rows)[:, None]
        return hidden * slope + shift * real

    def _training_logits(self, hidden: jax.Array, real: jax.Array, w2: jax.Array) -> jax.Array:
        """Returns the logits, [classes, rows], from BN₁'s output."""
        # Activations are measured from a unit's value at the mean row, so that the variance below
        # loses no digits. Padding is exactly zero.
        n_rows, at_mean = real.sum(), jax.lax.stop_gradient(nn.silu(self.branch_norm.shift))
        active = nn.silu(hidden) - at_mean[:, None] * real
        offset = active.sum(axis=1) / n_rows
        variance = jnp.maximum(jnp.square(active).sum(axis=1) / n_rows - jnp.square(offset), 0)
        slope = _batch_slope(self.output_norm, offset + at_mean, variance, n_rows)
        bias = w2 @ (self.output_norm.shift - slope * offset)
        return matmul(w2 * slope, active) + bias[:, None]


TWINS = Twins({SBN: FastSBN}, digest="848449841a49")


def _batch_slope(
    norm: BatchNorm, mean: jax.Array, variance: jax.Array, n_rows: jax.Array
) -> jax.Array:
    """Records a batch's statistics, and returns the slope in  slope × (input − mean) + shift."""
    norm.update_running(mean, variance, n_rows)
    return norm.scale * jax.lax.rsqrt(variance + EPSILON)


def _running_affine(norm: BatchNorm) -> tuple[jax.Array, jax.Array]:
    """Returns the slope and the offset of a norm in prediction:  slope × input + offset."""
    slope = norm.scale * jax.lax.rsqrt(norm.variance.value + EPSILON)
    return slope, norm.shift - slope * norm.mean.value
