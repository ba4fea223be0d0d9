"""Cuts one run's epoch into batches of one shape."""

import math
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from tabtree._utils.types import PyTree
from tabtree.training.config import TrainConfig
from tabtree.training.problem import Rows

Array: TypeAlias = Any  # NumPy's on the host, and a traced one within the compiled steps
_MAX_PADDED_BYTES = 2**25


class Steps(NamedTuple):
    """Holds what differs between consecutive steps. All of it is data, and so compiles nothing.

    Attributes:
        row_indices: int32 [steps, batch], the rows of each batch.
        is_real: bool [steps, batch], false where a row only pads its batch.
        learning_rate: float32 [steps].
        number: uint32 [steps], counted over the whole run, to give each step its random key.
        weight_decay: float32 [steps].
        average_weight: float32 [steps], the new parameters' weight in the moving average, if any.
        is_active: bool [steps], false for a step that only longer runs of the stack take. It is
            None if all take the same number.
        n_real: If given, only this many steps are taken, and the rest are padding.
    """

    row_indices: Array
    is_real: Array
    learning_rate: Array
    number: Array
    weight_decay: Array
    average_weight: Array | None = None
    is_active: Array | None = None
    n_real: Array | None = None


class Batches:
    """Deals a run's training rows into batches, so that each row trains once an epoch.

    Rows are spread evenly over the epoch's batches, so that none is left with a single row and
    degenerate statistics. The few empty places are padding.

    Attributes:
        rows: The training rows, with a weight for each target.
        size: The number of rows in a batch, with its padding.
        n_steps: The number of batches in an epoch.
        row_bytes: The memory that one row takes.
        fits_device: Whether all rows stay on the device. If not, they are streamed.
    """

    def __init__(self, rows: Rows, config: TrainConfig, seed: int) -> None:
        self._config, self._seed, self._n_rows = config, seed, len(rows.targets)
        self.size = min(config.batch_size, 2 ** math.ceil(math.log2(self._n_rows)))
        self.n_steps = math.ceil(self._n_rows / self.size)
        # Each batch's places in an epoch's order of the rows, [steps, batch].
        positions = np.arange(self.n_steps * self.size).reshape(self.size, self.n_steps).T.copy()
        self._places, self._is_real = positions % self._n_rows, positions < self._n_rows
        self.rows = with_loss_weights(rows)
        self.row_bytes = bytes_of(self.rows) // self._n_rows
        self.fits_device = fits_device(self.rows, config)

    def steps(self, epoch: int, learning_rates: np.ndarray) -> Steps:
        """Returns an epoch's steps. Their order depends on the seed and the epoch alone."""
        order = np.random.default_rng([self._seed, epoch]).permutation(self._n_rows)
        numbers = np.arange(self.n_steps, dtype=np.uint32) + (epoch - 1) * self.n_steps
        average_weights = None
        if self._config.average_epochs:
            # Early on, the average spans only the last quarter of the steps, and forgets the start.
            spans = np.minimum(self._config.average_epochs * self.n_steps, (numbers + 1) / 4)
            average_weights = (1 / np.maximum(spans, 1)).astype(np.float32)
        return Steps(
            row_indices=order.astype(np.int32)[self._places],
            is_real=self._is_real,
            learning_rate=learning_rates,
            number=numbers,
            weight_decay=np.full(self.n_steps, self._config.weight_decay, np.float32),
            average_weight=average_weights,
        )

    def padded_rows(self, n_steps: int | None = None) -> Rows:
        """Returns the rows, repeated to fill whole batches, so similar folds compile once."""
        return gather(self.rows, np.arange((n_steps or self.n_steps) * self.size) % self._n_rows)

    @property
    def padded_n_steps(self) -> int:
        """The number of steps, rounded up to a power of two while that takes little memory."""
        rounded = 2 ** math.ceil(math.log2(max(self.n_steps, 32)))
        is_small = rounded * self.size * self.row_bytes <= _MAX_PADDED_BYTES
        return rounded if is_small else self.n_steps


def bytes_of(arrays: PyTree) -> int:
    """Returns the memory that a pytree's arrays take."""
    leaves = (leaf for leaf in jax.tree.leaves(arrays) if hasattr(leaf, "dtype"))
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in leaves)


def length_of(arrays: PyTree) -> int:
    """Returns the number of rows in a pytree whose arrays all have one."""
    return len(jax.tree.leaves(arrays)[0])


def fits_device(rows: Rows | None, config: TrainConfig) -> bool:
    """Returns whether the setting `device_data_mb` lets these rows stay on the device."""
    return bytes_of(rows) <= config.device_data_mb * 2**20


def gather(arrays: PyTree, rows: np.ndarray | slice) -> PyTree:
    """Returns the same rows of every array in a pytree, in host memory."""
    return jax.tree.map(lambda leaf: np.asarray(leaf[rows]), arrays)


def with_loss_weights(rows: Rows) -> Rows:
    """Gives each target a weight: zero where it is masked, and one on average for each output."""
    targets = rows.targets
    is_known = targets >= 0 if targets.dtype.kind == "i" else ~np.isnan(targets)
    weights = is_known.astype(np.float64)
    if rows.weights is not None:
        weights = (weights.T * rows.weights).T
    mean = weights.mean(axis=0)
    weights = weights / np.where(mean > 0, mean, 1)
    return Rows(rows.inputs, np.where(is_known, targets, 0), weights.astype(np.float32))
