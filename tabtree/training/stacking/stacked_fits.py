"""Training several fits in one program."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import jax

from tabtree.errors import InputError
from tabtree.training.loop import Stack
from tabtree.training.stacking import threads
from tabtree.training.stacking.matching import companions
from tabtree.training.stacking.scheduler import Fit
from tabtree.training.stacking.stack_size import automatic_size


def stacked(
    fits: Iterable[Callable[[], Any]], size: int | None = None, return_errors: bool = False
) -> list[Any]:
    """What `[fit() for fit in fits]` gives, with up to `size` of them trained in one program.

    A fit is any call that trains, such as `partial(estimator.fit, X, y)`. Each gives what it would
    alone, up to rounding. Those of one shape share a program, so list them next to each other. By
    default `size` follows the device's memory, and on a CPU each core trains one.

    One that fails stops no other. Its error is raised at the end, or with `return_errors` takes the
    place of its result.
    """
    if size is not None and not (isinstance(size, int) and size >= 1):
        raise InputError(f"A stack's size must be a whole number from 1, not {size!r}.")
    works = list(fits)
    for work in works:
        if not callable(work):
            raise InputError(
                "A fit must be a function that is yet to be called, such as "
                f"partial(model.fit, X, y); not this {type(work).__name__}."
            )
    in_threads = size is None and threads.suit_the_devices()
    size = threads.n_cores() if in_threads else size
    return _results(works, size, in_threads, return_errors)


def in_step(works: list[Callable[[], Any]]) -> list[Any]:
    """As `stacked`, but all go through their epochs together, as far as a device holds them."""
    in_threads = threads.suit_the_devices()
    return _results(works, len(works) if in_threads else None, in_threads, False)


def _results(
    works: list[Callable[[], Any]], size: int | None, in_threads: bool, return_errors: bool
) -> list[Any]:
    everything = list(map(Fit, works))
    try:
        _take_turns(everything, 1 if jax.process_count() > 1 else size, in_threads)
    finally:
        for fit in reversed(everything):
            if fit:  # it was interrupted while it waited, and must close what it has open
                with fit.jax_settings.applied():
                    fit.throw()
    for fit in everything:
        if fit.error is not None and not return_errors:
            raise fit.error
    return [fit.result if fit.error is None else fit.error for fit in everything]


def _take_turns(fits: list[Fit], size: int | None, in_threads: bool) -> None:
    unstarted, waiting = deque(fits), list[Fit]()
    while unstarted or waiting:
        while unstarted and not (waiting and len(waiting) >= (size or _size_for(waiting[0]))):
            (fit := unstarted.popleft()).go_on()
            waiting += [fit] if fit else []
        if waiting and in_threads:
            threads.train(waiting)
        elif waiting:
            alike = [fit.trainee for fit in waiting if fit.jax_settings == waiting[0].jax_settings]
            with waiting[0].jax_settings.applied():
                chosen = companions(alike)[: size or _size_for(waiting[0])]
            together = [fit for fit in waiting if fit.trainee in chosen]
            _train(together, is_wanted=bool(unstarted) or len(together) < len(waiting))
        waiting = [fit for fit in waiting if fit]


def _size_for(fit: Fit) -> int:
    try:
        with fit.jax_settings.applied():
            return automatic_size(fit.trainee)
    except Exception:  # its program is at fault, and training will say how
        return 1


def _train(fits: list[Fit], is_wanted: bool) -> None:
    """Until half have ended, if their lanes can then be filled or dropped with a gain.

    On an accelerator an idle lane costs less than compiling a smaller stack.
    """
    fewest = len(fits) // 2 if is_wanted or jax.default_backend() == "cpu" else 0
    running, stack = fits, None
    while len(running) > fewest:
        started = time.monotonic()
        try:
            with running[0].jax_settings.applied():
                stack = stack or Stack([fit.trainee for fit in fits])
                stack.epoch()
        except Exception as error:  # of the program that they share
            for fit in running:
                fit.trainee.error = error
        for fit in running:
            fit.seconds += (time.monotonic() - started) / len(running)
            fit.largest_stack = max(fit.largest_stack, len(fits))
        ended = [fit for fit in running if fit.trainee.has_ended]
        running = [fit for fit in running if fit not in ended]
        for fit in ended:
            fit.go_on()
