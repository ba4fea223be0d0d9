"""A bag: several models of one kind, which each hold out a fold of the rows.

Each stops early on its own fold, and their outputs are averaged. Every row has then been predicted
by a model that did not train on it, which is what calibration needs. `cross_fitting.py` fits them.

The variables are {"bags": {"0": the first model's, "1": ...}}.
"""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from tabtree.core.contract import ConfigT, Fitted, Model
from tabtree.core.forward import Predict, mean_of, on_all_cores
from tabtree.data import holdout
from tabtree.data.encoding.layout import Encoded
from tabtree.data.examples import Examples
from tabtree.data.holdout import Fold
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Variables

MIN_FOLD_ROWS = 3  # with fewer, every model trains on all rows and watches those
_LATEST_SHARE = 1 / 3  # of rows in time, the part that the folds share out


def is_bag(config: ModelConfig) -> bool:
    """Returns whether the settings ask for a bag of several models."""
    return n_members(config) > 1


def n_members(config: ModelConfig) -> int:
    """Returns how many models the settings ask for."""
    return getattr(config, "n_bags", 1)


def member_config(config: ConfigT) -> ConfigT:
    """Returns the settings of each model of a bag. Of no bag, they are `config` itself."""
    changes: dict[str, Any] = {"n_bags": 1, "calibrate": False}
    return dataclasses.replace(config, **changes) if is_bag(config) else config


def members_of(fitted: Fitted[ConfigT]) -> list[Fitted[ConfigT]]:
    """Returns the models of a bag. Of no bag, it returns that one model."""
    if not is_bag(fitted.config):
        return [fitted]
    config, by_number = member_config(fitted.config), fitted.variables["bags"]
    return [
        dataclasses.replace(fitted, config=config, variables=by_number[str(number)])
        for number in range(len(by_number))
    ]


def joined(members: list[Variables]) -> Variables:
    """Returns the variables of a bag, from those of its models."""
    return {"bags": {str(number): variables for number, variables in enumerate(members)}}


def folds_of(examples: Examples, n_bags: int, stratify: bool, seed: int) -> list[Fold]:
    """Returns the rows that each model of a bag trains on, and those that it holds out.

    Args:
        examples: The training rows, with any groups or order.
        n_bags: The number of models. With fewer groups, several models hold out the same one.
        stratify: Whether the targets are classes.
        seed: Decides the folds.
    """
    n_rows = len(examples.targets)
    if examples.groups is not None:
        n_folds = min(n_bags, max(len(np.unique(examples.groups)), 2))
        return (holdout.folds(examples, n_folds, stratify, seed) * n_bags)[:n_bags]
    if n_rows > n_bags + 1:
        folds = holdout.folds(examples, n_bags, stratify, seed, _LATEST_SHARE)
        if examples.order is not None or min(len(held) for _, held in folds) >= MIN_FOLD_ROWS:
            return folds
    return [(np.arange(n_rows), np.arange(0))] * n_bags


def predictor(model: Model, members: Sequence[Fitted[Any]]) -> Predict:
    """Returns a function from encoded rows to the mean of some models' outputs [rows, outputs].

    Args:
        model: The models' module. If it has a `bag_predictor(members)` or an `as_forward(fitted)`,
            what does not depend on the rows is done once. Otherwise its `predict` is called.
        members: What `members_of` gives: the models of a bag, or a single one.
    """
    if hasattr(model, "bag_predictor"):
        _make_read_only(members)
        return model.bag_predictor(members)
    if hasattr(model, "as_forward"):
        _make_read_only(members)
        return mean_of([model.as_forward(member) for member in members])
    if len(members) == 1:
        return partial(model.predict, members[0])

    def predict(inputs: Encoded) -> np.ndarray:
        return np.mean([model.predict(member, inputs) for member in members], axis=0)

    return predict if members[0].config.takes_graphs else partial(on_all_cores, predict)


def _make_read_only(members: Sequence[Fitted[Any]]) -> None:
    """Refuses later edits within the variables' arrays, which their copies would not follow."""
    for leaf in jax.tree.leaves([member.variables for member in members]):
        if isinstance(leaf, np.ndarray):
            leaf.flags.writeable = False
