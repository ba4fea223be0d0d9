"""A neural decision forest as the training loop sees it: a loss, and a step before each epoch.

That step is the paper's leaf update. It also records how the gates' values are spread, in the
variable "gate_histograms", [epochs, bins].
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.layers.features import dense_features
from tabtree.layers.modules import overrides
from tabtree.layers.sowing import MUTABLE_IN_TRAINING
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
_MAX_HISTOGRAM_TREES = 4
_MAX_KEPT_VALUES = 2**26  # of the features, between the iterations of the leaf update: 256 MiB

Network = TypeVar("Network", bound=nn.Module)


def with_twins(network: Network) -> Network:
    """Returns the network with its backbone and forest replaced by their fast twins on a CPU."""
    if type(network) not in (DNDF, SoftmaxNetwork):  # a subclass may use its parts in any way
        return network
    parts = (name for name in ("backbone", "forest") if hasattr(network, name))
    return network.clone(**{name: TWINS.choose(getattr(network, name)) for name in parts})


@dataclass(frozen=True)
class BackboneLoss(Objective):
    """Holds what the objectives of the two heads share: the backbone's inputs and features."""

    network: Any  # a `SoftmaxNetwork` or a `DNDF`
    task: Task
    layout: Layout

    def network_inputs(self, inputs: Arrays) -> jax.Array:
        """Returns encoded rows as the backbone takes them: images, or [rows, features]."""
        dense = dense_features(inputs, self.layout)
        return dense.reshape(dense.shape[0], *(self.layout.image_shape or (-1,)))

    def features(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns the backbone's features in prediction mode: [rows, features]."""
        return self.network.apply(variables, self.network_inputs(inputs), method="features")


@dataclass(frozen=True)
class SoftmaxLoss(BackboneLoss):
    """Gives the loss and the outputs of a backbone with a softmax head."""

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the batch's loss and the changed collections."""
        logits, changed = self.network.apply(
            variables,
            self.network_inputs(batch.inputs),
            train=True,
            mask=batch.real,
            rngs={"dropout": key},
            mutable=MUTABLE_IN_TRAINING,
        )
        return self.task.loss(logits, batch.targets, batch.weights), dict(changed)

    def outputs(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns the probabilities: [rows, classes]."""
        return self.task.outputs(self.network.apply(variables, self.network_inputs(inputs)))


class _EpochRows(NamedTuple):
    """The numbers of the training rows that the step before an epoch reads."""

    for_histogram: np.ndarray  # [rows]
    for_leaves: np.ndarray | None  # [chunks, rows]: all rows, and −1 for padding


@dataclass(frozen=True)
class TreeLoss(BackboneLoss):
    """Gives the loss and the outputs of a forest, where each tree has a loss of its own.

    Attributes:
        one_tree: Whether a step trains one tree, drawn at random, and not all.
        leaf_iterations: The iterations of the leaf update before each epoch; 0 for joint leaves.
    """

    one_tree: bool = False
    leaf_iterations: int = 0

    @property
    def sampled_ensemble(self) -> tuple[str, int] | None:
        """Tells the loop to hand `loss` the variables of one tree, if `one_tree` is set."""
        return ("forest", self.network.forest.n_trees) if self.one_tree else None

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the mean of the trees' losses on the batch, and the changed collections."""
        network = _with_n_trees(self.network, 1) if self.one_tree else self.network
        value, changed = network.apply(
            variables,
            method=partial(self._bound_loss, batch=batch),
            rngs={"dropout": key},
            mutable=MUTABLE_IN_TRAINING,
        )
        return value, dict(changed)

    def outputs(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns the probabilities: [rows, classes]."""
        return self.network.apply(variables, self.network_inputs(inputs))

    def start_epoch_rows(self, train: Rows) -> _EpochRows | None:
        """Returns the rows for `start_epoch`, or None if their features would not fit at once."""
        if not self.leaf_iterations:
            return _EpochRows(self._histogram_rows(train), None)
        order = self._leaf_update.row_order(train.targets)
        if len(order) < 8:  # so that small tables share a compilation
            n_spare = 2 ** math.ceil(math.log2(len(order))) - len(order)
            order = np.pad(order, ((0, n_spare), (0, 0)), constant_values=-1)
        if len(order) > self._max_kept_chunks(order):
            return None
        return _EpochRows(self._histogram_rows(train), order)

    def start_epoch(
        self, variables: Variables, data: Rows, places: _EpochRows, epoch: jax.Array
    ) -> Variables:
        """Records the gates' histogram and updates the leaves, from rows on the device."""

        def inputs_at(rows: np.ndarray) -> Arrays:
            return devices.split_rows(jax.tree.map(lambda array: array[rows], data.inputs))

        variables = _with_histogram(self, variables, inputs_at(places.for_histogram), epoch)
        order = places.for_leaves
        if order is None:
            return variables
        features = jax.lax.map(lambda rows: self.features(variables, inputs_at(rows)), order)
        return _with_updated_leaves(self, variables, _chunks(features, data, order))

    def before_epoch(self, variables: Variables, train: Rows, epoch: int) -> Variables:
        """Does what `start_epoch` does, from rows that are streamed from the host."""
        variables, rows = devices.to_devices(variables), with_loss_weights(train)
        histogram_inputs = gather(rows.inputs, self._histogram_rows(rows))
        variables = _compiled_histogram(self, variables, histogram_inputs, epoch)
        if not self.leaf_iterations:
            return variables
        order = self._leaf_update.row_order(rows.targets)
        if len(order) <= self._max_kept_chunks(order):
            (chunks,) = self._stream_features(variables, rows, order)
            return _compiled_update(self, variables, chunks)

        # The features are too many to keep, so each iteration computes them again.
        forest_variables = _of_forest(variables)
        count = partial(_compiled_counts, self._leaf_update, self.network.forest, forest_variables)
        pi = forest_variables["leaves"]["pi"]
        for _ in range(self.leaf_iterations):
            counts = (count(pi, chunks) for chunks in self._stream_features(variables, rows, order))
            pi = normalised(sum(counts, jnp.zeros_like(pi)), pi)
        return {**variables, "leaves": {"forest": {"pi": pi}}}

    def _bound_loss(self, network: DNDF, batch: Batch) -> jax.Array:
        inputs = self.network_inputs(batch.inputs)
        if _has_new_output(network, DNDF) or _has_new_output(network.forest, Forest):
            probabilities = network(inputs, True)[None]  # as if of one tree
        elif self.task.custom_loss is None:
            return network.loss(inputs, batch.targets, batch.weights, batch.real)
        else:
            features = network.features(inputs, True, batch.real)
            probabilities = network.forest.tree_probabilities(features)
        tree_loss = partial(self.task.loss, targets=batch.targets, weights=batch.weights)
        return jax.vmap(tree_loss)(jnp.log(probabilities)).mean()

    def _stream_features(
        self, variables: Variables, rows: Rows, order: np.ndarray
    ) -> Iterator[leaves.Chunks]:
        """Yields the chunks of `order` with their features, as many at a time as may be kept."""
        group_size = self._max_kept_chunks(order)
        features_of = partial(apply_to_chunk, BackboneLoss.features, self, variables)
        for group in np.split(order, range(group_size, len(order), group_size)):
            inputs = (gather(rows.inputs, chunk % len(rows.targets)) for chunk in group)
            features = jnp.stack(list(prefetch(map(features_of, inputs))))
            yield _chunks(features, rows, group)

    @property
    def _leaf_update(self) -> ModuleType:
        """Returns `leaves`, or its twin."""
        return fast_leaves if isinstance(self.network.forest, FastForest) else leaves

    def _histogram_rows(self, train: Rows) -> np.ndarray:
        return np.arange(self.chunk_rows) % len(train.targets)

    def _max_kept_chunks(self, order: np.ndarray) -> int:
        return max(1, _MAX_KEPT_VALUES // (order.shape[1] * self.network.forest.n_features))


def _has_new_output(module: nn.Module, base: type[nn.Module]) -> bool:
    """Tells whether a subclass changes `__call__` but not `loss`, which would never train that."""
    return overrides(module, base, "__call__") and not overrides(module, base, "loss")


def _with_n_trees(network: DNDF, n_trees: int) -> DNDF:
    return network.clone(forest=network.forest.clone(n_trees=n_trees))


def _of_forest(variables: Variables) -> Variables:
    """Returns the forest's part of a `DNDF`'s variables."""
    return {name: group["forest"] for name, group in variables.items() if "forest" in group}


def _chunks(features: jax.Array, rows: Rows, order: np.ndarray) -> leaves.Chunks:
    classes, weights = jax.tree.map(lambda array: array[order], (rows.targets, rows.weights))
    return leaves.Chunks(features, classes, weights * (order >= 0))


def _with_updated_leaves(
    objective: TreeLoss, variables: Variables, chunks: leaves.Chunks
) -> Variables:
    forest, n_iterations = objective.network.forest, objective.leaf_iterations
    pi = objective._leaf_update.updated(forest, _of_forest(variables), chunks, n_iterations)
    return {**variables, "leaves": {"forest": {"pi": devices.replicate(pi)}}}


def _with_histogram(
    objective: TreeLoss, variables: Variables, inputs: Arrays, epoch: jax.Array | int
) -> Variables:
    """Records d_n of the first few trees, each weighted by the probability of reaching node n."""

    def histogram(network: DNDF) -> jax.Array:
        forest = network.forest
        gates = forest.gates(network.features(objective.network_inputs(inputs)))
        reach = [forest.reach(gates[..., : 2**level - 1]) for level in range(forest.depth)]
        bins = (gates * N_GATE_BINS).astype(jnp.int32)
        counts = jnp.zeros(N_GATE_BINS).at[bins].add(jnp.concatenate(reach, axis=2), mode="clip")
        return counts / counts.sum()

    n_trees = objective.network.forest.n_trees
    n_taken = min(n_trees, _MAX_HISTOGRAM_TREES)
    first_trees = Members("forest", n_trees).take(variables, 0, n_taken)
    new_shares = _with_n_trees(objective.network, n_taken).apply(first_trees, method=histogram)
    shares = variables["gate_histograms"]["shares"].at[epoch - 1].set(new_shares)
    return {**variables, "gate_histograms": {"shares": devices.replicate(shares)}}


_compiled_histogram = jax.jit(_with_histogram, static_argnums=0)
_compiled_update = jax.jit(_with_updated_leaves, static_argnums=0)
_compiled_counts = jax.jit(lambda update, *rest: update.counts(*rest), static_argnums=(0, 1))
