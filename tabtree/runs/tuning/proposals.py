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
    """Proposes settings from a space: at random at first, and then by TPE.

    Args:
        space: For each setting, a range or a list of values.
        seed: The seed of the samplers.

    Attributes:
        refusal: Why the last draw that was not valid was refused, or None.
    """

    def __init__(self, space: Space, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space = space
        # The liar keeps the trials of one round apart.
        self._tpe = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=N_RANDOM, constant_liar=True
        )
        self._random = optuna.samplers.RandomSampler(seed)
        self._study = optuna.create_study(sampler=self._tpe)
        self.refusal: InputError | None = None

    def ask(self, accept: Callable[[dict[str, Any]], T | None]) -> tuple[int, T] | None:
        """Draws settings until `accept` makes something of them, and not None.

        Returns:
            A trial number for `tell`, and what `accept` made. None if the space seems used up.
        """
        for attempt in range(_ATTEMPTS):
            self._study.sampler = self._tpe if attempt < _TPE_ATTEMPTS else self._random
            trial = self._study.ask()
            try:
                accepted = accept({key: self._draw(trial, key) for key in self._space})
                if accepted is not None:
                    return trial.number, accepted
            except InputError as error:
                self.refusal = error
            self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return None

    def tell(self, number: int, cost: float) -> None:
        """Reports a trial's validation score, signed so that lower is better."""
        self._study.tell(number, cost)

    def _draw(self, trial: optuna.Trial, key: str) -> Any:
        values = self._space[key]
        if not isinstance(values, Range):
            return values[trial.suggest_categorical(key, range(len(values)))]
        if values.is_integer:
            return trial.suggest_int(key, int(values.low), int(values.high), log=values.log)
        drawn = trial.suggest_float(key, values.low, values.high, log=values.log)
        return min(max(float(f"{drawn:.4g}"), values.low), values.high)  # short enough to type
