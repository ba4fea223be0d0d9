"""How many runs a stack holds, unless the user says."""

from collections.abc import Hashable
from functools import partial

import jax

from tabtree.training.batches import bytes_of
from tabtree.training.stacking.matching import example_calls, shape_of
from tabtree.training.state import RunState

_MEMORY_SHARE = 0.5  # the estimate is of one run, and XLA may arrange many in another way
_scratch_bytes: dict[Hashable, int] = {}


def max_runs_per_device(backend: str) -> int:
    """A CPU is limited by arithmetic, which a stack does not save.

    On an accelerator, the host's work for each run between epochs sets the limit.
    """
    return 1 if backend == "cpu" else 64


def automatic_size(trainee: RunState) -> int:
    """For runs like this one."""
    per_device, n_devices = max_runs_per_device(jax.default_backend()), jax.local_device_count()
    if per_device > 1:
        room = _MEMORY_SHARE * _device_bytes()
        per_device = min(per_device, int(room / _bytes_per_run(trainee, n_devices)))
    return per_device * n_devices or 1


def _device_bytes() -> int:
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)


def _bytes_per_run(trainee: RunState, n_devices: int) -> int:
    if (key := shape_of(trainee)) not in _scratch_bytes:
        compiled = (
            jax.jit(partial(function, trainee.program)).lower(*arguments).compile()
            for function, arguments in example_calls(trainee)
        )
        reports = (program.memory_analysis() for program in compiled)
        _scratch_bytes[key] = max(getattr(own, "temp_size_in_bytes", 0) for own in reports)
    rows = bytes_of(trainee.batches.rows) * trainee.batches.fit_the_device
    rows += bytes_of(trainee.problem.validation) * trainee.validation_fits_device
    # The state exists before and after the epoch. Every device holds all runs' rows.
    return _scratch_bytes[key] + 2 * bytes_of(trainee.fetch()[:2]) + n_devices * rows
