"""Placing the trees' own thresholds on the training rows, before any gradient step."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import ndtri

from tabtree.core.expansion import centred_targets
from tabtree.data.encoding.design_matrix import as_matrix
from tabtree.data.encoding.layout import Layout
from tabtree.models.grove.column_probs import column_probs
from tabtree.training.batches import gather
from tabtree.training.problem import Problem, Variables

_MAX_ROWS, _MAX_VALUES = 20_000, 2**24  # of the sample that is looked at
# A rarer category counts as unknown: its mean target would give away its own rows' labels.
_COMMON_ROWS, _COMMON_SHARE = 20, 0.02
_EVEN_SHARE = 0.3  # of the probs, which all columns share alike: the quick model overlooks some


class _Sample(NamedTuple):
    values: np.ndarray  # [rows, columns], with each category replaced by its position
    positions: list[np.ndarray]  # for each categorical column, by code
    targets: np.ndarray  # centred: [rows, outputs]
    weights: np.ndarray  # [rows]


def even_probs(origins: np.ndarray) -> np.ndarray:
    """Returns equal probabilities for the user's columns, each shared by those made from it."""
    probs = 1 / np.bincount(origins)[origins]
    return probs / probs.sum()


def importance_probs(problem: Problem, origins: np.ndarray, seed: int) -> np.ndarray:
    """Returns how often each column is to be tested, mostly by its importance."""
    generator = np.random.default_rng(seed)
    values, _, targets, weights = _sample(problem, generator)
    probs = column_probs(values, targets, weights, generator)
    return (1 - _EVEN_SHARE) * probs + _EVEN_SHARE * even_probs(origins)


def place_thresholds(
    structure: Variables, problem: Problem, probs: np.ndarray | None, seed: int
) -> Variables:
    """Moves each threshold to just beside a random training row's value, and scales its slope.

    It also orders the categories by their mean targets, and chooses and standardises the columns
    that the oblique conditions mix.

    Args:
        structure: The network's newly drawn collection "structure".
        problem: The task and the training rows.
        probs: Probabilities [columns] by which the thresholds' columns are drawn anew. None keeps
            the columns.
        seed: The seed of those draws.

    Returns:
        The new collection "structure".
    """
    generator = np.random.default_rng(seed)
    values, positions, targets, _ = _sample(problem, generator)
    columns = np.array(structure["trees"])
    if probs is not None:
        columns[:] = generator.choice(len(probs), columns.shape, p=probs)

    fixed, spreads = dict(structure.get("thresholds", {})), _spreads(values)
    if "slopes" in fixed:  # and not a user's own conditions
        fixed["centres"] = _between_values(values, _draw_rows(targets, columns, generator), columns)
        fixed["slopes"] = np.float32(fixed["slopes"] / spreads[columns])
    if positions:
        fixed["positions"] = np.concatenate(positions, dtype=np.float32)
    if "mixed" in fixed:
        shares = np.ones(values.shape[1]) if probs is None else probs
        mixed = np.sort(np.argsort(-shares, kind="stable")[: len(fixed["mixed"]["columns"])])
        fixed["mixed"] = {
            "columns": np.int32(mixed),
            "means": np.float32(values.mean(axis=0, dtype=np.float64)[mixed]),
            "scales": np.float32(1 / spreads[mixed]),
            "weights": np.float32(np.sqrt(shares[mixed] / shares[mixed].sum())),
        }
    placed = {**structure, "trees": columns}
    return {**placed, "thresholds": fixed} if fixed else placed


def _spreads(values: np.ndarray) -> np.ndarray:
    """Returns each column's standard deviation. A rare flag's counts as that of an even one."""
    low, high = values.min(axis=0), values.max(axis=0)
    is_flag = ((values == low) | (values == high)).all(axis=0)
    spreads = np.where(is_flag, (high - low) / 2, values.std(axis=0, dtype=np.float64))
    return np.where(high > low, np.maximum(spreads, 1e-12), 1)


def _draw_rows(
    targets: np.ndarray, columns: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Draws a row for each threshold: half evenly, and half by the size of its centred target.

    Even draws alone would leave few thresholds among the rows of a rare class, or of a long tail.
    """
    sizes = np.linalg.norm(targets.astype(np.float64), axis=1)
    odds = sizes + (sizes.mean() or 1)
    return generator.choice(len(odds), columns.shape, p=odds / odds.sum())


def _between_values(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Returns points midway from these rows' values to the next, so that no row is on a cut."""
    centres = values[rows, columns]
    for column in np.unique(columns):
        distinct, there = np.unique(values[:, column]), columns == column
        lower = np.searchsorted(distinct, centres[there]).clip(max=max(len(distinct) - 2, 0))
        centres[there] = (distinct[lower] + distinct.take(lower + 1, mode="clip")) / 2
    return centres.astype(np.float32)


def _sample(problem: Problem, generator: np.random.Generator) -> _Sample:
    layout, (targets, weights) = problem.layout, centred_targets(problem)
    max_rows = min(_MAX_ROWS, max(_MAX_VALUES // layout.n_columns, 100))
    rows = generator.permutation(np.flatnonzero(weights))[:max_rows]
    inputs, targets, weights = gather((problem.train.inputs, targets, weights), rows)
    numeric = (
        inputs["numeric"] if "numeric" in inputs else as_matrix(inputs, Layout(layout.n_numeric))
    )
    columns, positions = [numeric.toarray() if scipy.sparse.issparse(numeric) else numeric], []
    for place, count in enumerate(layout.cardinalities):
        codes = inputs["categorical"][:, place]
        positions.append(_category_positions(codes, count, targets, weights))
        columns.append(positions[-1][codes])
    return _Sample(np.column_stack(columns), positions, targets, weights)


def _category_positions(
    codes: np.ndarray, count: int, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Returns normal scores of the categories, in the order of their mean targets.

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
