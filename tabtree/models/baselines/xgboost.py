"""Baseline: XGBoost."""

from typing import Any

import numpy as np

from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Layout
from tabtree.errors import import_optional
from tabtree.models.baselines.shared.boosters import fit_boosters, stored, with_codes
from tabtree.models.baselines.shared.configs import BoosterConfig
from tabtree.models.baselines.shared.outputs import Table, predict_outputs
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

Config = BoosterConfig
_NAMES = {"n_rounds": "n_estimators", "l2": "reg_lambda", "feature_share": "colsample_bytree"}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    xgboost = _library()

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        kind = xgboost.XGBClassifier if task.gives_probabilities else xgboost.XGBRegressor
        model = kind(
            **config.library_options(_NAMES),
            **_columns(problem.layout),
            early_stopping_rounds=config.patience,
            random_state=seed,
        )
        watched = {}
        if validation is not None:
            watched = {"eval_set": [validation[:2]], "sample_weight_eval_set": [validation.weights]}
        model.fit(*train[:2], sample_weight=train.weights, verbose=False, **watched)
        booster = model.get_booster()
        return stored((booster[: model.best_iteration + 1] if watched else booster).save_raw("ubj"))

    return fit_boosters(fit_one, config, problem)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    xgboost = _library()
    rows = xgboost.DMatrix(with_codes(inputs, fitted.layout), **_columns(fitted.layout))
    return predict_outputs(
        lambda one: xgboost.Booster(model_file=bytearray(one["booster"])).predict(rows), fitted
    )


def _columns(layout: Layout) -> dict[str, Any]:
    kinds = ["q"] * layout.n_numeric + ["c"] * len(layout.cardinalities)
    return {"feature_types": kinds, "enable_categorical": True}


def _library() -> Any:
    return import_optional("xgboost", "baselines", "This baseline")
