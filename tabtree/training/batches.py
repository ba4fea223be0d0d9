"""Cutting an epoch into batches of one shape, from rows on the device or streamed to it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from tabtree.training.config import TrainConfig
from tabtree.training.devices import to_devices
from tabtree.training.problem import Rows

_STREAMED_BYTES = 64 * 2**20  # sent to the device at a time


class Steps(NamedTuple):
    """Consecutive steps of one epoch."""

    rows: np.ndarray  # int32 [steps, batch]
    real: np.ndarray  # bool [steps, batch]
    rates: np.ndarray  # [steps]
    numbers: np.ndarray  # [steps]: counted over the whole run, to give each step its own key


class Batches:
    """Every row trains once an epoch.

    Rows are spread evenly over the epoch's batches, so that none is left with a single row and
    degenerate statistics. The few empty places are padding.
    """

    def __init__(self, rows: Rows, config: TrainConfig, seed: int) -> None:
        self._seed = seed
        self._n_rows = len(rows.targets)
        self._size = min(config.batch_size, 2 ** math.ceil(math.log2(self._n_rows)))
        self.n_steps = math.ceil(self._n_rows / self._size)
        self._rows = with_loss_weights(rows)
        row_bytes = sum(
            math.prod(leaf.shape[1:]) * leaf.dtype.itemsize for leaf in jax.tree.leaves(self._rows)
        )
        self._streamed_steps = max(1, _STREAMED_BYTES // (row_bytes * self._size))
        self._resident = None
        if row_bytes * self._n_rows <= config.device_data_mb * 2**20:
            # Padded to whole batches, so that folds of nearly one size share a compilation.
            places = np.arange(self.n_steps * self._size) % self._n_rows
            self._resident = to_devices(gather(self._rows, places))

    def epoch(self, epoch: int, rates: np.ndarray) -> Iterator[tuple[Rows, Steps]]:
        """Data, and the steps that index it. The order depends on the seed and epoch alone."""
        order = np.random.default_rng([self._seed, epoch]).permutation(self._n_rows)
        places = np.arange(self.n_steps * self._size).reshape(self._size, self.n_steps).T
        steps = Steps(
            rows=order[places % self._n_rows].astype(np.int32),
            real=places < self._n_rows,
            rates=rates,
            numbers=np.arange(self.n_steps, dtype=np.uint32) + (epoch - 1) * self.n_steps,
        )
        if self._resident is not None:
            yield self._resident, steps
            return
        for start in range(0, self.n_steps, self._streamed_steps):
            part = Steps(*(field[start : start + self._streamed_steps] for field in steps))
            in_order = np.arange(part.rows.size, dtype=np.int32).reshape(part.rows.shape)
            yield gather(self._rows, part.rows.ravel()), part._replace(rows=in_order)


def gather(arrays: Any, rows: np.ndarray | slice) -> Any:
    """The same rows of every array in a pytree, in host memory."""
    return jax.tree.map(lambda leaf: np.asarray(leaf[rows]), arrays)


def with_loss_weights(rows: Rows) -> Rows:
    """Gives each label a weight: zero where it is masked, and one on average for each output."""
    targets = rows.targets
    known = targets >= 0 if targets.dtype.kind == "i" else ~np.isnan(targets)
    weights = known.astype(np.float64)
    if rows.weights is not None:
        weights = (weights.T * rows.weights).T
    mean = weights.mean(axis=0)
    weights = weights / np.where(mean > 0, mean, 1)
    return Rows(rows.inputs, np.where(known, targets, 0), weights.astype(np.float32))
