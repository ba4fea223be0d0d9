"""Baseline: LightGBM."""

from typing import Any

import numpy as np
import scipy.sparse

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

Config = BoosterConfig
_NAMES = {"n_rounds": "num_iterations", "l2": "lambda_l2", "feature_share": "feature_fraction"}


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
        options |= config.options(_NAMES)
        fixed = {"seed": seed % 2**31, "verbosity": -1, "deterministic": True}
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
