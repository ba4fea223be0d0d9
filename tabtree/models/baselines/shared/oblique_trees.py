"""A tree whose nodes test w·x + b > 0, as arrays. HHCART and TAO both grow one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tabtree.core.contract import Fitted
from tabtree.data.encoding.design_matrix import Matrix, as_matrix
from tabtree.data.encoding.layout import Arrays
from tabtree.models.baselines.shared.outputs import Table, predict_outputs
from tabtree.training.tasks import Task

Plane = tuple[np.ndarray, float]  # w and b


class Tree(NamedTuple):
    """Holds an oblique tree, in which each node comes after its parent.

    Attributes:
        weights: Each node's w, [nodes, features].
        biases: Each node's b, [nodes].
        children: The next node if the test fails and if it holds, [nodes, 2]. A leaf has −1.
        values: Each node's class shares or mean target, [nodes, outputs].
    """

    weights: np.ndarray
    biases: np.ndarray
    children: np.ndarray
    values: np.ndarray

    def goes_right(self, features: Matrix, node: int) -> np.ndarray:
        """Returns whether each row passes this node's test."""
        return features @ self.weights[node] + self.biases[node] > 0

    def rows_at(self, features: Matrix, start: int = 0) -> dict[int, np.ndarray]:
        """Returns the numbers of the rows that reach each node from `start`, parents first.

        A node that no row reaches is left out.
        """
        rows_by_node, queue = {start: np.arange(features.shape[0])}, [start]
        for node in queue:
            left, right = self.children[node]
            if left < 0:
                continue
            rows = rows_by_node[node]
            is_right = self.goes_right(features[rows], node)
            for child, child_rows in ((left, rows[~is_right]), (right, rows[is_right])):
                if len(child_rows):
                    rows_by_node[child] = child_rows
                    queue.append(child)
        return rows_by_node

    def predict(self, features: Matrix, start: int = 0) -> np.ndarray:
        """Returns the values of the leaves that the rows reach from `start`, [rows, outputs]."""
        outputs = np.zeros((features.shape[0], self.values.shape[1]))
        for node, rows in self.rows_at(features, start).items():  # a leaf overwrites its ancestors
            outputs[rows] = self.values[node]
        return outputs


def leaf_value(task: Task, table: Table) -> np.ndarray:
    """Returns the rows' weighted class shares or mean target, [outputs]."""
    return np.atleast_1d(np.average(task.as_columns(table.targets), 0, table.weights))


def grow(task: Task, train: Table, max_depth: int, split: Callable[[Table], Plane | None]) -> Tree:
    """Grows a tree from the top, until each leaf is pure, is `max_depth` deep or has no split.

    Args:
        task: The task of one output.
        train: The training rows.
        max_depth: The greatest depth of a leaf.
        split: Gives the test for a node's rows, or None if it finds none.
    """
    queue, nodes = [(np.arange(len(train.targets)), 0)], []
    for rows, depth in queue:
        table = train.take(rows)
        plane = split(table) if depth < max_depth and np.ptp(table.targets) else None
        weights, bias = plane or (np.zeros(table.features.shape[1]), 0.0)
        is_right, children = table.features @ weights + bias > 0, (-1, -1)
        if 0 < is_right.sum() < len(rows):
            children = len(queue), len(queue) + 1
            queue += [(rows[~is_right], depth + 1), (rows[is_right], depth + 1)]
        nodes.append((weights, bias, children, leaf_value(task, table)))
    return Tree(*map(np.array, zip(*nodes, strict=True)))


def best_stump(task: Task, table: Table, seed: int) -> tuple[float, Plane] | None:
    """Returns the impurity left by the best split on one column, and that split, if any."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    estimator = DecisionTreeClassifier if task.gives_probabilities else DecisionTreeRegressor
    stump = estimator(max_depth=1, random_state=seed).fit(*table).tree_
    if stump.node_count == 1:
        return None
    axis = (np.arange(stump.n_features) == stump.feature[0]).astype(float)
    return stump.impurity[1:] @ stump.weighted_n_node_samples[1:], (axis, -stump.threshold[0])


def predict_tree(fitted: Fitted[Any], inputs: Arrays) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    features = as_matrix(inputs, fitted.layout)
    return predict_outputs(lambda arrays: Tree(**arrays).predict(features), fitted)
