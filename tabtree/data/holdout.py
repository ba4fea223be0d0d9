"""Holding out some of a user's rows, so that a score on them says how new rows will fare.

Rows of one group stay together. Rows in time are only ever scored by a model of their past.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from tabtree.data import splits
from tabtree.data.dataset import Split, Splitter
from tabtree.data.examples import Examples
from tabtree.errors import InputError

Fold = tuple[np.ndarray, np.ndarray]  # the numbers of the rows that train, and of those held out


def one_fold(examples: Examples, share: float, stratify: bool, seed: int) -> Fold:
    """Holds out a share of the rows: the latest, whole groups, or some at random.

    Args:
        examples: Rows that `examples.checked` has passed. Their inputs are not read.
        share: From 0 to below 1. It counts rows, and is met as nearly as whole groups and whole
            moments allow.
        stratify: Whether the targets are classes, each of which should keep rows to train on.
        seed: Decides the random choice.

    Returns:
        The numbers of the rows that train, and of those held out, each in rising order.
    """
    n_rows = len(examples.targets)
    if share and examples.order is not None:
        n_held = max(round(share * n_rows), 1)
        return _in_time(examples.order, max(n_rows - n_held, 0), n_rows)
    if share and examples.groups is not None:
        return _fold_of(_held_out_groups(examples, share, stratify, seed))
    return splits.hold_out(examples.targets, share, stratify, seed)


def folds(
    examples: Examples, n_folds: int, stratify: bool, seed: int, latest: float = 1
) -> list[Fold]:
    """Cuts the rows into folds for cross-validation, which hold out about equally many rows.

    Args:
        examples: Rows that `examples.checked` has passed. Their inputs are not read.
        n_folds: How many folds to cut.
        stratify: Whether the targets are classes, to be spread evenly over random folds. A class
            of one row is then never held out.
        seed: Decides the random choice.
        latest: For rows in time, the share of them that is cut into `n_folds` + 1 blocks. Each
            fold holds out one of the last `n_folds` blocks, and trains on all rows before it.

    Returns:
        For each fold, the numbers of the rows that train and of those held out.
    """
    rows = np.arange(len(examples.targets))
    if examples.order is not None:
        size = max(int(latest * len(rows) / (n_folds + 1)), 1)
        if len(rows) <= size * n_folds:
            raise InputError(f"{n_folds} folds in time need more than {len(rows)} rows.")
        blocks = TimeSeriesSplit(n_folds, test_size=size).split(rows)
        return [_in_time(examples.order, later[0], later[-1] + 1) for _, later in blocks]
    if examples.groups is not None:
        fold_numbers = _deal_groups(examples.groups, n_folds, seed)
        return [_fold_of(fold_numbers == number) for number in range(n_folds)]
    # scikit-learn's stratified folds refuse small classes, or leave one out of training.
    shuffled = np.random.default_rng(seed).permutation(rows)
    if stratify:
        classes = pd.factorize(examples.targets[shuffled])[0]
        by_class = np.argsort(classes, kind="stable")
        shuffled = shuffled[by_class][np.bincount(classes)[classes[by_class]] > 1]
    return [_fold_of(np.isin(rows, shuffled[number::n_folds])) for number in range(n_folds)]


def protocols(examples: Examples, stratify: bool) -> dict[str, Splitter]:
    """Returns the ways in which a run may split a user's rows into training, validation and test.

    Args:
        examples: Rows that `examples.checked` has passed. Their inputs are not read.
        stratify: Whether the targets are classes.

    Returns:
        Splitters by name, of which the first is the default. Rows in time have only "latest", which
        is 70/10/20 in their order. Others have "random", which is 70/10/20 too, and "ten_folds".
        Both keep groups whole.
    """
    if examples.groups is None and examples.order is None:
        return splits.user_protocols(examples.targets, stratify)
    examples = examples._replace(inputs=None)

    def three_parts(seed: int) -> Split:
        rest, test = one_fold(examples, 0.2, stratify, seed)
        train, validation = one_fold(examples.take(rest), 0.125, stratify, seed)
        return Split(rest[train], rest[validation], test)

    def of_ten_folds(number: int) -> Split:
        parts = [held for _, held in folds(examples, splits.N_FOLDS, stratify, seed=0)]
        return splits.rotated_split(parts, number)

    if examples.order is not None:
        return {"latest": splits.only_split(lambda: three_parts(0))}
    return {"random": three_parts, "ten_folds": of_ten_folds}


def _fold_of(is_held: np.ndarray) -> Fold:
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def _in_time(order: np.ndarray, start: int, stop: int) -> Fold:
    """Holds out about the places `start` to `stop` of the sorted rows, and trains on all before.

    Rows of one moment stay together, so each end moves to the nearest change of moment.
    """
    moments = np.sort(order)
    changes = np.flatnonzero(moments[1:] != moments[:-1]) + 1
    if not len(changes):
        raise InputError("The column that orders the rows has one value only.")
    start = changes[np.abs(changes - start).argmin()]
    ends = np.append(changes[changes > start], len(moments))
    stop = ends[np.abs(ends - stop).argmin()]
    is_earlier = order < moments[start]
    return np.flatnonzero(is_earlier), np.flatnonzero(~is_earlier & (order <= moments[stop - 1]))


def _held_out_groups(examples: Examples, share: float, stratify: bool, seed: int) -> np.ndarray:
    """Returns bool [rows]: groups in a random order, each taken if it brings `share` nearer.

    The last group of a class stays. If no group can be taken, the smallest is.
    """
    groups, sizes = _numbered_groups(examples.groups, min_groups=2)
    classes = pd.factorize(examples.targets)[0] if stratify else np.zeros_like(groups)
    pairs = np.unique(np.column_stack([groups, classes]), axis=0)
    classes_by_group = np.split(pairs[:, 1], np.flatnonzero(np.diff(pairs[:, 0])) + 1)
    n_groups_left = np.bincount(pairs[:, 1])  # of each class

    held: list[int] = []
    n_wanted = share * len(groups)
    for group in np.random.default_rng(seed).permutation(len(sizes)):
        if sizes[group] < 2 * n_wanted and n_groups_left[classes_by_group[group]].min() > 1:
            held.append(group)
            n_wanted -= sizes[group]
            n_groups_left[classes_by_group[group]] -= 1
    return np.isin(groups, held or [sizes.argmin()])


def _deal_groups(groups: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Returns each row's fold: groups in a random order go to the fold that has the fewest rows.

    Groups that fill half a fold go first, so that the others can even the folds out.
    """
    groups, sizes = _numbered_groups(groups, min_groups=n_folds)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    is_small = sizes[shuffled] < len(groups) / n_folds / 2
    fold_numbers, fold_sizes = np.zeros(len(sizes), int), np.zeros(n_folds, int)
    for group in shuffled[np.argsort(is_small, kind="stable")]:
        fold_numbers[group] = fold_sizes.argmin()
        fold_sizes[fold_numbers[group]] += sizes[group]
    return fold_numbers[groups]


def _numbered_groups(groups: np.ndarray, min_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's group as a number from 0, and each group's size."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < min_groups:
        raise InputError(f"Holding out whole groups needs {min_groups} of them, not {len(sizes)}.")
    return numbers, sizes
