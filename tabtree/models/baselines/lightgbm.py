"""LightGBM, through its library."""

from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pydantic
import scipy.sparse

from tabtree._utils.settings import settings
from tabtree.core.contract import Fitted
from tabtree.data.encoding.design_matrix import Matrix
from tabtree.data.encoding.layout import Arrays
from tabtree.errors import import_optional
from tabtree.models.baselines.shared.boosters import (
    as_variables,
    categorical_columns,
    fit_boosters,
    with_codes,
    with_fixed_rounds,
)
from tabtree.models.baselines.shared.configs import BoosterConfig
from tabtree.models.baselines.shared.outputs import Table, predict_outputs
from tabtree.training.deadline import Deadline
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

if TYPE_CHECKING:
    from lightgbm import Booster, Dataset
    from lightgbm.callback import CallbackEnv

_LIBRARY_NAMES = {
    "n_rounds": "num_iterations",
    "l2": "lambda_l2",
    "feature_share": "feature_fraction",
}
# LightGBM's own defaults and limit.
DEFAULT_LEAVES, MIN_LEAF_ROWS, MAX_LEAVES = 31, 20, 2**17


@settings
class Config(BoosterConfig):
    """Holds LightGBM's settings.

    Attributes:
        max_leaves: The greatest number of leaves in a tree. None takes the library's 31, unless
            `max_depth` is given: the depth alone then limits the tree.
    """

    max_leaves: Annotated[int, pydantic.Field(ge=2, le=MAX_LEAVES)] | None = None

    def leaf_limit(self, n_rows: int) -> int:
        """Returns LightGBM's `num_leaves` for this many training rows."""
        if self.max_leaves is not None:
            return self.max_leaves
        if self.max_depth is None:
            return DEFAULT_LEAVES
        # LightGBM reserves a histogram for every leaf, even those that the rows could never fill.
        fillable = min(2**self.max_depth, n_rows // MIN_LEAF_ROWS, MAX_LEAVES)
        return max(fillable, DEFAULT_LEAVES)


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits a booster for each label, and returns each as the bytes that the library saves."""
    lightgbm = _library()
    deadlines = tracker.deadline.equal_parts(problem.task.n_labels)

    def dataset(table: Table) -> "Dataset":
        return lightgbm.Dataset(
            _accepted(table.features),
            table.targets,
            weight=table.weights,
            categorical_feature=categorical_columns(problem.layout),
        )

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        options = config.library_options(_LIBRARY_NAMES) | {
            "objective": "binary" if task.gives_probabilities else "regression",
            "num_leaves": config.leaf_limit(len(train.targets)),
            "early_stopping": config.patience or 0,
            "seed": seed % 2**31,
            "verbosity": -1,
            "deterministic": True,
            # Left to itself, it picks a histogram layout by timing, which changes the rounding.
            "force_col_wise": True,
        }
        if task.n_outputs > 2:
            options |= {"objective": "multiclass", "num_class": task.n_outputs}
        booster = lightgbm.train(
            options,
            dataset(train),
            valid_sets=None if validation is None else [dataset(validation)],
            callbacks=[partial(_stop_in_time, next(deadlines))],
        )
        return as_variables(booster.model_to_string().encode())

    return fit_boosters(fit_one, config, problem)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    rows = _accepted(with_codes(inputs, fitted.layout))
    return predict_outputs(lambda arrays: np.asarray(_load(arrays).predict(rows)), fitted)


def config_for_refit(config: Config, variables: Variables) -> Config:
    """Returns the settings that train as many rounds as early stopping kept, without it."""
    rounds = [_load(arrays).current_iteration() for arrays in variables.values()]
    return with_fixed_rounds(config, rounds)


def _stop_in_time(deadline: Deadline, progress: "CallbackEnv") -> None:
    if not deadline.allows_another_step():
        scores = progress.evaluation_result_list or []
        raise _library().EarlyStopException(progress.iteration, scores)


def _load(arrays: Variables) -> "Booster":
    return _library().Booster(model_str=arrays["booster"].tobytes().decode())


def _accepted(features: Matrix) -> Matrix:
    """LightGBM takes scipy's sparse matrices, but not its sparse arrays."""
    return scipy.sparse.csr_matrix(features) if scipy.sparse.issparse(features) else features


def _library() -> ModuleType:
    return import_optional("lightgbm", "baselines", "This baseline")
