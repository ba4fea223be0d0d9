"""Gradient-boosted trees on histograms, from scikit-learn."""

import math

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from tabtree._utils.settings import Count, NonNegative, Share, settings
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.models.baselines.shared.configs import SteplessConfig
from tabtree.models.baselines.shared.outputs import Table, as_dense, fit_outputs
from tabtree.models.baselines.shared.tree_arrays import (
    Nodes,
    join_trees,
    predict_boosted,
    with_base,
)
from tabtree.training.deadline import Deadline
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

_ROUNDS_AT_A_TIME = 10


@settings
class Config(SteplessConfig):
    """Holds the settings of scikit-learn's boosting on histograms.

    Attributes:
        n_rounds: The greatest number of boosting rounds. On more than 10,000 rows, scikit-learn
            holds out a tenth of them and may stop earlier.
        learning_rate: The factor by which each tree is shrunk.
        max_leaves: The greatest number of leaves in a tree.
        min_leaf_size: The least number of training rows in a leaf.
        max_depth: The greatest depth of a tree. None sets no limit.
        l2: The strength of the L2 penalty on the leaves' values.
    """

    n_rounds: Count = 100
    learning_rate: Share = 0.1
    max_leaves: Count = 31
    min_leaf_size: Count = 20
    max_depth: Count | None = None
    l2: NonNegative = 0.0

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        sizes = {"n_rounds": "log:50..1000", "max_leaves": "log:8..128"}
        return sizes | {"min_leaf_size": "log:5..100", "learning_rate": "log:0.01..0.3"}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits a booster for each label, and returns their trees as arrays."""
    deadlines = tracker.deadline.equal_parts(problem.task.n_labels)

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        is_regression = not task.gives_probabilities
        estimator = (
            HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
        )
        booster = estimator(
            learning_rate=config.learning_rate,
            max_leaf_nodes=config.max_leaves,
            min_samples_leaf=config.min_leaf_size,
            max_depth=config.max_depth,
            l2_regularization=config.l2,
            random_state=seed,
        )
        _fit_in_time(booster, train, config.n_rounds, next(deadlines))
        # scikit-learn has no public view of these trees.
        trees = [_nodes(tree.nodes) for one_round in booster._predictors for tree in one_round]
        return with_base(join_trees(trees), booster, train.features[:1])

    return fit_outputs(fit_one, problem, _dense_matrix)


predict = predict_boosted


def _fit_in_time(booster: BaseEstimator, train: Table, n_rounds: int, deadline: Deadline) -> None:
    """scikit-learn calls nothing between rounds, so under a time limit it fits a few at a time."""
    step = n_rounds if math.isinf(deadline.seconds_left) else _ROUNDS_AT_A_TIME
    for size in [*range(step, n_rounds, step), n_rounds]:
        booster.set_params(max_iter=size, warm_start=size > step).fit(*train)
        if booster.n_iter_ < size or size == n_rounds or not deadline.allows_another_step():
            return


def _nodes(nodes: np.ndarray) -> Nodes:
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
    test = nodes["feature_idx"], nodes["num_threshold"]
    return Nodes(*test, left, nodes["right"].astype(int), nodes["value"][:, None])


def _dense_matrix(inputs: Arrays, layout: Layout) -> np.ndarray:
    return as_dense(as_matrix(inputs, layout))
