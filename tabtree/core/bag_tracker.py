"""Following a bag's members as one fit."""

import json
from typing import Any

import numpy as np

from tabtree.training.tracking import Record, State, Tracker


class BagTracker:
    """Step k is recorded once every member has taken it or has ended, with the members' means."""

    def __init__(self, tracker: Tracker, n_bags: int) -> None:
        self.tracker, self.members = tracker, [_Member(self) for _ in range(n_bags)]
        self._has_begun = False
        self._n_recorded = 0

    def begin(self, state: Any, total: int, unit: str) -> None:
        """A checkpoint holds all members, whose states have the structure of the first's."""
        if self._has_begun:
            return
        self._has_begun, fresh = True, ([state] * len(self.members), self._progress())
        if (found := self.tracker.begin(fresh, total, unit)) is not fresh:
            self._n_recorded = len(self.tracker.history)
            progress = json.loads(found[1].tobytes())
            for member, own, saved in zip(self.members, found[0], progress, strict=True):
                member.state, (member.history, member.has_ended) = own, saved

    def pass_on(self) -> None:
        while not self.tracker.wants_to_stop:
            number = self._n_recorded + 1
            lengths = [len(own.history) for own in self.members]
            if max(lengths) < number or any(
                len(own.history) < number and not own.has_ended for own in self.members
            ):
                return
            records = [own.history[:number][-1] for own in self.members]
            (unit, _), *scores = records[0].items()
            means = {n: float(np.mean([r[n] for r in records if n in r])) for n, _ in scores}
            last = number == max(lengths) and all(own.has_ended for own in self.members)
            state = [own.state for own in self.members], self._progress()
            self._n_recorded = number
            self.tracker.record({unit: number, **means}, state, last)

    def _progress(self) -> np.ndarray:
        text = json.dumps([(own.history, own.has_ended) for own in self.members])
        return np.frombuffer(text.encode(), np.uint8)


class _Member(Tracker):
    def __init__(self, bag: BagTracker) -> None:
        super().__init__()
        self._bag, self.has_ended = bag, False
        self.state: Any = None

    @property
    def wants_to_stop(self) -> bool:  # type: ignore[override]
        """One that has yet to take a step takes one, since a model may need that to be whole."""
        return self._bag.tracker.wants_to_stop and bool(self.history)

    def begin(self, state: State, total: int, unit: str) -> State:
        self._bag.begin(state, total, unit)
        return state if self.state is None else self.state

    def record(self, record: Record, state: object, last: bool) -> None:
        super().record(record, state, last)
        self.state, self.has_ended = state, last
        self._bag.pass_on()
