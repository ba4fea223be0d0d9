"""Data parallelism: every device holds the model, and takes its share of a batch's rows.

The code is written for the whole batch, and XLA's partitioner adds the sums across devices. So
batch statistics, random masks and gradients are those of one device, up to rounding.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from tabtree._utils.types import PyTree

_AXIS = "rows"


def data_parallel() -> contextlib.AbstractContextManager:
    """Returns a context in which programs run on all devices of all hosts."""
    if jax.device_count() == 1:
        return contextlib.nullcontext()
    return jax.set_mesh(mesh(jax.devices(), _AXIS))


def mesh(devices: Sequence[Any], axis: str) -> Mesh:
    """Returns a mesh with one axis.

    `jax.make_mesh` would refuse devices of several slices, and each GPU node is one. An explicit
    axis would refuse `x[rows]` and `segment_sum` on a split batch.
    """
    return Mesh(np.array(devices), (axis,), axis_types=(AxisType.Auto,))


def n_shards() -> int:
    """Returns the number of devices over which a batch is split."""
    return jax.sharding.get_abstract_mesh().shape.get(_AXIS, 1)


def to_devices(arrays: PyTree) -> PyTree:
    """Copies arrays from the host to every device."""
    if n_shards() == 1:
        return jax.device_put(arrays)
    return jax.device_put(arrays, NamedSharding(jax.sharding.get_mesh(), PartitionSpec()))


def split_rows(arrays: PyTree, axis: int = 0) -> PyTree:
    """Spreads this axis of each array over the devices, under `jit`."""
    return _constrain(arrays, PartitionSpec(*[None] * axis, _AXIS))


def replicate(arrays: PyTree) -> PyTree:
    """Leaves a full copy of each array on every device, under `jit`, for every host to read."""
    return _constrain(arrays, PartitionSpec())


def _constrain(arrays: PyTree, spec: PartitionSpec) -> PyTree:
    return arrays if n_shards() == 1 else jax.lax.with_sharding_constraint(arrays, spec)
