"""What a model's `fit` is given: the task, and the encoded rows."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tabtree._utils.types import PyTree
from tabtree.data.encoding.layout import Layout
from tabtree.training.scoring.metrics import BUILTIN_METRICS, CUSTOM_LOSS, UnsuitableMetricError
from tabtree.training.tasks import Task

Variables = dict[str, Any]  # nested dictionaries of arrays, by Flax collection


class Rows(NamedTuple):
    """Holds encoded rows.

    Attributes:
        inputs: What an encoder gave. For a table, that is a dictionary with "numeric", float32
            [rows, columns], and "categorical", int32 [rows, columns].
        targets: Class numbers, int32 [rows], where −1 masks one; or labels or standardised values,
            float32 [rows, outputs], where NaN masks one.
        weights: The rows' weights [rows], or None for equal ones.
    """

    inputs: PyTree
    targets: np.ndarray
    weights: np.ndarray | None = None


@dataclass(frozen=True)
class Problem:
    """Holds all that a model may learn from. Test rows never reach it.

    Attributes:
        task: The kind of target, with its loss and scores.
        layout: The encoded columns: how many are numeric, and how many categories the others have.
        train: The training rows.
        validation: The rows that choose the best epoch, or None.
        target_spread: A standardised target t is t × spread + centre in the user's units.
        target_centre: See `target_spread`.
        metrics: The names of scikit-learn's scorers that `score` adds to the task's scores.
        init_from: A fitted model's variables to continue from, or None. `train` starts from them
            in place of the fresh ones that it is given.
        blocks: For each training row, a number that the rows of one group or period share. It is
            None if the rows are independent.
    """

    task: Task
    layout: Layout
    train: Rows
    validation: Rows | None = None
    target_spread: float = 1.0
    target_centre: float = 0.0
    metrics: tuple[str, ...] = ()
    init_from: Variables | None = None
    blocks: np.ndarray | None = None

    def score(self, outputs: np.ndarray, rows: Rows, strict: bool = False) -> dict[str, float]:
        """Returns every score that is defined on these rows, by name.

        Args:
            outputs: Probabilities or standardised values, [rows, outputs].
            rows: The targets and weights of the same rows.
            strict: Whether one of `metrics` that does not suit them is an error, or is left out.

        Returns:
            The task's scores, such as "loss" and "accuracy"; "custom_loss", if the setting `loss`
            is a function; and `metrics`.
        """
        weights = np.ones(len(outputs)) if rows.weights is None else rows.weights
        arrays = outputs.astype(np.float64), rows.targets, weights.astype(np.float64)
        scores = self.task.scores(*arrays, self.target_spread)
        if self.task.custom_loss is not None:
            scores[CUSTOM_LOSS] = self.task.mean_loss(*arrays)
        for name in self.metrics:
            if name in BUILTIN_METRICS:
                continue
            from tabtree.training.scoring.scorers import apply_scorer  # which is slow to import

            try:
                value = apply_scorer(
                    name, self.task, arrays, self.target_centre, self.target_spread
                )
            except UnsuitableMetricError:
                if strict:
                    raise
                continue
            if math.isfinite(value):
                scores[name] = value
        return scores
