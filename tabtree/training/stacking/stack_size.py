"""Decides how many runs a stack holds, unless the user says."""

from collections.abc import Hashable
from functools import partial

import jax

from tabtree.training.batches import bytes_of
from tabtree.training.stacking.matching import example_calls, signature
from tabtree.training.state import RunState

_MAX_MEMORY_SHARE = 0.5  # the estimate is of one run, and XLA may arrange many in another way
_scratch_bytes: dict[Hashable, int] = {}  # by a run's signature


def max_runs_per_device(backend: str) -> int:
    """Returns the size beyond which a stack gains nothing on this kind of device.

    A CPU is limited by arithmetic, which a stack does not save. On an accelerator, the host's work
    for each run between epochs sets the limit.
    """
    return 1 if backend == "cpu" else 64


def automatic_size(run: RunState) -> int:
    """Returns how many runs like this one the host's devices should train at once."""
    per_device, n_devices = max_runs_per_device(jax.default_backend()), jax.local_device_count()
    if per_device > 1:
        available = _MAX_MEMORY_SHARE * _device_bytes()
        per_device = min(per_device, int(available / _bytes_per_run(run, n_devices)))
    return max(per_device * n_devices, 1)


def _device_bytes() -> int:
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)


def _bytes_per_run(run: RunState, n_devices: int) -> int:
    key = signature(run)
    if key not in _scratch_bytes:
        analyses = [
            jax.jit(partial(function, run.program)).lower(*arguments).compile().memory_analysis()
            for function, arguments in example_calls(run)
        ]
        _scratch_bytes[key] = max(getattr(a, "temp_size_in_bytes", 0) for a in analyses)
    row_bytes = bytes_of(run.batches.rows) if run.batches.fits_device else 0
    if run.validation_fits_device:
        row_bytes += bytes_of(run.problem.validation)
    # The state exists before and after the epoch. Every device holds all runs' rows.
    return _scratch_bytes[key] + 2 * bytes_of(run.arrays_on_host()) + n_devices * row_bytes
