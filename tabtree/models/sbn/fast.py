"""SBN's twin for the CPU: the variables and results of `network.py`, with no pass for a norm.

Rows lie on the last axis. No batch norm touches the [branches, rows] array: each is folded into
the small matrix next to it.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.matmul import matmul
from tabtree.layers.twins import Twins
from tabtree.models.sbn.branches import Start
from tabtree.models.sbn.network import EPSILON, SBN, BatchNorm

_SPARSE_SHARE = 0.015  # of the cells of W1: with fewer in use, a gather beats the dense product


class FastSBN(SBN):
    def __call__(
        self,
        features: jax.Array,
        train: bool = False,
        real: jax.Array | None = None,
        start: Start | None = None,
    ) -> jax.Array:
        self.check_features(features)
        w1, w2 = self.matrices(start)
        is_sparse = self.get_variable("structure", "w1_cells").size < _SPARSE_SHARE * w1.size
        if train:
            real = jnp.ones(len(features), bool) if real is None else real
            hidden = self._sparse(features, real) if is_sparse else self._dense(features, real, w1)
            return self._logits(hidden, real, w2).T
        inputs, (slope, offset) = self.input_norm(features).T, _running(self.branch_norm)
        hidden = self._gathered(inputs) if is_sparse else matmul(w1, inputs)
        hidden = hidden * slope[:, None] + offset[:, None]
        slope, offset = _running(self.output_norm)
        return matmul(w2 * slope, nn.silu(hidden)).T + w2 @ offset

    def _gathered(self, inputs: jax.Array) -> jax.Array:
        """r₁·W1 times [features, rows], from the cells in use alone."""
        branches, columns = divmod(self.get_variable("structure", "w1_cells"), self.n_features)
        values: jax.Array = self.get_variable("params" if self.train_w1 else "frozen", "w1")
        terms = (self.get_variable("params", "r1") * values)[:, None] * inputs[columns]
        return jax.ops.segment_sum(terms, branches, self.n_branches)

    def _sparse(self, features: jax.Array, real: jax.Array) -> jax.Array:
        """As `_dense`, for a wide table."""
        hidden = self._gathered(self.input_norm(features, True, real).T)
        return jnp.where(real, self.branch_norm(hidden.T, True, real).T, 0)

    def _dense(self, features: jax.Array, real: jax.Array, w1: jax.Array) -> jax.Array:
        """BN₁'s output in training: [branches, rows], with zeros for padding."""
        count = real.sum()
        mean = jnp.where(real[:, None], features, 0).sum(axis=0) / count
        centred = jnp.where(real[:, None], features - mean, 0).T  # [features, rows]
        kernel = w1 * _batch_slope(
            self.input_norm, mean, jnp.square(centred).sum(axis=1) / count, count
        )

        # BN₁'s input is kernel·centred plus a constant, which BN₁ takes off again.
        constant = (w1 * self.input_norm.shift).sum(axis=1)
        shift = self.branch_norm.shift[:, None]
        if self.n_features < len(features):  # its variance then costs less from the covariance
            covariance = centred @ centred.T / count
            variance = jnp.maximum((kernel @ covariance * kernel).sum(axis=1), 0)
            slope = _batch_slope(self.branch_norm, constant, variance, count)[:, None]
            # With the shift as one more column, its gradient comes from the same product.
            return matmul(jnp.hstack([kernel * slope, shift]), jnp.vstack([centred, real]))
        hidden = matmul(kernel, centred)
        variance = jnp.square(hidden).sum(axis=1) / count
        return (
            hidden * _batch_slope(self.branch_norm, constant, variance, count)[:, None]
            + shift * real
        )

    def _logits(self, hidden: jax.Array, real: jax.Array, w2: jax.Array) -> jax.Array:
        # Measured from a unit's value at the mean row, so that the variance below loses no
        # digits. Padding is exactly zero.
        count, at_mean = real.sum(), jax.lax.stop_gradient(nn.silu(self.branch_norm.shift))
        active = nn.silu(hidden) - at_mean[:, None] * real
        offset = active.sum(axis=1) / count
        variance = jnp.maximum(jnp.square(active).sum(axis=1) / count - jnp.square(offset), 0)
        slope = _batch_slope(self.output_norm, offset + at_mean, variance, count)
        bias = w2 @ (self.output_norm.shift - slope * offset)
        return matmul(w2 * slope, active) + bias[:, None]


TWINS = Twins({SBN: FastSBN}, digest="35fe530ca644")


def _batch_slope(
    norm: BatchNorm, mean: jax.Array, variance: jax.Array, count: jax.Array
) -> jax.Array:
    """In training a norm's output is slope × (input − mean) + shift."""
    norm.remember(mean, variance, count)
    return norm.scale * jax.lax.rsqrt(variance + EPSILON)


def _running(norm: BatchNorm) -> tuple[jax.Array, jax.Array]:
    """In prediction its output is slope × input + offset."""
    slope = norm.scale * jax.lax.rsqrt(norm.variance.value + EPSILON)
    return slope, norm.shift - slope * norm.mean.value
