"""A neural decision forest as the training loop sees it.

Beside the network's variables, "gate_histograms" [epochs, bins] records how the gates' values
were spread at the start of each epoch.
"""

import math
from collections.abc import Iterator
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
from tabtree.models.dndf.network import DNDF, Forest, SoftmaxNetwork, normalised
from tabtree.training import devices
from tabtree.training.batches import gather, with_loss_weights
from tabtree.training.input_pipeline import prefetch
from tabtree.training.members import Members
from tabtree.training.objective import Batch, Objective, apply_to_chunk
from tabtree.training.problem import Rows, Variables
from tabtree.training.tasks import Task

N_GATE_BINS = 20
_WATCHED_TREES = 4  # in the gate histograms
_KEPT_VALUES = 2**26  # of the features, between the iterations of the leaf update: 256 MiB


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
        return dense.reshape(dense.shape[0], *(self.layout.image_shape or (-1,)))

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
    leaf_iterations: int = 0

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
        elif self.task.custom_loss is None:
            return network.loss(inputs, batch.targets, batch.weights, batch.real)
        else:
            features = network.features(inputs, True, batch.real)
            probabilities = network.forest.tree_probabilities(features)
        one_tree = partial(self.task.loss, targets=batch.targets, weights=batch.weights)
        return jax.vmap(one_tree)(jnp.log(probabilities)).mean()

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        return self.network.apply(variables, self.network_inputs(inputs))

    def places_before_epoch(self, train: Rows) -> Any:
        """The rows whose gates are watched, and all rows in the order of the leaf update."""
        watched, order = self._watched(train), self._leaves.row_order(train.targets)
        if not self.leaf_iterations:
            return watched, None
        if len(order) < 8:  # so that small tables share a compilation
            n_spare = 2 ** math.ceil(math.log2(len(order))) - len(order)
            order = np.pad(order, ((0, n_spare), (0, 0)), constant_values=-1)
        return (watched, order) if len(order) <= self._n_kept_chunks(order) else None

    def start_epoch(self, variables: Variables, data: Rows, places: Any, epoch: Any) -> Variables:
        def inputs_at(rows: jax.Array) -> Any:
            return devices.split_rows(jax.tree.map(lambda array: array[rows], data.inputs))

        watched, order = places
        variables = _with_histogram(self, variables, inputs_at(watched), epoch)
        if order is None:
            return variables
        features = jax.lax.map(lambda rows: self.features(variables, inputs_at(rows)), order)
        return _with_updated_leaves(self, variables, _chunks(features, data, order))

    def before_epoch(self, variables: Variables, train: Rows, epoch: int) -> Variables:
        """For rows that are streamed. If their features are too many, each iteration reads all."""
        variables, rows = devices.to_devices(variables), with_loss_weights(train)
        watched = gather(rows.inputs, self._watched(rows))
        variables = _compiled_histogram(self, variables, watched, epoch)
        if not self.leaf_iterations:
            return variables
        order = self._leaves.row_order(rows.targets)
        n_kept, features_of = self._n_kept_chunks(order), SoftmaxLoss.features

        def groups() -> Iterator[leaves.Chunks]:
            for own in np.split(order, range(n_kept, len(order), n_kept)):
                parts = (gather(rows.inputs, chunk % len(rows.targets)) for chunk in own)
                found = prefetch(
                    apply_to_chunk(features_of, self, variables, part) for part in parts
                )
                yield _chunks(jnp.stack(list(found)), rows, own)

        if len(order) <= n_kept:
            return _compiled_update(self, variables, next(groups()))
        forest, own = self.network.forest, _of_forest(variables)
        pi = own["leaves"]["pi"]
        for _ in range(self.leaf_iterations):
            each = (_compiled_counts(self._leaves, forest, own, pi, group) for group in groups())
            pi = normalised(sum(each, jnp.zeros_like(pi)), pi)
        return {**variables, "leaves": {"forest": {"pi": pi}}}

    @property
    def _leaves(self) -> Any:
        return fast_leaves if isinstance(self.network.forest, FastForest) else leaves

    def _watched(self, train: Rows) -> np.ndarray:
        return np.arange(self.chunk_rows) % len(train.targets)

    def _n_kept_chunks(self, order: np.ndarray) -> int:
        return max(1, _KEPT_VALUES // (order.shape[1] * self.network.forest.n_features))


def _changes_only_its_output(module: nn.Module, stock: type[nn.Module]) -> bool:
    """Then the stock loss would never train what was added."""
    return overrides(module, stock, "__call__") and not overrides(module, stock, "loss")


def _with_trees(network: DNDF, count: int) -> DNDF:
    return network.clone(forest=network.forest.clone(n_trees=count))


def _of_forest(variables: Variables) -> Variables:
    return {name: group["forest"] for name, group in variables.items() if "forest" in group}


def _chunks(features: jax.Array, rows: Any, order: Any) -> leaves.Chunks:
    return leaves.Chunks(features, rows.targets[order], rows.weights[order] * (order >= 0))


def _with_updated_leaves(
    objective: TreeLoss, variables: Variables, chunks: leaves.Chunks
) -> Variables:
    forest, n_iterations = objective.network.forest, objective.leaf_iterations
    pi = objective._leaves.updated(forest, _of_forest(variables), chunks, n_iterations)
    return {**variables, "leaves": {"forest": {"pi": devices.replicate(pi)}}}


def _with_histogram(
    objective: TreeLoss, variables: Variables, inputs: Any, epoch: Any
) -> Variables:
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
    found = _with_trees(objective.network, count).apply(watched, method=histogram)
    shares = variables["gate_histograms"]["shares"].at[epoch - 1].set(found)
    return {**variables, "gate_histograms": {"shares": devices.replicate(shares)}}


_compiled_histogram = jax.jit(_with_histogram, static_argnums=0)
_compiled_update = jax.jit(_with_updated_leaves, static_argnums=0)
_compiled_counts = jax.jit(lambda way, *rest: way.counts(*rest), static_argnums=(0, 1))
