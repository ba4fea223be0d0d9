"""Neural decision forests under the model contract.

Beside the network's variables, "gate_histograms" [epochs, bins] records how the gates' values
were spread at the start of each epoch.
"""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.data.encoding.layout import Layout, Task
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import initialise
from tabtree.models.contract import Fitted
from tabtree.models.dndf.backbones import find_backbone
from tabtree.models.dndf.config import Config
from tabtree.models.dndf.forest import Forest, Trees
from tabtree.models.dndf.leaves import update_leaves
from tabtree.models.dndf.network import DNDF, SoftmaxNetwork, accepted_options
from tabtree.models.dndf.routing import leaf_probabilities
from tabtree.training import devices
from tabtree.training.limits import require_fits
from tabtree.training.loop import train
from tabtree.training.objective import Batch, Objective
from tabtree.training.prediction import chunks
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tracking import Tracker

N_GATE_BINS = 20
_WATCHED_TREES = 4  # in the gate histograms


@dataclass(frozen=True)
class TreeLoss(Objective):
    """Each tree has its own negative log-likelihood, as in the paper."""

    network: DNDF | SoftmaxNetwork
    layout: Layout
    one_tree: bool = False
    # Host-side only, so it must not tell two compilations apart.
    leaf_iterations: int = dataclasses.field(default=0, compare=False)

    @classmethod
    def of(cls, config: Config, task: Task, layout: Layout, may_import: bool = False) -> "TreeLoss":
        backbone = find_backbone(config.backbone, config.backbone_options, may_import)
        if config.head == "softmax":
            return cls(SoftmaxNetwork(backbone, task.n_outputs), layout)
        n_features = layout.n_dense
        if backbone is not None:
            start = partial(backbone.init_with_output, **accepted_options(backbone, False, None))
            n_features = jax.eval_shape(start, jax.random.key(0), _example(layout))[0].size
        is_joint = config.leaves == "joint"
        forest = Forest(
            n_features,
            task.n_outputs,
            config.n_trees,
            config.depth,
            config.n_tree_features,
            is_joint,
        )
        iterations = 0 if is_joint else config.leaf_iterations
        return cls(DNDF(backbone, forest), layout, config.trees_per_step == "one", iterations)

    @property
    def one_at_a_time(self) -> tuple[str, int] | None:
        return ("forest", self.network.forest.n_trees) if self.one_tree else None

    def initial_variables(self, seed: int, epochs: int) -> Variables:
        variables = initialise(self.network, seed, _example(self.layout))
        if isinstance(self.network, DNDF):
            variables["gate_histograms"] = {"shares": np.zeros((epochs, N_GATE_BINS), np.float32)}
        return variables

    def network_inputs(self, inputs: Any) -> jax.Array:
        dense = dense_features(inputs, self.layout)
        return dense.reshape(len(dense), *(self.layout.image_shape or (-1,)))

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        arguments = self.network_inputs(batch.inputs), batch.targets, batch.weights, batch.real
        value, changed = self.network.apply(
            variables, *arguments, method="loss", rngs={"dropout": key}, mutable="batch_stats"
        )
        return value, dict(changed)

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        return jnp.asarray(self.network.apply(variables, self.network_inputs(inputs)))

    def before_epoch(self, variables: Variables, train: Rows, epoch: int) -> Variables:
        if not isinstance(self.network, DNDF):
            return variables
        trees, features_of = _trees(self, variables), partial(_features, self, variables)
        watched, _ = next(chunks(train.inputs, self.chunk_rows))
        shares = np.array(variables["gate_histograms"]["shares"])
        shares[epoch - 1] = _gate_histogram(trees, features_of(watched))
        variables = {**variables, "gate_histograms": {"shares": shares}}
        if self.leaf_iterations:
            leaves = update_leaves(trees, features_of, train, self.leaf_iterations)
            variables["leaves"] = {"forest": {"pi": leaves}}
        return variables


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    objective = TreeLoss.of(config, problem.task, problem.layout, may_import=True)
    if isinstance(objective.network, DNDF):
        forest, n_leaves = objective.network.forest, 2 ** min(config.depth, 99)
        per_leaf = (
            min(forest.n_tree_features or forest.n_features, forest.n_features) + forest.n_classes
        )
        what = f"Trees of depth {config.depth}"
        require_fits(config.n_trees * n_leaves * per_leaf, what, "Lower 'depth' or 'n_trees'.")
        rows = max(min(config.batch_size, len(problem.train.targets)), objective.chunk_rows)
        require_fits(4 * n_leaves * rows, f"Routing through {what.lower()}", "Lower 'depth'.")
    return train(
        objective, objective.initial_variables(seed, config.epochs), problem, config, seed, tracker
    )


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    objective = TreeLoss.of(fitted.config, fitted.task, fitted.layout)
    return objective.predict(fitted.variables, inputs)


def _example(layout: Layout) -> np.ndarray:
    return np.zeros((1, *(layout.image_shape or (layout.n_dense,))), np.float32)


@partial(jax.jit, static_argnums=0)
def _trees(objective: TreeLoss, variables: Variables) -> Any:
    return objective.network.apply(variables, method=lambda network: network.forest.trees())


@partial(jax.jit, static_argnums=0)
def _features(objective: TreeLoss, variables: Variables, inputs: Any) -> jax.Array:
    """[features, rows]."""
    inputs = objective.network_inputs(devices.split_rows(inputs))
    features: Any = objective.network.apply(variables, inputs, method="features")
    return devices.replicate(features.T)


@jax.jit
def _gate_histogram(trees: Trees, features: jax.Array) -> jax.Array:
    """Of d_n in the first few trees, with each node weighted by the row's chance of reaching it."""

    def one_tree(tree: Trees) -> jax.Array:
        levels = tree.levels(features)
        reach = [jnp.ones_like(levels[0])] + [
            leaf_probabilities(levels[:n]) for n in range(1, len(levels))
        ]
        bins = (jax.nn.sigmoid(jnp.concatenate(levels)) * N_GATE_BINS).astype(jnp.int32)
        return jnp.zeros(N_GATE_BINS).at[bins].add(jnp.concatenate(reach), mode="clip")

    counts = jax.lax.map(one_tree, jax.tree.map(lambda array: array[:_WATCHED_TREES], trees)).sum(
        axis=0
    )
    return counts / counts.sum()
