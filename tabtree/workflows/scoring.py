"""The work of `tabtree fit`: learning from every row, and scoring on rows that were not learned.

Those are two jobs. The model that is saved has seen all rows, so its score comes from elsewhere: a
test file, a second fit that holds some rows out, or the folds of a bag.
"""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tabtree.core.scores import ALL_SCORES, printed_scores
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows
from tabtree.data.examples import Examples
from tabtree.data.files.source import Source
from tabtree.data.holdout import one_fold
from tabtree.errors import InputError
from tabtree.workflows.fitting import ChosenModel
from tabtree.workflows.predicting import parts_of

DEFAULT_HOLDOUT = 0.2
# Each model of a bag chooses its epoch on its fold, which flatters its score there if the fold is
# small. This counts rows, or groups if there are any.
MIN_OUT_OF_FOLD_ROWS = 4000


class Evaluation(NamedTuple):
    """A model's scores, beside those of a baseline that looks at no column.

    Attributes:
        scores: By title, the model's scores and then the baseline's.
        n_rows: How many rows were scored.
        rows: Which rows those were, as words that follow their number.
    """

    scores: dict[str, dict[str, float]]
    n_rows: int
    rows: str

    @property
    def beats_baseline(self) -> bool:
        """Whether the model has the lower loss."""
        model, baseline = (s.get("log_loss", s.get("loss", 0)) for s in self.scores.values())
        return model < baseline


def scores_of(
    model: TrainedModel, outputs: np.ndarray, test: Examples, metric: str = "loss"
) -> dict[str, float]:
    """Returns the `printed_scores` of a model's `outputs` on `test`, and any other `metric`."""
    encoder, task = model.target_encoder, model.fitted.task
    targets = encoder.encode(test.targets)
    scores = printed_scores(task, outputs, targets, test.weights, encoder.spread)
    if metric not in ALL_SCORES:
        by_scorer = model.score_outputs(outputs, test.targets, [metric], test.weights)
        scores |= {name: value for name, value in by_scorer.items() if name == metric}
    return scores


def fit_and_score(
    chosen: ChosenModel,
    holdout: float | None,
    seed: int,
    out: Path,
    time_limit: float | None = None,
) -> Evaluation | None:
    """Fits a model to all rows and saves it, and then finds how it will fare on new rows.

    Args:
        chosen: The model and the user's rows.
        holdout: The share of the rows that a second fit holds out, to be scored on. With None, a
            bag on enough rows is scored out of fold instead, and any other holds out a fifth.
        seed: Decides which rows.
        out: The model file to write.
        time_limit: The seconds for all of that. Two fits get half each, so that the one that is
            scored is like the one that is saved.

    Returns:
        The scores, or None if no rows were held out.
    """
    counted = chosen.examples.without_zero_weights()
    share = DEFAULT_HOLDOUT if holdout is None else holdout
    kept, held = one_fold(counted, share, chosen.task == "classification", seed)
    may_use_folds = holdout is None and _has_rows_to_score_out_of_fold(counted)
    if time_limit and len(held) and not (may_use_folds and chosen.is_bag):
        time_limit /= 2
    model = chosen.fit(chosen.examples, time_limit)
    model.save(out)
    held_out_by = model.held_out_by
    if may_use_folds and held_out_by is not None and len(held_out_by) == len(counted.targets):
        return _out_of_fold(chosen.title, model, counted)
    if not len(held):
        return None

    train, test = counted.take(kept), counted.take(held)
    scored_model = chosen.fit(train, time_limit)
    outputs = scored_model.outputs(test.inputs)
    if not model.fitted.task.gives_probabilities and model.calibration.errors is None:
        model.with_intervals(test, scored_model.target_encoder.decode(outputs)).save(out)
    rows = "held-out rows" + _kind_of_rows(test)
    return _evaluation(chosen.title, scored_model, train, outputs, test, rows)


def fit_and_score_on_file(
    chosen: ChosenModel,
    source: Source,
    rows: np.ndarray,
    test: Examples,
    out: Path,
    time_limit: float | None = None,
) -> Evaluation:
    """Fits a model to all rows and saves it, and scores it on a test file.

    Args:
        chosen: The model and the user's rows.
        source: The test file.
        rows: The numbers of its rows that have a target.
        test: The targets and weights of those rows.
        out: The model file to write.
        time_limit: The seconds that the fit may take.
    """
    model = chosen.fit(chosen.examples, time_limit)
    model.save(out)
    parts = []
    for part in parts_of(model, source):
        readable = part.readable
        if readable is None:
            readable = np.ones(count_rows(part.inputs), bool)
        parts.append(np.full((len(readable), model.fitted.task.n_outputs), np.nan))
        if readable.any():
            parts[-1][readable] = model.outputs(part.inputs)
    outputs = np.concatenate(parts)[rows]
    scored = np.flatnonzero(~np.isnan(outputs[:, 0]))
    if not len(scored):
        raise InputError(f"No row of {source.path} can be scored. The model is saved as {out}.")
    outputs, test = outputs[scored], test.take(scored)
    return _evaluation(
        chosen.title, model, chosen.examples, outputs, test, f"rows of {source.path}"
    )


def _has_rows_to_score_out_of_fold(examples: Examples) -> bool:
    if examples.order is not None:  # a bag on rows in time is fitted again, on all of them
        return False
    n_rows = len(examples.targets)
    n_independent = n_rows if examples.groups is None else len(np.unique(examples.groups))
    return n_independent >= MIN_OUT_OF_FOLD_ROWS


def _out_of_fold(title: str, bag: TrainedModel, examples: Examples) -> Evaluation:
    """Scores each row by the one model of the bag that did not train on it."""
    folds = [np.flatnonzero(bag.held_out_by == number) for number in range(len(bag.bags))]
    members = [dataclasses.replace(member, calibration=bag.calibration) for member in bag.bags]
    outputs = [
        member.outputs(examples.take(fold).inputs)
        for member, fold in zip(members, folds, strict=True)
    ]
    test = examples.take(np.concatenate(folds))
    rows = f"held-out rows{_kind_of_rows(test)}, each by the one model of the bag that left it out"
    return _evaluation(title, bag, examples, np.concatenate(outputs), test, rows)


def _kind_of_rows(test: Examples) -> str:
    if test.groups is not None:
        return ", of groups that training did not see"
    return "" if test.order is None else ", all later than those of training"


def _evaluation(
    title: str, model: TrainedModel, train: Examples, outputs: np.ndarray, test: Examples, rows: str
) -> Evaluation:
    task = model.fitted.task
    constant = task.constant(model.target_encoder.encode(train.targets), train.weights)
    statistic = "mean" if task.named_loss is None else task.named_loss.statistic
    baseline = f"baseline (the {'commonest class' if task.gives_probabilities else statistic})"
    scores = {
        title: scores_of(model, outputs, test),
        baseline: scores_of(model, np.tile(constant, (len(outputs), 1)), test),
    }
    return Evaluation(scores, len(outputs), rows)
