"""The paper's teacher: a few extremely randomised trees of very different sizes."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.errors import InputError
from tabtree.models.sbn.config import Config

if TYPE_CHECKING:
    from sklearn.ensemble import ExtraTreesClassifier

    from tabtree.data.encoding.design_matrix import Matrix

MAX_TREES = 10_000


def leaf_limits(n_features: int, n_classes: int, n_trees: int | None = None) -> list[int]:
    """Returns the most leaves that each of the teacher's trees may have.

    The limits are 2⁴, 2⁶, …, starting over after the first exponent above round(log₂ features) + 4.
    By default there are classes + round(log₂ features) + 1 trees.
    """
    log_features = round(math.log2(n_features))
    n_trees = n_trees or n_classes + log_features + 1
    exponents = itertools.cycle(range(4, log_features + 7, 2))
    return [2**exponent for exponent in itertools.islice(exponents, n_trees)]


def fit_teacher(
    features: Matrix,
    classes: np.ndarray,
    weights: np.ndarray | None,
    config: Config,
    seed: int,
) -> ExtraTreesClassifier:
    """Grows the teacher one tree at a time, each with its own limit on the leaves.

    Args:
        features: The scaled training rows, [rows, features].
        classes: Each row's class, int [rows].
        weights: Each row's weight, [rows], or None.
        config: The settings.
        seed: The teacher's seed, unless `config.teacher_seed` is set.

    Returns:
        The fitted forest.
    """
    from sklearn.ensemble import ExtraTreesClassifier

    # Columns of zeros, such as an unknown category that training never met, do not count.
    is_used = (features != 0).sum(axis=0) > 0
    n_features = max(int(is_used.sum()), 1)
    if config.n_trees is not None:
        _refuse_oversized(config, config.n_trees, n_features, len(classes))
    random_state = seed if config.teacher_seed is None else config.teacher_seed
    teacher = ExtraTreesClassifier(random_state=random_state, warm_start=True)
    limits = leaf_limits(n_features, classes.max() + 1, config.n_trees)
    for n_trees, limit in enumerate(limits, start=1):
        max_leaves = min(limit, config.max_leaves or limit)
        teacher.set_params(n_estimators=n_trees, max_leaf_nodes=max_leaves)
        teacher.fit(features, classes, sample_weight=weights)
    return teacher


def _refuse_oversized(config: Config, n_trees: int, n_features: int, n_rows: int) -> None:
    if n_trees > MAX_TREES:
        raise InputError(f"'n_trees' is {n_trees:,}, and the limit is {MAX_TREES:,}.")
    max_leaves = min(config.max_leaves or n_rows, n_rows)
    # How many leaves a tree needs is not known yet, so this counts a quarter of its limit.
    n_leaves = sum(min(limit, max_leaves) for limit in leaf_limits(n_features, 0, n_trees)) // 4
    width = max(n_features, config.batch_size)
    require_fits(n_leaves * width, f"{n_trees:,} trees", "Lower 'n_trees' or 'max_leaves'.")
