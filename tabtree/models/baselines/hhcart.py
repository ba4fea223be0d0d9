"""HHCART (Wickramarachchi et al., 2016), in its form with dominant eigenvectors.

At each node and for each class, a Householder reflection turns the class's main direction d onto
the first axis. The best split on one axis, in any of these spaces or the plain one, is the node's.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.utils.extmath import randomized_svd

from tabtree._utils.settings import Count, settings
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.models.baselines.shared import oblique_trees as shared
from tabtree.models.baselines.shared.configs import SteplessConfig
from tabtree.models.baselines.shared.outputs import Table, as_dense, fit_outputs
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

_NEAR_AN_AXIS = 0.05  # the paper's τ


@settings
class Config(SteplessConfig):
    """Holds HHCART's settings.

    Attributes:
        max_depth: The greatest depth of the tree, which is not pruned.
    """

    max_depth: Count = 8

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"max_depth": "2..12"}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Grows a tree for each label, and returns their arrays."""

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        return shared.grow(task, train, config.max_depth, partial(_split, task, seed))._asdict()

    return fit_outputs(fit_one, problem, as_matrix)


predict = shared.predict_tree


def _split(task: Task, seed: int, table: Table) -> shared.Plane | None:
    features = as_dense(table.features)
    candidates = []
    for normal in (np.zeros(features.shape[1]), *_mirrors(task, features, table.targets, seed)):
        # H = I − 2·u·uᵀ, so x·H = x − 2(x·u)u, and an axis e there is the direction H·e here.
        reflected = features - 2 * np.outer(features @ normal, normal)
        stump = shared.best_stump(task, table._replace(features=reflected), seed)
        if stump is not None:
            impurity, (axis, bias) = stump
            candidates.append((impurity, (axis - 2 * (axis @ normal) * normal, bias)))
    if not candidates:
        return None
    _, plane = min(candidates, key=lambda candidate: candidate[0])
    return plane


def _mirrors(
    task: Task, features: np.ndarray, targets: np.ndarray, seed: int
) -> Iterator[np.ndarray]:
    """Yields u = (e₁ − d) / |e₁ − d| for each class. In regression all rows are one class."""
    classes = targets if task.gives_probabilities else np.zeros(len(targets))
    for label in np.unique(classes):
        rows = features[classes == label]
        if np.ptp(rows, axis=0).any():
            (direction,) = randomized_svd(rows - rows.mean(axis=0), 1, random_state=seed)[2]
            if 2 - 2 * np.abs(direction).max() > _NEAR_AN_AXIS**2:
                normal = (np.arange(len(direction)) == 0) - direction.astype(float)
                yield normal / np.linalg.norm(normal)
