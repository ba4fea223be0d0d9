"""Applies scikit-learn's scorers to outputs that are already computed. Higher is always better."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from tabtree._utils.names import find
from tabtree.errors import InputError
from tabtree.training.scoring.metrics import BUILTIN_METRICS, UnsuitableMetricError
from tabtree.training.tasks import Column, Task, known_columns, two_classes

_SCORER = type(get_scorer("accuracy"))


class _Probabilities(ClassifierMixin, BaseEstimator):
    """Predicts the probabilities that it is given, since a scorer asks an estimator for them."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes, self.classes_ = n_classes, np.arange(n_classes)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(axis=1)

    def predict_proba(self, outputs: np.ndarray) -> np.ndarray:
        return outputs


class _Values(RegressorMixin, BaseEstimator):
    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs


def is_scorer(name: str) -> bool:
    """Returns whether `name` is one of scikit-learn's scorers, and no built-in score."""
    return name not in BUILTIN_METRICS and name in get_scorer_names()


def find_scorer(name: str) -> Callable[..., float]:
    """Returns the scorer of this short or dotted name."""
    short_names = (*BUILTIN_METRICS, *get_scorer_names())
    target = find("metric", name, dict(zip(short_names, short_names, strict=True)))
    scorer = get_scorer(target) if isinstance(target, str) else target
    if not isinstance(scorer, _SCORER):
        raise InputError(
            f"The metric {name!r} is not a scorer. Wrap it in scikit-learn's `make_scorer`, which "
            "says whether higher is better."
        )
    return scorer


def apply_scorer(name: str, task: Task, rows: Column, centre: float, spread: float) -> float:
    """Returns a scorer's value, or NaN if it is undefined on these rows.

    Args:
        name: The scorer's short or dotted name.
        task: The kind of target. The scorer sees classes as their numbers.
        rows: The outputs, targets and weights.
        centre: With `spread`, takes standardised values to the user's units for the scorer.
        spread: See `centre`.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # as of a class that is never predicted
            return _BY_TASK[task.kind](name, rows, centre, spread)
    except InputError:
        raise
    except (AttributeError, TypeError, ValueError) as error:
        message = f"The metric {name!r} does not suit these rows: {error}"
        raise UnsuitableMetricError(message) from error


def _call(
    name: str,
    estimator: BaseEstimator,
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
) -> float:
    weighted = {"sample_weight": weights} if np.ptp(weights) else {}  # not all scorers take them
    return float(find_scorer(name)(estimator, outputs, targets, **weighted))


def _of_classes(name: str, rows: Column, *_: float) -> float:
    outputs, targets, weights = rows
    known, estimator = targets >= 0, _Probabilities(outputs.shape[1])
    return _call(name, estimator, outputs[known], targets[known], weights[known])


def _of_values(name: str, rows: Column, centre: float, spread: float) -> float:
    """Returns the mean over the outputs."""
    outputs, targets = (np.asarray(spread, float) * values + centre for values in rows[:2])
    columns = known_columns(outputs, targets, rows[2])
    return float(np.mean([_call(name, _Values(), *column) for column in columns]))


def _of_labels(name: str, rows: Column, *units: float) -> float:
    """Returns the mean over labels, each on its known rows, or with "_micro" scores all as one."""
    base, _, average = name.rpartition("_")
    if not is_scorer(name) or average not in ("macro", "micro", "samples", "weighted"):
        base, average = name, "macro"
    if average not in ("macro", "micro"):
        raise ValueError(f"over several labels, use {base}_macro or {base}_micro.")
    labels: Any = [two_classes(*column) for column in known_columns(*rows)]
    if average == "micro":
        labels = [tuple(map(np.concatenate, zip(*labels, strict=True)))]
    return float(np.nanmean([_of_classes(base, label) for label in labels]))


_BY_TASK: dict[str, Callable[..., float]] = {
    "classification": _of_classes,
    "regression": _of_values,
    "multilabel": _of_labels,
    "multioutput": _of_values,
}
