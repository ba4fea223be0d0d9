"""scikit-learn's fitted trees as plain arrays, since a model file holds no pickle."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import expit, softmax

from tabtree.core.contract import Fitted
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.models.baselines.shared.outputs import predict_outputs
from tabtree.training.problem import Variables

_VALUES_AT_A_TIME = 2**22


class Nodes(NamedTuple):
    """One tree. A row goes left if its feature is at most the threshold."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray  # −1 at a leaf
    right: np.ndarray
    values: np.ndarray  # [nodes, outputs]


def as_arrays(estimators: Sequence[Any], weight: float) -> Variables:
    return joined(
        [
            Nodes(t.feature, t.threshold, t.children_left, t.children_right, weight * t.value[:, 0])
            for t in (estimator.tree_ for estimator in estimators)
        ]
    )


def joined(trees: Sequence[Nodes]) -> Variables:
    """All trees' nodes in a list. A leaf's feature is −1, and its left child its row of values."""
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


def with_base(trees: Variables, booster: Any, one_row: Any) -> Variables:
    """A booster's starting score is what all its trees leave unexplained of any row's."""
    total = np.ravel(getattr(booster, "decision_function", booster.predict)(one_row))
    return {**trees, "base": total - leaf_sums(trees, one_row, len(total))[0]}


def leaf_sums(trees: Variables, features: Any, n_groups: int = 1) -> np.ndarray:
    """[rows, groups × values]: the sum of a row's leaves, where tree t belongs to group t mod n."""
    n_trees, width = len(trees["roots"]), trees["values"].shape[1]
    size = max(1, _VALUES_AT_A_TIME // max(features.shape[1], n_trees * width))
    sums = []
    for start in range(0, features.shape[0], size):
        rows = features[start : start + size]
        leaves = _leaves(trees, rows.toarray() if scipy.sparse.issparse(rows) else rows)
        values = trees["values"][leaves].reshape(len(leaves), -1, n_groups * width)
        sums.append(values.sum(axis=1, dtype=np.float64))
    return np.concatenate(sums)


def predict_mean(fitted: Fitted[Any], inputs: Any) -> np.ndarray:
    """For trees whose leaves hold class shares or means."""
    features = as_matrix(inputs, fitted.layout)
    return predict_outputs(lambda trees: leaf_sums(trees, features), fitted)


def predict_boosted(fitted: Fitted[Any], inputs: Any) -> np.ndarray:
    features = as_matrix(inputs, fitted.layout)

    def predict_one(trees: Variables) -> np.ndarray:
        scores = trees["base"] + leaf_sums(trees, features, len(trees["base"]))
        if not fitted.task.gives_probabilities:
            return scores
        return expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)

    return predict_outputs(predict_one, fitted)


def _leaves(trees: Variables, rows: np.ndarray) -> np.ndarray:
    """[rows, trees]. All pairs of a tree and a row descend together, until each is at a leaf."""
    nodes = np.repeat(trees["roots"], len(rows))
    moving = np.flatnonzero(trees["feature"][nodes] >= 0)
    while len(moving):
        at = nodes[moving]
        goes_right = rows[moving % len(rows), trees["feature"][at]] > trees["threshold"][at]
        nodes[moving] = at = trees["children"][at, goes_right.view(np.int8)]
        moving = moving[trees["feature"][at] >= 0]
    return trees["children"][nodes, 0].reshape(-1, len(rows)).T
