"""LCN, ALCN, LLN and their ensembles under the model contract.

The variables are `params`, stacked on a leading axis of members (one, for a single model), and
`member_weights`.
"""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from tabtree.models.contract import Fitted
from tabtree.models.lcn.config import Config
from tabtree.models.lcn.objective import MemberLoss
from tabtree.training.limits import require_fits
from tabtree.training.loop import train
from tabtree.training.losses import to_outputs
from tabtree.training.metrics import score
from tabtree.training.prediction import map_chunks
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.stopping import Best, validation_record
from tabtree.training.tracking import Tracker

_MEMBERS_AT_A_TIME = 32  # vmapped together; bounds the memory of a prediction


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    _refuse_oversized(config, problem)
    objective = MemberLoss.of(config, problem.task, problem.layout)
    if config.n_members > 1:
        return _boost(objective, config, problem, seed, tracker)
    trained = train(objective, objective.initial_variables(seed), problem, config, seed, tracker)
    return _stack_of_one(trained, 1.0)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    objective = MemberLoss.of(fitted.config, fitted.task, fitted.layout)
    outputs = partial(_ensemble_outputs, objective, jax.device_put(fitted.variables))
    return map_chunks(outputs, inputs, objective.chunk_rows)


@partial(jax.jit, static_argnums=0)
def _ensemble_logits(objective: MemberLoss, variables: Variables, inputs: Any) -> jax.Array:
    one_member = partial(objective.logits, inputs=inputs)
    logits = jax.lax.map(one_member, variables["params"], batch_size=_MEMBERS_AT_A_TIME)
    return (variables["member_weights"][:, None, None] * logits).sum(axis=0)


@partial(jax.jit, static_argnums=0)
def _ensemble_outputs(objective: MemberLoss, variables: Variables, inputs: Any) -> jax.Array:
    return to_outputs(objective.task, _ensemble_logits(objective, variables, inputs))


def _stack_of_one(member: Variables, weight: float) -> Variables:
    params = jax.tree.map(lambda leaf: np.asarray(leaf)[None], member["params"])
    return {"params": params, "member_weights": np.array([weight], np.float32)}


class _Boosting(NamedTuple):
    members: Variables
    cached_logits: list[np.ndarray]  # of the members so far, on training and validation rows
    best: Best = Best()


def _boost(
    objective: MemberLoss, config: Config, problem: Problem, seed: int, tracker: Tracker
) -> Variables:
    """ELCN: each member trains on top of the earlier ones' cached logits, and is then shrunk."""
    parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
    empty = jax.tree.map(lambda leaf: leaf[:0], _stack_of_one(objective.initial_variables(seed), 1))
    zeros = [np.zeros((len(rows.targets), problem.task.n_outputs), np.float32) for rows in parts]
    state = tracker.begin(_Boosting(empty, zeros), config.n_members, "member")
    seeds = np.random.SeedSequence(seed).generate_state(config.n_members).tolist()

    for size in range(len(state.members["member_weights"]) + 1, config.n_members + 1):
        based = [
            Rows({**rows.inputs, "base": base}, rows.targets, rows.weights)
            for rows, base in zip(parts, state.cached_logits, strict=True)
        ]
        watched = len(based) == 2 and (config.keeps_best or config.schedule == "plateau")
        own = dataclasses.replace(problem, train=based[0], validation=based[1] if watched else None)
        start = objective.initial_variables(seeds[size - 1])
        trained = train(objective, start, own, config, seeds[size - 1], Tracker())
        # The first member of a regression is not shrunk, since it has the whole scale to find.
        is_whole = size == 1 and problem.task.kind == "regression"
        member = _stack_of_one(trained, 1.0 if is_whole else config.shrinkage)

        added = partial(_ensemble_logits, objective, jax.device_put(member))
        cached = [
            base + map_chunks(added, rows.inputs, objective.chunk_rows)
            for rows, base in zip(parts, state.cached_logits, strict=True)
        ]
        scores = [
            score(
                problem.task,
                np.asarray(to_outputs(problem.task, logits)),
                rows,
                problem.target_spread,
            )
            for rows, logits in zip(parts, cached, strict=True)
        ]
        record, best = {"member": size, "train_loss": scores[0]["loss"]}, state.best
        if problem.validation is not None:
            record |= validation_record(scores[1])
            if size.bit_count() == 1 or size == config.n_members:  # the paper tries powers of two
                best = best.after(size, scores[1], config)
        members = jax.tree.map(lambda *pair: np.concatenate(pair), state.members, member)
        state = _Boosting(members, cached, best)
        tracker.record(record, state, last=size == config.n_members)

    return jax.tree.map(lambda leaf: leaf[: state.best.step or config.n_members], state.members)


def _refuse_oversized(config: Config, problem: Problem) -> None:
    task, n_features = problem.task, problem.layout.n_dense
    n_networks, n_outputs = (
        (task.n_outputs, 2) if task.kind == "multilabel" else (1, task.n_outputs)
    )
    width = config.head_width if config.head_layers else n_outputs
    per_network = config.depth * (n_features * (width + 1) + config.depth)
    per_network += config.head_layers * width**2
    remedy = "Lower 'depth', 'head_width' or 'n_members'."
    require_fits(per_network * n_networks * config.n_members, "LCN's parameters", remedy)
    rows = min(config.batch_size, len(problem.train.targets))
    require_fits(config.depth**3 * rows * n_networks, "A step's coefficients", "Lower 'depth'.")
