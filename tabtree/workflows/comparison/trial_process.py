"""Fitting in a second process, so that a slow model can be stopped and a crash costs only it."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax

from tabtree.data.files.training_data import TrainingData
from tabtree.data.holdout import Fold
from tabtree.errors import DivergenceError, InputError
from tabtree.runs.execution.workers import Resources, Worker, WorkerDiedError
from tabtree.workflows.comparison.trials import Trial, run_trial
from tabtree.workflows.fitting import choose

_MAX_WAIT = 2e6  # seconds; the system's poll takes no more


class TrialProcess:
    """Runs a comparison's trials in a worker process, which it starts again after stopping it.

    Args:
        loaded: The user's rows.
        folds: The rows that train and are held out, for each fold.
        seed: The seed of every fit.
        metric: The score that ranks the models, which each trial must include.
        prepare: Called in the worker before its first piece of work.
    """

    def __init__(
        self,
        loaded: TrainingData,
        folds: list[Fold],
        seed: int,
        metric: str,
        prepare: Callable[[], None],
    ) -> None:
        self._loaded, self._folds, self._seed, self._metric = loaded, folds, seed, metric
        self._worker = Worker(Resources(), prepare)

    def warm_up(self) -> None:
        """Starts the process, so that its imports count against no model."""
        if not self._worker.is_alive:
            self._do(_find_devices, math.inf)

    def attempt(self, name: str, fold: int, seconds: float) -> Trial | str:
        """Returns a model's trial on a fold, or why it failed. It is an `Attempt`."""
        if seconds <= 0:
            raise TimeoutError
        self.warm_up()
        settings = self._loaded, self._folds[fold], self._seed, self._metric
        return self._do(partial(run_trial, name, *settings), seconds)

    def save(self, name: str, out: Path) -> None:
        """Fits the model again, on all rows."""
        if failure := self._do(partial(_save, name, self._loaded, self._seed, out), math.inf):
            raise InputError(f"Could not fit and save {name}: {failure}")

    def close(self) -> None:
        """Stops the process."""
        self._worker.stop()

    def _do(self, work: Callable[[], Any], seconds: float) -> Any:
        pipe = self._worker.start(partial(_or_failure, work))
        if not pipe.poll(None if seconds > _MAX_WAIT else seconds):
            self._worker.stop()
            raise TimeoutError
        try:
            return self._worker.collect()
        except WorkerDiedError as error:
            return str(error)


def _or_failure(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except (InputError, DivergenceError) as error:
        return str(error)
    except Exception as error:  # one model's bug must not stop the others
        return f"{type(error).__name__}: {error}"


def _find_devices() -> None:
    jax.devices()


def _save(name: str, loaded: TrainingData, seed: int, out: Path) -> None:
    chosen = choose(loaded, name, {}, seed, verbose=False)
    chosen.fit(chosen.examples).save(out)
