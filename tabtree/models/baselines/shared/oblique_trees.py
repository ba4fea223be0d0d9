"""A tree whose nodes test w·x + b > 0, as arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tabtree.core.contract import Fitted
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.models.baselines.shared.outputs import Table, predict_outputs
from tabtree.training.tasks import Task

Plane = tuple[np.ndarray, float]  # w and b


class Tree(NamedTuple):
    """A node comes after its parent."""

    weights: np.ndarray  # [nodes, features]
    biases: np.ndarray  # [nodes]
    children: np.ndarray  # int [nodes, 2]: if the test fails, and if it holds; −1 at a leaf
    values: np.ndarray  # [nodes, outputs]: class shares, or the mean

    def goes_right(self, features: Any, node: int) -> np.ndarray:
        return features @ self.weights[node] + self.biases[node] > 0

    def rows_at(self, features: Any, start: int = 0) -> dict[int, np.ndarray]:
        """For each node that some row reaches from `start`, those rows."""
        found, waiting = {start: np.arange(features.shape[0])}, [start]
        for node in waiting:
            if self.children[node, 0] >= 0:
                is_right = self.goes_right(features[found[node]], node)
                for child, own in zip(self.children[node], (~is_right, is_right), strict=True):
                    if own.any():
                        found[child] = found[node][own]
                        waiting.append(child)
        return found

    def predict(self, features: Any, start: int = 0) -> np.ndarray:
        outputs = np.zeros((features.shape[0], self.values.shape[1]))
        for node, rows in self.rows_at(features, start).items():  # a leaf has the last word
            outputs[rows] = self.values[node]
        return outputs


def taken(table: Table, rows: np.ndarray) -> Table:
    return Table(*(None if own is None else own[rows] for own in table))  # type: ignore[arg-type]


def leaf_value(task: Task, table: Table) -> np.ndarray:
    return np.atleast_1d(np.average(task.as_columns(table.targets), 0, table.weights))


def grow(task: Task, train: Table, max_depth: int, split: Callable[[Table], Plane | None]) -> Tree:
    """From the top, until a node is pure, is `max_depth` deep, or has no `split`."""
    waiting, nodes = [(np.arange(len(train.targets)), 0)], []
    for rows, depth in waiting:
        own = taken(train, rows)
        plane = split(own) if depth < max_depth and np.ptp(own.targets) else None
        weights, bias = plane or (np.zeros(own.features.shape[1]), 0.0)
        is_right, children = own.features @ weights + bias > 0, (-1, -1)
        if 0 < is_right.sum() < len(rows):
            children = len(waiting), len(waiting) + 1
            waiting += [(rows[~is_right], depth + 1), (rows[is_right], depth + 1)]
        nodes.append((weights, bias, children, leaf_value(task, own)))
    return Tree(*map(np.array, zip(*nodes, strict=True)))


def best_stump(task: Task, table: Table, seed: int) -> tuple[float, Plane] | None:
    """The impurity that the best split on one column leaves, and that split."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeClassifier if task.gives_probabilities else DecisionTreeRegressor
    stump = kind(max_depth=1, random_state=seed).fit(*table).tree_
    if stump.node_count == 1:
        return None
    axis = (np.arange(stump.n_features) == stump.feature[0]).astype(float)
    return stump.impurity[1:] @ stump.weighted_n_node_samples[1:], (axis, -stump.threshold[0])


def predict_tree(fitted: Fitted[Any], inputs: Any) -> np.ndarray:
    features = as_matrix(inputs, fitted.layout)
    return predict_outputs(lambda arrays: Tree(**arrays).predict(features), fitted)
