"""How a long fit reports its progress and survives being killed."""

from typing import TypeVar

State = TypeVar("State")
Record = dict[str, float]


class Tracker:
    """Keeps the history in memory, and nothing else. A run's tracker adds files and checkpoints.

    A fit proceeds in steps (epochs, ensemble members or boosting rounds). It calls `begin` once,
    then `record` after each step, and ends early once `wants_to_stop` is true.
    """

    wants_to_stop = False

    def __init__(self) -> None:
        self.history: list[Record] = []

    def begin(self, state: State, total: int, unit: str) -> State:
        """The state to continue from: a checkpoint's if there is one, and otherwise `state`.

        A state is a pytree of arrays and numbers. Its structure is fixed; its shapes may change.
        """
        return state

    def record(self, record: Record, state: object, last: bool) -> None:
        """`record` begins with the step's number, under the name of the unit."""
        self.history.append(record)
