"""From a fitted scikit-learn forest, the teacher, to the network's starting matrices.

A branch is a path from a root to an inner node that has a leaf child. It becomes one hidden unit.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tabtree.errors import InputError

if TYPE_CHECKING:
    import jax
    from sklearn.base import BaseEstimator
    from sklearn.tree._tree import Tree


class Start(NamedTuple):
    """Holds the matrices that a teacher gives the network. Their zeros are the masks.

    Attributes:
        w1_cells: Where W1 is not zero, as branch × features + feature, rising: int [non-zeros].
        w1: The values in those cells, [non-zeros].
        w2: W2, [classes, branches].
    """

    w1_cells: np.ndarray | jax.Array
    w1: np.ndarray | jax.Array
    w2: np.ndarray | jax.Array


class Origins(NamedTuple):
    """Holds the teacher's inner nodes, from which each branch's path is read. All are [nodes]."""

    tree: np.ndarray
    node: np.ndarray  # scikit-learn's number for it in its tree
    parent: np.ndarray  # an index into these arrays; −1 for a root
    is_right: np.ndarray  # whether it lies on its parent's "greater than" side
    feature: np.ndarray
    threshold: np.ndarray
    is_branch: np.ndarray  # the branches, in this order, are the hidden units


def from_ensemble(ensemble: BaseEstimator) -> Start:
    """Reads W1 and W2 from a fitted forest, for `SBN.init`.

    Args:
        ensemble: A scikit-learn forest of classification trees, such as `RandomForestClassifier`,
            or one such tree.

    Returns:
        The matrices, with a branch for each inner node that has a leaf child.

    Raises:
        InputError: If it is no such forest, or none of its trees has a split.

    Example:
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> stump = DecisionTreeClassifier().fit([[0], [0], [0], [1]], ["a", "a", "a", "b"])
        >>> from_ensemble(stump).w2.tolist()
        [[0.75], [0.25]]
    """
    start, _ = read_ensemble(ensemble)
    return start


def read_ensemble(ensemble: BaseEstimator) -> tuple[Start, Origins]:
    """Returns what `from_ensemble` does, and where in the teacher each branch came from."""
    inner_nodes: list[tuple] = []
    w1_cells, w1, w2 = [], [], []
    n_branches = 0
    for number, tree in enumerate(_trees(ensemble)):
        paths, branch_nodes = _walk(tree, number, inner_nodes)
        if not paths:  # a tree with no split has no branch
            continue
        # W1: how often a feature occurs over this tree's branches, against its most frequent one.
        features = np.concatenate(paths)
        occurrences = np.bincount(features)
        branches = np.repeat(n_branches + np.arange(len(paths)), [len(path) for path in paths])
        cells = np.unique(branches * tree.n_features + features)
        w1_cells.append(cells)
        w1.append(occurrences[cells % tree.n_features] / occurrences.max())
        # W2: the node's class distribution, times its share of the training rows.
        shares = tree.n_node_samples[branch_nodes] / tree.n_node_samples[0]
        w2.append(tree.value[branch_nodes, 0] * shares[:, None])
        n_branches += len(paths)
    if not n_branches:
        raise InputError("No tree of the teacher has a split, so there is no branch to build on.")
    start = Start(
        w1_cells=np.concatenate(w1_cells),
        w1=np.concatenate(w1, dtype=np.float32),
        w2=np.concatenate(w2, dtype=np.float32).T,
    )
    return start, Origins(*(np.array(column) for column in zip(*inner_nodes, strict=True)))


def _walk(
    tree: Tree, number: int, inner_nodes: list[tuple]
) -> tuple[list[tuple[int, ...]], list[int]]:
    """Returns the features on each branch's path, and the node at which each branch ends.

    It also appends the fields of `Origins` for each of the tree's inner nodes to `inner_nodes`.
    """
    left, right = tree.children_left.tolist(), tree.children_right.tolist()  # −1 for a leaf's
    features, thresholds = tree.feature.tolist(), tree.threshold.tolist()
    paths, branch_nodes = [], []
    stack: list[tuple[int, int, bool, tuple[int, ...]]] = [(0, -1, False, ())]
    while stack:
        node, parent, is_right, path = stack.pop()
        if left[node] < 0:
            continue
        path, index = (*path, features[node]), len(inner_nodes)
        is_branch = left[left[node]] < 0 or left[right[node]] < 0
        if is_branch:
            paths.append(path)
            branch_nodes.append(node)
        inner_nodes.append(
            (number, node, parent, is_right, features[node], thresholds[node], is_branch)
        )
        stack += [(right[node], index, True, path), (left[node], index, False, path)]
    return paths, branch_nodes


def _trees(ensemble: BaseEstimator) -> list[Tree]:
    from sklearn.tree import DecisionTreeClassifier

    members = list(getattr(ensemble, "estimators_", [ensemble]))
    are_fitted_trees = all(
        isinstance(member, DecisionTreeClassifier) and hasattr(member, "tree_")
        for member in members
    )
    # Bagging hands each tree its own selection of columns, which would be misread here.
    is_bagging = hasattr(ensemble, "estimators_features_")
    if not are_fitted_trees or is_bagging or members[0].n_outputs_ > 1:
        raise InputError(
            "The teacher must be a fitted scikit-learn forest of classification trees with one "
            f"output, such as RandomForestClassifier; this {type(ensemble).__name__} is not."
        )
    return [member.tree_ for member in members]
