"""What the device does for one run: a training step, and an epoch of them as one compiled loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from tabtree._utils.types import PyTree
from tabtree.training import devices
from tabtree.training.batches import Steps
from tabtree.training.members import Members
from tabtree.training.objective import Batch, Objective
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Rows, Variables
from tabtree.training.sown_terms import Scalars, total_loss


@dataclass(frozen=True)
class Program:
    """Holds the static argument of the compiled functions.

    Runs with equal programs and equal shapes share one compilation.
    """

    objective: Objective
    optimiser: Optimiser

    @property
    def members(self) -> Members | None:
        """The ensemble of which each step trains one member, as in dNDF. Most models have none."""
        ensemble = self.objective.sampled_ensemble
        return None if ensemble is None else Members(*ensemble)


class TrainState(NamedTuple):
    """Holds all that a training step changes."""

    variables: Variables
    optimiser_state: PyTree
    average_params: PyTree = None  # the moving average, with the setting `average_epochs`

    @property
    def eval_variables(self) -> Variables:
        """The variables that are scored and kept: with the averaged parameters, if any."""
        if self.average_params is None:
            return self.variables
        return {**self.variables, "params": self.average_params}

    @classmethod
    def create(cls, program: Program, variables: Variables, with_average: bool = False) -> Self:
        """Returns the state before the first step."""
        params = variables["params"]
        optimiser_state = _initial_state(program.optimiser, program.members, params)
        return cls(variables, optimiser_state, params if with_average else None)


@partial(jax.jit, static_argnums=0)
def run_steps(
    program: Program,
    data: Rows,
    state: TrainState,
    steps: Steps,
    seed: jax.Array,
    progress: jax.Array,
) -> tuple[TrainState, Scalars, jax.Array]:
    """Takes `train_step` for each of the steps, in one compiled loop.

    Args:
        program: The objective and the optimiser.
        data: The training rows, with a weight for each target.
        state: The state before the first of the steps.
        steps: Each step's rows and learning rate.
        seed: The run's seed.
        progress: The epoch's number over the setting `epochs`.

    Returns:
        The state after the last step; "train_loss" and the sown values, each [steps]; and whether
        the parameters are finite.
    """

    def take_step(state: TrainState, step: Steps) -> tuple[TrainState, Scalars]:
        return train_step(program, data, state, step, seed, progress)

    if steps.n_real is None:
        state, logs = jax.lax.scan(take_step, state, steps)
    else:
        state, logs = _scan_first(steps.n_real, take_step, state, steps._replace(n_real=None))
    params = jax.tree.leaves(state.variables["params"])
    # As one vector, since XLA would compile several kernels for each array.
    is_finite = jnp.isfinite(jnp.concatenate([array.ravel() for array in params])).all()
    return devices.replicate((state, logs, is_finite))


def train_step(
    program: Program,
    data: Rows,
    state: TrainState,
    step: Steps,
    seed: jax.Array,
    progress: jax.Array,
) -> tuple[TrainState, Scalars]:
    """Takes one step of gradient descent, and returns the new state and the values to log.

    The arguments are those of `run_steps`, but `step` holds a single step.
    """
    objective, optimiser, members = program.objective, program.optimiser, program.members
    variables, update = state.variables, optimiser.step
    if members is not None:  # the loss and the optimiser see only one member of the ensemble
        member = members.draw(seed, step.number)
        variables = members.take(variables, member)
        update = partial(members.step, optimiser, member)

    batch = _gather_batch(data, step)
    # The key's two words are (step + 1, seed). Initialisation uses (0, seed), and no step does.
    key = jax.random.wrap_key_data(jnp.stack([step.number + 1, seed]), impl="threefry2x32")

    def loss_fn(params: PyTree) -> tuple[jax.Array, tuple[Variables, Scalars]]:
        return total_loss(objective, {**variables, "params": params}, batch, key, progress)

    params = variables["params"]
    (loss, (changed, logged)), gradients = jax.value_and_grad(loss_fn, has_aux=True)(params)
    gradients, changed = devices.replicate((gradients, changed))
    optimiser_state, new_params = update(
        state.optimiser_state,
        params,
        step.learning_rate,
        step.weight_decay,
        lambda params: loss_fn(params)[0],
        loss,
        gradients,
    )
    new_variables = {**variables, **changed, "params": objective.adjust_update(params, new_params)}
    if members is not None:
        new_variables = members.put(state.variables, new_variables, member)

    average = state.average_params
    if average is not None:
        average = jax.tree.map(
            lambda old, new: old + step.average_weight * (new - old),
            average,
            new_variables["params"],
        )
    new_state = TrainState(new_variables, optimiser_state, average)
    if step.is_active is not None:
        new_state = jax.tree.map(partial(jnp.where, step.is_active), new_state, state)
    return new_state, {"train_loss": loss.astype(jnp.float32), **logged}


@partial(jax.jit, static_argnums=0)
def start_epoch(
    program: Program, data: Rows, variables: Variables, row_indices: PyTree, epoch: jax.Array
) -> Variables:
    """Runs the objective's `start_epoch`, compiled."""
    return devices.replicate(program.objective.start_epoch(variables, data, row_indices, epoch))


def _gather_batch(data: Rows, step: Steps) -> Batch:
    row_indices, is_real = devices.split_rows((step.row_indices, step.is_real))
    inputs, targets, weights = jax.tree.map(lambda array: array[row_indices], data)
    weights = (weights.T * is_real / step.is_real.sum()).T  # so that Σ weights × losses is a mean
    return devices.split_rows(Batch(inputs, targets, weights, is_real))


def _scan_first(
    count: jax.Array, take_step: Callable, state: TrainState, steps: Steps
) -> tuple[TrainState, Scalars]:
    """Does what `jax.lax.scan` does, but ends after `count` steps, which is a traced number."""
    traced_once = jax.jit(take_step, inline=True)  # for both `eval_shape` and the loop

    def step_at(index: jax.Array | int) -> Steps:
        return jax.tree.map(lambda array: array[index], steps)

    def body(index: jax.Array, carry: tuple[TrainState, Scalars]) -> tuple[TrainState, Scalars]:
        state, logs = carry
        state, logged = traced_once(state, step_at(index))
        return state, {name: logs[name].at[index].set(logged[name]) for name in logs}

    _, names = traced_once.eval_shape(state, step_at(0))
    logs = {name: jnp.zeros(len(steps.number), jnp.float32) for name in names}
    return jax.lax.fori_loop(0, count, body, (state, logs))


@partial(jax.jit, static_argnums=(0, 1))
def _initial_state(optimiser: Optimiser, members: Members | None, params: PyTree) -> PyTree:
    return optimiser.init(params) if members is None else members.initial_state(optimiser, params)
