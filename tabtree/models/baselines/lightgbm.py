"""Baseline: LightGBM."""

from typing import Annotated, Any

import numpy as np
import pydantic
import scipy.sparse

from tabtree._utils.settings import settings
from tabtree.core.contract import Fitted
from tabtree.errors import import_optional
from tabtree.models.baselines.shared.boosters import (
    category_places,
    fit_boosters,
    stored,
    with_codes,
)
from tabtree.models.baselines.shared.configs import BoosterConfig
from tabtree.models.baselines.shared.outputs import Table, predict_outputs
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

_NAMES = {"n_rounds": "num_iterations", "l2": "lambda_l2", "feature_share": "feature_fraction"}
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
    lightgbm = _library()

    def dataset(table: Table) -> Any:
        return lightgbm.Dataset(
            _accepted(table.features),
            table.targets,
            weight=table.weights,
            categorical_feature=category_places(problem.layout),
        )

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        options = {"objective": "binary" if task.gives_probabilities else "regression"}
        options |= config.library_options(_NAMES)
        fixed = {"seed": seed % 2**31, "verbosity": -1, "deterministic": True}
        fixed["num_leaves"] = config.leaf_limit(len(train.targets))
        if task.n_outputs > 2:
            fixed |= {"num_class": task.n_outputs}
            options["objective"] = "multiclass"
        booster = lightgbm.train(
            # Left to itself, it picks a histogram layout by timing, which changes the rounding.
            {**options, **fixed, "force_col_wise": True, "early_stopping": config.patience or 0},
            dataset(train),
            valid_sets=None if validation is None else [dataset(validation)],
        )
        return stored(booster.model_to_string().encode())

    return fit_boosters(fit_one, config, problem)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    booster, rows = _library().Booster, _accepted(with_codes(inputs, fitted.layout))
    return predict_outputs(
        lambda one: booster(model_str=one["booster"].tobytes().decode()).predict(rows), fitted
    )


def _accepted(features: Any) -> Any:
    return scipy.sparse.csr_matrix(features) if scipy.sparse.issparse(features) else features


def _library() -> Any:
    return import_optional("lightgbm", "baselines", "This baseline")
