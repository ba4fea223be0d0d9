"""A bag: several models of one kind, which each hold out a fold of the rows.

Each stops early on its own fold, and their outputs are averaged. Every row has then been predicted
by a model that did not train on it, which is what a calibration needs.

The variables are {"bags": {"0": the first model's, "1": ...}}.
"""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np

from tabtree.core.bag_tracker import BagTracker
from tabtree.core.contract import Fitted, Model
from tabtree.data import holdout
from tabtree.data.examples import Examples
from tabtree.data.holdout import Fold
from tabtree.errors import InputError
from tabtree.training.batches import length_of
from tabtree.training.config import ModelConfig, TrainConfig
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.stacking import threads
from tabtree.training.stacking.stacked_fits import in_step
from tabtree.training.tracking import Tracker

MIN_VALIDATION_ROWS = 3  # rows in each fold. With fewer, all rows train and are watched.
_LATEST = 1 / 3  # of rows in time, the part that the folds share out


def is_bag(config: ModelConfig) -> bool:
    return isinstance(config, TrainConfig) and config.n_bags > 1


def members_of(fitted: Fitted[Any]) -> list[Fitted[Any]]:
    if not is_bag(fitted.config):
        return [fitted]
    config, own = _alone(fitted.config), fitted.variables["bags"]
    return [
        dataclasses.replace(fitted, config=config, variables=own[str(n)]) for n in range(len(own))
    ]


def joined(members: list[Variables]) -> Variables:
    return {"bags": {str(number): own for number, own in enumerate(members)}}


def cuts_of(examples: Examples, n_bags: int, stratify: bool, seed: int) -> list[Fold]:
    n_rows = len(examples.targets)
    if examples.groups is not None:  # with few groups, several models hold out the same one
        n_folds = min(n_bags, max(len(np.unique(examples.groups)), 2))
        return (holdout.folds(examples, n_folds, stratify, seed) * n_bags)[:n_bags]
    if n_rows > n_bags + 1:
        cuts = holdout.folds(examples, n_bags, stratify, seed, _LATEST)
        if examples.order is not None or min(len(held) for _, held in cuts) >= MIN_VALIDATION_ROWS:
            return cuts
    return [(np.arange(n_rows), np.arange(0))] * n_bags


def fit(
    model: Model,
    fit_one: Callable[..., Variables],
    config: Any,
    problem: Problem,
    cuts: list[Fold],
    seed: int,
    tracker: Tracker,
) -> tuple[Variables, Rows | None]:
    """The variables; and the held-out rows, with their outputs in the place of their inputs."""
    config, whole = _alone(config), problem.train
    seeds = np.random.SeedSequence(seed).generate_state(len(cuts)).tolist()
    survey = getattr(model, "shared_by_bag", None)  # gives further keywords for each `fit`
    shared = survey(config, problem, seed) if survey else {}

    def member(cut: Fold, seed: int, tracker: Tracker) -> tuple[Variables, Rows | None]:
        train, held = (_take(whole, rows) if len(rows) else None for rows in cut)
        if train is None or (train.weights is not None and not train.weights.any()):
            raise InputError("A model of the bag has no rows to train on. Lower 'n_bags'.")
        own = dataclasses.replace(
            problem, train=train, validation=problem.validation or held or train
        )
        variables = fit_one(config, own, seed, tracker, **shared)
        fitted = Fitted(config, problem.task, problem.layout, variables)
        return variables, held and held._replace(inputs=model.predict(fitted, held.inputs))

    following = BagTracker(tracker, len(cuts))
    members, held = zip(
        *in_step(
            [partial(member, *own) for own in zip(cuts, seeds, following.members, strict=True)]
        ),
        strict=True,
    )
    return joined(list(members)), held[0] and jax.tree.map(lambda *own: np.concatenate(own), *held)


def predict(model: Model, fitted: Fitted[Any], inputs: Any) -> np.ndarray:
    if not is_bag(fitted.config):
        return model.predict(fitted, inputs)
    members, of_member = members_of(fitted), lambda own: model.predict(own, inputs)
    if threads.suit_the_devices() and not fitted.config.takes_graphs and length_of(inputs) > 1024:
        with ThreadPoolExecutor(threads.n_cores()) as pool:
            outputs = list(pool.map(of_member, members))
    else:
        outputs = list(map(of_member, members))
    return np.mean(outputs, axis=0)


def _alone(config: Any) -> Any:
    return dataclasses.replace(config, n_bags=1, calibrate=False)


def _take(rows: Rows, places: np.ndarray) -> Rows:
    return jax.tree.map(lambda leaf: leaf[places], rows)
