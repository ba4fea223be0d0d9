"""Tree alternating optimisation (Carreira-Perpiñán and Tavallali, 2018).

It keeps the shape of a CART tree. In turn, each leaf is refitted to its rows, and each node learns
to send its rows to whichever child does better by them. No step raises the training error.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from tabtree._utils.settings import Count, Positive, settings
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.models.baselines.shared import oblique_trees as shared
from tabtree.models.baselines.shared.configs import SteplessConfig
from tabtree.models.baselines.shared.outputs import Table, fit_outputs
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@settings
class Config(SteplessConfig):
    """Holds TAO's settings.

    Attributes:
        max_depth: The greatest depth of the CART tree that it starts from.
        n_passes: The greatest number of passes over the nodes. It stops after one that changes
            none.
        c: The C of each node's L1-regularised SVM. A lower one gives sparser nodes.
        balance_classes: Whether all classes weigh the same while the nodes are fitted, which is not
            in the paper. Where one class is rare, the fewest errors can leave no ranking of the
            rows.
    """

    max_depth: Count = 6
    n_passes: Count = 14
    c: Positive = 1.0
    balance_classes: bool = False

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"max_depth": "2..12", "c": "log:0.01..100"}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Grows and optimises a tree for each label, and returns their arrays."""

    def fit_one(task: Task, train: Table, validation: Table | None) -> Variables:
        def on_one_column(table: Table) -> shared.Plane | None:
            stump = shared.best_stump(task, table, seed)
            return None if stump is None else stump[1]

        unbalanced = train
        if config.balance_classes and task.gives_probabilities:
            train = _balanced(train)
        tree = shared.grow(task, train, config.max_depth, on_one_column)
        svm = LinearSVC(penalty="l1", C=config.c, tol=1e-2, random_state=seed)
        for _ in range(config.n_passes):
            # Children before parents, so a node's rows are still those that it had at the start.
            nodes = reversed(tree.rows_at(train.features).items())
            changes = [_refit(tree, n, task, train.take(rows), svm) for n, rows in nodes]
            if not any(changes):
                break
        for node, rows in tree.rows_at(train.features).items():
            tree.values[node] = shared.leaf_value(task, unbalanced.take(rows))
        return tree._asdict()

    return fit_outputs(fit_one, problem, as_matrix)


predict = shared.predict_tree


def _balanced(table: Table) -> Table:
    weights = np.ones(len(table.targets)) if table.weights is None else table.weights
    weights = weights / np.maximum(np.bincount(table.targets, weights), 1e-12)[table.targets]
    return table._replace(weights=weights / weights.mean())


def _refit(tree: shared.Tree, node: int, task: Task, table: Table, svm: LinearSVC) -> bool:
    """Refits one node to its rows, in place, and returns whether its test changed."""
    if tree.children[node, 0] < 0:
        tree.values[node] = shared.leaf_value(task, table)
        return False
    left, right = (
        _errors(task, tree.predict(table.features, n), table) for n in tree.children[node]
    )
    gains = left - right  # of going right. Rows without one do not care.
    if not gains.min() < 0 < gains.max():
        return False
    care_set = np.flatnonzero(gains)
    features, gains = table.features[care_set], gains[care_set]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # checked below
        svm.fit(features, gains > 0, np.abs(gains) / np.abs(gains).mean())
    if gains @ svm.predict(features) <= gains @ tree.goes_right(features, node):
        return False
    tree.weights[node], tree.biases[node] = svm.coef_[0], svm.intercept_[0]
    return True


def _errors(task: Task, outputs: np.ndarray, table: Table) -> np.ndarray:
    if task.gives_probabilities:
        errors = (outputs.argmax(axis=1) != table.targets).astype(float)
    else:
        errors = (outputs[:, 0] - table.targets) ** 2
    return errors if table.weights is None else errors * table.weights
