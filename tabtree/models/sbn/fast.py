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
        if train:
            real = jnp.ones(len(features), bool) if real is None else real
            return self._train(features, real, w1, w2).T
        slope, offset = _running(self.branch_norm)
        hidden = matmul(w1, self.input_norm(features).T) * slope[:, None] + offset[:, None]
        slope, offset = _running(self.output_norm)
        return matmul(w2 * slope, nn.silu(hidden)).T + w2 @ offset

    def _train(
        self, features: jax.Array, real: jax.Array, w1: jax.Array, w2: jax.Array
    ) -> jax.Array:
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
            hidden = matmul(jnp.hstack([kernel * slope, shift]), jnp.vstack([centred, real]))
        else:
            hidden = matmul(kernel, centred)
            variance = jnp.square(hidden).sum(axis=1) / count
            slope = _batch_slope(self.branch_norm, constant, variance, count)[:, None]
            hidden = hidden * slope + shift * real

        # Measured from a unit's value at the mean row, so that the variance below loses no
        # digits. Padding is exactly zero.
        at_mean = jax.lax.stop_gradient(nn.silu(shift[:, 0]))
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
