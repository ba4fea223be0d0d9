"""Gradient-boosted trees with exact splits, from scikit-learn."""

import dataclasses

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from tabtree._utils.settings import Count, Share, settings
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.models.baselines.shared.outputs import Table, fit_outputs
from tabtree.models.baselines.shared.tree_arrays import as_arrays, predict_boosted, with_base
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.scoring.metrics import as_cost
from tabtree.training.stopping import require_validation
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@settings
class Config(ModelConfig):
    """Holds the settings of scikit-learn's exact boosting.

    Attributes:
        n_rounds: The number of boosting rounds. `restore_best` keeps all of them or a power of two
            from 8, as the LCN paper does.
        learning_rate: The factor by which each tree is shrunk.
        max_depth: The greatest depth of a tree.
    """

    n_rounds: Count = 100
    learning_rate: Share = 0.1
    max_depth: Count = 3

    def __post_init__(self) -> None:
        if self.patience is not None:
            raise ValueError("This baseline has no 'patience'. Use 'restore_best'.")

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"n_rounds": "log:30..500", "learning_rate": "log:0.01..0.3", "max_depth": "2..6"}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits a booster for each label, and returns their trees as arrays."""
    if config.restore_best:
        require_validation(problem, "Keeping the best round ('restore_best')")
    deadlines = tracker.deadline.equal_parts(problem.task.n_labels)

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        is_regression, deadline = not task.gives_probabilities, next(deadlines)
        booster = (GradientBoostingRegressor if is_regression else GradientBoostingClassifier)(
            n_estimators=config.n_rounds,
            learning_rate=config.learning_rate,
            max_depth=config.max_depth,
            random_state=seed,
        ).fit(*train, monitor=lambda *_: not deadline.allows_another_step())
        rounds, first_row = booster.estimators_, train.features[:1]  # rounds: [rounds, groups]

        def arrays(n_rounds: int) -> Variables:
            return as_arrays(rounds[:n_rounds].ravel(), config.learning_rate)

        base = with_base(arrays(len(rounds)), booster, first_row)["base"]
        n_kept = len(rounds)
        if config.restore_best and validation is not None:
            n_kept = _best_size(
                booster, dataclasses.replace(problem, task=task), validation, config
            )
        return {**arrays(n_kept), "base": base}

    return fit_outputs(fit_one, problem, as_matrix)


predict = predict_boosted


def _best_size(booster: BaseEstimator, problem: Problem, validation: Table, config: Config) -> int:
    """Returns the number of rounds that scores best on the validation rows."""
    (features, targets, weights), n_rounds = validation, len(booster.estimators_)
    if not problem.task.gives_probabilities:
        stages = (values[:, None] for values in booster.staged_predict(features))
        targets = targets[:, None]
    else:
        stages = booster.staged_predict_proba(features)
    by_size = {
        size: problem.score(outputs, Rows(None, targets, weights))
        for size, outputs in enumerate(stages, start=1)
        if (size >= 8 and size.bit_count() == 1) or size == n_rounds
    }
    # One label of many may have a single class among the validation rows, and so no AUC.
    is_undefined = config.monitor not in by_size[n_rounds] and len(np.unique(targets)) == 1
    monitor = "loss" if is_undefined else config.monitor
    return min(by_size, key=lambda size: as_cost(by_size[size], monitor))
