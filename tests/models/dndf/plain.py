"""The paper's equations, one row and one leaf at a time, in float64."""

import numpy as np
from scipy.special import expit


def path(leaf, depth):
    """Returns (node, turns right) from the root down to a leaf."""
    return [(2**level - 1 + leaf % 2**level, (leaf >> level) & 1) for level in range(depth)]


def reach(scores):
    """Returns μ for one row, from f_n of every node."""
    depth = len(scores).bit_length()
    return np.array(
        [
            np.prod([expit(-scores[n] if right else scores[n]) for n, right in path(leaf, depth)])
            for leaf in range(2**depth)
        ]
    )


def tree_reach(variables, tree, row):
    params, columns = variables["params"], np.asarray(variables["structure"]["columns"][tree])
    return reach(np.float64(params["kernel"][tree]) @ row[columns] + params["bias"][tree])


def tree_probabilities(variables, rows):
    """Returns P_T(y | x): [trees, rows, classes]."""
    leaves = np.float64(variables["leaves"]["pi"])
    return np.array(
        [[pi @ tree_reach(variables, t, row) for row in rows] for t, pi in enumerate(leaves)]
    )


def score_gradient(scores, values):
    """∂L/∂f_n = d_n·A_right − (1 − d_n)·A_left, where A_m = Σ_{l under m} π_l[y]·μ_l / P(y | x)."""
    shares = values * reach(scores) / (values @ reach(scores))
    below = np.zeros((len(scores), 2))
    for leaf, share in enumerate(shares):
        for node, right in path(leaf, len(scores).bit_length()):
            below[node, right] += share
    return expit(scores) * below[:, 1] - expit(-scores) * below[:, 0]


def leaf_update(variables, rows, classes, weights):
    updated = np.zeros(variables["leaves"]["pi"].shape)
    for tree, pi in enumerate(np.float64(variables["leaves"]["pi"])):
        for row, y, weight in zip(rows, classes, weights, strict=True):
            mu = tree_reach(variables, tree, row)
            updated[tree, y] += weight * pi[y] * mu / (pi[y] @ mu)
    return updated / updated.sum(axis=1, keepdims=True)
