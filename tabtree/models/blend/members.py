"""A fitted blend's members: predicting with them, and looking at each."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabtree.core import bags
from tabtree.core.calibration import Calibration
from tabtree.core.contract import Fitted, Model
from tabtree.core.forward import Predict
from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import Arrays
from tabtree.models.blend.config import Config


class WeightedMember(NamedTuple):
    """Holds a member that was kept.

    Attributes:
        number: Its place in the setting `members`.
        weight: Its share of the prediction.
        name: The name of its model.
        model: That model's module.
        folds: Its fitted model of each fold.
    """

    number: int
    weight: float
    name: str
    model: Model
    folds: list[Fitted[Any]]


def weighted_members(folds: Sequence[Fitted[Config]]) -> list[WeightedMember]:
    """Regroups a blend's folds by member, so that the models of one kind can run as one program."""
    first, members = folds[0], []
    for number in np.flatnonzero(first.variables["weights"]).tolist():
        name, model, config = first.config.member(number)
        by_fold = [
            Fitted(config, fold.task, fold.layout, fold.variables["members"][str(number)])
            for fold in folds
        ]
        weight = float(first.variables["weights"][number])
        members.append(WeightedMember(number, weight, name, model, by_fold))
    return members


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns Σ w_m ŷ_m for one fold: probabilities or standardised values, [rows, outputs]."""
    members = weighted_members([fitted])
    return np.sum([m.weight * m.model.predict(m.folds[0], inputs) for m in members], axis=0)


def bag_predictor(folds: Sequence[Fitted[Config]]) -> Predict:
    """Returns a function from encoded rows to the mean of `predict` over the folds."""
    terms = [(m.weight, bags.predictor(m.model, m.folds)) for m in weighted_members(folds)]
    return lambda inputs: np.sum([weight * of(inputs) for weight, of in terms], axis=0)


def member_table(model: TrainedModel) -> pd.DataFrame:
    """Lists each member's weight and its scores on the held-out rows.

    Args:
        model: A trained blend.

    Returns:
        A frame with a row for each member, from the heaviest down. One that was dropped has the
        weight 0. One that a time limit left out has no scores either.
    """
    model.require("blend", takes_bags=True)
    variables = bags.members_of(model.fitted)[0].variables
    columns = {"weight": variables["weights"], **dict(sorted(variables.get("scores", {}).items()))}
    table = pd.DataFrame(columns, pd.Index(model.config.labels, name="member"), dtype=float)
    return table.sort_values("weight", ascending=False, kind="stable")


def member_models(model: TrainedModel) -> dict[str, list[TrainedModel]]:
    """Takes a blend apart, so that the tools of each member's own model can be used on it.

    Args:
        model: A trained blend.

    Returns:
        For each member that was kept, by its name, its model of each fold, without calibration.
    """
    model.require("blend", takes_bags=True)
    plain = dataclasses.replace(model, calibration=Calibration(), held_out_by=None)
    return {
        model.config.labels[member.number]: [
            dataclasses.replace(
                plain, name=member.name, config=fold.config, variables=fold.variables
            )
            for fold in member.folds
        ]
        for member in weighted_members(bags.members_of(model.fitted))
    }
