"""Holding out some of a user's rows, so that a score on them says how new rows will fare.

Rows of one group stay together. Rows in time are only ever scored by a model of their past.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, TimeSeriesSplit

from tabtree.data.examples import Examples
from tabtree.data.splits import hold_out
from tabtree.errors import InputError

Fold = tuple[np.ndarray, np.ndarray]  # the rows that train, and those held out


def one_fold(examples: Examples, share: float, stratify: bool, seed: int) -> Fold:
    """Holds out this share of the rows, or of the groups."""
    rows = np.arange(len(examples.targets))
    if share and examples.order is not None:
        n_kept = len(rows) - max(round(share * len(rows)), 1)
        return _in_time(examples.order, max(n_kept, 0), len(rows))
    if share and examples.groups is not None:
        _require_groups(examples.groups, np.ceil(1 / (1 - share)))
        splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
        return next(splitter.split(rows, groups=examples.groups))
    return hold_out(examples.targets, share, stratify, seed)


def folds(
    examples: Examples, n_folds: int, stratify: bool, seed: int, latest: float = 1
) -> list[Fold]:
    """Each row is held out once. In time, the folds share out the `latest` part of the rows."""
    rows = np.arange(len(examples.targets))
    if examples.order is not None:
        size = max(int(latest * len(rows) / (n_folds + 1)), 1)
        if len(rows) <= size * n_folds:
            raise InputError(f"{n_folds} folds in time need more than {len(rows)} rows.")
        blocks = TimeSeriesSplit(n_folds, test_size=size).split(rows)
        return [_in_time(examples.order, later[0], later[-1] + 1) for _, later in blocks]
    if examples.groups is not None:
        _require_groups(examples.groups, n_folds)
        splitter = GroupKFold(n_folds, shuffle=True, random_state=seed)
        return list(splitter.split(rows, groups=examples.groups))
    # scikit-learn's stratified folds refuse small classes, or leave one out of training.
    order = np.random.default_rng(seed).permutation(rows)
    if stratify:
        classes = pd.factorize(examples.targets[order])[0]
        by_class = np.argsort(classes, kind="stable")
        order = order[by_class][np.bincount(classes)[classes[by_class]] > 1]
    held = (np.sort(order[number::n_folds]) for number in range(n_folds))
    return [(np.setdiff1d(rows, own), own) for own in held]


def _in_time(order: np.ndarray, start: int, stop: int) -> Fold:
    """Holds out these places of the sorted rows. Rows of one moment stay together."""
    moments = np.sort(order)
    if moments[0] == moments[-1]:
        raise InputError("The column that orders the rows has one value only.")
    first = max(moments[start], moments[moments > moments[0]][0])
    is_held = (order >= first) & (order <= max(first, moments[stop - 1]))
    return np.flatnonzero(order < first), np.flatnonzero(is_held)


def _require_groups(groups: Any, fewest: float) -> None:
    if (n_groups := len(np.unique(groups))) < fewest:
        raise InputError(f"Holding out whole groups needs {fewest:.0f} of them, not {n_groups}.")
