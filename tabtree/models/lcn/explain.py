"""A trained LCN as an oblique tree in the user's own columns, units and labels."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import jax
import numpy as np

from tabtree.data.encoding.layout import Inputs
from tabtree.errors import InputError, unknown
from tabtree.models.lcn.conversion import network_to_tree
from tabtree.models.lcn.ensemble import count_members, networks_of
from tabtree.models.lcn.objective import build_network
from tabtree.models.lcn.tree import ObliqueTree

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel


def to_tree(
    model: TrainedModel,
    inputs: Inputs | None = None,
    label: str | None = None,
    member: int | None = None,
) -> ObliqueTree:
    """Converts a trained model into the oblique tree that predicts what it predicts.

    Args:
        model: A model of the variant "lcn".
        inputs: A table like the model's. The tree is built only where its rows go. None builds all
            2**depth leaves.
        label: Which label's tree, for a model of several labels.
        member: Which member's tree, for an ensemble. Its leaves then hold that member's additive
            part of the logits, or of the standardised regression value. A bag's members are
            counted through all its models.

    Returns:
        A tree whose tests are in the columns' own units, and whose leaves hold probabilities or
        predictions.

    Raises:
        InputError: If the model is not locally constant, or `label` or `member` does not suit it.
    """
    from tabtree.data.encoding.design_matrix import DesignMatrix

    model.require("lcn", takes_bags=member is not None)
    model, member = _locate_member(model, member)
    label_index = _label_index(model, label)
    index = (member or 0,) if label_index is None else (member or 0, label_index)
    variables = jax.tree.map(lambda array: array[index], networks_of(model.variables))

    design = DesignMatrix.of(model.encoder)
    network = build_network(model.config, model.fitted.task, model.fitted.layout)
    tree = network_to_tree(network, variables, None if inputs is None else design.scaled(inputs))
    values, output_names = _leaf_values(model, tree.values, member, label_index)

    # The network tests  ω·(x − centre)/spread + β,  which is written out here for x itself.
    weights = tree.weights * design.slopes
    return dataclasses.replace(
        tree,
        weights=weights,
        biases=tree.biases - weights @ design.centres,
        values=values,
        feature_names=design.names,
        output_names=output_names,
        centres=design.centres,
        spreads=design.spreads,
        prepare=design.in_units,
    )


def _locate_member(model: TrainedModel, member: int | None) -> tuple[TrainedModel, int | None]:
    """Returns the model of a bag that holds the member, and the member's index in that model."""
    members = [(bag, index) for bag in model.bags for index in range(count_members(bag.variables))]
    if member is None and len(members) == 1:
        return model, None
    if member is None or member not in range(len(members)):
        raise InputError(f"Each member is a tree. Choose a `member` below {len(members)}.")
    return members[member]


def _label_index(model: TrainedModel, label: str | None) -> int | None:
    """Returns the label's position, or None for a model that has no tree per label."""
    if not model.fitted.task.has_labels:
        if label is not None:
            raise InputError("Only a multi-label model has a tree per label.")
        return None
    names = [str(name) for name in model.classes_]
    if label is None or label not in names:
        raise unknown("label", str(label), names)
    return names.index(label)


def _leaf_values(
    model: TrainedModel, outputs: np.ndarray, member: int | None, label_index: int | None
) -> tuple[np.ndarray, list[str]]:
    """Turns the network's outputs, [leaves, outputs], into what the leaves show, with its names."""
    task, calibration = model.fitted.task, model.calibration
    columns = slice(None) if label_index is None else slice(label_index, label_index + 1)
    names = [str(name) for name in model.classes_[columns]]

    values = outputs * model.variables["member_weights"][member or 0]
    if task.has_labels:  # a label's network gives two logits
        values = values[:, 1:] - values[:, :1]
    if calibration.sharpness is not None:
        values = calibration.sharpness * values
    if not member:  # the constant goes to the first member alone, so the members still add up
        values = values + calibration.of_logits(np.zeros(task.n_outputs, values.dtype))[columns]

    if member is not None:
        word = "logit" if task.gives_probabilities else "part"
        return values, [f"{word}({name})" for name in names] or ["part"]
    if task.gives_probabilities:
        return np.asarray(task.outputs(values)), [f"P({name})" for name in names]
    values = task.from_logits(values)
    return model.target_encoder.decode(values).reshape(values.shape), names or ["prediction"]
