"""A symbolic branch network, as the paper has it:

    x → BN₀ → r₁·W1 → BN₁ → SiLU → BN₂ → r₂·W2 → logits

Each hidden unit is a branch of a tree. W1 and W2 keep the zeros that the trees gave them, and the
scalars r₁ and r₂ are learned.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.types import DType
from tabtree.layers.modules import cast, make_part
from tabtree.layers.precision import EXACT
from tabtree.models.sbn.branches import Start

EPSILON = 1e-5
MOMENTUM = 0.1  # the weight of a batch in the running statistics


class BatchNorm(nn.Module):
    """Normalises a batch as PyTorch does, whose running variance, unlike Flax's, is unbiased."""

    size: int
    dtype: DType = None

    def setup(self) -> None:
        """Declares the scale and the shift, and the running statistics."""
        self.scale = self.param("scale", nn.initializers.ones, (self.size,))
        self.shift = self.param("shift", nn.initializers.zeros, (self.size,))
        self.mean = self.variable("batch_stats", "mean", jnp.zeros, self.size, jnp.float32)
        self.variance = self.variable("batch_stats", "variance", jnp.ones, self.size, jnp.float32)

    def __call__(
        self, values: jax.Array, train: bool = False, real: jax.Array | None = None
    ) -> jax.Array:
        """Normalises values, [rows, size]. In training, only the `real` rows give statistics."""
        mean, variance = self.mean.value, self.variance.value
        values, _ = cast(None, values, mean)  # statistics need at least float32
        if train:
            counted = (jnp.ones(len(values), bool) if real is None else real)[:, None]
            mean, variance = values.mean(0, where=counted), values.var(0, where=counted)
            self.update_running(mean, variance, counted.sum())
        normalised = (values - mean) * jax.lax.rsqrt(variance + EPSILON)
        return cast(self.dtype, normalised * self.scale + self.shift)[0]

    def update_running(self, mean: jax.Array, variance: jax.Array, n_rows: jax.Array) -> None:
        """Moves the running statistics towards those of a batch."""
        if not self.is_initializing():
            unbiased = variance * n_rows / jnp.maximum(n_rows - 1, 1)
            self.mean.value += MOMENTUM * (mean - self.mean.value)
            self.variance.value += MOMENTUM * (unbiased - self.variance.value)


class SBN(nn.Module):
    """Computes logits through one hidden layer, whose units are the branches of a tree ensemble.

    Give the ensemble's matrices once, to `init`, as `start`. Without them the matrices are random
    and have no zeros. Their masks are kept in the collection "structure", and a matrix that is not
    trained in "frozen", where no optimiser sees it. Training changes "batch_stats".

    Attributes:
        n_features: The number of input features.
        n_branches: The number of hidden units.
        n_classes: The number of classes.
        train_w1: Whether W1 is a parameter, and not frozen.
        train_w2: Whether W2 is.
        norm: The class of the three norms, called as `BatchNorm` is.
        activation: The hidden units' activation function.
        dtype: The type of the computation. The variables stay float32.

    Example:
        >>> from sklearn.ensemble import ExtraTreesClassifier
        >>> from tabtree.models.sbn import from_ensemble
        >>> rows = jnp.arange(8.0).reshape(4, 2)
        >>> start = from_ensemble(ExtraTreesClassifier(3).fit(rows, [0, 0, 1, 1]))
        >>> network = SBN(n_features=2, n_branches=start.w2.shape[1], n_classes=2)
        >>> variables = network.init(jax.random.key(0), rows, start=start)
        >>> network.apply(variables, rows).shape
        (4, 2)
    """

    n_features: int
    n_branches: int
    n_classes: int
    train_w1: bool = True
    train_w2: bool = False
    norm: Callable[..., nn.Module] = BatchNorm
    activation: Callable[[jax.Array], jax.Array] = nn.silu
    dtype: DType = None

    def setup(self) -> None:
        """Declares BN₀, BN₁ and BN₂."""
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
        """Returns the logits.

        Args:
            features: [rows, n_features].
            train: Whether the norms use the batch's statistics. "batch_stats" must then be mutable.
            real: Which rows count in those statistics, bool [rows]. By default all do.
            start: The teacher's matrices, for `init`.

        Returns:
            The logits, [rows, n_classes].
        """
        _, w2 = self.matrices(start)
        return jnp.matmul(self.embed(features, train, real), w2.T, precision=EXACT)

    def embed(
        self, features: jax.Array, train: bool = False, real: jax.Array | None = None
    ) -> jax.Array:
        """Returns the branches' activations after the last norm: [rows, n_branches]."""
        self.check_features(features)
        w1, _ = self.matrices()
        hidden = self.input_norm(features, train, real)
        hidden = jnp.matmul(hidden, w1.T, precision=EXACT)
        hidden = self.branch_norm(hidden, train, real)
        hidden = self.activation(hidden)
        return self.output_norm(hidden, train, real)

    @nn.compact
    def matrices(self, start: Start | None = None) -> tuple[jax.Array, jax.Array]:
        """Returns the masked r₁·W1, [branches, features], and r₂·W2, [classes, branches]."""
        size = self.n_branches * self.n_features
        if start is None and not self.has_variable("structure", "w1_cells"):
            w1_key, w2_key = jax.random.split(self.make_rng("params"))
            start = Start(
                w1_cells=jnp.arange(size),
                w1=jax.random.uniform(w1_key, (size,)),
                w2=jax.random.uniform(w2_key, (self.n_classes, self.n_branches)),
            )

        def from_start(collection: str, name: str) -> jax.Array:
            return self.variable(collection, name, lambda: jnp.asarray(getattr(start, name))).value

        cells = from_start("structure", "w1_cells")
        non_zeros = from_start("params" if self.train_w1 else "frozen", "w1")
        w2 = from_start("params" if self.train_w2 else "frozen", "w2")
        w2_mask = self.variable("structure", "w2_mask", lambda: w2 != 0).value
        initial_r = nn.initializers.constant(self.n_features**-0.5)
        r1, r2 = self.param("r1", initial_r, ()), self.param("r2", initial_r, ())
        w1 = (
            jnp.zeros(size, non_zeros.dtype).at[cells].add(r1 * non_zeros, mode="promise_in_bounds")
        )
        w1, w2 = cast(self.dtype, w1.reshape(self.n_branches, -1), r2 * w2 * w2_mask)
        return w1, w2

    def check_features(self, features: jax.Array) -> None:
        """Refuses an array with the wrong number of features."""
        if features.shape[1] != self.n_features:
            raise ValueError(f"Expected {self.n_features} features, but got {features.shape[1]}.")
