"""The built-in scores, computed on the host in float64.

They run after every epoch, where scikit-learn's input checks would cost more than a small model's
training. The tests hold them equal to scikit-learn's.
"""

import re
from collections.abc import Mapping

import numpy as np

from tabtree.errors import InputError

BUILTIN_METRICS = ("loss", "accuracy", "auc", "r2", "rmse")
CUSTOM_LOSS = "custom_loss"  # the score by a function as `loss`; "loss" stays the task's own
_MIN_PROBABILITY = 1e-15


class UnsuitableMetricError(InputError):
    """Says that a metric exists, but not for this task or these rows."""


def mean_scores(per_output: list[dict[str, float]]) -> dict[str, float]:
    """Returns each score's mean over the outputs for which it is defined."""
    names = dict.fromkeys(name for scores in per_output for name in scores)
    return {n: float(np.mean([s[n] for s in per_output if n in s])) for n in names}


def class_scores(
    probabilities: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """Returns "accuracy", the log "loss" and, if there are rows of both of two classes, "auc"."""
    n_rows, n_classes = probabilities.shape
    # A class that training never saw has the code n_classes, and so the probability 0.
    of_true_class = np.hstack([probabilities, np.zeros((n_rows, 1))])[np.arange(n_rows), classes]
    losses = -np.log(np.maximum(of_true_class, _MIN_PROBABILITY))
    is_right, total = probabilities.argmax(axis=1) == classes, weights.sum()
    scores = {
        "accuracy": float((weights * is_right).sum() / total),
        "loss": float((weights * losses).sum() / total),
    }
    positive, negative = weights * (classes == 1), weights * (classes == 0)
    if n_classes == 2 and positive.any() and negative.any():
        scores["auc"] = _auc(probabilities[:, 1], positive, negative)
    return scores


def _auc(values: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> float:
    """Returns the probability that a positive row outranks a negative one. A tie counts half."""
    _, ranks = np.unique(values, return_inverse=True)
    positive, negative = np.bincount(ranks, positive), np.bincount(ranks, negative)
    below = np.cumsum(negative) - negative / 2
    return float(positive @ below / (positive.sum() * negative.sum()))


def regression_scores(
    predicted: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
) -> dict[str, float]:
    """Returns "r2" if the targets vary, "rmse" times `spread`, and the squared error as "loss"."""
    targets = targets.astype(np.float64)
    error = float(np.average((predicted - targets) ** 2, weights=weights))
    scores = {"rmse": error**0.5 * spread, "loss": error}
    if np.ptp(targets[weights > 0]) > 0:
        variance = np.average(
            (targets - np.average(targets, weights=weights)) ** 2, weights=weights
        )
        scores = {"r2": float(1 - error / variance), **scores}
    return scores


def lower_is_better(metric: str) -> bool:
    """Returns whether a score is an error or a cost, by the last word of its name.

    For a scorer, whose name is dotted or begins with "neg_" if it is an error, higher is better.
    """
    is_error = re.search("(^|_)(loss|error|rmse|mae|deviance|seconds)$", metric)
    return bool(is_error) and not re.search(r"(^|_)neg_|\.", metric)


def as_cost(scores: Mapping[str, float], monitor: str) -> float:
    """Returns the monitored score, signed so that lower is better. A tie goes to the lower loss.

    The loss is the one that is trained: the user's, if the scores include it.
    """
    if monitor not in scores:
        raise InputError(
            f"The setting 'monitor' is {monitor!r}, which is not defined on these validation "
            f"rows. Choose one of: {', '.join(name for name in scores if name != CUSTOM_LOSS)}."
        )
    loss = scores.get(CUSTOM_LOSS, scores["loss"])
    if monitor == "loss":
        return loss
    if lower_is_better(monitor):
        return scores[monitor]
    # Accuracy often ties, and the first of many tied epochs is seldom the best.
    return -scores[monitor] + 1e-10 * loss
