"""The time by which a fit must end, and the shares of it that the fit's parts get."""

import math
import numbers
from collections.abc import Iterator
from time import monotonic

from tabtree.errors import InputError

# The rest of a time limit is left for what follows training: calibration and importances.
_TRAINING_SHARE = 0.9


class Deadline:
    """Tells work that proceeds in steps when to stop, so that it ends within some seconds from now.

    Args:
        seconds: How long the work may take.

    Attributes:
        was_reached: Whether the work, or any `part` of it, has been told to stop.
    """

    def __init__(self, seconds: float = math.inf) -> None:
        self.was_reached = False
        self._parent: Deadline | None = None
        self._step_ended = monotonic()
        self._end = self._step_ended + seconds
        self._step_seconds = 0.0

    @classmethod
    def for_training(cls, time_limit: float | None) -> "Deadline":
        """Returns the deadline of the training in a fit that starts now and has this time limit."""
        if time_limit is None:
            return cls()
        is_number = isinstance(time_limit, numbers.Real) and not isinstance(time_limit, bool)
        if not (is_number and time_limit > 0):
            raise InputError(
                f"'time_limit' must be a number of seconds above 0, not {time_limit!r}."
            )
        return cls(_TRAINING_SHARE * time_limit)

    @property
    def seconds_left(self) -> float:
        """The seconds from now to the deadline: 0 after it, and infinite if there is none."""
        return max(self._end - monotonic(), 0.0)

    @property
    def has_time_left(self) -> bool:
        """Whether further work may begin: none has been told to stop, and the time is not up."""
        return not self.was_reached and self.seconds_left > 0

    def part(self, share: float = 1.0) -> "Deadline":
        """Returns the deadline of a part of the work, which gets a share of the time now left."""
        deadline = Deadline(share * self.seconds_left)
        deadline._parent = self
        return deadline

    def equal_parts(self, n_parts: int) -> Iterator["Deadline"]:
        """Yields the deadlines of parts that are done in turn. Take each as its part begins."""
        for n_left in range(n_parts, 0, -1):
            yield self.part(1 / n_left)

    def allows_another_step(self) -> bool:
        """Notes that a step has just ended, and returns whether one more would end in time.

        The next step is expected to take as long as the shorter of the last two, since a step
        that had to be compiled says little about the next.
        """
        now = monotonic()
        step_seconds = now - self._step_ended
        expected_seconds = min(step_seconds, self._step_seconds)
        self._step_ended, self._step_seconds = now, step_seconds
        if now + expected_seconds < self._end:
            return True
        deadline: Deadline | None = self
        while deadline is not None:
            deadline.was_reached, deadline = True, deadline._parent
        return False
