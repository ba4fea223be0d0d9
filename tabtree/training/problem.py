"""What a model's `fit` is given."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tabtree.data.encoding.layout import Layout
from tabtree.training.scoring.metrics import BUILTIN_METRICS, CUSTOM_LOSS, UnsuitableMetricError
from tabtree.training.tasks import Task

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
    # A standardised target t is  t × spread + centre  in the user's units.
    target_spread: float = 1.0
    target_centre: float = 0.0
    metrics: tuple[str, ...] = ()  # wanted beside the task's own scores
    init_from: Variables | None = None  # a fitted model's variables, for `train` to start from

    def score(self, outputs: np.ndarray, rows: Rows, strict: bool = False) -> dict[str, float]:
        """Every score that is defined on these rows. If `strict`, `metrics` must suit them."""
        weights = np.ones(len(outputs)) if rows.weights is None else rows.weights
        arrays = outputs.astype(np.float64), rows.targets, weights.astype(np.float64)
        scores = self.task.scores(*arrays, self.target_spread)
        if self.task.custom_loss is not None:
            scores[CUSTOM_LOSS] = self.task.mean_loss(*arrays)
        for name in (name for name in self.metrics if name not in BUILTIN_METRICS):
            from tabtree.training.scoring.scorers import apply_scorer

            with contextlib.suppress(*[] if strict else [UnsuitableMetricError]):
                value = apply_scorer(
                    name, self.task, arrays, self.target_centre, self.target_spread
                )
                scores |= {name: value} if math.isfinite(value) else {}
        return scores
