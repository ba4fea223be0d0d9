"""The `y` that estimators take: one target or several, with class weights and missing values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_consistent_length
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import column_or_1d

from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import from_polars
from tabtree.data.encoding.targets import TargetEncoder, Targets
from tabtree.errors import InputError, listing


def as_targets(y: Targets) -> Targets:
    """Returns several targets as a frame, and a single one as an array or a list [rows]."""
    y = from_polars(y)
    if scipy.sparse.issparse(y):
        y = y.toarray()
    array = np.asarray(y)
    if array.ndim == 2 and array.shape[1] > 1:
        return pd.DataFrame(y)
    if array.ndim != 1:
        return column_or_1d(array, warn=True)
    return y if isinstance(y, list | tuple) else array  # NumPy would turn mixed labels into text


def class_weights(
    class_weight: str | Mapping[object, float], targets: np.ndarray, train_targets: np.ndarray
) -> np.ndarray:
    """Returns [rows]: the weight of each row's class.

    Args:
        class_weight: "balanced", or a weight for each label.
        targets: The labels of the rows to weigh.
        train_targets: The training rows' labels, which decide what is balanced.
    """
    labels = TargetEncoder.fit("classification", train_targets).labels.tolist()
    if isinstance(class_weight, Mapping):
        # As in scikit-learn, the key 1 also stands for the label "1".
        keys = {label: label if label in class_weight else _as_int(label) for label in labels}
        by_label = {label: class_weight.get(key, 1.0) for label, key in keys.items()}
        strays = class_weight.keys() - {*labels, *map(_as_int, labels)}
        if strays and not class_weight.keys() >= set(keys.values()):
            raise InputError(
                f"'class_weight' names {listing(map(repr, strays))}, but the classes are "
                f"{listing(map(repr, labels))}."
            )
    else:
        balanced = compute_sample_weight(class_weight, train_targets)
        by_label = dict(zip(train_targets, balanced, strict=True))
    return np.array([by_label.get(label, 1.0) for label in targets])


def _as_int(label: object) -> object:
    return int(label) if isinstance(label, str) and label.removeprefix("-").isdecimal() else label


def default_score(
    model: TrainedModel, predicted: np.ndarray, y: Targets, sample_weight: ArrayLike | None
) -> float:
    """Returns scikit-learn's accuracy or R², over the targets that are not missing.

    Args:
        model: The model that made the predictions.
        predicted: [rows], or [rows, targets].
        y: The true targets. Several are matched to the model's by name, if they have names.
        sample_weight: [rows], or None.
    """
    task, encoder = model.fitted.task, model.target_encoder
    if predicted.ndim == 1:
        metric = accuracy_score if task.gives_probabilities else r2_score
        return float(metric(y, predicted, sample_weight=sample_weight))

    truth = encoder.encode(as_targets(y))
    check_consistent_length(truth, predicted, sample_weight)
    weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight, float)
    is_known = ~np.isnan(truth)
    if not is_known.any():
        raise InputError("Every target is missing, so there is nothing to score.")
    if task.has_labels:  # a row is right if all its known labels are
        is_right = ((truth == predicted) | ~is_known).all(axis=1)
        return float(np.average(is_right, weights=weights * is_known.any(axis=1)))
    columns = zip(truth.T, encoder.encode(predicted).T, is_known.T, strict=True)
    scores = [
        r2_score(true[known], guess[known], sample_weight=weights[known])
        for true, guess, known in columns
        if known.any()
    ]
    return float(np.mean(scores))


def classes_of(model: TrainedModel) -> np.ndarray:
    """Returns an estimator's `classes_`: the class labels, or the names of several labels."""
    if model.fitted.task.has_labels and len(model.classes_) == 2:
        return np.array([_LabelName(name) for name in model.classes_.tolist()], object)
    return model.classes_


class _LabelName:
    """A label's name, which equals its text but is no `str`.

    scikit-learn's scorers take two texts or numbers in `classes_` for the classes of one binary
    target, and would then keep only the second label's probabilities.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __eq__(self, other: object) -> bool:
        return other == self._name

    def __hash__(self) -> int:
        return hash(self._name)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return repr(self._name)
