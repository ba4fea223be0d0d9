"""scikit-learn's fitted trees as plain arrays, since a model file holds no pickle."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator

from tabtree.core.contract import Fitted
from tabtree.data.encoding.design_matrix import Matrix, as_matrix
from tabtree.data.encoding.layout import Arrays
from tabtree.models.baselines.shared.outputs import predict_outputs
from tabtree.training.problem import Variables

MAX_CHUNK_VALUES = 2**22  # in one array of a prediction


class Nodes(NamedTuple):
    """Holds one tree, in which a row goes left if its feature is at most the threshold.

    Attributes:
        feature: The feature that each node tests, [nodes].
        threshold: Each node's threshold, [nodes].
        left: Each node's left child, or −1 at a leaf, [nodes].
        right: Each node's right child, [nodes].
        values: Each node's prediction, [nodes, outputs].
    """

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray


def as_arrays(estimators: Sequence[BaseEstimator], weight: float) -> Variables:
    """Returns the arrays of scikit-learn's fitted trees, with their values times `weight`."""
    trees = []
    for tree in (estimator.tree_ for estimator in estimators):
        children = tree.children_left, tree.children_right
        trees.append(Nodes(tree.feature, tree.threshold, *children, weight * tree.value[:, 0]))
    return join_trees(trees)


def join_trees(trees: Sequence[Nodes]) -> Variables:
    """Returns the nodes of all trees in one set of arrays.

    A leaf's feature is −1, and in the place of its left child stands its row of "values".
    """
    counts = [len(tree.feature) for tree in trees]
    roots = np.cumsum(counts) - counts
    nodes = Nodes(*map(np.concatenate, zip(*trees, strict=True)))
    is_leaf, starts = nodes.left < 0, np.repeat(roots, counts)
    left = np.where(is_leaf, np.cumsum(is_leaf) - 1, nodes.left + starts)
    return {
        "roots": roots.astype(np.int32),
        "feature": np.where(is_leaf, -1, nodes.feature).astype(np.int32),
        "threshold": nodes.threshold,
        "children": np.column_stack([left, nodes.right + starts]).astype(np.int32),
        "values": nodes.values[is_leaf].astype(np.float32),
    }


def with_base(trees: Variables, booster: BaseEstimator, one_row: Matrix) -> Variables:
    """Adds a booster's starting score, which is what its trees leave unexplained of any row's."""
    total = np.ravel(getattr(booster, "decision_function", booster.predict)(one_row))
    return {**trees, "base": total - leaf_sums(trees, one_row, len(total))[0]}


def leaf_sums(trees: Variables, features: Matrix, n_groups: int = 1) -> np.ndarray:
    """Returns the sum of each row's leaves in each group of trees, [rows, groups × outputs].

    Tree t belongs to group t mod `n_groups`. A multiclass booster has a group for each class.
    """
    n_trees, width = len(trees["roots"]), trees["values"].shape[1]
    size = max(1, MAX_CHUNK_VALUES // max(features.shape[1], n_trees * width))
    sums = []
    for start in range(0, features.shape[0], size):
        rows = features[start : start + size]
        leaves = _leaves(trees, rows.toarray() if scipy.sparse.issparse(rows) else rows)
        values = trees["values"][leaves].reshape(len(leaves), -1, n_groups * width)
        sums.append(values.sum(axis=1, dtype=np.float64))
    return np.concatenate(sums)


def predict_mean(fitted: Fitted[Any], inputs: Arrays) -> np.ndarray:
    """Returns the prediction of trees whose leaves hold class shares or means, [rows, outputs]."""
    features = as_matrix(inputs, fitted.layout)
    return predict_outputs(lambda trees: leaf_sums(trees, features), fitted)


def predict_boosted(fitted: Fitted[Any], inputs: Arrays) -> np.ndarray:
    """Returns the prediction of boosted trees, whose sums are logits or values, [rows, outputs]."""
    features = as_matrix(inputs, fitted.layout)

    def predict_one(trees: Variables) -> np.ndarray:
        scores = trees["base"] + leaf_sums(trees, features, len(trees["base"]))
        if not fitted.task.gives_probabilities:
            return scores
        return expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)

    return predict_outputs(predict_one, fitted)


def _leaves(trees: Variables, rows: np.ndarray) -> np.ndarray:
    """Returns each row's leaf in each tree, [rows, trees]. All pairs of them descend together."""
    nodes = np.repeat(trees["roots"], len(rows))
    moving = np.flatnonzero(trees["feature"][nodes] >= 0)
    while len(moving):
        parents = nodes[moving]
        values = rows[moving % len(rows), trees["feature"][parents]]
        goes_right = values > trees["threshold"][parents]
        children = trees["children"][parents, goes_right.view(np.int8)]
        nodes[moving] = children
        moving = moving[trees["feature"][children] >= 0]
    return trees["children"][nodes, 0].reshape(-1, len(rows)).T
