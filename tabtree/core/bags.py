"""A bag: several models of one kind, which each hold out a fold of the rows.

Each stops early on its own fold, and their outputs are averaged. Every row has then been predicted
by a model that did not train on it, which is what calibration needs. `cross_fitting.py` fits them.

The variables are {"bags": {"0": the first model's, "1": ...}}.
"""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tabtree.core.contract import ConfigT, Fitted, Model
from tabtree.data import holdout
from tabtree.data.encoding.layout import Encoded
from tabtree.data.examples import Examples
from tabtree.data.holdout import Fold
from tabtree.training.batches import length_of
from tabtree.training.config import ModelConfig, TrainConfig
from tabtree.training.problem import Variables
from tabtree.training.stacking import threads
from tabtree.training.stacking.jax_settings import JaxSettings

MIN_FOLD_ROWS = 3  # with fewer, every model trains on all rows and watches those
_LATEST_SHARE = 1 / 3  # of rows in time, the part that the folds share out
_MIN_ROWS_FOR_THREADS = 1025


def is_bag(config: ModelConfig) -> bool:
    """Returns whether the settings ask for a bag of several models."""
    return n_members(config) > 1


def n_members(config: ModelConfig) -> int:
    """Returns how many models the settings ask for."""
    return config.n_bags if isinstance(config, TrainConfig) else 1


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


def predict(model: Model, fitted: Fitted[Any], inputs: Encoded) -> np.ndarray:
    """Returns [rows, outputs]: the mean of a bag's outputs on encoded rows, or one model's."""
    if not is_bag(fitted.config):
        return model.predict(fitted, inputs)
    members = members_of(fitted)
    is_large = not fitted.config.takes_graphs and length_of(inputs) >= _MIN_ROWS_FOR_THREADS
    if not (is_large and threads.suit_the_devices()):
        return np.mean([model.predict(member, inputs) for member in members], axis=0)

    settings = JaxSettings.current()  # they belong to the caller's thread

    def predict_in_thread(member: Fitted[Any]) -> np.ndarray:
        with settings.applied():
            return model.predict(member, inputs)

    with ThreadPoolExecutor(threads.n_cores()) as pool:
        outputs = list(pool.map(predict_in_thread, members))
    return np.mean(outputs, axis=0)
