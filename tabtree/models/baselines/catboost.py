"""CatBoost, through its library."""

import dataclasses
import math
import tempfile
from pathlib import Path
from statistics import fmean
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING

import joblib
import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.core.contract import Fitted
from tabtree.data.encoding.design_matrix import Matrix
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.errors import InputError, import_optional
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
    from catboost import CatBoost, Pool

Config = BoosterConfig
_LIBRARY_NAMES = {"n_rounds": "iterations", "l2": "l2_leaf_reg", "feature_share": "rsm"}
# They differ between equal fits, and a file should not.
_VOLATILE_NOTES = ("model_guid", "train_finish_time", "training")


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits a booster for each label, and returns each as the bytes that the library saves."""
    catboost = _library()
    deadlines = tracker.deadline.equal_parts(problem.task.n_labels)

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        is_regression = not task.gives_probabilities
        model = (catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier)(
            **config.library_options(_LIBRARY_NAMES),
            early_stopping_rounds=config.patience,
            random_seed=seed,
            thread_count=joblib.cpu_count(),  # its own count ignores the cores that we were given
            verbose=False,
            allow_writing_files=False,
        )
        eval_set = None if validation is None else _pool(problem.layout, *validation)
        callbacks = _stopping_in_time(next(deadlines))
        try:
            model.fit(_pool(problem.layout, *train), eval_set=eval_set, callbacks=callbacks)
        except catboost.CatBoostError as error:
            raise InputError(f"CatBoost could not be fitted: {error}") from error
        for note in set(_VOLATILE_NOTES) & set(model.get_metadata().keys()):
            del model.get_metadata()[note]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.cbm")
            model.save_model(str(path))
            return as_variables(path.read_bytes())

    return fit_boosters(fit_one, config, problem)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    rows = _pool(fitted.layout, with_codes(inputs, fitted.layout))
    kind = "Probability" if fitted.task.gives_probabilities else "RawFormulaVal"
    return predict_outputs(lambda arrays: _load(arrays).predict(rows, prediction_type=kind), fitted)


def config_for_refit(config: Config, variables: Variables) -> Config:
    """Returns the settings that train as many rounds as early stopping kept, without it."""
    models = [_load(arrays) for arrays in variables.values()]
    # CatBoost chooses its learning rate from the number of rounds, so that choice is kept too.
    learning_rate = config.learning_rate or fmean(model.learning_rate_ for model in models)
    config = dataclasses.replace(config, learning_rate=learning_rate)
    return with_fixed_rounds(config, [model.tree_count_ for model in models])


def _stopping_in_time(deadline: Deadline) -> list[SimpleNamespace] | None:
    """Returns CatBoost's `callbacks`: one that ends the fit in time, if there is a limit."""
    if math.isinf(deadline.seconds_left):
        return None
    return [SimpleNamespace(after_iteration=lambda _: deadline.allows_another_step())]


def _load(arrays: Variables) -> "CatBoost":
    return _library().CatBoost().load_model(blob=arrays["booster"].tobytes())


def _pool(
    layout: Layout,
    features: Matrix,
    targets: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> "Pool":
    columns = categorical_columns(layout)
    if columns:
        features = pd.DataFrame(features).astype(dict.fromkeys(columns, int))
    elif scipy.sparse.issparse(features):
        features = scipy.sparse.csr_matrix(features)
    return _library().Pool(features, targets, cat_features=columns, weight=weights)


def _library() -> ModuleType:
    return import_optional("catboost", "baselines", "This baseline")
