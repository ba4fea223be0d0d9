"""What held-out rows say about how sure a model may be: of its probabilities, or of its values."""

import dataclasses
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.optimize

from tabtree.core import error_scales
from tabtree.data.encoding.layout import Arrays, Encoded
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.training.problem import Problem, Rows
from tabtree.training.tasks import Task

Predict = Callable[[Encoded], np.ndarray]

MAX_ERRORS = 4096  # that are stored for each target
MAX_HELD_OUT_ROWS = 20_000  # that intervals are fitted to
_MAX_SHARPNESS = 2.0
# In nats of all rows' loss. Few rows that are all predicted right would ask for certainty.
_SHARPENING_COST = 4.0
_N_PERIODS = 16  # the blocks that rows in time are cut into


class HeldOut(NamedTuple):
    """Rows, with what a model that did not train on them predicted.

    Attributes:
        rows: The encoded inputs, targets and weights.
        outputs: [rows, outputs]: probabilities, or standardised values.
        blocks: int [rows], from `blocks_of`.
        error_ratio: The size of the kept model's errors over that of these, for each output. It is
            below 1 for a bag, whose mean errs less than the single models that made `outputs`.
    """

    rows: Rows
    outputs: np.ndarray
    blocks: np.ndarray
    error_ratio: np.ndarray | float = 1.0


def blocks_of(examples: Examples, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Returns a number for each of these `rows`, shared by those of one group or one period."""
    if examples.groups is not None:
        return np.asarray(examples.groups)[rows]
    if examples.order is None:
        return np.arange(len(examples.targets))[rows]
    moments = np.asarray(examples.order)[rows]
    return np.searchsorted(np.sort(moments), moments) * _N_PERIODS // len(moments)


@dataclass(frozen=True)
class Calibration:
    """A classifier's correction of its probabilities, or what a regressor's intervals need.

    Probabilities are corrected by  logits′ = prior + sharpness · (logits − prior).

    A quantile is corrected by  ŷ′ = ŷ + shift. A network fits its training rows more closely than
    new ones, so fewer new targets would lie below a high quantile than should.

    Intervals are conformal. A row x with the prediction ŷ gets [ŷ − q · s₋(x), ŷ + q · s₊(x)]. The
    scales s come from `error_scales`, and q is a quantile of the held-out errors, each divided by
    its row's scale on its side.

    Attributes:
        sharpness: A scalar. 0 gives the constant model, and None leaves probabilities as they are.
        prior: [outputs]: the constant model's logits.
        errors: [rows, outputs]: the scaled absolute errors, rising, and then NaN for a target that
            has fewer. None if no rows were held out.
        forests: An `error_scales` forest for each output, stacked. Without them every scale is 1.
        limits: [outputs, 2], in the targets' units: the ends go no lower and no higher. A limit is
            0 if no training target lay beyond it, and otherwise infinite.
        shift: [outputs]: the quantile of the held-out errors. None unless the loss is "quantile".
    """

    sharpness: Any = None
    prior: Any = None
    errors: np.ndarray | None = None
    forests: Arrays | None = None
    limits: np.ndarray | None = None
    shift: np.ndarray | None = None

    @classmethod
    def fit(cls, problem: Problem, held_out: HeldOut | None, sharpen: bool) -> Self:
        """Fits a regressor's intervals and any shift or, if `sharpen`, a classifier's correction.

        Args:
            problem: What the model was fitted to.
            held_out: Its predictions of rows that it did not train on, if there were any.
            sharpen: The setting `calibrate`.
        """
        if not problem.task.gives_probabilities:
            return cls._for_regression(problem, held_out)
        if held_out is None or not sharpen:
            return cls()

        task, (_, targets, weights) = problem.task, held_out.rows
        weights = np.ones(len(targets)) if weights is None else weights
        constant = task.constant(problem.train.targets, problem.train.weights)
        prior = task.to_logits(np.clip(constant, 1e-6, 1 - 1e-6))

        def cost(sharpness: float) -> float:
            outputs = cls(sharpness, prior).apply(task, held_out.outputs)
            loss = task.scores(outputs, targets, weights, 1).get("loss", 0)
            penalty = _SHARPENING_COST * max(sharpness - 1, 0) ** 2
            return len(outputs) * task.n_labels * loss + penalty

        best = scipy.optimize.minimize_scalar(
            cost, bounds=(0, _MAX_SHARPNESS), options={"xatol": 1e-3}
        )
        return cls(np.float64(best.x), prior)

    @classmethod
    def _for_regression(cls, problem: Problem, held_out: HeldOut | None) -> Self:
        task, limits = problem.task, _limits(problem)
        if held_out is None:
            return cls(limits=limits)
        if task.named_loss is None or not task.named_loss.is_corrected:
            return cls.for_intervals(held_out, limits)
        errors = held_out.rows.targets - held_out.outputs
        shift = task.constant(errors, held_out.rows.weights).astype(np.float32)
        shifted = held_out._replace(outputs=held_out.outputs + shift)
        return dataclasses.replace(cls.for_intervals(shifted, limits), shift=shift)

    @classmethod
    def for_intervals(cls, held_out: HeldOut, limits: np.ndarray | None = None) -> Self:
        """Returns the calibration of a regressor that made these held-out predictions."""
        (inputs, targets, weights), outputs = held_out.rows, held_out.outputs
        weights = np.ones(len(targets)) if weights is None else weights
        errors = (targets - outputs).astype(np.float64)
        ratios = np.broadcast_to(held_out.error_ratio, outputs.shape[1])
        stored = np.full((MAX_ERRORS, outputs.shape[1]), np.nan, np.float32)
        forests = []
        for target, ratio in enumerate(ratios):
            known = np.flatnonzero(~np.isnan(errors[:, target]) & (weights > 0))
            known = np.random.default_rng(0).permutation(known)[:MAX_HELD_OUT_ROWS]
            features = error_scales.features_of(outputs[:, target], inputs)[known]
            signed = errors[known, target]
            forest, scales = error_scales.fit_forest(features, signed, held_out.blocks[known])
            scaled = np.abs(signed) / np.where(signed < 0, scales[:, 0], scales[:, 1])
            rising = _rising(ratio * scaled, weights[known])
            stored[: len(rising), target] = rising
            forests.append(forest)
        return cls(
            errors=stored[~np.isnan(stored).all(axis=1)],
            forests={name: np.stack([forest[name] for forest in forests]) for name in forests[0]},
            limits=limits,
        )

    def for_refit(
        self, problem: Problem, trained_rows: np.ndarray, first: Predict, second: Predict
    ) -> Self:
        """Returns the calibration of a second fit on all rows, from that of the first fit.

        No row is new to the second fit, and its quantile may lie higher or lower than the first's.
        So the shift moves by as much as the two differ on rows that both have trained on.

        Args:
            problem: All training rows.
            trained_rows: The numbers of those that the first fit trained on.
            first: Gives the first fit's outputs for encoded rows, with no calibration.
            second: Gives the second fit's.
        """
        if self.shift is None:
            return self
        inputs, targets, weights = problem.train
        weights = None if weights is None else weights[trained_rows]
        of_first, of_second = (
            problem.task.constant((targets - predict(inputs))[trained_rows], weights)
            for predict in (first, second)
        )
        shift = self.shift + of_second - of_first
        return dataclasses.replace(self, shift=shift.astype(np.float32))

    def apply(self, task: Task, outputs: np.ndarray) -> np.ndarray:
        """Returns the corrected probabilities or quantiles [rows, outputs], or else `outputs`."""
        if self.shift is not None:
            return outputs + self.shift
        if self.sharpness is None:
            return outputs
        return task.from_logits(self.of_logits(task.to_logits(outputs)))

    def of_logits(self, logits: Any) -> Any:
        """Returns the corrected logits, for a NumPy or a JAX array [..., outputs]."""
        if self.shift is not None:
            return logits + self.shift
        if self.sharpness is None:
            return logits
        return self.prior + self.sharpness * (logits - self.prior)

    def interval(self, outputs: np.ndarray, encoded: Encoded, coverage: float) -> np.ndarray:
        """Returns the standardised ends [rows, outputs, 2], before `limits` cut them.

        Args:
            outputs: [rows, outputs]: the standardised predictions.
            encoded: The encoded rows that were predicted.
            coverage: The share of new rows' targets that should lie between the ends.
        """
        radius = self.radius(coverage)
        scales = np.ones((*outputs.shape, 2), np.float32)
        if self.forests is not None:
            for target, predictions in enumerate(outputs.T):
                forest = {name: arrays[target] for name, arrays in self.forests.items()}
                features = error_scales.features_of(predictions, encoded)
                scales[:, target] = error_scales.predict_scales(forest, features)
        return outputs[..., None] + np.array([-1, 1], np.float32) * radius[:, None] * scales

    def radius(self, coverage: float) -> np.ndarray:
        """Returns q [outputs]: the ⌈(n + 1) · coverage⌉-th smallest of each target's n `errors`."""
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


def _limits(problem: Problem) -> np.ndarray:
    """Returns `Calibration.limits`."""
    spread, targets = np.asarray(problem.target_spread), problem.train.targets
    # Rounded as the targets were, so that a target of 0 equals it.
    zero = (-np.asarray(problem.target_centre) / np.where(spread, spread, 1)).astype(np.float32)
    lower = np.where((targets < zero).any(axis=0), -np.inf, 0)
    upper = np.where((targets > zero).any(axis=0), np.inf, 0)
    return np.column_stack([lower, upper])


def _rising(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns evenly spaced quantiles of the weighted errors, as many as the rows are worth.

    For up to `MAX_ERRORS` rows of equal weight, those are the sorted errors themselves.
    """
    if not len(errors):
        return errors
    weights = weights / weights.max()
    n_effective = min(round(weights.sum() ** 2 / np.square(weights).sum()), MAX_ERRORS)
    levels = (np.arange(n_effective) + 0.5) / n_effective
    return np.quantile(errors, levels, weights=weights, method="inverted_cdf")
