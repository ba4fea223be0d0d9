"""How a long fit reports its progress, ends in time and survives being killed."""

from typing import Self, TypeVar

from tabtree.training.deadline import Deadline

State = TypeVar("State")
Record = dict[str, float]


class Tracker:
    """Keeps a fit's history in memory. Subclasses add a progress bar, files and checkpoints.

    A fit proceeds in steps (epochs, ensemble members or boosting rounds). It calls `begin` once,
    then `record` after each step, and ends early once `wants_to_stop` is true. `train` does all of
    that for a gradient model.

    Args:
        deadline: When the fit must end. By default it has all the time that it takes.

    Attributes:
        history: The record of each step so far.
        deadline: When the fit must end. A fit that records no steps may ask this itself.
        wants_to_stop: Whether the time is up, or the user's callback has asked for the fit to end.
            It changes only in `record`.
    """

    wants_to_stop = False

    def __init__(self, deadline: Deadline | None = None) -> None:
        self.history: list[Record] = []
        self.deadline = deadline or Deadline()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def begin(self, state: State, total: int, unit: str) -> State:
        """Starts a fit, or resumes it.

        Args:
            state: All that the fit needs to go on, as it is before the first step: a pytree of
                arrays and numbers. Its structure is fixed, but its shapes may change.
            total: The greatest number of steps.
            unit: What a step is called, such as "epoch".

        Returns:
            The state to continue from: a checkpoint's if there is one, and otherwise `state`.
        """
        return state

    def record(self, record: Record, state: object, last: bool) -> None:
        """Reports a step that has ended.

        Args:
            record: The step's number, under the name of the unit; then its losses and scores.
            state: The state after the step, which a checkpoint would hold.
            last: Whether the fit ends here.
        """
        self.history.append(record)
        if not (last or self.deadline.allows_another_step()):
            self.wants_to_stop = True

    def part(self, share: float = 1.0, label: str = "") -> "Tracker":
        """Returns a tracker for a fit within this one, such as that of an ensemble's member.

        The part has a history of its own, and neither checkpoints nor the user's callback.

        Args:
            share: The share of the time now left that the part may take. What it does not use
                stays with this tracker.
            label: What the part's progress bar is called. Without one it shows none. With one,
                use the part in a `with` block, which closes the bar.
        """
        return Tracker(self.deadline.part(share))

    def close(self) -> None:
        """Closes what the tracker has open. A `with` block calls it."""
