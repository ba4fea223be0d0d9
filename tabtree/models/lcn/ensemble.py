"""ELCN: networks boosted one after another, whose weighted logits add up.

An ensemble's variables are its networks', stacked on a first axis of members, and
"member_weights", [members]. A single model is stored as an ensemble of one.
"""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from tabtree.data.encoding.layout import Arrays
from tabtree.models.lcn.config import Config
from tabtree.models.lcn.objective import MemberLoss
from tabtree.training.loop import train
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.sown_terms import sown_values
from tabtree.training.stopping import BestScore, validation_record
from tabtree.training.tracking import Tracker

_MEMBERS_AT_A_TIME = 32  # vmapped together; bounds the memory of a prediction


def count_members(ensemble: Variables) -> int:
    """Returns the number of members."""
    return len(ensemble["member_weights"])


def networks_of(ensemble: Variables) -> Variables:
    """Returns the members' stacked variables, without their weights."""
    return {name: group for name, group in ensemble.items() if name != "member_weights"}


def member_of(ensemble: Variables | None, index: int) -> Variables | None:
    """Returns the variables of one member's network, or None if there is no such member."""
    if ensemble is None or index >= count_members(ensemble):
        return None
    return jax.tree.map(lambda array: array[index], networks_of(ensemble))


def ensemble_of_one(member: Variables, weight: float) -> Variables:
    """Returns an ensemble that holds one network with the given weight."""
    stacked = jax.tree.map(lambda array: np.asarray(array)[None], member)
    return {**stacked, "member_weights": np.array([weight], np.float32)}


def ensemble_logits(objective: MemberLoss, ensemble: Variables, inputs: Arrays) -> jax.Array:
    """Returns the weighted sum of the members' logits: [rows, outputs]."""
    member_logits = partial(objective.logits, inputs=inputs)
    logits, _ = jax.lax.map(member_logits, networks_of(ensemble), batch_size=_MEMBERS_AT_A_TIME)
    return (ensemble["member_weights"][:, None, None] * logits).sum(axis=0)


class _Boosting(NamedTuple):
    """What a checkpoint holds after each member."""

    members: Variables  # the ensemble so far
    cached_logits: list[np.ndarray]  # its logits on the training rows, and any validation rows
    best: BestScore = BestScore()  # the best size so far


def boost(
    objective: MemberLoss, config: Config, problem: Problem, seed: int, tracker: Tracker
) -> Variables:
    """Fits an ELCN: each member trains on top of the earlier ones' logits, and is then shrunk.

    Args:
        objective: The loss of one member.
        config: The settings.
        problem: The encoded rows. Member k starts from member k of `problem.init_from`, if any.
        seed: The seed from which each member's is derived.
        tracker: Gets a record after each member, with what the network sowed in its last epoch.

    Returns:
        The ensemble, cut to the size that scored best on the validation rows.
    """
    parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
    empty = _first_members(ensemble_of_one(objective.initial_variables(seed), 1.0), 0)
    zeros = [np.zeros((len(rows.targets), problem.task.n_outputs), np.float32) for rows in parts]
    state = tracker.begin(_Boosting(empty, zeros), config.n_members, "member")
    seeds = np.random.SeedSequence(seed).generate_state(config.n_members).tolist()

    for index in range(count_members(state.members), config.n_members):
        size, member_seed = index + 1, seeds[index]
        member_problem = _member_problem(problem, config, index, state.cached_logits)
        variables, member_tracker = objective.initial_variables(member_seed), tracker.part()
        trained = train(objective, variables, member_problem, config, member_seed, member_tracker)
        # The first member of a regression is not shrunk, since it must find the targets' scale.
        is_shrunk = index > 0 or problem.task.gives_probabilities
        member = ensemble_of_one(trained, config.shrinkage if is_shrunk else 1.0)

        cached_logits, scores = [], []
        for rows, base in zip(parts, state.cached_logits, strict=True):
            logits = base + objective.over_rows(ensemble_logits, member, rows.inputs)
            cached_logits.append(logits)
            scores.append(problem.score(np.asarray(problem.task.outputs(logits)), rows))
        record, best = {"member": size, "train_loss": scores[0]["loss"]}, state.best
        record |= sown_values(member_tracker.history[-1])
        if problem.validation is not None:
            record |= validation_record(scores[1])
            if size.bit_count() == 1 or size == config.n_members:  # the paper tries powers of two
                best = best.after(size, scores[1], config)
        members = jax.tree.map(lambda *pair: np.concatenate(pair), state.members, member)
        state = _Boosting(members, cached_logits, best)
        tracker.record(record, state, last=size == config.n_members)
        if tracker.wants_to_stop:
            if problem.validation is not None:  # the last size is always tried
                state = state._replace(best=best.after(size, scores[1], config))
            break

    return _first_members(state.members, state.best.step or config.n_members)


def _member_problem(
    problem: Problem, config: Config, index: int, cached_logits: list[np.ndarray]
) -> Problem:
    """Returns what one member trains on: the rows, with the earlier members' logits as "base"."""

    def with_base(rows: Rows, base: np.ndarray) -> Rows:
        return rows._replace(inputs={**rows.inputs, "base": base})

    validation = None  # it is scored after each epoch only if that decides something
    if problem.validation is not None and (config.keeps_best or config.schedule == "plateau"):
        validation = with_base(problem.validation, cached_logits[1])
    return dataclasses.replace(
        problem,
        train=with_base(problem.train, cached_logits[0]),
        validation=validation,
        init_from=member_of(problem.init_from, index),
    )


def _first_members(ensemble: Variables, count: int) -> Variables:
    return jax.tree.map(lambda array: array[:count], ensemble)
