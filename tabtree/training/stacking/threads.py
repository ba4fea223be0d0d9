"""A CPU's way to train several runs at once: each core takes a run's whole epoch.

One run cannot use two cores. XLA would share out each kernel of a step, and at these sizes waking
a thread takes longer than the half kernel saves. A `vmap` over the runs has the same fault.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import jax
import joblib

from tabtree.training.loop import Stack
from tabtree.training.stacking.scheduler import Fit
from tabtree.training.tracking import Record


def suit_the_devices() -> bool:
    return jax.default_backend() == "cpu" and jax.device_count() == 1


def n_cores() -> int:
    return joblib.cpu_count()


def train(fits: list[Fit]) -> None:
    """Until one has ended. Trackers and callbacks run in the calling thread, in the fits' order."""
    with ThreadPoolExecutor(min(n_cores(), len(fits))) as pool:
        each = pool.map if min(n_cores(), len(fits)) > 1 else map
        while not any(fit.trainee.has_ended for fit in fits):
            started = time.monotonic()
            for fit, records in zip(fits, list(each(_advance, fits)), strict=True):
                if records:
                    with fit.jax_settings.applied():
                        fit.own_stack.report(records)
            for fit in fits:
                fit.seconds += (time.monotonic() - started) / len(fits)
    for fit in fits:
        if fit.trainee.has_ended:
            fit.go_on()


def _advance(fit: Fit) -> dict[int, Record]:
    try:
        with fit.jax_settings.applied():
            fit.own_stack = fit.own_stack or Stack([fit.trainee])
            return fit.own_stack.advance()
    except Exception as error:  # it fails alone
        fit.trainee.error = error
        return {}
