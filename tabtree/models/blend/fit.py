"""Fitting a blend: each member on the same folds, one after another, and then their weights.

The blend is stored as a bag. Each fold's variables hold, under "members", that fold's model of each
member that was kept, by its place in the setting `members`. They all hold the same "weights" and
"scores", each [members].
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tabtree.core.contract import Model, find_model
from tabtree.core.cross_fitting import CrossFit, take
from tabtree.data.holdout import Fold
from tabtree.errors import InputError, listing
from tabtree.models.blend.config import Config
from tabtree.models.blend.weights import choose_weights
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.stopping import validation_record
from tabtree.training.tracking import Record, Tracker


class BlendFit(CrossFit):
    """Fits a blend on a bag's folds. It takes the arguments of `CrossFit`, and stands in for it."""

    def __init__(
        self,
        model: Model,
        config: Config,
        problem: Problem,
        folds: Sequence[Fold],
        seed: int,
        fit_options: Mapping[str, Any],
    ) -> None:
        super().__init__(model, config, problem, folds, seed, fit_options)
        self._seed, self._labels = seed, config.labels
        self._members = [config.member(n, may_import=True) for n in range(len(config.members))]
        self._member_fits: list[CrossFit] = []
        self._weights = np.zeros(len(self._members), np.float32)
        self._scores: dict[str, np.ndarray] = {}
        for name, _, member_config in self._members:
            if problem.task.kind not in member_config.tasks:
                raise InputError(
                    f"The member {name!r} does {listing(member_config.tasks)}, but not "
                    f"{problem.task.kind}."
                )

    def fit(self, tracker: Tracker, needs_validation_rows: bool) -> Variables:
        """Adds the members in turn, and returns the variables of the best blend of those so far.

        Each member is a step of `tracker`. A checkpoint holds nothing: after an interruption the
        members are fitted again, with the same result.
        """
        problem, rows, n_members = self._problem, self._held_out_rows(), len(self._members)
        if rows is None and not needs_validation_rows:
            raise InputError("A blend needs validation rows, or 'n_bags' above 1.")
        on_held_out = []
        tracker.begin((), n_members, "member")
        for number, (_, model, config) in enumerate(self._members):
            member_fit = CrossFit(model, config, problem, self._folds, self._seed, {})
            with tracker.part(1 / (n_members - number), self._labels[number]) as member_tracker:
                member_fit.fit(member_tracker, needs_validation_rows)
            self._member_fits.append(member_fit)

            record: Record = {"member": number + 1}
            if rows is None:  # on so few rows nothing is held out
                self._weights[: number + 1] = 1 / (number + 1)
            else:
                on_held_out.append(self._held_out_outputs(member_fit))
                record |= self._weigh(rows, np.stack(on_held_out))
            if number >= len(tracker.history):  # else it was recorded before an interruption
                tracker.record(record, (), number + 1 == n_members)
            if tracker.wants_to_stop:
                break

        kept = np.flatnonzero(self._weights).tolist()
        self.by_fold = self._combined({n: self._member_fits[n].by_fold for n in kept})
        return self._joined(self.by_fold)

    def refit_by_fold(self, tracker: Tracker) -> list[Variables]:
        """Fits the members that were kept again on all rows. Their weights stay."""
        kept, refitted = np.flatnonzero(self._weights).tolist(), {}
        for n_done, number in enumerate(kept):
            label = f"{self._labels[number]}, refit"
            with tracker.part(1 / (len(kept) - n_done), label) as member_tracker:
                refitted[number] = self._member_fits[number].refit_by_fold(member_tracker)
        return self._combined(refitted)

    def _held_out_rows(self) -> Rows | None:
        """Returns the rows that choose the weights: the user's validation rows, or the folds."""
        if self._problem.validation is not None:
            return self._problem.validation
        held = [rows for _, rows in self._folds]
        return take(self._problem.train, np.concatenate(held)) if all(map(len, held)) else None

    def _held_out_outputs(self, member_fit: CrossFit) -> np.ndarray:
        """Returns a member's predictions of `_held_out_rows`, [rows, outputs]."""
        rows = self._problem.validation
        if rows is None:
            return member_fit.out_of_fold_outputs()
        return np.mean([member_fit.predict(fold, rows) for fold in range(len(self._folds))], axis=0)

    def _weigh(self, rows: Rows, outputs: np.ndarray) -> dict[str, float]:
        """Scores the newest member, chooses the weights, and returns the blend's record."""
        problem, n_fitted = self._problem, len(outputs)
        if np.isfinite(outputs[-1]).all():
            for name, score in problem.score(outputs[-1], rows).items():
                self._scores.setdefault(name, np.full(len(self._members), np.nan))
                self._scores[name][n_fitted - 1] = score
        weights = choose_weights(problem.task, rows, outputs)
        self._weights[:n_fitted] = weights
        blended = np.tensordot(weights[weights > 0], outputs[weights > 0], 1)
        return validation_record(problem.score(blended, rows))

    def _combined(self, by_member: Mapping[int, Sequence[Variables]]) -> list[Variables]:
        """Regroups each member's variables by fold."""
        shared = {"weights": self._weights} | ({"scores": self._scores} if self._scores else {})
        return [
            {"members": {str(n): folds[fold] for n, folds in by_member.items()}, **shared}
            for fold in range(len(self._folds))
        ]


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits each member once, and weighs them on the problem's validation rows.

    Args:
        config: The settings. A bag of several folds is fitted by `BlendFit` instead.
        problem: The task, and the encoded training and validation rows.
        seed: The members' seed.
        tracker: Gets a record after each member.

    Returns:
        The members' variables, their weights and their scores.
    """
    all_rows = np.arange(len(problem.train.targets)), np.arange(0)
    config = dataclasses.replace(config, n_bags=1)
    blend_fit = BlendFit(find_model("blend"), config, problem, [all_rows], seed, {})
    return blend_fit.fit(tracker, needs_validation_rows=False)
