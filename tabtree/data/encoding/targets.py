"""Encoding targets: class numbers, standardised values, or 0/1 labels that may be missing."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from tabtree.data.columns import values
from tabtree.data.encoding.layout import Json, TaskKind
from tabtree.errors import InputError

Targets: TypeAlias = Any  # a list, array or series [rows]; or an array or frame [rows, targets]

MAX_CLASSES = 2000


@dataclass(frozen=True)
class TargetEncoder:
    """Turns the user's targets into what a model trains on, and a model's outputs back.

    Attributes:
        kind: The task.
        labels: The classes, or the names of several targets. It is empty for one regression target.
        centre: The mean of a regression target, which is trained as (y − centre) / spread. For
            several targets it is a tuple.
        spread: The target's standard deviation, or a tuple of them.
    """

    kind: TaskKind
    labels: np.ndarray
    centre: Any = 0.0
    spread: Any = 1.0

    @classmethod
    def fit(cls, kind: TaskKind, targets: Targets) -> Self:
        """Finds the classes, or the mean and deviation, of the training targets."""
        if kind == "multilabel":
            return cls(kind, _names(targets))
        if kind == "multioutput":
            names = _names(targets)
            by_target = map(_centre_and_spread, _matrix(targets).T, names.tolist())
            centres, spreads = zip(*by_target, strict=True)
            return cls(kind, names, centres, spreads)
        if kind == "regression":
            return cls(kind, np.array([]), *_centre_and_spread(_numbers(targets), "target"))
        return cls(kind, _classes(require_complete(targets)))

    @property
    def n_outputs(self) -> int:
        """The number of classes, labels or regression targets."""
        return len(self.labels) or 1

    def encode(self, targets: Targets) -> np.ndarray:
        """Returns int32 [rows] for classes, and otherwise float32 [rows, outputs].

        A class that training did not see gets the code `n_outputs`, which no prediction equals.
        """
        if self.kind == "multilabel":
            labels = self._columns(targets)
            if not np.isin(labels[~np.isnan(labels)], (0, 1)).all():
                raise InputError("Multi-label targets must be 0, 1 or missing.")
            return labels.astype(np.float32)
        if self.kind != "classification":
            numbers = self._columns(targets) if len(self.labels) else _numbers(targets)[:, None]
            scaled = (numbers - self.centre) / np.where(self.spread, self.spread, 1.0)
            return scaled.astype(np.float32)
        known = pd.Index(self.labels, dtype=object)
        codes = known.get_indexer(require_complete(targets).astype(object))
        return np.where(codes < 0, len(known), codes).astype(np.int32)

    def _columns(self, targets: Targets) -> np.ndarray:
        matrix, names = _matrix(targets), _names(targets).tolist()
        if len(names) != len(self.labels):
            raise InputError(f"Expected {len(self.labels)} labels, but got {len(names)}.")
        is_shuffled = names != self.labels.tolist() and set(names) == set(self.labels)
        return matrix[:, list(map(names.index, self.labels))] if is_shuffled else matrix

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Turns a model's outputs [rows, outputs] into the user's labels or units.

        A row of NaN, as of a molecule that could not be read, gets the class None.
        """
        if self.kind == "multilabel":
            return (outputs > 0.5).astype(np.int64)
        if self.kind != "classification":
            in_units = outputs.astype(np.float64) * self.spread + self.centre
            return in_units if len(self.labels) else in_units[:, 0]
        labels, is_absent = self.labels[outputs.argmax(axis=1)], np.isnan(outputs).all(axis=1)
        return np.where(is_absent, np.array(None), labels) if is_absent.any() else labels

    def state(self) -> Json:
        """Returns what the model file keeps."""
        return {
            "task": self.kind,
            "labels": self.labels.tolist(),
            "label_dtype": self.labels.dtype.str,
            "centre": self.centre,
            "spread": self.spread,
        }

    @classmethod
    def from_state(cls, state: Json) -> Self:
        """Rebuilds the encoder from what `state` returned."""
        is_numpy_text = "StringDType" in state["label_dtype"]  # which has no name to be built from
        labels = np.array(state["labels"], dtype=object if is_numpy_text else state["label_dtype"])
        centre, spread = state["centre"], state["spread"]
        if isinstance(centre, list):
            centre, spread = tuple(centre), tuple(spread)
        return cls(state["task"], labels, centre, spread)


def require_complete(targets: Targets) -> np.ndarray:
    """Returns one target a row as an array [rows], and refuses any that are missing."""
    array = np.asarray(targets)
    if array.dtype.kind == "T" or (array.dtype.kind in "US" and array is not targets):
        array = np.asarray(targets, dtype=object)  # NumPy would turn a NaN among texts into "nan"
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"Expected one target per row, but got the shape {array.shape}.")
    column = pd.Series(array)
    if array.dtype.kind in "OU":
        column = values.with_missing_as_none(column)
    if n_missing := column.isna().sum():
        raise InputError(
            f"The target is missing in {n_missing} of {len(array)} rows. Drop those rows."
        )
    return array


def _names(targets: Targets) -> np.ndarray:
    return np.array([str(name) for name in pd.DataFrame(targets).columns])


def _matrix(targets: Targets) -> np.ndarray:
    """Returns float64 [rows, targets], with NaN for missing values."""
    columns = [values.as_numbers(column) for _, column in pd.DataFrame(targets).items()]
    matrix = np.column_stack(columns)
    if infinite := np.count_nonzero(np.isinf(matrix)):
        raise InputError(f"The targets are infinite in {infinite} places.")
    return matrix


def _centre_and_spread(numbers: np.ndarray, name: str) -> tuple[float, float]:
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        raise InputError(f"The target {name!r} is missing in all rows.")
    size = np.abs(numbers).max() or 1.0  # keeps the squares of huge targets finite
    spread = (numbers / size).std() * size * (numbers.min() < numbers.max())
    return float((numbers / size).mean() * size), float(spread)


def _numbers(targets: Targets) -> np.ndarray:
    numbers = values.as_numbers(pd.Series(require_complete(targets), name="target"))
    if infinite := np.count_nonzero(~np.isfinite(numbers)):
        raise InputError(f"The target is infinite or NaN in {infinite} of {len(numbers)} rows.")
    return numbers


def _classes(labels: np.ndarray) -> np.ndarray:
    if labels.dtype == object:
        labels = np.array([v.item() if isinstance(v, np.generic) else v for v in labels], object)
    kinds = {type(label) for label in labels.tolist()}
    if not (kinds == {str} or kinds <= {bool, int, float}):
        names = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise InputError(f"Class labels must be all text or all numbers, but they are: {names}.")
    classes = np.unique(labels)
    if len(classes) < 2:
        raise InputError(
            f"The target has one class only ({classes.tolist()[0]!r}); at least two are needed."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The target has {len(classes)} classes, and the limit is {MAX_CLASSES}. "
            "If it is a measurement, use regression."
        )
    return classes
