"""A small forest that says how far below and above its prediction a row's target may lie.

Its inputs are the prediction and the encoded columns, and it learns from errors on held-out rows.
It gives intervals their shape. Their size, and so their coverage, comes from `calibration.py`.

Errors often grow with the prediction, which a tree on few rows cannot follow. So each tree's scales
are multiplied by a linear trend of the prediction ŷ: max(slope · ŷ + intercept, 1).

A forest is a dictionary of arrays [trees, nodes, ...]: `feature`, `threshold`, `children` (left and
right; a leaf is its own child) and `scales` (below and above); and `trend` [trees, 2].
"""

import numpy as np

from tabtree.data.encoding.layout import Arrays, Encoded

N_TREES = 24
MAX_LEAVES = 24
MIN_LEAF_ROWS = 16
MAX_COLUMNS = 24  # that one tree sees, beside the prediction
MAX_TREE_ROWS = 1500
_TAIL = 0.05  # a leaf's scales are this quantile of its errors, from either end
_MIN_SIDE_SHARE = 0.1  # of a leaf's larger scale, for the smaller
_MIN_SCALE = 1e-9
_TREND_RISES = 2.0 ** np.arange(11) - 1  # over the range of the predictions
_TREND_COST = 1.0  # in nats of all rows' likelihood, so that even errors get no trend


def features_of(predictions: np.ndarray, encoded: Encoded) -> np.ndarray:
    """Returns float32 [rows, features]: the predictions [rows], then a table's encoded columns.

    Graphs, images and sparse rows have the prediction alone.
    """
    columns = [predictions[:, None]]
    if isinstance(encoded, dict) and "categorical" in encoded and "numeric" in encoded:
        columns += [encoded["numeric"], encoded["categorical"]]
    return np.hstack(columns, dtype=np.float32)


def fit_forest(
    features: np.ndarray, errors: np.ndarray, blocks: np.ndarray
) -> tuple[Arrays, np.ndarray]:
    """Fits the forest, and gives each row its scales from trees that have not seen it.

    The blocks are halved `N_TREES` times. Each time a tree grows on either half and scales the rows
    of the other, and the forest keeps one of the two. So these rows and new rows are scaled alike:
    by `N_TREES` trees that do not know them.

    Args:
        features: [rows, features], from `features_of`.
        errors: [rows], each target less its held-out prediction.
        blocks: int [rows]. Rows of one block, such as a group, have errors in common.

    Returns:
        The forest, and the rows' scales [rows, 2]. With too few rows, every scale is 1.
    """
    trees = [_one_leaf() for _ in range(N_TREES)]
    scales = np.ones((len(errors), 2))
    if len(errors) >= 4 * MIN_LEAF_ROWS and np.ptp(errors) > 0:
        generator, scales = np.random.default_rng(0), np.zeros_like(scales)
        names, blocks = np.unique(blocks, return_inverse=True)
        if len(names) == 1:
            blocks = np.arange(len(errors))
        for number in range(N_TREES):
            in_first_half = generator.permutation(blocks.max() + 1)[blocks] % 2 == 0
            for half in (in_first_half, ~in_first_half):
                trees[number] = _grow(features, errors, np.flatnonzero(half), generator)
                scales[~half] += _scales_by_tree(trees[number], features[~half]) / N_TREES
    return {name: np.stack([tree[name] for tree in trees]) for name in trees[0]}, scales


def predict_scales(forest: Arrays, features: np.ndarray) -> np.ndarray:
    """Returns [rows, 2]: the trees' mean scale below each row's prediction, and above it."""
    n_trees = len(forest["feature"])
    total = np.zeros((len(features), 2))
    for number in range(n_trees):
        tree = {name: arrays[number] for name, arrays in forest.items()}
        total += _scales_by_tree(tree, features)
    return total / n_trees


def _one_leaf() -> Arrays:
    n_nodes = 2 * MAX_LEAVES - 1
    return {
        "feature": np.zeros(n_nodes, np.int32),
        "threshold": np.zeros(n_nodes, np.float32),
        "children": np.arange(n_nodes, dtype=np.int8).repeat(2).reshape(n_nodes, 2),
        "scales": np.ones((n_nodes, 2), np.float32),
        "trend": np.array([0.0, 1.0]),
    }


def _grow(
    features: np.ndarray, errors: np.ndarray, rows: np.ndarray, generator: np.random.Generator
) -> Arrays:
    """Grows a tree on some of `rows`, whose splits part large errors from small on either side."""
    from sklearn.tree import DecisionTreeRegressor

    rows = generator.permutation(rows)[:MAX_TREE_ROWS]
    columns = np.append(0, 1 + generator.permutation(features.shape[1] - 1)[:MAX_COLUMNS])
    features, errors = features[np.ix_(rows, columns)], errors[rows]
    trend = _fit_trend(features[:, 0], errors)
    errors = errors / _trend_at(trend, features[:, 0])
    min_scale = max(1e-3 * np.abs(errors).mean(), _MIN_SCALE)
    # The root keeps a few huge errors from taking all the splits.
    sizes = np.sqrt(np.column_stack([-errors, errors]).clip(0) / min_scale)
    grown = DecisionTreeRegressor(
        max_leaf_nodes=MAX_LEAVES, min_samples_leaf=MIN_LEAF_ROWS, random_state=0
    ).fit(features, sizes)

    tree, nodes, leaves = _one_leaf(), grown.tree_, grown.apply(features)
    tree["trend"] = trend
    inner = np.flatnonzero(nodes.feature >= 0)
    tree["feature"][inner] = columns[nodes.feature[inner]]
    tree["threshold"][inner] = nodes.threshold[inner]
    tree["children"][inner] = np.column_stack([nodes.children_left, nodes.children_right])[inner]
    for leaf in np.unique(leaves):
        rising = np.sort(errors[leaves == leaf])
        places = np.array([_TAIL, 1 - _TAIL]) * (len(rising) - 1)
        sides = np.interp(places, np.arange(len(rising)), rising) * [-1, 1]
        tree["scales"][leaf] = sides.clip(max(_MIN_SIDE_SHARE * sides.max(), min_scale))
    return tree


def _fit_trend(predictions: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Returns the (slope, intercept) under which Laplace-distributed `errors` are likeliest."""
    low, high = float(predictions.min()), float(predictions.max())
    slopes = _TREND_RISES / (high - low or np.inf)
    rising, falling = np.c_[slopes, 1 - slopes * low], np.c_[-slopes, 1 + slopes * high]

    def cost(trend: np.ndarray) -> float:
        factors = _trend_at(trend, predictions)
        scale = np.mean(np.abs(errors) / factors) + _MIN_SCALE
        return np.log(scale * factors).sum() + (_TREND_COST if trend[0] else 0)

    return min([*rising, *falling], key=cost)


def _trend_at(trend: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return np.maximum(trend[0] * predictions.astype(np.float64) + trend[1], 1)


def _scales_by_tree(tree: Arrays, features: np.ndarray) -> np.ndarray:
    rows, nodes = np.arange(len(features)), np.zeros(len(features), np.int8)
    for _ in range(len(tree["feature"])):  # no path is longer than the nodes are many
        goes_right = features[rows, tree["feature"][nodes]] > tree["threshold"][nodes]
        nodes, previous = tree["children"][nodes, goes_right.astype(np.int8)], nodes
        if np.array_equal(nodes, previous):
            break
    return tree["scales"][nodes] * _trend_at(tree["trend"], features[:, 0])[:, None]
