"""Follows a fit with a progress bar on standard error, and the user's callback."""

import sys
from collections.abc import Callable

from tqdm import tqdm

from tabtree.training.tracking import Record, State, Tracker


class ProgressTracker(Tracker):
    """Shows a progress bar if `shown`, and stops the fit once `callback(record)` returns true."""

    def __init__(self, shown: bool, callback: Callable[[Record], object] | None = None) -> None:
        super().__init__()
        self._shown, self._callback = shown, callback
        self._bar: tqdm | None = None

    def begin(self, state: State, total: int, unit: str) -> State:
        """Opens the bar, and returns `state`."""
        if self._shown:
            self._bar = tqdm(
                total=total,
                initial=len(self.history),
                unit=unit,
                mininterval=0.2 if sys.stderr.isatty() else 10,  # keeps log files short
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
        if self._callback is not None:
            self.wants_to_stop = bool(self._callback(dict(record)))

    def close(self) -> None:
        """Closes the bar."""
        if self._bar is not None:
            self._bar.close()
