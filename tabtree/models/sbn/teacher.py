"""The paper's teacher: a few extremely randomised trees of very different sizes."""

import itertools
import math
from typing import Any

import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.errors import InputError
from tabtree.models.sbn.config import Config

MAX_TREES = 10_000


def leaf_limits(n_features: int, n_classes: int, n_trees: int | None = None) -> list[int]:
    """2⁴, 2⁶, …, starting over after the first exponent above round(log₂ features) + 4."""
    bits = round(math.log2(n_features))
    exponents = itertools.cycle(range(4, bits + 7, 2))
    return [2**e for e in itertools.islice(exponents, n_trees or n_classes + bits + 1)]


def fit_teacher(
    features: Any, classes: np.ndarray, weights: np.ndarray | None, config: Config, seed: int
) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier

    # Columns of zeros, such as an unknown category that training never met, do not count.
    n_features = max(int(((features != 0).sum(axis=0) > 0).sum()), 1)
    if config.n_trees is not None:
        _refuse_oversized(config, config.n_trees, n_features, len(classes))
    random_state = seed if config.teacher_seed is None else config.teacher_seed
    teacher = ExtraTreesClassifier(random_state=random_state, warm_start=True)
    for n_trees, limit in enumerate(leaf_limits(n_features, classes.max() + 1, config.n_trees), 1):
        teacher.set_params(
            n_estimators=n_trees, max_leaf_nodes=min(limit, config.max_leaves or limit)
        )
        teacher.fit(features, classes, sample_weight=weights)
    return teacher


def _refuse_oversized(config: Config, n_trees: int, n_features: int, n_rows: int) -> None:
    """How many leaves a tree needs is not known yet, so this counts a quarter of the most."""
    if n_trees > MAX_TREES:
        raise InputError(f"'n_trees' is {n_trees:,}, and the limit is {MAX_TREES:,}.")
    most = min(config.max_leaves or n_rows, n_rows)
    n_leaves = sum(min(limit, most) for limit in leaf_limits(n_features, 0, n_trees)) // 4
    width = max(n_features, config.batch_size)
    require_fits(n_leaves * width, f"{n_trees:,} trees", "Lower 'n_trees' or 'max_leaves'.")
