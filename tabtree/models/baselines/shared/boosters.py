"""What XGBoost, LightGBM and CatBoost have in common. Each is saved in its own portable format."""

import dataclasses
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tabtree.data.encoding.design_matrix import Matrix, as_matrix
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.models.baselines.shared.configs import BoosterConfig
from tabtree.models.baselines.shared.outputs import FitOne, fit_outputs
from tabtree.training.problem import Problem, Variables
from tabtree.training.stopping import require_validation

ConfigT = TypeVar("ConfigT", bound=BoosterConfig)


def fit_boosters(fit_one: FitOne, config: BoosterConfig, problem: Problem) -> Variables:
    """Fits a booster for each label. `fit_one` gets validation rows only if it is to stop early."""
    if config.patience is None:
        problem = dataclasses.replace(problem, validation=None)
    else:
        require_validation(problem, "Stopping early ('patience')")
    return fit_outputs(fit_one, problem, with_codes)


def with_fixed_rounds(config: ConfigT, rounds_by_label: Sequence[int]) -> ConfigT:
    """Returns the settings without early stopping, and with the mean of the rounds that it kept."""
    n_rounds = max(round(sum(rounds_by_label) / len(rounds_by_label)), 1)
    return dataclasses.replace(config, patience=None, n_rounds=n_rounds)


def with_codes(inputs: Arrays, layout: Layout) -> Matrix:
    """Returns the numeric columns and then the categories' codes, [rows, layout.n_columns].

    These libraries split categories themselves, so they need no one-hot columns.
    """
    if not layout.cardinalities:
        return as_matrix(inputs, layout)
    return np.hstack([inputs["numeric"], inputs["categorical"]], dtype=np.float32)


def categorical_columns(layout: Layout) -> list[int]:
    """Returns the numbers of the columns of `with_codes` that hold codes."""
    return list(range(layout.n_numeric, layout.n_columns))


def as_variables(content: bytes | bytearray) -> Variables:
    """Returns a library's saved model as an array that the model file can hold."""
    return {"booster": np.frombuffer(content, np.uint8)}
