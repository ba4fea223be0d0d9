"""Fitting a library's single-output model to any task: a multi-label one gets a model per label."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from tabtree._utils.limits import require_fits
from tabtree.core.contract import Fitted
from tabtree.data.encoding.design_matrix import Matrix
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.errors import InputError
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tasks import Task


class Table(NamedTuple):
    """Holds the arguments of a scikit-learn `fit`, for one output.

    Attributes:
        features: The rows, [rows, features].
        targets: Class numbers or standardised regression targets, [rows].
        weights: The rows' weights, [rows], or None if they are equal.
    """

    features: Matrix
    targets: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Table":
        """Returns a table of these rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Table(self.features[rows], self.targets[rows], weights)


# Fits one output, given its task, its training rows and any validation rows.
FitOne = Callable[[Task, Table, Table | None], Variables]


def fit_outputs(
    fit_one: FitOne, problem: Problem, as_features: Callable[[Arrays, Layout], Matrix]
) -> Variables:
    """Fits one model for each label of a multi-label task, and otherwise a single one.

    Args:
        fit_one: Fits one output, and returns its arrays.
        problem: The task and its rows.
        as_features: Turns encoded rows into the matrix that the library takes.

    Returns:
        Each output's arrays, under the keys "0", "1" and so on.

    Raises:
        InputError: If a label takes only one value in the training rows.
    """
    task = problem.task.of_one_label
    parts = [rows for rows in (problem.train, problem.validation) if rows is not None]
    parts = [rows._replace(inputs=as_features(rows.inputs, problem.layout)) for rows in parts]
    variables = {}
    for output in range(problem.task.n_labels):
        train, *validation = (_labelled_rows(task, rows, output) for rows in parts)
        if problem.task.has_labels and len(np.unique(train.targets)) < 2:
            raise InputError(f"Label {output} does not take both values in the training rows.")
        variables[str(output)] = fit_one(task, train, validation[0] if validation else None)
    return variables


def predict_outputs(
    predict_one: Callable[[Variables], np.ndarray], fitted: Fitted[Any]
) -> np.ndarray:
    """Joins the predictions of the models that `fit_outputs` fitted.

    Args:
        predict_one: Predicts from one output's arrays. It gives [rows, classes], or else [rows]
            with a regression value or the second class's probability.
        fitted: The model.

    Returns:
        Probabilities or standardised regression values, [rows, task.n_outputs].
    """
    predictions = [predict_one(fitted.variables[str(n)]) for n in range(len(fitted.variables))]
    last_columns = np.column_stack([one.reshape(len(one), -1)[:, -1] for one in predictions])
    if fitted.task.has_labels or not fitted.task.gives_probabilities:
        return last_columns
    if fitted.task.n_outputs == 2:
        return np.hstack([1 - last_columns, last_columns])
    return predictions[0]


def as_dense(features: Matrix) -> np.ndarray:
    """Returns the features as a NumPy array, for a model that takes no sparse matrix.

    Raises:
        InputError: If that array would be too large.
    """
    if not scipy.sparse.issparse(features):
        return features
    n_rows, n_features = features.shape
    remedy = "Use lightgbm, xgboost or catboost, which take sparse rows and many categories."
    require_fits(n_rows * n_features, "The rows as a dense table", remedy)
    return features.toarray()


def _labelled_rows(task: Task, rows: Rows, output: int) -> Table:
    targets = rows.targets if rows.targets.ndim == 1 else rows.targets[:, output]
    # A class that training never saw, like a missing label, is no use to a library.
    is_known = targets < task.n_outputs if task.gives_probabilities else ~np.isnan(targets)
    table = Table(rows.inputs, targets, rows.weights)
    if not is_known.all():
        table = table.take(np.flatnonzero(is_known))
    return table._replace(targets=table.targets.astype(int if task.gives_probabilities else float))
