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
from tabtree.training.sown_terms import Scalars, total_loss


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
) -> tuple[TrainState, Scalars, jax.Array]:
    """The learner after the steps, each step's loss, and whether its parameters are finite."""
    objective, optimiser, members = program.objective, program.optimiser, program.members

    def descend(learner: TrainState, step: Any, update: Any) -> tuple[TrainState, Scalars]:
        rows, real = devices.split_rows((step.rows, step.real))
        inputs, targets, weights = jax.tree.map(lambda array: array[rows], data)
        weights = (weights.T * real / step.real.sum()).T
        batch = devices.split_rows(Batch(inputs, targets, weights, real))
        # `jax.random.key(seed)` is the pair (0, seed), so these differ from an initialiser's key.
        key = jax.random.wrap_key_data(jnp.stack([step.numbers + 1, seed]), impl="threefry2x32")

        def loss(params: Any) -> tuple[jax.Array, tuple[Variables, Scalars]]:
            variables = {**learner.variables, "params": params}
            return total_loss(objective, variables, batch, key, progress)

        params = learner.variables["params"]
        (value, (changed, logged)), gradients = jax.value_and_grad(loss, has_aux=True)(params)
        gradients, changed = devices.replicate((gradients, changed))
        arguments = step.rates, step.decays, lambda params: loss(params)[0], value, gradients
        state, moved = update(learner.optimiser_state, params, *arguments)
        params = objective.restrained(params, moved)
        logged = {"train_loss": value.astype(jnp.float32), **logged}
        return TrainState({**learner.variables, **changed, "params": params}, state), logged

    @partial(jax.jit, inline=True)  # so that `eval_shape` and the loop share one trace
    def one_step(learner: TrainState, step: Any) -> tuple[TrainState, Scalars]:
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

    def step_at(index: jax.Array) -> Steps:
        return jax.tree.map(lambda array: array[index], steps._replace(n_real=None))

    def take_step(index: jax.Array, carry: tuple) -> tuple[TrainState, Scalars]:
        after, logged = one_step(carry[0], step_at(index))
        return after, jax.tree.map(lambda log, value: log.at[index].set(value), carry[1], logged)

    if steps.n_real is None:
        learner, losses = jax.lax.scan(one_step, learner, steps)
    else:
        names = one_step.eval_shape(learner, step_at(0))[1]
        start = learner, {name: jnp.zeros(len(steps.rates), jnp.float32) for name in names}
        learner, losses = jax.lax.fori_loop(0, steps.n_real, take_step, start)
    params = jax.tree.leaves(learner.variables["params"])
    finite = jnp.stack([jnp.isfinite(array).all() for array in params]).all()
    return devices.replicate((learner, losses, finite))


@partial(jax.jit, static_argnums=0)
def start_epoch(
    program: Program, data: Rows, variables: Variables, places: Any, epoch: jax.Array
) -> Variables:
    return devices.replicate(program.objective.start_epoch(variables, data, places, epoch))
