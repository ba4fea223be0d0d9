"""Placing the trees' own thresholds on the training rows, before any gradient step."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import ndtri

from tabtree.layers.features import numeric_features
from tabtree.models.dofen.column_chances import column_chances
from tabtree.training.batches import gather, with_loss_weights
from tabtree.training.problem import Problem

_MAX_ROWS, _MAX_VALUES = 20_000, 2**24  # of the sample that is looked at
# A rarer category counts as unknown: its mean target would give away its own rows' labels.
_COMMON_ROWS, _COMMON_SHARE = 20, 0.02


def place_thresholds(structure: dict, problem: Problem, by_importance: bool, seed: int) -> dict:
    """The network's "structure", with each threshold at a random row's value of its column.

    With `by_importance`, the columns are drawn anew, the useful ones more often.
    """
    generator = np.random.default_rng(seed)
    numeric, codes, targets, weights = _sample(problem, generator)
    positions = [
        _category_positions(codes[:, column], count, targets, weights)
        for column, count in enumerate(problem.layout.cardinalities)
    ]
    values = np.column_stack([numeric, *(own[codes[:, c]] for c, own in enumerate(positions))])

    columns = np.array(structure["trees"])
    if by_importance:
        chances = column_chances(values, targets, weights, generator)
        columns[:] = generator.choice(len(chances), columns.shape, p=chances)
    centres = values[generator.integers(len(values), size=columns.shape), columns]

    deviations = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
    placed = {}
    if "slopes" in structure.get("thresholds", {}):  # and not another kind of condition
        slopes = structure["thresholds"]["slopes"] / np.maximum(deviations, 1e-12)[columns]
        placed = {"centres": centres, "slopes": slopes}
    if positions:
        placed["positions"] = np.concatenate(positions)
    placed = {name: np.asarray(array, np.float32) for name, array in placed.items()}
    own = {**structure.get("thresholds", {}), **placed}
    return {**structure, "trees": columns} | ({"thresholds": own} if own else {})


def _sample(problem: Problem, generator: np.random.Generator) -> tuple[Any, ...]:
    """Numeric columns, category codes, centred targets [rows, outputs], and weights [rows]."""
    task, rows = problem.task, with_loss_weights(problem.train)
    counted = np.flatnonzero(np.asarray(rows.weights).reshape(len(rows.targets), -1).any(axis=1))
    most = min(_MAX_ROWS, max(_MAX_VALUES // problem.layout.n_columns, 100))
    inputs, targets, weights = gather(rows, generator.permutation(counted)[:most])
    targets, weights = task.as_columns(targets), weights.reshape(len(weights), -1)
    means = (targets * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-12)
    centred = np.where(weights > 0, targets - means, 0)
    numeric = inputs.get("numeric")  # where it is there, no program need be compiled to get it
    if numeric is None:
        numeric = np.asarray(numeric_features(inputs, problem.layout))
    return numeric, inputs.get("categorical"), centred, weights.mean(axis=1)


def _category_positions(
    codes: np.ndarray, count: int, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Normal scores of the categories, in the order of their mean targets.

    Several outputs are ordered along their first principal axis (Coppersmith et al., 1999).
    """
    is_common = np.bincount(codes, minlength=count) >= min(_COMMON_ROWS, _COMMON_SHARE * len(codes))
    groups = np.where(is_common, np.arange(count), 0)
    members = scipy.sparse.coo_array((weights, (groups[codes], np.arange(len(codes)))))
    sizes = np.maximum(members.sum(axis=1), 1e-12)[:, None]
    means = members @ targets / sizes
    axis = np.linalg.svd(means * np.sqrt(sizes), full_matrices=False)[2][0]
    used, places = np.unique(groups, return_inverse=True)
    ranks = (means[used] @ axis).argsort(kind="stable").argsort()
    return ndtri((ranks + 0.5) / len(used))[places]
