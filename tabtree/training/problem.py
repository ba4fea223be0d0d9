"""What a model's `fit` is given."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tabtree.data.encoding.layout import Layout, Task

Variables = dict[str, Any]  # nested dictionaries of arrays


class Rows(NamedTuple):
    inputs: Any  # an encoder's output
    targets: np.ndarray  # int32 [rows] or float32 [rows, outputs]; -1 or NaN masks a label
    weights: np.ndarray | None = None  # [rows]


@dataclass(frozen=True)
class Problem:
    task: Task
    layout: Layout
    train: Rows
    validation: Rows | None = None
    target_spread: float = 1.0  # turns errors on standardised targets back into the user's units
