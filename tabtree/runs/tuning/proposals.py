"""Asking Optuna for the next settings to try.

Its samplers are seeded, and are told the same scores in the same order. So a search resumes by
replaying itself, and the run folders are all the state that it has.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import optuna

from tabtree.errors import InputError
from tabtree.runs.choices import Range

T = TypeVar("T")
Space = Mapping[str, Range | list[Any]]

N_RANDOM = 7  # draws before TPE has a say
_TPE_ATTEMPTS, _ATTEMPTS = 5, 200  # to find settings that are valid and new; the later at random


class Proposer:
    def __init__(self, space: Space, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space = space
        # The liar keeps the trials of one round apart.
        self._tpe = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=N_RANDOM, constant_liar=True
        )
        self._random = optuna.samplers.RandomSampler(seed)
        self._study = optuna.create_study(sampler=self._tpe)
        self.refusal: InputError | None = None  # of the last draw that was not valid

    def ask(self, accept: Callable[[dict[str, Any]], T | None]) -> tuple[int, T] | None:
        """A ticket for `tell`, and what `accept` made of the settings. None if none is left."""
        for attempt in range(_ATTEMPTS):
            self._study.sampler = self._tpe if attempt < _TPE_ATTEMPTS else self._random
            trial = self._study.ask()
            try:
                if (
                    made := accept({key: self._draw(trial, key) for key in self._space})
                ) is not None:
                    return trial.number, made
            except InputError as error:
                self.refusal = error
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return None

    def tell(self, ticket: int, cost: float) -> None:
        self._study.tell(ticket, cost)

    def _draw(self, trial: optuna.Trial, key: str) -> Any:
        own = self._space[key]
        if not isinstance(own, Range):
            return own[trial.suggest_categorical(key, range(len(own)))]
        if own.is_whole:
            return trial.suggest_int(key, int(own.low), int(own.high), log=own.log)
        drawn = trial.suggest_float(key, own.low, own.high, log=own.log)
        return min(max(float(f"{drawn:.4g}"), own.low), own.high)  # short enough to type
