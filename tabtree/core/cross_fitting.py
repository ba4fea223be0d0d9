"""Fitting one model, or a bag, to encoded rows of which some are held out.

Rows are held out to choose the epoch and to calibrate. The model that is kept should still have
learned from all of them. A bag on random folds has, since each row trains all its models but one.
Any other is fitted a second time: see `refit.py`.
"""

import dataclasses
import numbers
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import jax
import numpy as np

from tabtree.core import bags
from tabtree.core.bag_tracker import BagTracker
from tabtree.core.calibration import HeldOut, blocks_of
from tabtree.core.contract import Fitted, Model
from tabtree.core.refit import FirstFit, FitFunction, RecordingProblem, refit
from tabtree.data.examples import Examples
from tabtree.data.holdout import Fold, one_fold
from tabtree.errors import InputError
from tabtree.training.config import ModelConfig, TrainConfig
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.stacking.stacked_fits import in_lockstep
from tabtree.training.tracking import Tracker

Result = TypeVar("Result")

MIN_VALIDATION_ROWS = 20  # with fewer, stopping would follow noise, so it watches the training rows
# With fewer rows an interval's quantile is uncertain, and keeps a bag's gain as its margin.
_MIN_ERROR_RATIO_ROWS, _MAX_ERROR_RATIO_ROWS = 500, 2048
_MIN_ERROR_RATIO = 0.85  # models that fit their training rows closely would overstate the gain


def choose_folds(
    examples: Examples, config: ModelConfig, validation_fraction: float, stratify: bool, seed: int
) -> list[Fold]:
    """Returns the rows that each model trains on and holds out: one fold, or a bag's several.

    Args:
        examples: The training rows, with any groups or order.
        config: The model's settings. One model holds out rows only if they choose something.
        validation_fraction: The share of the rows that one model holds out.
        stratify: Whether the targets are classes.
        seed: Decides the folds.
    """
    share, n_rows = validation_fraction, len(examples.targets)
    if not (isinstance(share, numbers.Real) and 0 <= share < 1):
        raise InputError(f"'validation_fraction' must be from 0 to below 1, not {share!r}.")
    if bags.is_bag(config):
        return bags.folds_of(examples, bags.n_members(config), stratify, seed)
    if config.needs_validation and share * n_rows >= MIN_VALIDATION_ROWS:
        return [one_fold(examples, share, stratify, seed)]
    return [(np.arange(n_rows), np.arange(0))]


class CrossFit:
    """Fits one model for each fold, and keeps what the held-out rows said of them.

    Args:
        model: The model's module.
        config: The settings of the one model or of the bag. Several folds make a bag of any model.
        problem: All training rows. Its validation rows, if any, choose the epochs in the folds'
            place.
        folds: From `choose_folds`.
        seed: The one model's seed, or the source of a bag's seeds.
        fit_options: Further keywords for the model's `fit`.

    Attributes:
        by_fold: After `fit`, the variables of each fold's model.
    """

    def __init__(
        self,
        model: Model,
        config: ModelConfig,
        problem: Problem,
        folds: Sequence[Fold],
        seed: int,
        fit_options: Mapping[str, Any],
    ) -> None:
        self._model, self._problem, self._folds = model, problem, folds
        self._is_bag, self._config = len(folds) > 1, bags.member_config(config)
        self._trains_in_lockstep = isinstance(config, TrainConfig)
        self._seeds = [seed]
        if self._is_bag:
            self._seeds = np.random.SeedSequence(seed).generate_state(len(folds)).tolist()
            shared_by_bag = getattr(model, "shared_by_bag", None)
            if shared_by_bag and problem.init_from is None:
                fit_options = {**fit_options, **shared_by_bag(self._config, problem, seed)}
        fit: Callable[..., Variables] = model.fit
        self._fit: FitFunction = partial(fit, **fit_options)
        self._first_fits: list[FirstFit] = []
        self.by_fold: list[Variables] = []

    def fit(self, tracker: Tracker, needs_validation_rows: bool) -> Variables:
        """Fits each model on its fold, and returns the variables of the one model or of the bag.

        A model whose fold holds nothing out, as on very few rows, validates on its training rows.

        Args:
            tracker: Follows the fit.
            needs_validation_rows: If False, such a model gets no validation rows at all.
        """

        def fit_member(number: int, tracker: Tracker) -> FirstFit:
            problem, seed = self._fold_problem(number, needs_validation_rows), self._seeds[number]
            variables = self._fit(self._config, problem, seed, tracker)
            return FirstFit(problem, seed, tracker.history, variables)

        self._first_fits = self._for_each_member(fit_member, tracker)
        self.by_fold = [first.variables for first in self._first_fits]
        return self._joined(self.by_fold)

    def refit(self, tracker: Tracker) -> Variables:
        """Fits each model again on all rows, for as long as its fold found best."""
        return self._joined(self.refit_by_fold(tracker))

    def refit_by_fold(self, tracker: Tracker) -> list[Variables]:
        """Does what `refit` does, and returns the variables of each fold's model."""

        def refit_member(number: int, tracker: Tracker) -> Variables:
            first = self._first_fits[number]
            return refit(self._model, self._fit, self._config, first, self._problem, tracker)

        return self._for_each_member(refit_member, tracker)

    def predict(self, number: int, rows: Rows) -> np.ndarray:
        """Returns what the model of this fold predicts for the rows, [rows, outputs]."""
        problem, variables = self._problem, self.by_fold[number]
        fitted = Fitted(self._config, problem.task, problem.layout, variables)
        return self._model.predict(fitted, rows.inputs)

    def out_of_fold_outputs(self) -> np.ndarray:
        """Returns each model's predictions of the rows that it held out, one fold after another."""
        held = [take(self._problem.train, rows) for _, rows in self._folds]
        return np.concatenate([self.predict(number, rows) for number, rows in enumerate(held)])

    def held_out(self, examples: Examples) -> HeldOut | None:
        """Returns each fold's rows with its model's predictions, or None if no row was held out.

        Args:
            examples: The training rows before they were encoded, for their groups or order.
        """
        held = [rows for _, rows in self._folds]
        if not all(map(len, held)):
            return None
        outputs, places = self.out_of_fold_outputs(), np.concatenate(held)
        held_out = HeldOut(take(self._problem.train, places), outputs, blocks_of(examples, places))
        if self._is_plain_bag and not self._problem.task.gives_probabilities:
            return held_out._replace(error_ratio=self._error_ratio())
        return held_out

    def held_out_by(self) -> np.ndarray | None:
        """Returns `TrainedModel.held_out_by`."""
        if not (self._is_plain_bag and all(len(held) for _, held in self._folds)):
            return None
        members = np.full(len(self._problem.train.targets), -1, np.int16)
        for number, (_, held) in enumerate(self._folds):
            members[held] = number
        return members

    @property
    def needs_refit(self) -> bool:
        """Whether some row trains none of the models, or is kept from more than one.

        That is so for one model that holds out rows, and for a bag on rows in time or few groups.
        """
        trained_rows = np.concatenate([train for train, _ in self._folds])
        n_learners = np.bincount(trained_rows, minlength=len(self._problem.train.targets))
        return bool(n_learners.min() < max(len(self._folds) - 1, 1))

    @property
    def _is_plain_bag(self) -> bool:
        return self._is_bag and not self.needs_refit

    def _error_ratio(self) -> np.ndarray | float:
        """Returns [outputs]: the root mean square error of a bag's mean, over that of its models.

        No row is new to two models, so it is measured among those that trained on each row.
        """
        targets = self._problem.train.targets
        if len(targets) < _MIN_ERROR_RATIO_ROWS:
            return 1.0
        sample = np.sort(np.random.default_rng(0).permutation(len(targets))[:_MAX_ERROR_RATIO_ROWS])
        rows = take(self._problem.train, sample)
        outputs = np.stack([self.predict(number, rows) for number in range(len(self._folds))])
        has_trained = np.stack([np.isin(sample, train) for train, _ in self._folds])
        is_skipped = ~has_trained[..., None] | np.isnan(targets[sample])
        errors = np.ma.array(outputs - targets[sample], mask=is_skipped)  # [models, rows, outputs]
        of_mean = np.square(errors.mean(axis=0)).mean(axis=0)
        of_models = np.square(errors).mean(axis=0).mean(axis=0)
        return np.sqrt((of_mean / of_models).filled(1)).clip(_MIN_ERROR_RATIO)

    def _fold_problem(self, number: int, needs_validation_rows: bool) -> RecordingProblem:
        problem, (train_rows, held_rows) = self._problem, self._folds[number]
        is_whole = len(train_rows) == len(problem.train.targets)
        train = problem.train if is_whole else take(problem.train, train_rows)
        if not len(train_rows) or (train.weights is not None and not train.weights.any()):
            raise InputError("A model of the bag has no rows to train on. Lower 'n_bags'.")
        validation = problem.validation
        if validation is None and len(held_rows):
            validation = take(problem.train, held_rows)
        elif validation is None and needs_validation_rows:
            validation = train
        init_from = problem.init_from
        if init_from is not None and self._is_bag:
            init_from = init_from["bags"][str(number)]
        blocks = None if problem.blocks is None else problem.blocks[train_rows]
        problem = dataclasses.replace(
            problem, train=train, validation=validation, init_from=init_from, blocks=blocks
        )
        return RecordingProblem(**vars(problem))

    def _for_each_member(
        self, work: Callable[[int, Tracker], Result], tracker: Tracker
    ) -> list[Result]:
        """Networks go through their epochs together. Others take turns, and share the time."""
        n_folds = len(self._folds)
        if not self._is_bag:
            return [work(0, tracker)]
        if self._trains_in_lockstep:
            trackers = BagTracker(tracker, n_folds).members
            return in_lockstep([partial(work, *numbered) for numbered in enumerate(trackers)])
        tracker.begin((), n_folds, "fold")
        results = []
        for number in range(n_folds):
            results.append(work(number, tracker.part(1 / (n_folds - number))))
            tracker.record({"fold": number + 1}, (), number + 1 == n_folds)
        return results

    def _joined(self, members: list[Variables]) -> Variables:
        return jax.tree.map(np.asarray, bags.joined(members) if self._is_bag else members[0])


def take(rows: Rows, places: np.ndarray) -> Rows:
    """Returns the encoded rows at these places."""
    return jax.tree.map(lambda leaf: leaf[places], rows)
