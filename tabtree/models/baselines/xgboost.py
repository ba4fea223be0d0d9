"""XGBoost, through its library."""

from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.errors import import_optional
from tabtree.models.baselines.shared.boosters import (
    as_variables,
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
    from xgboost import Booster
    from xgboost.callback import TrainingCallback

Config = BoosterConfig
_LIBRARY_NAMES = {
    "n_rounds": "n_estimators",
    "l2": "reg_lambda",
    "feature_share": "colsample_bytree",
}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits a booster for each label, and returns each as the bytes that the library saves."""
    xgboost = _library()
    deadlines = tracker.deadline.equal_parts(problem.task.n_labels)

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        estimator = xgboost.XGBClassifier if task.gives_probabilities else xgboost.XGBRegressor
        model = estimator(
            **config.library_options(_LIBRARY_NAMES),
            **_column_options(problem.layout),
            early_stopping_rounds=config.patience,
            random_state=seed,
            callbacks=[_stopping_in_time(next(deadlines))],
        )
        eval_options = {}
        if validation is not None:
            eval_options = {
                "eval_set": [(validation.features, validation.targets)],
                "sample_weight_eval_set": [validation.weights],
            }
        features, targets, weights = train
        model.fit(features, targets, sample_weight=weights, verbose=False, **eval_options)
        booster = model.get_booster()
        if validation is not None:
            booster = booster[: model.best_iteration + 1]
        return as_variables(booster.save_raw("ubj"))

    return fit_boosters(fit_one, config, problem)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    rows = _library().DMatrix(with_codes(inputs, fitted.layout), **_column_options(fitted.layout))
    return predict_outputs(lambda arrays: _load(arrays).predict(rows), fitted)


def config_for_refit(config: Config, variables: Variables) -> Config:
    """Returns the settings that train as many rounds as early stopping kept, without it."""
    rounds = [_load(arrays).num_boosted_rounds() for arrays in variables.values()]
    return with_fixed_rounds(config, rounds)


def _stopping_in_time(deadline: Deadline) -> "TrainingCallback":
    class StopInTime(_library().callback.TrainingCallback):  # type: ignore[misc]
        def before_iteration(self, model: object, epoch: int, evals_log: object) -> bool:
            return epoch > 0 and not deadline.allows_another_step()

    return StopInTime()


def _load(arrays: Variables) -> "Booster":
    return _library().Booster(model_file=bytearray(arrays["booster"]))


def _column_options(layout: Layout) -> dict[str, Any]:
    kinds = ["q"] * layout.n_numeric + ["c"] * len(layout.cardinalities)
    return {"feature_types": kinds, "enable_categorical": True}


def _library() -> ModuleType:
    return import_optional("xgboost", "baselines", "This baseline")
