"""A run's training, validation and test examples."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from tabtree.data import holdout
from tabtree.data.dataset import Dataset, Split
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.examples import Examples, checked
from tabtree.errors import InputError

if TYPE_CHECKING:  # so that a catalogue run's source does not take in the readers of users' files
    from tabtree.runs.config import DataConfig


class Parts(NamedTuple):
    """Holds a run's task and its examples. A part with no rows is None."""

    task: TaskKind
    train: Examples
    validation: Examples | None
    test: Examples | None

    def by_name(self) -> dict[str, Examples]:
        """Returns the parts that have rows, under "train", "validation" and "test"."""
        return {name: part for name in Split._fields if (part := getattr(self, name)) is not None}


def split_parts(dataset: Dataset, config: DataConfig) -> Parts:
    """Splits a data set into the parts that a run's `data.` settings ask for."""
    task, targets = dataset.task, dataset.targets
    split = dataset.split(config.split, config.protocol)
    if config.label is not None:
        if not isinstance(targets, pd.DataFrame) or config.label >= targets.shape[1]:
            raise InputError(f"{config.name} has no label {config.label} among several.")
        task, targets = "classification", targets.iloc[:, config.label].to_numpy(float)
        split = Split(*(rows[~np.isnan(targets[rows])] for rows in split))

    # With row numbers for inputs, so that choosing rows copies no data.
    numbered = Examples(np.arange(len(targets)), targets, None, dataset.groups, dataset.order)
    if dataset.groups is not None or dataset.order is not None:
        numbered = checked(numbered._replace(targets=numbered.inputs))._replace(targets=targets)
    stratify = task == "classification"
    train, validation, test = split
    if config.hold_out:
        fold = holdout.one_fold(numbered.take(train), config.hold_out, stratify, config.split)
        train, validation = (train[rows] for rows in fold)
    if config.inner_fold is not None:
        pooled = np.concatenate([train, validation])
        fold = _inner_fold(numbered.take(pooled), stratify, config.inner_fold, config.n_inner_folds)
        train, validation, test = pooled[fold[0]], pooled[fold[1]], test[:0]
    train = _sample(train, config.max_train_rows, config.split)
    validation = _sample(validation, config.max_validation_rows, config.split)
    test = _sample(test, config.max_test_rows, config.split)

    examples = numbered._replace(inputs=dataset.inputs)
    held_out = (examples.take(rows) if len(rows) else None for rows in (validation, test))
    return Parts(task, examples.take(train), *held_out)


def _sample(rows: np.ndarray, max_rows: int | None, seed: int) -> np.ndarray:
    if max_rows is None or len(rows) <= max_rows:
        return rows
    return np.random.default_rng(seed).choice(rows, max_rows, replace=False)


def _inner_fold(examples: Examples, stratify: bool, number: int, n_folds: int) -> holdout.Fold:
    if number >= n_folds:
        raise InputError(f"'data.inner_fold' must be below {n_folds}.")
    if examples.groups is not None or examples.order is not None:
        return holdout.folds(examples, n_folds, stratify, 0)[number]
    splitter = (StratifiedKFold if stratify else KFold)(n_folds, shuffle=True, random_state=0)
    return list(splitter.split(examples.inputs, examples.targets if stratify else None))[number]
