"""Trains several fits in one program."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import jax

from tabtree.errors import InputError
from tabtree.training.loop import Stack
from tabtree.training.stacking import threads
from tabtree.training.stacking.matching import matching_first
from tabtree.training.stacking.scheduler import Fit
from tabtree.training.stacking.stack_size import automatic_size


def stacked(
    fits: Iterable[Callable[[], Any]], size: int | None = None, return_errors: bool = False
) -> list[Any]:
    """Returns what `[fit() for fit in fits]` would, with several fits trained in one program.

    Each fit gives what it would alone, up to rounding, and one that fails stops no other. Each
    keeps the `with` settings of JAX that it is under. `jax.config.update` belongs before this call:
    within a fit, it does not change such a setting until all fits have ended.

    Args:
        fits: Functions without arguments that train, such as `partial(estimator.fit, X, y)`. Those
            of one shape share a program, so list them next to each other.
        size: The greatest number of fits that train at once. By default it follows the device's
            memory, and on a CPU each core trains one.
        return_errors: Whether a fit's error takes the place of its result. If not, the first error
            is raised once all fits have ended.

    Returns:
        The result of each fit, in their order.

    Example:
        >>> from functools import partial
        >>> import tabtree
        >>> X, y = [[0.0], [1.0], [2.0], [3.0]] * 10, [0, 0, 1, 1] * 10
        >>> models = [tabtree.LCNClassifier(depth=2, epochs=2, random_state=s) for s in (0, 1)]
        >>> tabtree.stacked([partial(model.fit, X, y) for model in models]) == models
        True
    """
    if size is not None and not (isinstance(size, int) and size >= 1):
        raise InputError(f"A stack's size must be a whole number from 1, not {size!r}.")
    functions = list(fits)
    for function in functions:
        if not callable(function):
            raise InputError(
                "A fit must be a function that is yet to be called, such as "
                f"partial(model.fit, X, y); not this {type(function).__name__}."
            )
    in_threads = size is None and threads.suit_the_devices()
    if in_threads:
        size = threads.n_cores()
    return _results(functions, size, in_threads, return_errors)


def in_lockstep(fits: list[Callable[[], Any]]) -> list[Any]:
    """Does what `stacked` does, but all fits go through each epoch together, as memory allows.

    A bag's models train so, and can then be logged and stopped as one.
    """
    in_threads = threads.suit_the_devices()
    return _results(fits, len(fits) if in_threads else None, in_threads, return_errors=False)


def _results(
    functions: list[Callable[[], Any]], size: int | None, in_threads: bool, return_errors: bool
) -> list[Any]:
    fits = list(map(Fit, functions))
    try:
        _run_all(fits, 1 if jax.process_count() > 1 else size, in_threads)
    finally:
        for fit in reversed(fits):
            fit.cancel()  # after an interruption
    for fit in fits:
        if fit.error is not None and not return_errors:
            raise fit.error
    return [fit.result if fit.error is None else fit.error for fit in fits]


def _run_all(fits: list[Fit], size: int | None, in_threads: bool) -> None:
    """Starts fits until a stack's worth are waiting in `train`, trains those, and repeats."""
    unstarted = deque(fits)
    waiting: list[Fit] = []
    while unstarted or waiting:
        if unstarted and (not waiting or len(waiting) < _size_for(waiting[0], size)):
            waiting.append(unstarted.popleft())
            waiting[-1].resume()
        elif in_threads:
            threads.train_until_one_ends(waiting)
        else:
            chosen = _next_stack(waiting, size)
            _train_stack(chosen, others_wait=bool(unstarted) or len(chosen) < len(waiting))
        waiting = [fit for fit in waiting if fit.is_waiting]


def _next_stack(waiting: list[Fit], size: int | None) -> list[Fit]:
    """Returns the first fit, and as many others that match it as a stack holds."""
    settings = waiting[0].jax_settings
    with settings.applied():
        runs = matching_first([fit.waiting_run for fit in waiting if fit.jax_settings == settings])
    return [fit for fit in waiting if fit.waiting_run in runs][: _size_for(waiting[0], size)]


def _size_for(fit: Fit, size: int | None) -> int:
    if size is not None:
        return size
    try:
        with fit.jax_settings.applied():
            return automatic_size(fit.waiting_run)
    except Exception:  # its program is at fault, and training will say how
        return 1


def _train_stack(fits: list[Fit], others_wait: bool) -> None:
    """Trains the fits' runs in one stack, and resumes each fit when its run ends.

    It returns early once half have ended, if others can take their places or a smaller stack is
    quicker. On an accelerator an idle place costs less than compiling a smaller stack.
    """
    returns_early = others_wait or jax.default_backend() == "cpu"
    n_left_over = len(fits) // 2 if returns_early else 0
    active, stack = fits, None
    while len(active) > n_left_over:
        started = time.monotonic()
        try:
            with active[0].jax_settings.applied():
                stack = stack or Stack([fit.waiting_run for fit in fits])
                stack.report(stack.train_epoch())
        except Exception as error:  # of the program that they share
            for fit in active:
                fit.waiting_run.error = error
        for fit in active:
            fit.seconds += (time.monotonic() - started) / len(active)
            fit.largest_stack = max(fit.largest_stack, len(fits))
        ended = [fit for fit in active if fit.waiting_run.has_ended]
        active = [fit for fit in active if fit not in ended]
        for fit in ended:
            fit.resume()
