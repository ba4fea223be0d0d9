"""From a fitted scikit-learn ensemble to the network's starting matrices.

A branch is a path from a root to an inner node that has a leaf child. It becomes one hidden unit.
"""

from typing import Any, NamedTuple

import numpy as np

from tabtree.errors import InputError


class Start(NamedTuple):
    """The teacher's matrices. Their zeros are the masks, so W1 is held by its non-zeros."""

    w1_cells: Any  # int [non-zeros]: branch × features + feature, in rising order
    w1: Any  # [non-zeros]
    w2: Any  # [classes, branches]


class Origins(NamedTuple):
    """The teacher's inner nodes, from which each branch's path can be read. All are [nodes]."""

    tree: np.ndarray
    node: np.ndarray  # scikit-learn's number for it in its tree
    parent: np.ndarray  # a place in these arrays; −1 for a root
    is_right: np.ndarray  # whether it lies on its parent's "greater than" side
    feature: np.ndarray
    threshold: np.ndarray
    is_branch: np.ndarray  # the branches, in this order, are the hidden units


def from_ensemble(ensemble: Any) -> Start:
    """W1 and W2 from a fitted forest of classification trees, or from one such tree."""
    return read_ensemble(ensemble)[0]


def read_ensemble(ensemble: Any) -> tuple[Start, Origins]:
    nodes: list[tuple] = []
    cells, values, w2 = [], [], []
    n_branches = 0
    for number, tree in enumerate(_trees(ensemble)):
        paths, branch_nodes = _walk(tree, number, nodes)
        if not paths:  # a tree with no split has no branch
            continue
        # W1: how often a feature occurs over this tree's branches, against its most frequent one.
        features = np.concatenate(paths)
        occurrences = np.bincount(features)
        owners = np.repeat(n_branches + np.arange(len(paths)), list(map(len, paths)))
        cells.append(np.unique(owners * tree.n_features + features))
        values.append(occurrences[cells[-1] % tree.n_features] / occurrences.max())
        # W2: the node's class distribution, times its share of the training rows.
        shares = tree.n_node_samples[branch_nodes] / tree.n_node_samples[0]
        w2.append(tree.value[branch_nodes, 0] * shares[:, None])
        n_branches += len(paths)
    if not n_branches:
        raise InputError("No tree of the teacher has a split, so there is no branch to build on.")
    start = Start(
        np.concatenate(cells), np.concatenate(values, dtype="f"), np.concatenate(w2, dtype="f").T
    )
    return start, Origins(*map(np.array, zip(*nodes, strict=True)))


def _walk(tree: Any, number: int, nodes: list[tuple]) -> tuple[list[tuple[int, ...]], list[int]]:
    """Appends the tree's inner nodes to `nodes`, and returns its branches' features and nodes."""
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    features, thresholds = tree.feature.tolist(), tree.threshold.tolist()
    paths, branch_nodes = [], []
    stack: list[tuple[int, int, bool, tuple[int, ...]]] = [(0, -1, False, ())]
    while stack:
        node, parent, is_right, path = stack.pop()
        if left[node] < 0:
            continue
        path = (*path, features[node])
        is_branch = left[left[node]] < 0 or left[right[node]] < 0
        if is_branch:
            paths.append(path)
            branch_nodes.append(node)
        stack += [(right[node], len(nodes), True, path), (left[node], len(nodes), False, path)]
        nodes.append((number, node, parent, is_right, features[node], thresholds[node], is_branch))
    return paths, branch_nodes


def _trees(ensemble: Any) -> list[Any]:
    from sklearn.tree import DecisionTreeClassifier

    members = list(getattr(ensemble, "estimators_", [ensemble]))
    usable = all(isinstance(m, DecisionTreeClassifier) and hasattr(m, "tree_") for m in members)
    # Bagging hands each tree its own selection of columns, which would be misread here.
    if not usable or hasattr(ensemble, "estimators_features_") or members[0].n_outputs_ > 1:
        raise InputError(
            "The teacher must be a fitted scikit-learn forest of classification trees with one "
            f"output, such as RandomForestClassifier; this {type(ensemble).__name__} is not."
        )
    return [member.tree_ for member in members]
