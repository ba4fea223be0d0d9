"""The network:  x → BN₀ → r₁·W1 → BN₁ → SiLU → BN₂ → r₂·W2,  with W1 and W2 masked.

Rows lie on the last axis. No batch norm touches the [branches, rows] array: each is folded into
the small matrix next to it.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.matmul import matmul
from tabtree.models.sbn.branches import Start

EPSILON = 1e-5
MOMENTUM = 0.1  # the weight of a batch in the running statistics


class FoldedNorm(nn.Module):
    """A batch norm that is handed its input's statistics, and returns its slope and offset."""

    size: int

    def setup(self) -> None:
        self.scale = self.param("scale", nn.initializers.ones, (self.size,))
        self.shift = self.param("shift", nn.initializers.zeros, (self.size,))
        self.mean = self.variable("batch_stats", "mean", jnp.zeros, self.size)
        self.variance = self.variable("batch_stats", "variance", jnp.ones, self.size)

    def batch_slope(self, mean: jax.Array, variance: jax.Array, count: jax.Array) -> jax.Array:
        """In training the output is slope × (input − mean) + shift."""
        if not self.is_initializing():
            unbiased = variance * count / jnp.maximum(count - 1, 1)
            self.mean.value += MOMENTUM * (mean - self.mean.value)
            self.variance.value += MOMENTUM * (unbiased - self.variance.value)
        return self.scale * jax.lax.rsqrt(variance + EPSILON)

    def running(self) -> tuple[jax.Array, jax.Array]:
        """In prediction the output is slope × input + offset."""
        slope = self.scale * jax.lax.rsqrt(self.variance.value + EPSILON)
        return slope, self.shift - slope * self.mean.value


class SBN(nn.Module):
    """Give the teacher's matrices once, to `init`. Without them the masks are full.

    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> from tabtree.models.sbn import from_ensemble
    >>> rows = jnp.arange(8.0).reshape(4, 2)
    >>> start = from_ensemble(ExtraTreesClassifier(3).fit(rows, [0, 0, 1, 1]))
    >>> network = SBN(n_features=2, n_branches=start.w2.shape[1], n_classes=2)
    >>> variables = network.init(jax.random.key(0), rows, start=start)
    >>> network.apply(variables, rows).shape
    (4, 2)

    A frozen matrix lives in the "frozen" collection, where no optimiser sees it. Training changes
    the "batch_stats" collection.
    """

    n_features: int
    n_branches: int
    n_classes: int
    train_w1: bool = True
    train_w2: bool = False

    def setup(self) -> None:
        self.input_norm = FoldedNorm(self.n_features)
        self.branch_norm = FoldedNorm(self.n_branches)
        self.output_norm = FoldedNorm(self.n_branches)

    @nn.compact
    def matrices(self, start: Start | None = None) -> tuple[jax.Array, jax.Array]:
        """r₁·W1 as [branches, features] and r₂·W2 as [classes, branches], masked."""
        size = self.n_branches * self.n_features
        if start is None and self.is_initializing():
            keys = jax.random.split(self.make_rng("params"))
            shapes = (size,), (self.n_classes, self.n_branches)
            start = Start(jnp.arange(size), *map(jax.random.uniform, keys, shapes))

        def variable(collection: str, name: str, field: str) -> jax.Array:
            return self.variable(collection, name, lambda: jnp.asarray(getattr(start, field))).value

        cells = variable("structure", "w1_cells", "w1_cells")
        w1 = variable("params" if self.train_w1 else "frozen", "w1", "w1")
        w2 = variable("params" if self.train_w2 else "frozen", "w2", "w2")
        w2_mask = self.variable("structure", "w2_mask", lambda: w2 != 0).value
        first = nn.initializers.constant(self.n_features**-0.5)
        r1, r2 = self.param("r1", first, ()), self.param("r2", first, ())
        dense = jnp.zeros(size).at[cells].add(r1 * w1, mode="promise_in_bounds")
        return dense.reshape(self.n_branches, -1), r2 * w2 * w2_mask

    def __call__(
        self,
        features: jax.Array,
        train: bool = False,
        real: jax.Array | None = None,
        start: Start | None = None,
    ) -> jax.Array:
        """Logits [rows, classes]. Rows where `real` is False stay out of the batch statistics."""
        if features.shape[1] != self.n_features:
            raise ValueError(f"Expected {self.n_features} features, but got {features.shape[1]}.")
        w1, w2 = self.matrices(start)
        if train:
            return self._train(
                features, jnp.ones(len(features), bool) if real is None else real, w1, w2
            ).T
        activations = self._activations(self._normalised(features), w1)
        slope, offset = self.output_norm.running()
        return matmul(w2 * slope, activations).T + w2 @ offset

    def trace(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """In prediction: the output of BN₀ [rows, features], and of BN₂ [rows, branches]."""
        normalised = self._normalised(features)
        slope, offset = self.output_norm.running()
        return normalised, self._activations(normalised, self.matrices()[0]).T * slope + offset

    def _normalised(self, features: jax.Array) -> jax.Array:
        slope, offset = self.input_norm.running()
        return features * slope + offset

    def _activations(self, normalised: jax.Array, w1: jax.Array) -> jax.Array:
        slope, offset = self.branch_norm.running()
        return nn.silu(matmul(w1, normalised.T) * slope[:, None] + offset[:, None])

    def _train(
        self, features: jax.Array, real: jax.Array, w1: jax.Array, w2: jax.Array
    ) -> jax.Array:
        count = real.sum()
        mean = jnp.where(real[:, None], features, 0).sum(axis=0) / count
        centred = jnp.where(real[:, None], features - mean, 0).T  # [features, rows]
        kernel = w1 * self.input_norm.batch_slope(
            mean, jnp.square(centred).sum(axis=1) / count, count
        )

        # BN₁'s input is kernel·centred plus a constant, which BN₁ takes off again.
        constant = (w1 * self.input_norm.shift).sum(axis=1)
        shift = self.branch_norm.shift[:, None]
        if self.n_features < len(features):  # its variance then costs less from the covariance
            covariance = centred @ centred.T / count
            variance = jnp.maximum((kernel @ covariance * kernel).sum(axis=1), 0)
            slope = self.branch_norm.batch_slope(constant, variance, count)[:, None]
            # With the shift as one more column, its gradient comes from the same product.
            hidden = matmul(jnp.hstack([kernel * slope, shift]), jnp.vstack([centred, real]))
        else:
            hidden = matmul(kernel, centred)
            variance = jnp.square(hidden).sum(axis=1) / count
            slope = self.branch_norm.batch_slope(constant, variance, count)[:, None]
            hidden = hidden * slope + shift * real

        # Measured from a unit's value at the mean row, so that the variance below loses no
        # digits. Padding is exactly zero.
        at_mean = jax.lax.stop_gradient(nn.silu(shift[:, 0]))
        active = nn.silu(hidden) - at_mean[:, None] * real
        offset = active.sum(axis=1) / count
        variance = jnp.maximum(jnp.square(active).sum(axis=1) / count - jnp.square(offset), 0)
        slope = self.output_norm.batch_slope(offset + at_mean, variance, count)
        bias = w2 @ (self.output_norm.shift - slope * offset)
        return matmul(w2 * slope, active) + bias[:, None]
