"""A neural decision forest as the training loop sees it.

Beside the network's variables, "gate_histograms" [epochs, bins] records how the gates' values
were spread at the start of each epoch.
"""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.data.encoding.layout import Layout
from tabtree.layers.features import dense_features
from tabtree.layers.modules import overrides
from tabtree.models.dndf import fast_leaves, leaves
from tabtree.models.dndf.fast import TWINS, FastForest
from tabtree.models.dndf.network import DNDF, Forest, SoftmaxNetwork
from tabtree.training import devices
from tabtree.training.members import Members
from tabtree.training.objective import Batch, Objective
from tabtree.training.prediction import chunks
from tabtree.training.problem import Rows, Variables
from tabtree.training.tasks import Task

N_GATE_BINS = 20
_WATCHED_TREES = 4  # in the gate histograms


def with_twins(network: nn.Module) -> Any:
    """A subclass may use its parts in any way, so it keeps them as they are."""
    if type(network) not in (DNDF, SoftmaxNetwork):
        return network
    parts = (name for name in ("backbone", "forest") if hasattr(network, name))
    return network.clone(**{name: TWINS.choose(getattr(network, name)) for name in parts})


@dataclass(frozen=True)
class SoftmaxLoss(Objective):
    network: Any
    task: Task
    layout: Layout

    def network_inputs(self, inputs: Any) -> jax.Array:
        dense = dense_features(inputs, self.layout)
        return dense.reshape(len(dense), *(self.layout.image_shape or (-1,)))

    def features(self, variables: Variables, inputs: Any) -> jax.Array:
        return self.network.apply(variables, self.network_inputs(inputs), method="features")

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        inputs, method = self.network_inputs(batch.inputs), partial(self.batch_loss, batch=batch)
        value, changed = self.trained_network.apply(
            variables, inputs, method=method, rngs={"dropout": key}, mutable="batch_stats"
        )
        return value, dict(changed)

    @property
    def trained_network(self) -> Any:
        return self.network

    def batch_loss(self, network: Any, inputs: jax.Array, batch: Batch) -> jax.Array:
        return self.task.loss(network(inputs, True, batch.real), batch.targets, batch.weights)

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        return self.task.outputs(self.network.apply(variables, self.network_inputs(inputs)))


@dataclass(frozen=True)
class TreeLoss(SoftmaxLoss):
    """Each tree has its own loss, as in the paper."""

    one_tree: bool = False
    # Host-side only, so it must not tell two compilations apart.
    leaf_iterations: int = dataclasses.field(default=0, compare=False)

    @property
    def one_at_a_time(self) -> tuple[str, int] | None:
        return ("forest", self.network.forest.n_trees) if self.one_tree else None

    @property
    def trained_network(self) -> Any:
        return _with_trees(self.network, 1) if self.one_tree else self.network

    def batch_loss(self, network: Any, inputs: jax.Array, batch: Batch) -> jax.Array:
        if _changes_only_its_output(network, DNDF) or _changes_only_its_output(
            network.forest, Forest
        ):
            probabilities = network(inputs, True)[None]
        elif self.task.own_loss is None:
            return network.loss(inputs, batch.targets, batch.weights, batch.real)
        else:
            features = network.features(inputs, True, batch.real)
            probabilities = network.forest.tree_probabilities(features)
        one_tree = partial(self.task.loss, targets=batch.targets, weights=batch.weights)
        return jax.vmap(one_tree)(jnp.log(probabilities)).mean()

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        return self.network.apply(variables, self.network_inputs(inputs))

    def before_epoch(self, variables: Variables, train: Rows, epoch: int) -> Variables:
        watched, _ = next(chunks(train.inputs, self.chunk_rows))
        shares = np.array(variables["gate_histograms"]["shares"])
        shares[epoch - 1] = _gate_histogram(self, variables, watched)
        variables = {**variables, "gate_histograms": {"shares": shares}}
        if self.leaf_iterations:
            forest, features_of = self.network.forest, partial(_features, self, variables)
            own = {name: group["forest"] for name, group in variables.items() if "forest" in group}
            update = (fast_leaves if isinstance(forest, FastForest) else leaves).update_leaves
            pi = update(forest, own, features_of, train, self.leaf_iterations)
            variables["leaves"] = {"forest": {"pi": pi}}
        return variables


def _changes_only_its_output(module: nn.Module, stock: type[nn.Module]) -> bool:
    """Then the stock loss would never train what was added."""
    return overrides(module, stock, "__call__") and not overrides(module, stock, "loss")


def _with_trees(network: DNDF, count: int) -> DNDF:
    return network.clone(forest=network.forest.clone(n_trees=count))


@partial(jax.jit, static_argnums=0)
def _features(objective: TreeLoss, variables: Variables, inputs: Any) -> jax.Array:
    return devices.replicate(objective.features(variables, devices.split_rows(inputs)))


@partial(jax.jit, static_argnums=0)
def _gate_histogram(objective: TreeLoss, variables: Variables, inputs: Any) -> jax.Array:
    """Of d_n in the first few trees, with each node weighted by the row's chance of reaching it."""

    def histogram(network: DNDF) -> jax.Array:
        forest = network.forest
        gates = forest.gates(network.features(objective.network_inputs(inputs)))
        reach = [forest.reach(gates[..., : 2**level - 1]) for level in range(forest.depth)]
        bins = (gates * N_GATE_BINS).astype(jnp.int32)
        counts = jnp.zeros(N_GATE_BINS).at[bins].add(jnp.concatenate(reach, axis=2), mode="clip")
        return counts / counts.sum()

    n_trees = objective.network.forest.n_trees
    watched = Members("forest", n_trees).take(variables, 0, count := min(n_trees, _WATCHED_TREES))
    return devices.replicate(_with_trees(objective.network, count).apply(watched, method=histogram))
