"""Letting a fit wait inside `train`, so that several can be trained at once.

A model's `fit` is plain code that calls `train`, perhaps many times. Under `stacked` each runs as a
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
    def __init__(self, work: Callable[[], Any]) -> None:
        super().__init__(work)
        self.gr_context = contextvars.copy_context()
        self.jax_settings = JaxSettings.current()
        self.trainee: Any = None  # what it is waiting for
        self.own_stack: Any = None  # of that trainee alone, while it trains in a thread
        self.result: Any = None
        self.error: Exception | None = None
        self.seconds = 0.0  # of its own turns, and its share of the stacks' epochs
        self.largest_stack = 1
        self._resumed: float | None = None

    def go_on(self) -> None:
        """Until it needs training again, or ends."""
        self.trainee, self.own_stack, self._resumed = None, None, time.monotonic()
        try:
            with self.jax_settings.applied():
                self.result = self.switch()
                self.jax_settings = JaxSettings.current()
        except Exception as error:  # it fails alone
            self.error = error
        self.seconds, self._resumed = self.clock(), None

    def clock(self) -> float:
        return self.seconds + (0 if self._resumed is None else time.monotonic() - self._resumed)


def offer(trainee: RunState) -> None:
    """Under `stacked`, waits until the trainee has ended. Otherwise it does nothing."""
    if isinstance(fit := greenlet.getcurrent(), Fit) and fit.parent is not None:
        fit.trainee = trainee
        fit.parent.switch()


def largest_stack() -> int:
    """Of those in which the calling fit has trained."""
    return getattr(greenlet.getcurrent(), "largest_stack", 1)


def training_clock() -> Callable[[], float]:
    """Counts the seconds spent on the calling fit, and not those spent on its neighbours."""
    fit = greenlet.getcurrent()
    return fit.clock if isinstance(fit, Fit) else time.monotonic
