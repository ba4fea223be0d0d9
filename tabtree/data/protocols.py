"""The ways to split a user's own data for a run: once at random, or into ten folds."""

from functools import partial

import numpy as np

from tabtree.data import holdout, splits
from tabtree.data.dataset import Split, Splitter
from tabtree.data.examples import Examples, checked
from tabtree.errors import InputError

_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.125  # the second is of what the first leaves: 70/10/20


def protocols_for(examples: Examples, stratify: bool) -> dict[str, Splitter]:
    """Returns the protocols "random" and "ten_folds" for a user's rows.

    Args:
        examples: The rows. Groups stay whole, and rows with an order are only ever scored by a
            model of earlier ones.
        stratify: Whether the targets are classes, which each part should have its share of.
    """
    if examples.groups is None and examples.order is None:
        return splits.own_protocols(examples.targets, stratify)
    row_numbers = np.arange(len(examples.targets))
    examples = checked(examples._replace(inputs=row_numbers))
    return {
        "random": partial(_random_split, examples, stratify),
        "ten_folds": partial(_fold_split, examples, stratify),
    }


def _random_split(examples: Examples, stratify: bool, number: int) -> Split:
    if number and examples.order is not None:
        raise InputError(
            "With 'data.order_by' the test rows are the latest, so there is one split only. For "
            "more, set 'data.protocol' to 'ten_folds'."
        )
    fold = holdout.one_fold(examples, _TEST_SHARE, stratify, number)
    return _with_validation(examples, fold, stratify, number)


def _fold_split(examples: Examples, stratify: bool, number: int) -> Split:
    if number >= splits.N_FOLDS:
        raise InputError(f"There are {splits.N_FOLDS} folds, so 'data.split' cannot be {number}.")
    fold = holdout.folds(examples, splits.N_FOLDS, stratify, 0)[number]
    return _with_validation(examples, fold, stratify, number)


def _with_validation(examples: Examples, fold: holdout.Fold, stratify: bool, seed: int) -> Split:
    rest, test = fold
    train, validation = holdout.one_fold(examples.take(rest), _VALIDATION_SHARE, stratify, seed)
    return Split(rest[train], rest[validation], test)
