"""Follows a fit with a progress bar on standard error, and the user's callback."""

import sys
from collections.abc import Callable
from time import monotonic

from tqdm import tqdm

from tabtree.training.deadline import Deadline
from tabtree.training.tracking import Record, State, Tracker

_QUIET_SECONDS = 5.0  # longer than a small fit takes to compile


class ProgressTracker(Tracker):
    """Shows a fit's progress, and stops the fit once `callback(record)` returns true.

    Args:
        shown: Whether to show a bar. With None, one appears on a terminal or in a notebook once
            the fit has lasted five seconds, and is wiped when the fit ends.
        callback: Is called with each record.
        deadline: When the fit must end.
    """

    def __init__(
        self,
        shown: bool | None,
        callback: Callable[[Record], object] | None = None,
        deadline: Deadline | None = None,
    ) -> None:
        super().__init__(deadline)
        self._shown, self._callback = shown, callback
        self._label = ""
        self._quiet_until = monotonic() + (_QUIET_SECONDS if shown is None else 0)
        self._bar: tqdm | None = None

    def begin(self, state: State, total: int, unit: str) -> State:
        """Opens the bar, and returns `state`."""
        is_watched = _is_watched()
        if self._shown or (self._shown is None and is_watched):
            self._bar = tqdm(
                desc=self._label,
                total=total,
                initial=len(self.history),
                unit=unit,
                delay=max(self._quiet_until - monotonic(), 0),
                leave=bool(self._shown),
                mininterval=0.2 if is_watched else 10,  # keeps log files short
                dynamic_ncols=True,
            )
        return state

    def record(self, record: Record, state: object, last: bool) -> None:
        """Adds the record to the history and the bar, and gives it to the callback."""
        super().record(record, state, last)
        if self._bar is not None:
            shown = [item for item in record.items() if item[0] != "learning_rate"][1:3]
            self._bar.set_postfix_str(", ".join(f"{n} {v:.4f}" for n, v in shown), refresh=False)
            self._bar.update()
        if self._callback is not None and self._callback(dict(record)):
            self.wants_to_stop = True

    def part(self, share: float = 1.0, label: str = "") -> Tracker:
        """Returns a tracker for a part of the fit. With a label, it has a bar of its own."""
        if not label:
            return super().part(share)
        self.close()  # a notebook cannot redraw two lines
        tracker = ProgressTracker(self._shown, deadline=self.deadline.part(share))
        tracker._label = f"{self._label}, {label}" if self._label else label
        tracker._quiet_until = self._quiet_until
        return tracker

    def close(self) -> None:
        """Closes the bar."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _is_watched() -> bool:
    """Returns whether standard error is a terminal or a notebook's cell, and not a file or pipe."""
    if sys.stderr is None:
        return False
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel.")
