"""A trained LCN as an oblique tree in the user's own columns, units and labels."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from tabtree.errors import InputError, unknown
from tabtree.models.lcn.conversion import network_to_tree
from tabtree.models.lcn.fit import networks_of
from tabtree.models.lcn.objective import build_network
from tabtree.models.lcn.tree import ObliqueTree

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel


def to_tree(
    model: TrainedModel, inputs: Any = None, label: str | None = None, member: int | None = None
) -> ObliqueTree:
    """The tree that predicts what the model predicts. With `inputs`, only where those rows go.

    A multi-label model has a tree per `label`. An ensemble has a tree per `member`, whose leaves
    hold its additive part of the logits, or of the standardised regression value. A bag's members
    are counted through all its models.
    """
    from tabtree.data.encoding.design_matrix import DesignMatrix

    model.require("lcn", takes_bags=member is not None)
    if len(model.bags) > 1:
        counts = [len(bag.variables["member_weights"]) for bag in model.bags]
        each = [
            (bag, n) for bag, count in zip(model.bags, counts, strict=True) for n in range(count)
        ]
        if member not in range(len(each)):
            raise InputError(f"Each member is a tree. Choose a `member` below {len(each)}.")
        model, member = each[member or 0]
    task, targets = model.fitted.task, model.target_encoder
    weights = model.variables["member_weights"]
    if (len(weights) > 1 or member is not None) and member not in range(len(weights)):
        raise InputError(f"Each member is a tree. Choose a `member` below {len(weights)}.")
    place: tuple[int, ...] = (member or 0,)
    names = [str(name) for name in targets.labels]
    if task.has_labels:
        if label not in names:
            raise unknown("label", str(label), names)
        place, names = (*place, names.index(label)), [label]
    elif label is not None:
        raise InputError("Only a multi-label model has a tree per label.")

    design = DesignMatrix.of(model.encoder)
    network = build_network(model.config, task, model.fitted.layout)
    variables = jax.tree.map(lambda leaf: leaf[place], networks_of(model.variables))
    tree = network_to_tree(network, variables, None if inputs is None else design.scaled(inputs))

    values = tree.values * weights[place[0]]
    if task.has_labels:
        values = values[:, 1:] - values[:, :1]
    if (calibration := model.calibration).sharpness is not None:
        # Its constant goes to the first member, so that the members still add up.
        shift = calibration.of_logits(0)[list(place[1:]) or slice(None)] * (not member)
        values = calibration.sharpness * values + shift
    if member is not None:
        word = "logit" if task.gives_probabilities else "part"
        names = [f"{word}({name})" for name in names] or ["part"]
    elif not task.gives_probabilities:
        values, names = targets.decode(values).reshape(values.shape), names or ["prediction"]
    else:
        values, names = np.asarray(task.outputs(values)), [f"P({name})" for name in names]

    # ω·(x − centre)/spread + β, written out for x itself.
    in_units = tree.weights * design.slopes
    return dataclasses.replace(
        tree,
        weights=in_units,
        biases=tree.biases - in_units @ design.centres,
        values=values,
        feature_names=design.names,
        output_names=names,
        centres=design.centres,
        spreads=design.spreads,
        prepare=design.in_units,
    )
