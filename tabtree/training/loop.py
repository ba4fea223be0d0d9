"""The one training loop. An epoch is a compiled `lax.scan`; the host decides what comes next."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.errors import DivergenceError
from tabtree.training import devices
from tabtree.training.batches import Batches, Steps
from tabtree.training.config import TrainConfig
from tabtree.training.members import Members
from tabtree.training.objective import Batch, Objective
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.schedules import learning_rates
from tabtree.training.stopping import Best, require_validation, validation_record
from tabtree.training.tracking import Tracker


class Learner(NamedTuple):
    variables: Variables
    optimiser_state: Any

    @classmethod
    def start(cls, objective: Objective, optimiser: Optimiser, variables: Variables) -> "Learner":
        return cls(variables, _initial_state(optimiser, _members(objective), variables["params"]))


class State(NamedTuple):
    """All that a resumed run needs. Randomness follows from the seed and the epoch."""

    learner: Learner
    best_variables: Variables | None
    best: Best = Best()
    epoch: int = 0
    plateaus: int = 0
    last_plateau: int = 0
    finished: bool = False


def train(
    objective: Objective,
    variables: Variables,
    problem: Problem,
    config: TrainConfig,
    seed: int,
    tracker: Tracker,
) -> Variables:
    """Trains `variables["params"]` on all devices, and returns the last or the best variables."""
    if config.keeps_best:
        require_validation(problem, "Keeping the best epoch ('patience' or 'restore_best')")
    if config.schedule == "plateau":
        require_validation(problem, "The 'plateau' schedule")
    with devices.data_parallel():
        state = _epochs(objective, jax.device_get(variables), problem, config, seed, tracker)
    return jax.device_get(state.best_variables or state.learner.variables)


def _epochs(
    objective: Objective,
    variables: Variables,
    problem: Problem,
    config: TrainConfig,
    seed: int,
    tracker: Tracker,
) -> State:
    optimiser = Optimiser.of(config)
    batches = Batches(problem.train, config, seed)
    learner = Learner.start(objective, optimiser, variables)
    state = State(learner, best_variables=variables if config.keeps_best else None)
    state = tracker.begin(state, config.epochs, "epoch")
    if members := _members(objective):
        adopted = members.adopt(state.learner.optimiser_state, learner.optimiser_state)
        state = state._replace(learner=Learner(state.learner.variables, adopted))

    while not (state.finished or tracker.wants_to_stop):
        epoch = state.epoch + 1
        rates = learning_rates(config, epoch, batches.n_steps, state.plateaus)
        variables = objective.before_epoch(state.learner.variables, problem.train, epoch)
        learner = devices.to_devices(state.learner._replace(variables=variables))
        progress = np.float32(epoch / config.epochs)
        losses = []
        for rows, steps in batches.epoch(epoch, rates):
            learner, step_losses, finite = run_steps(
                objective, optimiser, learner, rows, steps, np.uint32(seed), progress
            )
            if not finite:
                raise DivergenceError(
                    f"The loss stopped being finite in epoch {epoch}. Lower the learning rate "
                    f"(now {config.learning_rate}), or scale the inputs."
                )
            losses.append(np.asarray(step_losses))

        state = state._replace(learner=learner, epoch=epoch, finished=epoch == config.epochs)
        record = {
            "epoch": epoch,
            "learning_rate": float(rates[-1]),
            "train_loss": float(np.concatenate(losses).mean(dtype=np.float64)),
        }
        if problem.validation is not None:
            outputs = objective.predict(learner.variables, problem.validation.inputs)
            if not np.isfinite(outputs).all():
                raise DivergenceError(
                    f"Predictions stopped being finite in epoch {epoch}. Lower the learning rate."
                )
            scores = problem.score(outputs, problem.validation)
            state = _after_validation(state, scores, config)
            record |= validation_record(scores)
        tracker.record(record, state, last=state.finished)
    return state


def _after_validation(state: State, scores: dict[str, float], config: TrainConfig) -> State:
    best = state.best.after(state.epoch, scores, config)
    if best.step == state.epoch and config.keeps_best:
        state = state._replace(best_variables=state.learner.variables)
    if state.epoch - max(best.step, state.last_plateau, config.warmup_epochs) > config.decay_epochs:
        state = state._replace(plateaus=state.plateaus + 1, last_plateau=state.epoch)
    stop = best.has_waited_out(state.epoch, config)
    return state._replace(best=best, finished=state.finished or stop)


def _members(objective: Objective) -> Members | None:
    return None if objective.one_at_a_time is None else Members(*objective.one_at_a_time)


@partial(jax.jit, static_argnums=(0, 1))
def _initial_state(optimiser: Optimiser, members: Members | None, params: Any) -> Any:
    return optimiser.init(params) if members is None else members.initial_state(optimiser, params)


@partial(jax.jit, static_argnums=(0, 1))
def run_steps(
    objective: Objective,
    optimiser: Optimiser,
    learner: Learner,
    data: Rows,
    steps: Steps,
    seed: jax.Array,
    progress: jax.Array,
) -> tuple[Learner, jax.Array, jax.Array]:
    """The learner after the steps, each step's loss, and whether all is still finite."""
    members = _members(objective)

    def descend(learner: Learner, step: Any, update: Any) -> tuple[Learner, jax.Array]:
        rows, real = devices.split_rows((step.rows, step.real))
        inputs, targets, weights = jax.tree.map(lambda array: array[rows], data)
        weights = (weights.T * real / step.real.sum()).T
        batch = devices.split_rows(Batch(inputs, targets, weights, real))
        # `jax.random.key(seed)` is the pair (0, seed), so these differ from an initialiser's key.
        key = jax.random.wrap_key_data(jnp.stack([step.numbers + 1, seed]), impl="threefry2x32")

        def loss(params: Any) -> tuple[jax.Array, Variables]:
            return objective.loss({**learner.variables, "params": params}, batch, key, progress)

        params = learner.variables["params"]
        (value, changed), gradients = jax.value_and_grad(loss, has_aux=True)(params)
        gradients, changed = devices.replicate((gradients, changed))
        arguments = step.rates, lambda params: loss(params)[0], value, gradients
        state, params = update(learner.optimiser_state, params, *arguments)
        return Learner({**learner.variables, **changed, "params": params}, state), value

    def one_step(learner: Learner, step: Any) -> tuple[Learner, jax.Array]:
        if members is None:
            return descend(learner, step, optimiser.step)
        member = members.draw(seed, step.numbers)
        alone = learner._replace(variables=members.take(learner.variables, member))
        (variables, state), value = descend(alone, step, partial(members.step, optimiser, member))
        return Learner(members.put(learner.variables, variables, member), state), value

    learner, losses = jax.lax.scan(one_step, learner, steps)
    checked = [losses, *jax.tree.leaves(learner.variables["params"])]
    finite = jnp.stack([jnp.isfinite(array).all() for array in checked]).all()
    return devices.replicate((learner, losses, finite))
