"""Following a bag's members as one fit."""

import json
from typing import Any

import numpy as np

from tabtree.training.tracking import Record, State, Tracker


class BagTracker:
    """Gives each model of a bag a tracker, and passes their progress on to one other tracker.

    Step k is recorded once every member has taken it or has ended, with the members' means.

    Args:
        tracker: Sees the bag as one fit, and holds its checkpoint.
        n_bags: The number of models.

    Attributes:
        members: The tracker for each model's `fit`.
    """

    def __init__(self, tracker: Tracker, n_bags: int) -> None:
        self.tracker = tracker
        self.members = [_Member(self) for _ in range(n_bags)]
        self._has_begun = False
        self._n_recorded = 0

    def begin(self, state: Any, total: int, unit: str) -> None:
        """Resumes all members from any checkpoint. Their states have the structure of `state`."""
        if self._has_begun:
            return
        self._has_begun = True
        fresh = [state] * len(self.members), self._progress()
        checkpoint = self.tracker.begin(fresh, total, unit)
        if checkpoint is not fresh:
            self._n_recorded = len(self.tracker.history)
            states, progress = checkpoint[0], json.loads(checkpoint[1].tobytes())
            for member, saved_state, saved in zip(self.members, states, progress, strict=True):
                member.state, (member.history, member.has_ended) = saved_state, saved

    def pass_on(self) -> None:
        """Records each step that all members have now taken."""
        # When the time is up, the steps that have been taken still belong in the history.
        while not self.tracker.wants_to_stop or self.tracker.deadline.was_reached:
            step = self._n_recorded + 1
            n_steps = max(len(member.history) for member in self.members)
            running = [member for member in self.members if not member.has_ended]
            if step > n_steps or any(len(member.history) < step for member in running):
                return
            records = [member.history[:step][-1] for member in self.members]
            unit, *names = records[0]
            means = {n: float(np.mean([r[n] for r in records if n in r])) for n in names}
            state = [member.state for member in self.members], self._progress()
            self._n_recorded = step
            self.tracker.record({unit: step, **means}, state, step == n_steps and not running)

    def _progress(self) -> np.ndarray:
        """Returns the members' histories as the bytes of JSON, since a checkpoint holds arrays."""
        text = json.dumps([(member.history, member.has_ended) for member in self.members])
        return np.frombuffer(text.encode(), np.uint8)


class _Member(Tracker):
    def __init__(self, bag: BagTracker) -> None:
        super().__init__(bag.tracker.deadline.part())
        self._bag, self.has_ended = bag, False
        self._is_out_of_time = False
        self.state: Any = None

    @property
    def wants_to_stop(self) -> bool:
        """One that has yet to take a step takes one, since a model may need that to be whole."""
        return (self._is_out_of_time or self._bag.tracker.wants_to_stop) and bool(self.history)

    @wants_to_stop.setter
    def wants_to_stop(self, is_out_of_time: bool) -> None:
        """Each watches the time too: where memory is short, they do not all train at once."""
        self._is_out_of_time = is_out_of_time

    def begin(self, state: State, total: int, unit: str) -> State:
        self._bag.begin(state, total, unit)
        return state if self.state is None else self.state

    def record(self, record: Record, state: object, last: bool) -> None:
        super().record(record, state, last)
        self.state, self.has_ended = state, last or self._is_out_of_time
        self._bag.pass_on()
