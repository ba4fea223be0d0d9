"""Inputs with their targets and weights, and the checks that they belong together."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tabtree.data.dataset import count_rows, take_rows
from tabtree.data.encoding.layout import Inputs
from tabtree.data.encoding.targets import Targets, require_complete
from tabtree.errors import InputError


class Examples(NamedTuple):
    """Rows as the user has them, before any preprocessing.

    Attributes:
        inputs: A frame, an array, a sparse matrix, graphs or vertices, with an example a row.
        targets: An array [rows], or a frame with a column for each of several targets.
        weights: How much each row counts, [rows].
        groups: Each row's group, [rows]. Rows of one group are held out together.
        order: Each row's time or place in time, [rows]. Only later rows are held out.
    """

    inputs: Inputs
    targets: Targets
    weights: Any = None
    groups: Any = None
    order: Any = None

    def take(self, rows: np.ndarray) -> "Examples":
        """Returns the examples at these positions."""
        return Examples(*(None if part is None else take_rows(part, rows) for part in self))

    def without_zero_weights(self) -> "Examples":
        """Returns the examples that count."""
        return self if self.weights is None else self.take(np.flatnonzero(self.weights))


def checked(examples: Examples) -> Examples:
    """Checks that the parts of `examples` belong together, and gives them their standard types.

    Args:
        examples: As the user gave them.

    Returns:
        The same rows. A single target is an array with no missing value, the weights are floats,
        the groups are numbers from 0, and the order is each row's rank in time.
    """
    require_same_length(examples)
    if examples.groups is not None and examples.order is not None:
        raise InputError("Rows can be held out by their group or by their order, but not by both.")
    inputs, targets = examples[:2]
    return Examples(
        inputs,
        targets if isinstance(targets, pd.DataFrame) else require_complete(targets),
        checked_weights(examples),
        _numbered(examples.groups, "groups", len(targets), by_rank=False),
        _numbered(examples.order, "order", len(targets), by_rank=True),
    )


def _numbered(values: ArrayLike | None, name: str, n_rows: int, by_rank: bool) -> np.ndarray | None:
    """Returns int [rows], in which equal values have equal numbers."""
    if values is None:
        return None
    if np.shape(values) != (n_rows,):
        raise InputError(f"There are {n_rows} rows, but {name} has the shape {np.shape(values)}.")
    column = pd.Series(values).infer_objects()
    if n_missing := column.isna().sum():
        raise InputError(f"The value of {name} is missing in {n_missing} of {n_rows} rows.")
    return _ranks(column) if by_rank else pd.factorize(column)[0]


def _ranks(times: pd.Series) -> np.ndarray:
    """Ranks an ordered categorical by its categories, and anything else by its values."""
    if getattr(times.dtype, "ordered", False):
        return pd.factorize(times, sort=True)[0]
    values = np.asarray(times)
    # As text, 10/1 would come before 9/1.
    if values.dtype == object and any(isinstance(value, str | bytes) for value in values):
        raise InputError("The rows' order must be given as numbers or dates, and not as text.")
    try:
        return np.unique(values, return_inverse=True)[1]
    except TypeError as error:
        raise InputError(f"The values that order the rows cannot be compared: {error}.") from error


def require_same_length(examples: Examples) -> None:
    """Raises an `InputError` unless there are some rows, and as many targets."""
    n_rows, n_targets = count_rows(examples.inputs), count_rows(examples.targets)
    if n_rows != n_targets:
        raise InputError(f"There are {n_rows} rows but {n_targets} targets.")
    if n_rows == 0:
        raise InputError("There are no rows.")


def checked_weights(examples: Examples) -> np.ndarray | None:
    """Returns the weights as float64 [rows], once it has found them finite and not negative."""
    if examples.weights is None:
        return None
    weights, n_rows = np.asarray(examples.weights, np.float64), count_rows(examples.targets)
    if weights.shape != (n_rows,):
        raise InputError(f"There are {n_rows} rows, but the weights have shape {weights.shape}.")
    if not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise InputError("Sample weights must be finite, not negative, and not all zero.")
    return weights
