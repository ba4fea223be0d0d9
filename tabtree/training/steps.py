"""What the device does for one run: an epoch's steps, as one compiled loop."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tabtree.training import devices
from tabtree.training.batches import Steps
from tabtree.training.members import Members
from tabtree.training.objective import Batch, Objective
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Rows, Variables


@dataclass(frozen=True)
class Program:
    """All that is compiled in, but for shapes."""

    objective: Objective
    optimiser: Optimiser

    @property
    def members(self) -> Members | None:
        ensemble = self.objective.one_at_a_time
        return None if ensemble is None else Members(*ensemble)


class TrainState(NamedTuple):
    variables: Variables
    optimiser_state: Any
    average: Any = None  # of the parameters, over the last steps

    @property
    def model(self) -> Variables:
        """What is scored and kept."""
        return (
            self.variables if self.average is None else {**self.variables, "params": self.average}
        )

    @classmethod
    def start(cls, program: Program, variables: Variables, averages: bool = False) -> "TrainState":
        state = _initial_state(program.optimiser, program.members, variables["params"])
        return cls(variables, state, variables["params"] if averages else None)


@partial(jax.jit, static_argnums=(0, 1))
def _initial_state(optimiser: Optimiser, members: Members | None, params: Any) -> Any:
    return optimiser.init(params) if members is None else members.initial_state(optimiser, params)


@partial(jax.jit, static_argnums=0)
def run_steps(
    program: Program,
    data: Rows,
    learner: TrainState,
    steps: Steps,
    seed: jax.Array,
    progress: jax.Array,
) -> tuple[TrainState, jax.Array, jax.Array]:
    """The learner after the steps, each step's loss, and whether its parameters are finite."""
    objective, optimiser, members = program.objective, program.optimiser, program.members

    def descend(learner: TrainState, step: Any, update: Any) -> tuple[TrainState, jax.Array]:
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
        arguments = step.rates, step.decays, lambda params: loss(params)[0], value, gradients
        state, moved = update(learner.optimiser_state, params, *arguments)
        params = objective.restrained(params, moved)
        return TrainState({**learner.variables, **changed, "params": params}, state), value

    def one_step(learner: TrainState, step: Any) -> tuple[TrainState, jax.Array]:
        if members is None:
            after, value = descend(learner, step, optimiser.step)
        else:
            member = members.draw(seed, step.numbers)
            alone = learner._replace(variables=members.take(learner.variables, member))
            (variables, state, _), value = descend(
                alone, step, partial(members.step, optimiser, member)
            )
            after = TrainState(members.put(learner.variables, variables, member), state)
        if learner.average is not None:
            pair = learner.average, after.variables["params"]
            average = jax.tree.map(lambda old, new: old + step.pulls * (new - old), *pair)
            after = after._replace(average=average)
        if step.due is not None:
            after = jax.tree.map(partial(jnp.where, step.due), after, learner)
        return after, value

    def step_at(place: jax.Array, state: tuple) -> tuple[TrainState, jax.Array]:
        step = jax.tree.map(lambda array: array[place], steps._replace(n_real=None))
        after, value = one_step(state[0], step)
        return after, state[1].at[place].set(value.astype(jnp.float32))

    if steps.n_real is None:
        learner, losses = jax.lax.scan(one_step, learner, steps)
    else:
        start = learner, jnp.zeros(len(steps.rates), jnp.float32)
        learner, losses = jax.lax.fori_loop(0, steps.n_real, step_at, start)
    params = jax.tree.leaves(learner.variables["params"])
    finite = jnp.stack([jnp.isfinite(array).all() for array in params]).all()
    return devices.replicate((learner, losses, finite))


@partial(jax.jit, static_argnums=0)
def start_epoch(
    program: Program, data: Rows, variables: Variables, places: Any, epoch: jax.Array
) -> Variables:
    return devices.replicate(program.objective.start_epoch(variables, data, places, epoch))
