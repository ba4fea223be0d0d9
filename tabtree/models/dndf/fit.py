"""Fitting a neural decision forest, and predicting with it: the model contract."""

import dataclasses
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree._utils.names import find
from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.core.variants import make_network, network_class
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.errors import InputError
from tabtree.layers.initialisers import initialise
from tabtree.layers.mlp import MLP
from tabtree.layers.modules import call_options, is_module_class, make_module
from tabtree.models.dndf.backbones import LeNet
from tabtree.models.dndf.config import Config
from tabtree.models.dndf.fast import FastForest
from tabtree.models.dndf.googlenet import GoogLeNet
from tabtree.models.dndf.network import DNDF, Forest, SoftmaxNetwork
from tabtree.models.dndf.objective import (
    N_GATE_BINS,
    BackboneLoss,
    SoftmaxLoss,
    TreeLoss,
    with_twins,
)
from tabtree.training.loop import train
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

_BACKBONES = {"none": None, "mlp": MLP, "lenet": LeNet, "googlenet": GoogLeNet}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Trains the backbone and the routing by gradient descent, and the leaves as `leaves` says.

    Args:
        config: The settings.
        problem: The task, and the encoded training and validation rows.
        seed: Decides the initial weights, each tree's features, the batches and any dropout.
        tracker: Gets a record after each epoch.

    Returns:
        The network's variables and, for a forest, "gate_histograms".
    """
    network = build_network(config, problem.task, problem.layout, may_import=True)
    objective = make_objective(config, problem.task, problem.layout)
    if isinstance(objective, TreeLoss):
        _refuse_oversized(config, objective, len(problem.train.targets))
    variables = initial_variables(network, problem.layout, seed, config.epochs)
    if problem.init_from is not None and "gate_histograms" in variables:
        blank = {"gate_histograms": variables["gate_histograms"]}  # for this fit's epochs
        problem = dataclasses.replace(problem, init_from=problem.init_from | blank)
    return train(objective, variables, problem, config, seed, tracker)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Predicts encoded rows.

    Args:
        fitted: The settings, and the variables that `fit` returned.
        inputs: Encoded rows or images.

    Returns:
        The probabilities, [rows, classes].
    """
    return as_forward(fitted).over_rows(inputs)


def as_forward(fitted: Fitted[Config]) -> Forward:
    """Returns one fitted model as a JAX function, which a `TrainedModel` prepares once."""
    return Forward.of(make_objective(fitted.config, fitted.task, fitted.layout), fitted.variables)


def embed(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns what the forest reads of each row.

    Args:
        fitted: The settings, and the variables that `fit` returned.
        inputs: Encoded rows or images.

    Returns:
        The backbone's features, [rows, features].
    """
    objective = make_objective(fitted.config, fitted.task, fitted.layout)
    return objective.over_rows(BackboneLoss.features, fitted.variables, inputs)


def make_objective(config: Config, task: Task, layout: Layout) -> BackboneLoss:
    """Returns the objective for these settings, with the network's fast twins on a CPU."""
    network = with_twins(build_network(config, task, layout))
    if config.head == "softmax":
        return SoftmaxLoss(network, task, layout)
    return TreeLoss(
        network,
        task,
        layout,
        one_tree=config.trees_per_step == "one",
        leaf_iterations=0 if config.leaves == "joint" else config.leaf_iterations,
    )


def build_network(
    config: Config, task: Task, layout: Layout, may_import: bool = False
) -> DNDF | SoftmaxNetwork:
    """Returns the module that the settings describe. `network` may subclass `DNDF` or `Forest`."""
    backbone = make_backbone(config, may_import)
    if config.head == "softmax":
        return SoftmaxNetwork(backbone, task.n_outputs)
    n_features = layout.n_dense
    if backbone is not None:
        init = partial(backbone.init_with_output, **call_options(backbone, False, None))
        one_row, _ = jax.eval_shape(init, jax.random.key(0), _example(layout))
        n_features = one_row.size
    if n_features % config.n_heads:
        raise InputError(f"'n_heads' ({config.n_heads}) must divide the {n_features} features.")
    fields: dict[str, Any] = {
        "n_heads": config.n_heads,
        "n_features": n_features,
        "n_classes": task.n_outputs,
        "n_trees": config.n_trees,
        "depth": config.depth,
        # With a number here, every model stores its trees' columns.
        "n_tree_features": config.n_tree_features or n_features,
        "joint_leaves": config.leaves == "joint",
        "check_leaves": False,  # `TreeLoss` updates them before the first step
    }
    if issubclass(network_class(config, may_import, Forest, DNDF), Forest):
        return DNDF(backbone, make_network(config, Forest, may_import, **fields))
    return make_network(config, DNDF, may_import, backbone=backbone, forest=Forest(**fields))


def make_backbone(config: Config, may_import: bool) -> nn.Module | None:
    """Returns the module that the setting `backbone` names, or None for the shallow forest."""
    module_class = find("backbone", config.backbone, _BACKBONES, may_import)
    if config.backbone == "none":
        if config.backbone_options:
            raise InputError("'backbone_options' are set, but 'backbone' is 'none'.")
        return None
    if not is_module_class(module_class):
        raise InputError(f"The backbone {config.backbone!r} is not a Flax module class.")
    return make_module(module_class, config.backbone_options, "'backbone_options'", may_import)


def initial_variables(network: nn.Module, layout: Layout, seed: int, epochs: int) -> Variables:
    """Returns fresh variables and, for a forest, a blank gate histogram for each epoch."""
    variables = initialise(network, seed, _example(layout))
    if isinstance(network, DNDF):
        variables["gate_histograms"] = {"shares": np.zeros((epochs, N_GATE_BINS), np.float32)}
    return variables


def _example(layout: Layout) -> np.ndarray:
    """Returns a batch of one row or image, from which Flax reads the shapes."""
    return np.zeros((1, *(layout.image_shape or (layout.n_dense,))), np.float32)


def _refuse_oversized(config: Config, objective: TreeLoss, n_rows: int) -> None:
    forest, n_leaves = objective.network.forest, 2 ** min(config.depth, 99)
    width = min(forest.n_tree_features or forest.n_features, forest.n_features)
    what, remedy = f"Trees of depth {config.depth}", "Lower 'depth' or 'n_trees'."
    require_fits(config.n_trees * n_leaves * (width + forest.n_classes), what, remedy)
    rows_at_a_time = max(min(config.batch_size, n_rows), objective.chunk_rows)
    trees_at_a_time = 4 if isinstance(forest, FastForest) else max(4, config.n_trees)
    n_routed = trees_at_a_time * n_leaves * rows_at_a_time
    require_fits(n_routed, f"Routing through {what.lower()}", remedy)
