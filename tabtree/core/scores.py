"""The scores that `tabtree fit` and `compare` print, beyond those that training watches."""

import numpy as np

from tabtree.training.scoring.metrics import mean_scores
from tabtree.training.tasks import Task, known_columns

CLASSIFICATION_SCORES = ("accuracy", "log_loss", "auc", "average_precision", "f1")
# The first three are defined only for a model that was trained on their loss.
REGRESSION_SCORES = ("pinball_loss", "share_below", "deviance", "r2", "rmse", "loss", "mae")
ALL_SCORES = frozenset(CLASSIFICATION_SCORES + REGRESSION_SCORES)


def printed_scores(
    task: Task,
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    spread: float,
) -> dict[str, float]:
    """Returns those of the task's `CLASSIFICATION_SCORES` or `REGRESSION_SCORES` that are defined.

    With more than two classes, `auc`, `average_precision` and `f1` are means over each class
    against the rest. With several targets, every score is a mean over them.

    Args:
        task: The model's task.
        outputs: [rows, outputs]: probabilities, or standardised values.
        targets: The encoded targets, in which NaN is a missing one.
        weights: [rows], or None if all rows count alike.
        spread: What a standardised value of 1 is in the target's units.
    """
    outputs = outputs.astype(np.float64)
    weights = np.ones(len(outputs)) if weights is None else np.asarray(weights, np.float64)
    scores = task.scores(outputs, targets, weights, spread)
    if task.gives_probabilities:
        if "loss" in scores:
            scores["log_loss"] = scores["loss"]
        scores |= _ranking_scores(task, outputs, targets, weights)
    else:
        errors = known_columns(np.abs(outputs - targets) * spread, targets, weights)
        scores |= mean_scores([{"mae": np.average(e, weights=w)} for e, _, w in errors])
    names = CLASSIFICATION_SCORES if task.gives_probabilities else REGRESSION_SCORES
    return {name: scores[name] for name in names if name in scores}


def _ranking_scores(
    task: Task, probabilities: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

    if task.has_labels:
        is_predicted = probabilities > 0.5
    else:  # each class against the rest; of two, only the second
        classes = np.array([1]) if task.n_outputs == 2 else np.arange(task.n_outputs)
        is_predicted = probabilities.argmax(axis=1)[:, None] == classes
        probabilities = probabilities[:, classes]
        targets = (targets[:, None] == classes).astype(float)

    by_column = []
    for ranked, predicted, truth in zip(probabilities.T, is_predicted.T, targets.T, strict=True):
        counts = ~np.isnan(truth) & (weights > 0)
        truth, weighted = truth[counts], {"sample_weight": weights[counts]}
        if len(np.unique(truth)) == 2:
            scores = {
                "auc": roc_auc_score(truth, ranked[counts], **weighted),
                "average_precision": average_precision_score(truth, ranked[counts], **weighted),
                "f1": f1_score(truth, predicted[counts], **weighted),
            }
            by_column.append(scores)
    return mean_scores(by_column)
