"""The ways that the papers divide rows into training, validation and test."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from tabtree.data.dataset import Split, Splitter
from tabtree.errors import InputError

N_FOLDS = 10
BENCHMARK_MAX_TRAIN = 10_000
BENCHMARK_MAX_HELD_OUT = 50_000


def only_split(make: Callable[[], Split]) -> Splitter:
    """Returns the splitter of a protocol with no randomness, which refuses any number but 0."""

    def split(number: int) -> Split:
        if number:
            raise InputError(
                f"This protocol has one fixed split, so 'data.split' cannot be {number}."
            )
        return make()

    return split


def given_splits(splits: list[Split]) -> Splitter:
    """Returns the splitter that picks one of a publisher's splits by its number."""

    def split(number: int) -> Split:
        if number >= len(splits):
            raise InputError(f"This set has the splits 0 to {len(splits) - 1}, and not {number}.")
        return splits[number]

    return split


def consecutive_split(n_train: int, n_validation: int, n_test: int) -> Splitter:
    """Returns the splitter of rows that are stored as training, then validation, then test."""
    rows = np.arange(n_train + n_validation + n_test)
    return only_split(lambda: Split(*np.split(rows, [n_train, n_train + n_validation])))


def random_split(n_rows: int, number: int) -> Split:
    """Returns 70/10/20 at random: a fifth for test, then an eighth of the rest for validation."""
    rest, test = train_test_split(np.arange(n_rows), test_size=0.2, random_state=number)
    train, validation = train_test_split(rest, test_size=0.125, random_state=number)
    return Split(train, validation, test)


def hold_out(
    targets: np.ndarray, share: float, stratify: bool, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Holds out a share of the rows at random.

    Args:
        targets: One for each row.
        share: From 0 to below 1.
        stratify: Whether the targets are classes. Each then gives that share of its rows, and
            keeps at least one.
        seed: Decides which rows.

    Returns:
        The numbers of the rows to keep, and of those to hold out, each in rising order.
    """
    order = np.random.default_rng(seed).permutation(len(targets))
    groups = pd.Series(pd.factorize(targets[order])[0] if stratify else np.zeros(len(order)))
    ranks, sizes = groups.groupby(groups).cumcount(), groups.map(groups.value_counts())
    is_held = (ranks < np.minimum(np.round(share * sizes), sizes - 1)).to_numpy()
    return np.sort(order[~is_held]), np.sort(order[is_held])


def user_protocols(targets: np.ndarray | pd.DataFrame, stratify: bool) -> dict[str, Splitter]:
    """Returns the splitters for a user's independent rows: 70/10/20 at random, and ten folds."""
    classes = pd.factorize(targets)[0] if stratify else np.zeros(len(targets), int)

    def random(number: int) -> Split:
        rest, test = hold_out(classes, 0.2, True, number)
        train, validation = hold_out(classes[rest], 0.125, True, number)
        return Split(rest[train], rest[validation], test)

    return {"random": random, "ten_folds": partial(fold_split, classes)}


def fold_split(classes: np.ndarray, number: int) -> Split:
    """Returns the split that tests on fold `number` of ten, which are stratified by `classes`."""
    if np.unique(classes, return_counts=True)[1].max() < N_FOLDS:
        raise InputError(f"There are too few rows for {N_FOLDS} folds.")
    splitter = StratifiedKFold(N_FOLDS, shuffle=True, random_state=0)
    return rotated_split([test for _, test in splitter.split(classes, classes)], number)


def rotated_split(folds: list[np.ndarray], number: int) -> Split:
    """Returns the split that tests on fold `number`, and validates on the next."""
    if number >= len(folds):
        raise InputError(f"There are {len(folds)} folds, so 'data.split' cannot be {number}.")
    test, validation, *train = folds[number:] + folds[:number]
    return Split(np.sort(np.concatenate(train)), validation, test)


def given_test_split(train: np.ndarray, test: np.ndarray, number: int) -> Split:
    """Keeps a publisher's test rows, and holds out a tenth of their training rows."""
    train, validation = train_test_split(train, test_size=0.1, random_state=number)
    return Split(train, validation, test)


def benchmark_split(n_rows: int, number: int, max_train: int = BENCHMARK_MAX_TRAIN) -> Split:
    """Returns the Tabular Benchmark's split, by default in its medium setting.

    Training takes 70% of the rows, at most `max_train`. The rest is 30% validation and 70% test,
    each cut to 50,000 rows. Both draws come from one generator, in this order.
    """
    generator = np.random.RandomState(number)
    share = min(max_train / n_rows, 0.7)
    train, rest = train_test_split(np.arange(n_rows), train_size=share, random_state=generator)
    validation, test = train_test_split(rest, train_size=0.3, random_state=generator)
    return Split(train, validation[:BENCHMARK_MAX_HELD_OUT], test[:BENCHMARK_MAX_HELD_OUT])
