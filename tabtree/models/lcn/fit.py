"""LCN, ALCN, LLN and their ensembles under the model contract.

The variables are the network's, stacked on a leading axis of members (one, for a single model),
and `member_weights`.
"""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.core.contract import Fitted
from tabtree.models.lcn.config import Config
from tabtree.models.lcn.objective import MemberLoss
from tabtree.training.loop import train
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.stopping import BestScore, validation_record
from tabtree.training.tracking import Tracker

_MEMBERS_AT_A_TIME = 32  # vmapped together; bounds the memory of a prediction


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    _refuse_oversized(config, problem)
    objective = MemberLoss.of(config, problem.task, problem.layout, may_import=True)
    if config.n_members > 1:
        return _boost(objective, config, problem, seed, tracker)
    trained = train(objective, objective.initial_variables(seed), problem, config, seed, tracker)
    return _stack_of_one(trained, 1.0)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    objective = MemberLoss.of(fitted.config, fitted.task, fitted.layout)
    return objective.over_rows(_ensemble_outputs, fitted.variables, inputs)


def embed(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    """What the heads see, member after member and label after label."""
    objective = MemberLoss.of(fitted.config, fitted.task, fitted.layout)
    return objective.over_rows(_embeddings, fitted.variables, inputs)


def networks_of(variables: Variables) -> Variables:
    return {name: group for name, group in variables.items() if name != "member_weights"}


def _embeddings(objective: MemberLoss, variables: Variables, inputs: Any) -> jax.Array:
    def of_member(own: Variables) -> Any:
        return objective.network.apply(own, objective.features(inputs), method="embed")

    each = jax.vmap(of_member) if objective.task.has_labels else of_member
    by_row = jnp.moveaxis(jax.lax.map(each, networks_of(variables)), -2, 0)
    return by_row.reshape(len(by_row), -1)


def _ensemble_logits(objective: MemberLoss, variables: Variables, inputs: Any) -> jax.Array:
    one_member = partial(objective.logits, inputs=inputs)
    logits, _ = jax.lax.map(one_member, networks_of(variables), batch_size=_MEMBERS_AT_A_TIME)
    return (variables["member_weights"][:, None, None] * logits).sum(axis=0)


def _ensemble_outputs(objective: MemberLoss, variables: Variables, inputs: Any) -> jax.Array:
    return objective.task.outputs(_ensemble_logits(objective, variables, inputs))


def _stack_of_one(member: Variables, weight: float) -> Variables:
    stacked = jax.tree.map(lambda leaf: np.asarray(leaf)[None], member)
    return {**stacked, "member_weights": np.array([weight], np.float32)}


class _Boosting(NamedTuple):
    members: Variables
    cached_logits: list[np.ndarray]  # of the members so far, on training and validation rows
    best: BestScore = BestScore()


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
        is_whole = size == 1 and not problem.task.gives_probabilities
        member = _stack_of_one(trained, 1.0 if is_whole else config.shrinkage)

        cached = [
            base + objective.over_rows(_ensemble_logits, member, rows.inputs)
            for rows, base in zip(parts, state.cached_logits, strict=True)
        ]
        scores = [
            problem.score(np.asarray(problem.task.outputs(logits)), rows)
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
        if tracker.wants_to_stop:
            if problem.validation is not None:  # the last size is always tried
                state = state._replace(best=best.after(size, scores[1], config))
            break

    return jax.tree.map(lambda leaf: leaf[: state.best.step or config.n_members], state.members)


def _refuse_oversized(config: Config, problem: Problem) -> None:
    task, n_features = problem.task, problem.layout.n_dense
    n_networks, n_outputs = task.n_labels, task.of_one_label.n_outputs
    width = config.head_width if config.head_layers else n_outputs
    per_network = config.depth * (n_features * (width + 1) + config.depth)
    per_network += config.head_layers * width**2
    remedy = "Lower 'depth', 'head_width' or 'n_members'."
    require_fits(per_network * n_networks * config.n_members, "LCN's parameters", remedy)
    rows = min(config.batch_size, len(problem.train.targets))
    require_fits(config.depth**3 * rows * n_networks, "A step's coefficients", "Lower 'depth'.")
