"""How a long fit reports its progress and survives being killed."""

from typing import TypeVar

State = TypeVar("State")
Record = dict[str, float]


class Tracker:
    """Keeps a fit's history in memory. Subclasses add a progress bar, files and checkpoints.

    A fit proceeds in steps (epochs, ensemble members or boosting rounds). It calls `begin` once,
    then `record` after each step, and ends early once `wants_to_stop` is true. `train` does all of
    that for a gradient model.

    Attributes:
        history: The record of each step so far.
        wants_to_stop: Whether the user's callback has asked for the fit to end.
    """

    wants_to_stop = False

    def __init__(self) -> None:
        self.history: list[Record] = []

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
