"""Scoring a fit on rows that it never saw, beside a baseline that looks at no column."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from tabtree.core.calibration import Calibration
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows
from tabtree.data.examples import Examples
from tabtree.data.files.for_fitting import TrainingData
from tabtree.data.files.source import Source
from tabtree.data.holdout import one_fold
from tabtree.errors import InputError
from tabtree.training.scoring.metrics import mean_scores
from tabtree.training.tasks import known_columns
from tabtree.workflows.fitting import Choice
from tabtree.workflows.predicting import parts_of

ERRORS = frozenset({"log_loss", "loss", "rmse", "mae"})  # lower is better
_OWN = ERRORS | {"accuracy", "auc", "average_precision", "f1", "r2"}


class Verdict(NamedTuple):
    scores: dict[str, dict[str, float]]  # the model's, and then the baseline's
    n_rows: int

    @property
    def beats_baseline(self) -> bool:
        ours, baseline = (own.get("log_loss", own.get("loss", 0)) for own in self.scores.values())
        return ours < baseline


def scores_of(
    model: TrainedModel, outputs: np.ndarray, test: Examples, metric: str = "loss"
) -> dict[str, float]:
    """With more than two classes, or several targets, a score is the mean over them."""
    scorers = [] if metric in _OWN else [metric]
    scores = model.score_outputs(outputs, test.targets, scorers, test.weights)
    task, targets = model.fitted.task, model.target_encoder.encode(test.targets)
    weights = np.ones(len(outputs)) if test.weights is None else test.weights
    if not task.gives_probabilities:
        errors = np.abs(outputs - targets) * model.target_encoder.spread
        means = [
            np.average(own, weights=w) for own, _, w in known_columns(errors, targets, weights)
        ]
        return scores | {"mae": float(np.mean(means))}

    chosen = outputs > 0.5
    if not task.has_labels:  # each class against the rest; of two, only the second
        classes = np.arange(task.n_outputs)[int(task.n_outputs == 2) :]
        chosen = outputs.argmax(axis=1)[:, None] == classes
        outputs, targets = outputs[:, classes], (targets[:, None] == classes).astype(float)
    columns = zip(*(known_columns(own, targets, weights) for own in (outputs, chosen)), strict=True)
    each = [
        {
            "auc": roc_auc_score(truth, chances, sample_weight=w),
            "average_precision": average_precision_score(truth, chances, sample_weight=w),
            "f1": f1_score(truth, guesses, sample_weight=w),
        }
        for (chances, truth, w), (guesses, _, _) in columns
        if np.ptp(truth[w > 0])
    ]
    return {"log_loss" if n == "loss" else n: own for n, own in scores.items()} | mean_scores(each)


def on_held_out_rows(
    choice: Choice, loaded: TrainingData, share: float, seed: int, out: Path
) -> Verdict | None:
    """Fits and saves the model."""
    cut = one_fold(choice.examples, share, loaded.task == "classification", seed)
    train, test = map(choice.examples.take, cut)
    (model := choice.fit(train)).save(out)
    if not len(test.targets):
        return None
    outputs = model.outputs(test.inputs)
    if not model.fitted.task.gives_probabilities and model.calibration.errors is None:
        intervals = Calibration.of_errors(outputs - model.target_encoder.encode(test.targets))
        dataclasses.replace(model, calibration=intervals).save(out)
    return _verdict(choice.title, model, train, outputs, test)


def on_file(choice: Choice, source: Source, rows: np.ndarray, test: Examples, out: Path) -> Verdict:
    """Fits on all examples and saves the model. `test` has the targets of these `rows`."""
    (model := choice.fit(choice.examples)).save(out)
    parts = []
    for part in parts_of(model, source):
        readable = (
            np.ones(count_rows(part.inputs), bool) if part.readable is None else part.readable
        )
        parts.append(np.full((len(readable), model.fitted.task.n_outputs), np.nan))
        if readable.any():
            parts[-1][readable] = model.outputs(part.inputs)
    outputs = np.concatenate(parts)[rows]
    if not len(scored := np.flatnonzero(~np.isnan(outputs[:, 0]))):
        raise InputError(f"No row of {source.path} can be scored. The model is saved as {out}.")
    return _verdict(choice.title, model, choice.examples, outputs[scored], test.take(scored))


def _verdict(
    title: str, model: TrainedModel, train: Examples, outputs: np.ndarray, test: Examples
) -> Verdict:
    task = model.fitted.task
    constant = task.constant(model.target_encoder.encode(train.targets), train.weights)
    baseline = f"baseline (the {'commonest class' if task.gives_probabilities else 'mean'})"
    both = {title: outputs, baseline: np.tile(constant, (len(outputs), 1))}
    return Verdict({name: scores_of(model, own, test) for name, own in both.items()}, len(outputs))
