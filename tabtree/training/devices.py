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

_AXIS = "rows"


def data_parallel() -> contextlib.AbstractContextManager:
    """Within it, programs run on all devices of all hosts. With one device it does nothing."""
    if jax.device_count() == 1:
        return contextlib.nullcontext()
    return jax.set_mesh(mesh(jax.devices(), _AXIS))


def mesh(members: Sequence[Any], axis: str) -> Mesh:
    """`jax.make_mesh` refuses devices of several slices, and each GPU node is one.

    An explicit axis would refuse `x[rows]` and `segment_sum` on a split batch.
    """
    return Mesh(np.array(members), (axis,), axis_types=(AxisType.Auto,))


def n_shards() -> int:
    return jax.sharding.get_abstract_mesh().shape.get(_AXIS, 1)


def to_devices(arrays: Any) -> Any:
    """From the host: a whole copy on each device."""
    if n_shards() == 1:
        return jax.device_put(arrays)
    return jax.device_put(arrays, NamedSharding(jax.sharding.get_mesh(), PartitionSpec()))


def split_rows(arrays: Any, axis: int = 0) -> Any:
    """Under `jit`: spreads this axis of each array over the devices."""
    return _constrain(arrays, PartitionSpec(*[None] * axis, _AXIS))


def replicate(arrays: Any) -> Any:
    """Under `jit`: leaves a whole copy on each device, so that every host can read it."""
    return _constrain(arrays, PartitionSpec())


def _constrain(arrays: Any, spec: PartitionSpec) -> Any:
    return arrays if n_shards() == 1 else jax.lax.with_sharding_constraint(arrays, spec)
