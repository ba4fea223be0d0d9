"""Neural decision forests under the model contract."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree._utils.names import find
from tabtree.core.contract import Fitted
from tabtree.core.variants import make_network, network_class
from tabtree.data.encoding.layout import Layout
from tabtree.errors import InputError
from tabtree.layers.initialisers import initialise
from tabtree.layers.mlp import MLP
from tabtree.layers.modules import call_options, is_module_class, make_module
from tabtree.models.dndf.backbones import LeNet
from tabtree.models.dndf.config import Config
from tabtree.models.dndf.fast import FastForest
from tabtree.models.dndf.googlenet import GoogLeNet
from tabtree.models.dndf.network import DNDF, Forest, SoftmaxNetwork
from tabtree.models.dndf.objective import N_GATE_BINS, SoftmaxLoss, TreeLoss, with_twins
from tabtree.training.loop import train
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

_BACKBONES = {"none": None, "mlp": MLP, "lenet": LeNet, "googlenet": GoogLeNet}


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    network = build_network(config, problem.task, problem.layout, may_import=True)
    objective = make_objective(config, problem.task, problem.layout)
    if isinstance(objective, TreeLoss):
        _refuse_oversized(config, objective, len(problem.train.targets))
    variables = initial_variables(network, problem.layout, seed, config.epochs)
    return train(objective, variables, problem, config, seed, tracker)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    objective = make_objective(fitted.config, fitted.task, fitted.layout)
    return objective.predict(fitted.variables, inputs)


def embed(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    """The backbone's features."""
    objective = make_objective(fitted.config, fitted.task, fitted.layout)
    return objective.over_rows(SoftmaxLoss.features, fitted.variables, inputs)


def make_objective(config: Config, task: Task, layout: Layout) -> SoftmaxLoss:
    network = with_twins(build_network(config, task, layout))
    if config.head == "softmax":
        return SoftmaxLoss(network, task, layout)
    iterations = 0 if config.leaves == "joint" else config.leaf_iterations
    return TreeLoss(network, task, layout, config.trees_per_step == "one", iterations)


def build_network(config: Config, task: Task, layout: Layout, may_import: bool = False) -> Any:
    """The setting `network` may name a subclass of `DNDF`, or of `Forest`."""
    backbone = make_backbone(config, may_import)
    if config.head == "softmax":
        return SoftmaxNetwork(backbone, task.n_outputs)
    n_features = layout.n_dense
    if backbone is not None:
        start = partial(backbone.init_with_output, **call_options(backbone, False, None))
        n_features = jax.eval_shape(start, jax.random.key(0), _example(layout))[0].size
    if n_features % config.n_heads:
        raise InputError(f"'n_heads' ({config.n_heads}) must divide the {n_features} features.")
    fields: dict[str, Any] = {
        "n_heads": config.n_heads,
        "n_features": n_features,
        "n_classes": task.n_outputs,
        "n_trees": config.n_trees,
        "depth": config.depth,
        "n_tree_features": config.n_tree_features,
        "joint_leaves": config.leaves == "joint",
        "check_leaves": False,  # `TreeLoss` updates them before the first step
    }
    if issubclass(network_class(config, may_import, Forest, DNDF), Forest):
        return DNDF(backbone, make_network(config, Forest, may_import, **fields))
    return make_network(config, DNDF, may_import, backbone=backbone, forest=Forest(**fields))


def make_backbone(config: Config, may_import: bool) -> nn.Module | None:
    found = find("backbone", config.backbone, _BACKBONES, may_import)
    if config.backbone == "none":
        if config.backbone_options:
            raise InputError("'backbone_options' are set, but 'backbone' is 'none'.")
        return None
    if not is_module_class(found):
        raise InputError(f"The backbone {config.backbone!r} is not a Flax module class.")
    return make_module(found, config.backbone_options, "'backbone_options'", may_import)


def initial_variables(network: nn.Module, layout: Layout, seed: int, epochs: int) -> Variables:
    variables = initialise(network, seed, _example(layout))
    if isinstance(network, DNDF):
        variables["gate_histograms"] = {"shares": np.zeros((epochs, N_GATE_BINS), np.float32)}
    return variables


def _example(layout: Layout) -> np.ndarray:
    return np.zeros((1, *(layout.image_shape or (layout.n_dense,))), np.float32)


def _refuse_oversized(config: Config, objective: TreeLoss, n_rows: int) -> None:
    forest, n_leaves = objective.network.forest, 2 ** min(config.depth, 99)
    width = min(forest.n_tree_features or forest.n_features, forest.n_features)
    what, remedy = f"Trees of depth {config.depth}", "Lower 'depth' or 'n_trees'."
    require_fits(config.n_trees * n_leaves * (width + forest.n_classes), what, remedy)
    rows = max(min(config.batch_size, n_rows), objective.chunk_rows)
    n_at_a_time = 4 if isinstance(forest, FastForest) else max(4, config.n_trees)
    require_fits(n_at_a_time * n_leaves * rows, f"Routing through {what.lower()}", remedy)
