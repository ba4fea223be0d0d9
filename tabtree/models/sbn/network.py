"""A symbolic branch network, as the paper has it:

    x → BN₀ → r₁·W1 → BN₁ → SiLU → BN₂ → r₂·W2 → logits

Each hidden unit is a branch of a tree. W1 and W2 keep the zeros that the trees gave them.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.modules import cast, make_part
from tabtree.layers.precision import EXACT
from tabtree.models.sbn.branches import Start

EPSILON = 1e-5
MOMENTUM = 0.1  # the weight of a batch in the running statistics


class BatchNorm(nn.Module):
    """PyTorch's, whose running variance is the unbiased one; that of `nn.BatchNorm` is not."""

    size: int
    dtype: Any = None

    def setup(self) -> None:
        self.scale = self.param("scale", nn.initializers.ones, (self.size,))
        self.shift = self.param("shift", nn.initializers.zeros, (self.size,))
        self.mean = self.variable("batch_stats", "mean", jnp.zeros, self.size, jnp.float32)
        self.variance = self.variable("batch_stats", "variance", jnp.ones, self.size, jnp.float32)

    def __call__(
        self, values: jax.Array, train: bool = False, real: jax.Array | None = None
    ) -> jax.Array:
        mean, variance = self.mean.value, self.variance.value
        values, _ = cast(None, values, mean)  # statistics need at least float32
        if train:
            counted = (jnp.ones(len(values), bool) if real is None else real)[:, None]
            mean, variance = values.mean(0, where=counted), values.var(0, where=counted)
            self.remember(mean, variance, counted.sum())
        normalised = (values - mean) * jax.lax.rsqrt(variance + EPSILON)
        return cast(self.dtype, normalised * self.scale + self.shift)[0]

    def remember(self, mean: jax.Array, variance: jax.Array, count: jax.Array) -> None:
        if not self.is_initializing():
            unbiased = variance * count / jnp.maximum(count - 1, 1)
            self.mean.value += MOMENTUM * (mean - self.mean.value)
            self.variance.value += MOMENTUM * (unbiased - self.variance.value)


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
    norm: Callable[..., nn.Module] = BatchNorm
    activation: Callable[[jax.Array], jax.Array] = nn.silu
    dtype: Any = None  # of the computation; the variables stay float32

    def setup(self) -> None:
        self.input_norm = make_part(self.norm, size=self.n_features, dtype=self.dtype)
        self.branch_norm = make_part(self.norm, size=self.n_branches, dtype=self.dtype)
        self.output_norm = make_part(self.norm, size=self.n_branches, dtype=self.dtype)

    def __call__(
        self,
        features: jax.Array,
        train: bool = False,
        real: jax.Array | None = None,
        start: Start | None = None,
    ) -> jax.Array:
        """Logits [rows, classes]. Rows where `real` is False stay out of the batch statistics."""
        _, w2 = self.matrices(start)
        return self.embed(features, train, real) @ w2.T

    def embed(
        self, features: jax.Array, train: bool = False, real: jax.Array | None = None
    ) -> jax.Array:
        """The first five layers: [rows, branches]."""
        self.check_features(features)
        w1, _ = self.matrices()
        hidden = self.input_norm(features, train, real)
        hidden = jnp.matmul(hidden, w1.T, precision=EXACT)
        hidden = self.branch_norm(hidden, train, real)
        hidden = self.activation(hidden)
        return self.output_norm(hidden, train, real)

    @nn.compact
    def matrices(self, start: Start | None = None) -> tuple[jax.Array, jax.Array]:
        """r₁·W1 as [branches, features] and r₂·W2 as [classes, branches], masked."""
        size = self.n_branches * self.n_features
        if start is None and not self.has_variable("structure", "w1_cells"):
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
        dense = jnp.zeros(size, w1.dtype).at[cells].add(r1 * w1, mode="promise_in_bounds")
        w1, w2 = cast(self.dtype, dense.reshape(self.n_branches, -1), r2 * w2 * w2_mask)
        return w1, w2

    def check_features(self, features: jax.Array) -> None:
        if features.shape[1] != self.n_features:
            raise ValueError(f"Expected {self.n_features} features, but got {features.shape[1]}.")
