"""Fitting a library's single-output model to any task: a multi-label one gets a model per label."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tabtree.core.contract import Fitted
from tabtree.errors import InputError
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tasks import Task


class Table(NamedTuple):
    features: Any
    targets: np.ndarray  # [rows]: class numbers, or standardised values
    weights: np.ndarray | None


# From the task of one output, its training rows and any validation rows.
FitOne = Callable[[Task, Table, Table | None], Variables]


def fit_outputs(fit_one: FitOne, problem: Problem, as_features: Callable[..., Any]) -> Variables:
    task, one = problem.task, problem.task.of_one_label
    parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
    features = [as_features(rows.inputs, problem.layout) for rows in parts]
    variables = {}
    for output in range(task.n_labels):
        train, *held = (_table(one, *pair, output) for pair in zip(features, parts, strict=True))
        if task.has_labels and len(np.unique(train.targets)) < 2:
            raise InputError(f"Label {output} does not take both values in the training rows.")
        variables[str(output)] = fit_one(one, train, held[0] if held else None)
    return variables


def predict_outputs(
    predict_one: Callable[[Variables], np.ndarray], fitted: Fitted[Any]
) -> np.ndarray:
    """`predict_one` gives [rows, classes], or [rows]: a value or the second class's probability."""
    found = [predict_one(fitted.variables[str(n)]) for n in range(len(fitted.variables))]
    last = np.column_stack([one.reshape(len(one), -1)[:, -1] for one in found])
    if fitted.task.has_labels or not fitted.task.gives_probabilities:
        return last
    return np.hstack([1 - last, last]) if fitted.task.n_outputs == 2 else found[0]


def _table(task: Task, features: Any, rows: Rows, output: int) -> Table:
    targets = rows.targets if rows.targets.ndim == 1 else rows.targets[:, output]
    # A class that training never saw, like a missing label, is no use to a library.
    known = targets < task.n_outputs if task.gives_probabilities else ~np.isnan(targets)
    kept = slice(None) if known.all() else np.flatnonzero(known)
    targets = targets[kept].astype(int if task.gives_probabilities else float)
    return Table(features[kept], targets, None if rows.weights is None else rows.weights[kept])
