"""Inputs with their targets and weights, and the checks that they belong together."""

from typing import Any, NamedTuple

import numpy as np

from tabtree.data.dataset import count_rows, take_rows
from tabtree.data.encoding.targets import complete
from tabtree.errors import InputError


class Examples(NamedTuple):
    """Rows as the user has them."""

    inputs: Any
    targets: Any
    weights: Any = None

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(None if part is None else take_rows(part, rows) for part in self))


def checked(examples: Examples) -> Examples:
    """With one target per row, and none missing, as an array; and the weights as floats."""
    require_same_length(examples)
    return Examples(examples.inputs, complete(examples.targets), checked_weights(examples))


def require_same_length(examples: Examples) -> None:
    n_rows, n_targets = count_rows(examples.inputs), count_rows(examples.targets)
    if n_rows != n_targets:
        raise InputError(f"There are {n_rows} rows but {n_targets} targets.")
    if n_rows == 0:
        raise InputError("There are no rows.")


def checked_weights(examples: Examples) -> np.ndarray | None:
    if examples.weights is None:
        return None
    weights, n_rows = np.asarray(examples.weights, np.float64), count_rows(examples.targets)
    if weights.shape != (n_rows,):
        raise InputError(f"There are {n_rows} rows, but the weights have shape {weights.shape}.")
    if not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise InputError("Sample weights must be finite, not negative, and not all zero.")
    return weights
