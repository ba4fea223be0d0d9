"""Trains several runs at once on a CPU, where each core takes one run's whole epoch.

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
    """Returns whether threads are the way to share out work: that is, on a single CPU device."""
    return jax.default_backend() == "cpu" and jax.device_count() == 1


def n_cores() -> int:
    """Returns the number of cores that this process may use."""
    return joblib.cpu_count()


def train_until_one_ends(fits: list[Fit]) -> None:
    """Trains the fits' runs epoch by epoch, and resumes each fit whose run has ended.

    Trackers and callbacks run in the calling thread, in the fits' order.
    """
    n_threads = min(n_cores(), len(fits))
    with ThreadPoolExecutor(n_threads) as pool:
        map_fits = pool.map if n_threads > 1 else map
        while not any(fit.waiting_run.has_ended for fit in fits):
            started = time.monotonic()
            for fit, records in zip(fits, list(map_fits(_train_epoch, fits)), strict=True):
                if records:
                    with fit.jax_settings.applied():
                        fit.single_stack.report(records)
            for fit in fits:
                fit.seconds += (time.monotonic() - started) / len(fits)
    for fit in fits:
        if fit.waiting_run.has_ended:
            fit.single_stack = None
            fit.resume()


def _train_epoch(fit: Fit) -> dict[int, Record]:
    try:
        with fit.jax_settings.applied():
            fit.single_stack = fit.single_stack or Stack([fit.waiting_run])
            return fit.single_stack.train_epoch()
    except Exception as error:  # the other fits go on
        fit.waiting_run.error = error
        return {}
