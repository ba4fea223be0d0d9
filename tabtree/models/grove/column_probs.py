"""How often each column deserves to be tested, by a quick boosted model's held-out error."""

from collections import defaultdict

import numpy as np
from sklearn.tree import DecisionTreeRegressor

_N_FOLDS, _N_ROUNDS, _LEARNING_RATE, _DEPTH = 3, 30, 0.3, 6
_MAX_ROWS, _MAX_TREE_ROWS = 6000, 1500
_MIN_SHARE = 0.01  # of the greatest probability: the quick model may overlook a column


def column_probs(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Returns probabilities [columns] that follow the permutation importance (Breiman, 2001).

    Gain on the training rows would not do: it also rewards noise that has many distinct values.

    Args:
        values: The columns, as [rows, columns], with the rows in a random order.
        targets: The centred targets, as [rows, outputs].
        weights: The rows' weights, as [rows].
        generator: The source of the folds, the samples and the shuffles.
    """
    values = np.asarray(values[:_MAX_ROWS], np.float32)
    targets, weights = targets[:_MAX_ROWS], weights[:_MAX_ROWS]
    importance = np.zeros(values.shape[1])
    folds = generator.permutation(len(values)) % _N_FOLDS
    for fold in range(_N_FOLDS if len(values) >= _N_FOLDS else 0):
        held = folds == fold
        trees = _boost(values[~held], targets[~held], weights[~held], generator)
        importance += _added_errors(trees, values[held], targets[held], weights[held], generator)
    importance = np.maximum(importance, 0)
    # The root of a squared error is in the target's units, and leaves the lesser columns a share.
    scores = np.sqrt(importance / (importance.max() or 1)) + _MIN_SHARE
    return scores / scores.sum()


def _boost(
    values: np.ndarray, residuals: np.ndarray, weights: np.ndarray, generator: np.random.Generator
) -> list[DecisionTreeRegressor]:
    """Boosts by least squares. scikit-learn's own boosting has no trees of several outputs."""
    n_rows, trees = len(values), []
    for _ in range(_N_ROUNDS):
        half = generator.permutation(n_rows)[: min((n_rows + 1) // 2, _MAX_TREE_ROWS)]
        tree = DecisionTreeRegressor(
            max_depth=_DEPTH,
            max_features=min((values.shape[1] + 1) // 2, 64),
            min_samples_leaf=min(10, 1 + n_rows // 50),
            random_state=generator.integers(2**31),
        ).fit(values[half], residuals[half], weights[half])
        residuals = residuals - _predict([tree], values)
        trees.append(tree)
    return trees


def _predict(trees: list[DecisionTreeRegressor], values: np.ndarray) -> np.ndarray:
    steps = (tree.predict(values, check_input=False).reshape(len(values), -1) for tree in trees)
    return _LEARNING_RATE * np.asarray(sum(steps))


def _added_errors(
    trees: list[DecisionTreeRegressor],
    values: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """Returns the squared error that shuffling each column adds.

    Only the trees that test a column are run again, so the cost does not follow the table's width.
    """
    trees_by_column, steps = defaultdict(list), {tree: _predict([tree], values) for tree in trees}
    for tree in trees:
        for column in np.unique(tree.tree_.feature[tree.tree_.children_left >= 0]):
            trees_by_column[column].append(tree)

    residuals = targets - sum(steps.values())
    shuffled, added = values.copy(), np.zeros(values.shape[1])
    for column, its_trees in trees_by_column.items():
        shuffled[:, column] = generator.permutation(values[:, column])
        worse = residuals + sum(steps[tree] for tree in its_trees) - _predict(its_trees, shuffled)
        added[column] = weights @ (worse**2 - residuals**2).sum(axis=1)
        shuffled[:, column] = values[:, column]
    return added
