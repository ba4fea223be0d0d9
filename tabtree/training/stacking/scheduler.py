"""Lets a fit pause inside `train`, so that several can be trained at once.

A model's `fit` is plain code that calls `train`, perhaps many times. Under `stacked` each fit is a
greenlet: a call that can pause. Only one ever runs at a time, and all in one thread.
"""

import contextvars
import time
from collections.abc import Callable
from typing import Any

import greenlet

from tabtree.training.stacking.jax_settings import JaxSettings
from tabtree.training.state import RunState


class Fit(greenlet.greenlet):
    """Runs one function that trains, and pauses it at each call of `train`.

    Attributes:
        waiting_run: The run that must end before the function can go on.
        single_stack: The `Stack` of that run alone, while it trains in a thread.
        result: What the function returned.
        error: What it raised instead.
        jax_settings: The settings that were in force where it paused.
        seconds: The time of its own code, and its share of the time of its stacks.
        largest_stack: The number of runs in the largest stack that it has trained in.
    """

    waiting_run: RunState

    def __init__(self, function: Callable[[], Any]) -> None:
        super().__init__(function)
        self.gr_context = contextvars.copy_context()
        self.jax_settings = JaxSettings.current()
        self.single_stack: Any = None
        self.result: Any = None
        self.error: Exception | None = None
        self.seconds = 0.0
        self.largest_stack = 1
        self._resumed_at: float | None = None

    @property
    def is_waiting(self) -> bool:
        """Whether the function has started, and has neither returned nor failed."""
        return bool(self)

    def resume(self) -> None:
        """Runs the function until it next calls `train`, or ends."""
        self._resumed_at = time.monotonic()
        try:
            with self.jax_settings.applied():
                self.result = self.switch()
                self.jax_settings = JaxSettings.current()
        except Exception as error:  # the other fits go on
            self.error = error
        self.seconds, self._resumed_at = self.clock(), None

    def cancel(self) -> None:
        """Unwinds the function if it is waiting, so that it closes what it has open."""
        if self.is_waiting:
            with self.jax_settings.applied():
                self.throw()

    def clock(self) -> float:
        """Returns the seconds spent on this fit so far."""
        if self._resumed_at is None:
            return self.seconds
        return self.seconds + time.monotonic() - self._resumed_at


def wait_if_stacked(run: RunState) -> None:
    """Pauses until the run has ended, if the caller is under `stacked`. If not, does nothing."""
    fit = greenlet.getcurrent()
    if isinstance(fit, Fit) and fit.parent is not None:
        fit.waiting_run = run
        fit.parent.switch()
        del fit.waiting_run  # its arrays can now be freed


def largest_stack() -> int:
    """Returns the size of the largest stack in which the calling fit has trained."""
    return getattr(greenlet.getcurrent(), "largest_stack", 1)


def training_clock() -> Callable[[], float]:
    """Returns a clock of the seconds spent on the calling fit, and not on others of its stack."""
    fit = greenlet.getcurrent()
    return fit.clock if isinstance(fit, Fit) else time.monotonic
