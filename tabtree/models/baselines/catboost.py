"""Baseline: CatBoost."""

import tempfile
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Layout
from tabtree.errors import InputError, import_optional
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
_NAMES = {"n_rounds": "iterations", "l2": "l2_leaf_reg", "feature_share": "rsm"}
# They differ between equal fits, and a file should not.
_VOLATILE_NOTES = ("model_guid", "train_finish_time", "training")


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    catboost = _library()

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        is_regression = not task.gives_probabilities
        model = (catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier)(
            **config.library_options(_NAMES),
            early_stopping_rounds=config.patience,
            random_seed=seed,
            thread_count=joblib.cpu_count(),  # its own count ignores the cores that we were given
            verbose=False,
            allow_writing_files=False,
        )
        watched = None if validation is None else _pool(problem.layout, *validation)
        try:
            model.fit(_pool(problem.layout, *train), eval_set=watched)
        except catboost.CatBoostError as error:
            raise InputError(f"CatBoost could not be fitted: {error}") from error
        for note in set(_VOLATILE_NOTES) & set(model.get_metadata().keys()):
            del model.get_metadata()[note]
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(path := f"{folder}/model.cbm")
            return stored(Path(path).read_bytes())

    return fit_boosters(fit_one, config, problem)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    rows = _pool(fitted.layout, with_codes(inputs, fitted.layout))
    kind = "Probability" if fitted.task.gives_probabilities else "RawFormulaVal"

    def predict_one(one: Variables) -> np.ndarray:
        model = _library().CatBoost().load_model(blob=one["booster"].tobytes())
        return model.predict(rows, prediction_type=kind)

    return predict_outputs(predict_one, fitted)


def _pool(layout: Layout, features: Any, targets: Any = None, weights: Any = None) -> Any:
    if places := category_places(layout):
        features = pd.DataFrame(features).astype(dict.fromkeys(places, int))
    elif scipy.sparse.issparse(features):
        features = scipy.sparse.csr_matrix(features)
    return _library().Pool(features, targets, cat_features=places, weight=weights)


def _library() -> Any:
    return import_optional("catboost", "baselines", "This baseline")
