"""What held-out rows say about how sure a model may be: of its probabilities, or of its values."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.optimize

from tabtree.errors import InputError
from tabtree.training.problem import Problem, Rows
from tabtree.training.tasks import Task

_MAX_ERRORS = 4096  # that are kept
_MAX_SHARPNESS = 2.0
# In nats of all rows' loss. Few rows that are all predicted right would ask for certainty.
_SHARPENING_COST = 4.0


@dataclass(frozen=True)
class Calibration:
    # logits′ = prior + sharpness · (logits − prior). A sharpness of 0 gives the constant model.
    sharpness: Any = None
    prior: Any = None  # [outputs]
    errors: Any = None  # [rows, outputs]: absolute and standardised, rising, and then NaN for gaps

    @classmethod
    def fit(cls, problem: Problem, held_out: Rows | None, sharpen: bool) -> Self:
        """`held_out` has a model's outputs in the place of its inputs."""
        task = problem.task
        if held_out is not None and not task.gives_probabilities:
            return cls.of_errors(held_out.inputs - held_out.targets)
        if held_out is None or not sharpen:
            return cls()
        prior = task.to_logits(np.clip(task.constant(*problem.train[1:]), 1e-6, 1 - 1e-6))

        def cost(sharpness: float) -> float:
            outputs = cls(sharpness, prior).apply(task, held_out.inputs)
            weights = np.ones(len(outputs)) if held_out.weights is None else held_out.weights
            loss = task.scores(outputs, held_out.targets, weights, 1).get("loss", 0)
            return (
                len(outputs) * task.n_labels * loss + _SHARPENING_COST * max(sharpness - 1, 0) ** 2
            )

        best = scipy.optimize.minimize_scalar(
            cost, bounds=(0, _MAX_SHARPNESS), options={"xatol": 1e-3}
        )
        return cls(np.float64(best.x), prior)

    @classmethod
    def of_errors(cls, errors: np.ndarray) -> Self:
        kept = np.random.default_rng(0).permutation(np.abs(errors))[:_MAX_ERRORS]
        return cls(errors=np.sort(kept, axis=0).astype(np.float32))

    def apply(self, task: Task, outputs: np.ndarray) -> np.ndarray:
        if self.sharpness is None:
            return outputs
        return task.from_logits(self.of_logits(task.to_logits(outputs)))

    def of_logits(self, logits: Any) -> Any:
        if self.sharpness is None:
            return logits
        return self.prior + self.sharpness * (logits - self.prior)

    def radius(self, coverage: float) -> np.ndarray:
        """[outputs]: split conformal prediction's, the ⌈(n + 1) · coverage⌉-th of n errors."""
        if not (isinstance(coverage, numbers.Real) and 0 < coverage < 1):
            raise InputError(f"The coverage must lie between 0 and 1, not {coverage!r}.")
        if self.errors is None:
            raise InputError(
                "This model has no errors on held-out rows, which intervals are made from. Fit it "
                "again with 'n_bags' above 1, or with 'calibrate' and enough validation rows."
            )
        counts = np.count_nonzero(~np.isnan(self.errors), axis=0)
        ranks = np.ceil((counts + 1) * coverage - 1e-9).astype(int).clip(1)
        if (ranks > counts).any():
            raise InputError(
                f"A coverage of {coverage} needs {math.ceil(coverage / (1 - coverage) - 1e-9)} "
                f"held-out rows, and this model has the errors of {counts.min()}."
            )
        return self.errors[ranks - 1, np.arange(len(ranks))]
