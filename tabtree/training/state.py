"""What the host keeps for one run: its schedule, its best score, and when it stops."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from tabtree.errors import DivergenceError
from tabtree.training.batches import Batches, Steps, fits_device
from tabtree.training.config import TrainConfig
from tabtree.training.objective import Objective
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Problem, Variables
from tabtree.training.schedules import learning_rates
from tabtree.training.scoring.metrics import CUSTOM_LOSS
from tabtree.training.steps import Program, TrainState
from tabtree.training.stopping import BestScore, require_validation, validation_record
from tabtree.training.tracking import Record, Tracker


class State(NamedTuple):
    """All that a resumed run needs. Randomness follows from the seed and the epoch."""

    learner: Any  # a `TrainState`; this and the next are `Deferred` while the run trains
    best_variables: Any
    best: BestScore = BestScore()
    epoch: int = 0
    plateaus: int = 0
    last_plateau: int = 0
    finished: bool = False


class Deferred:
    """A pytree that is fetched from the device only if its leaves are read, as by a checkpoint."""

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self.fetch = fetch


jax.tree_util.register_pytree_node(
    Deferred, lambda deferred: ([deferred.fetch()], None), lambda _, trees: next(iter(trees))
)


class RunState:
    def __init__(
        self,
        objective: Objective,
        variables: Variables,
        problem: Problem,
        config: TrainConfig,
        seed: int,
        tracker: Tracker,
    ) -> None:
        if config.keeps_best:
            require_validation(problem, "Keeping the best epoch ('patience' or 'restore_best')")
        if config.schedule == "plateau":
            require_validation(problem, "The 'plateau' schedule")
        self.problem, self.config, self.seed, self.tracker = problem, config, seed, tracker
        self.program = Program(objective, Optimiser.of(config))
        self.batches = Batches(problem.train, config, seed)
        self.validation_fits_device = fits_device(problem.validation, config)
        # None if `before_epoch` is left to the host.
        self.places = None
        if self.batches.fit_the_device:
            self.places = objective.places_before_epoch(self.batches.rows)
        self.error: Exception | None = None

        fresh = jax.device_get(TrainState.start(self.program, variables, config.average_epochs > 0))
        state = State(fresh, best_variables=fresh.variables if config.keeps_best else None)
        state = tracker.begin(state, config.epochs, "epoch")
        if members := self.program.members:
            adopted = members.adopt(state.learner.optimiser_state, fresh.optimiser_state)
            state = state._replace(learner=state.learner._replace(optimiser_state=adopted))
        self.state = state

    @property
    def has_ended(self) -> bool:
        return self.state.finished or self.tracker.wants_to_stop or self.error is not None

    @property
    def keeps_this_epoch(self) -> bool:
        return self.state.epoch <= _kept_epoch(self.state.best, self.config)

    def fetch(self) -> State:
        """The state, which from now on is on the host."""
        self.state = jax.tree.map(lambda leaf: leaf, self.state)
        return self.state

    def result(self) -> Variables:
        if self.error is not None:
            raise self.error
        state = self.fetch()
        return state.best_variables or state.learner.model

    def next_steps(self) -> Steps:
        epoch = self.state.epoch + 1
        rates = learning_rates(self.config, epoch, self.batches.n_steps, self.state.plateaus)
        return self.batches.steps(epoch, rates)

    def after_epoch(
        self,
        steps: Steps,
        logs: dict[str, np.ndarray],
        finite: bool,
        predict: Callable[[], np.ndarray],
    ) -> Record:
        """`predict` gives the outputs on the validation rows."""
        epoch, validation = self.state.epoch + 1, self.problem.validation
        if not (finite and np.isfinite(logs["train_loss"]).all()):
            raise DivergenceError(
                f"The loss stopped being finite in epoch {epoch}. Lower the learning rate "
                f"(now {self.config.learning_rate}), or scale the inputs."
            )
        self.state = self.state._replace(epoch=epoch, finished=epoch == self.config.epochs)
        means = {name: float(values.mean(dtype=np.float64)) for name, values in logs.items()}
        record = {
            "epoch": epoch,
            "learning_rate": float(steps.rates[-1]),
            "train_loss": means.pop("train_loss"),
        }
        # Like a score, a sown metric is left out where it is not defined.
        sown = {name: mean for name, mean in means.items() if math.isfinite(mean)}
        if validation is None:
            return record | sown
        if not np.isfinite(outputs := predict()).all():
            raise DivergenceError(
                f"Predictions stopped being finite in epoch {epoch}. Lower the learning rate."
            )
        scores = self.problem.score(outputs, validation)
        if not math.isfinite(scores.get(CUSTOM_LOSS, 0)):
            if self.config.needs_validation:
                raise DivergenceError(
                    f"The setting 'loss' is not finite on the validation rows in epoch {epoch}."
                )
            del scores[CUSTOM_LOSS]
        # A run that version 0.1 began goes on choosing its epoch by the task's usual loss.
        first = self.tracker.history[0] if self.tracker.history else {}
        if "validation_loss" in first and f"validation_{CUSTOM_LOSS}" not in first:
            scores.pop(CUSTOM_LOSS, None)
        self.state = _after_validation(self.state, scores, self.config)
        return record | validation_record(scores) | sown


def _kept_epoch(best: BestScore, config: TrainConfig) -> int:
    return math.ceil(best.step * (1 + config.overshoot))


def _after_validation(state: State, scores: dict[str, float], config: TrainConfig) -> State:
    best = state.best.after(state.epoch, scores, config, config.tolerance)
    if state.epoch - max(best.step, state.last_plateau, config.warmup_epochs) > config.decay_epochs:
        state = state._replace(plateaus=state.plateaus + 1, last_plateau=state.epoch)
    stop = best.has_waited_out(state.epoch, config) and state.epoch >= _kept_epoch(best, config)
    return state._replace(best=best, finished=state.finished or stop)
