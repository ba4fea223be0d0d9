"""Training and prediction for a graph neural network, on graphs or on vertices."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.settings import Count, Positive, Rate, settings
from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Scaling, TaskKind
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.layers.initialisers import initialise
from tabtree.layers.modules import declared_fields
from tabtree.layers.noise import dropout
from tabtree.layers.sowing import MUTABLE_IN_TRAINING
from tabtree.models.baselines.shared.packs import Packs, pack
from tabtree.training.batches import gather, with_loss_weights
from tabtree.training.config import BatchSize, TrainConfig
from tabtree.training.loop import train
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

N_DEGREES = 64  # graphs without features get their vertices' degrees, one-hot up to this


@settings
class GraphNetworkConfig(TrainConfig):
    """Holds the settings that the graph neural networks share.

    Attributes:
        n_layers: The number of layers that pass messages along the edges.
        width: The number of units in a hidden layer.
        dropout: The dropout rate. On a vertex task it applies to each layer's inputs, and on whole
            graphs to the input of the last dense layer.
        batch_size: About this many graphs make one gradient step. A vertex task takes all its
            training vertices at each step.
        scaling: "standard" gives mean 0 and variance 1 to each feature that has values outside
            [0, 1], and "raw" leaves all as they are.
    """

    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification", "regression")
    takes_graphs: ClassVar[bool] = True

    n_layers: Count = 2
    width: Count = 32
    dropout: Rate = 0.5

    batch_size: BatchSize = 64
    learning_rate: Positive = 0.01
    scaling: Scaling = "standard"

    def __post_init__(self) -> None:
        if self.scaling not in ("standard", "raw"):
            raise ValueError("A graph network's 'scaling' is 'standard' or 'raw'.")

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        space = {"n_layers": "2,3,5", "width": "32,64", "dropout": "0.0..0.6"}
        return space | super().search_space()


ConfigT = TypeVar("ConfigT", bound=GraphNetworkConfig)
# One layer, given its number from 1, its input, its width and whether it gives the logits.
Convolution = Callable[[int, jax.Array, int, bool], jax.Array]


class GraphNetwork(nn.Module):
    """Is the base class of the graph neural networks.

    A subclass's `__call__(packs, train)` gives logits [packs, slots, outputs]. Its fields are
    filled from the settings of the same names, but for these two.

    Attributes:
        n_outputs: The number of logits.
        per_vertex: Whether it labels vertices, and not whole graphs.
    """

    n_outputs: int
    n_layers: int
    width: int
    dropout: float
    per_vertex: bool

    def drop(self, values: jax.Array, train: bool) -> jax.Array:
        """Applies dropout at the network's rate, if `train` is true."""
        return dropout(self, values, self.dropout, train)

    def through_layers(
        self,
        packs: Packs,
        convolve: Convolution,
        activate: Callable[[jax.Array], jax.Array],
        train: bool,
    ) -> jax.Array:
        """Returns the logits, [packs, slots, outputs], of a stack of `n_layers` convolutions.

        On a vertex task the last convolution gives them. A whole graph is the mean of its
        vertices, which two dense layers then read.
        """
        n_hidden_layers = self.n_layers - 1 if self.per_vertex else self.n_layers
        hidden = packs.features
        for layer in range(1, n_hidden_layers + 1):
            hidden = self.drop(hidden, train and self.per_vertex)
            hidden = activate(convolve(layer, hidden, self.width, False))
        if self.per_vertex:
            self._sow_embedding(self.into_slots(packs, hidden))
            logits = convolve(self.n_layers, self.drop(hidden, train), self.n_outputs, True)
            return self.into_slots(packs, logits)
        sizes = self.into_slots(packs, packs.real[..., None].astype(hidden.dtype))
        hidden = nn.relu(nn.Dense(self.width)(self.into_slots(packs, hidden) / sizes.clip(1)))
        self._sow_embedding(hidden)
        return nn.Dense(self.n_outputs)(self.drop(hidden, train))

    def _sow_embedding(self, last_hidden: jax.Array) -> None:
        if not self.is_initializing():
            self.sow("embedding", "rows", last_hidden)

    def into_slots(self, packs: Packs, values: jax.Array) -> jax.Array:
        """Returns each slot's values, [packs, slots, width]: its vertex's, or its graph's sum."""
        if self.per_vertex:
            return jax.vmap(lambda in_pack, vertices: in_pack[vertices])(values, packs.slots)
        sum_by_slot = partial(jax.ops.segment_sum, num_segments=packs.rows.shape[1])
        return jax.vmap(sum_by_slot)(values, packs.slots)


def neighbour_sums(packs: Packs, values: jax.Array) -> jax.Array:
    """Returns A·values, for values [packs, vertices, width] and the adjacency matrix A."""

    def in_one_pack(pack: Packs, values: jax.Array) -> jax.Array:
        messages = values[pack.sources] * pack.weights[:, None]
        return jax.ops.segment_sum(messages, pack.targets, len(values))

    return jax.vmap(in_one_pack)(packs, values)


def degrees(packs: Packs) -> jax.Array:
    """Returns each vertex's number of neighbours, [packs, vertices, 1]."""
    return neighbour_sums(packs, jnp.ones((*packs.real.shape, 1)))


@dataclass(frozen=True)
class GraphLoss(Objective):
    """Is the task's loss of a graph network. The loop's rows are packs: see `in_packs`."""

    network: GraphNetwork
    task: Task

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the batch's loss, and the collections that the step changed."""
        packs, targets, weights = batch.inputs
        packs = packs._replace(real=packs.real & batch.real[:, None])
        logits, changed = self.network.apply(
            variables, packs, True, rngs={"dropout": key}, mutable=MUTABLE_IN_TRAINING
        )
        losses = jax.vmap(self.task.loss)(logits, targets, weights)
        return losses @ batch.weights, dict(changed)

    def outputs(self, variables: Variables, inputs: Packs) -> jax.Array:
        """Returns probabilities or standardised regression values, [packs, slots, outputs]."""
        logits: Any = self.network.apply(variables, inputs, False)
        return self.task.outputs(logits)

    def embed(self, variables: Variables, inputs: Packs) -> jax.Array:
        """Returns the last hidden layer, [packs, slots, width]."""
        _, sown = self.network.apply(variables, inputs, mutable="embedding")
        return sown["embedding"]["rows"][0]

    def by_row(self, outputs: np.ndarray, inputs: Packs) -> np.ndarray:
        """Returns the outputs of the slots that are not padding, [rows, outputs]."""
        return outputs[inputs.rows >= 0]

    @property
    def chunk_rows(self) -> int:
        """The number of packs that are predicted at a time."""
        return 1 if self.network.per_vertex else 4


def fit_network(
    network_class: type[GraphNetwork],
    config: GraphNetworkConfig,
    problem: Problem,
    seed: int,
    tracker: Tracker,
) -> Variables:
    """Trains a network of this class, and returns its variables with the features' "scaling"."""
    network = make_network(network_class, config, problem.task, problem.train.inputs)
    config, problem, scaling = in_packs(config, problem, seed)
    first_pack = gather(problem.train.inputs[0], slice(1))
    variables = initialise(network, seed, first_pack)
    trained = train(GraphLoss(network, problem.task), variables, problem, config, seed, tracker)
    return {**trained, "scaling": scaling}


def predict_network(
    network_class: type[GraphNetwork], fitted: Fitted[Any], inputs: GraphSet | Vertices
) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    network = make_network(network_class, fitted.config, fitted.task, inputs)
    packs = as_packs(inputs, fitted.variables["scaling"])
    return GraphLoss(network, fitted.task).predict(fitted.variables, packs)


def embed_network(
    network_class: type[GraphNetwork], fitted: Fitted[Any], inputs: GraphSet | Vertices
) -> np.ndarray:
    """Returns the last hidden layer for each graph or vertex, [rows, width]."""
    network = make_network(network_class, fitted.config, fitted.task, inputs)
    objective = GraphLoss(network, fitted.task)
    packs = as_packs(inputs, fitted.variables["scaling"])
    return objective.by_row(objective.over_rows(GraphLoss.embed, fitted.variables, packs), packs)


def make_network(
    network_class: type[GraphNetwork],
    config: GraphNetworkConfig,
    task: Task,
    inputs: GraphSet | Vertices,
) -> GraphNetwork:
    """Returns a network of this class, with its fields filled from the settings and the data."""
    values: dict[str, Any] = {"n_outputs": task.n_outputs, **vars(config)}
    values["per_vertex"] = isinstance(inputs, Vertices)
    names = [field.name for field in declared_fields(network_class)]
    return network_class(**{name: values[name] for name in names})


def in_packs(config: ConfigT, problem: Problem, seed: int) -> tuple[ConfigT, Problem, Variables]:
    """Restates a problem on graphs or vertices as one whose rows are packs.

    Returns:
        The settings, with the batch size counted in packs. The problem, whose training inputs are
        the packs and their slots' targets and weights. The scaling of the features, which under
        `problem.init_from` is the fitted model's.
    """
    graphs, targets, weights = with_loss_weights(problem.train)
    if problem.init_from is None:
        scaling, init_from = _fit_scaling(graphs, config), None
    else:
        init_from = dict(problem.init_from)
        scaling = init_from.pop("scaling")
    packs = as_packs(graphs, scaling, np.random.default_rng(seed).permutation(len(graphs)))

    # The loop takes the mean over packs, so a pack's rows weigh one together on average.
    n_packs = len(packs.rows)
    rows_per_pack = len(graphs) / n_packs
    slot_weights = np.asarray(weights)[packs.rows] / np.float32(rows_per_pack)
    slot_weights[packs.rows < 0] = 0
    rows = Rows((packs, targets[packs.rows], slot_weights), np.zeros(n_packs, np.int32))
    validation = problem.validation
    if validation is not None:
        validation = validation._replace(inputs=as_packs(validation.inputs, scaling))
    packs_per_batch = max(1, round(config.batch_size / rows_per_pack))
    return (
        dataclasses.replace(config, batch_size=packs_per_batch),
        dataclasses.replace(problem, train=rows, validation=validation, init_from=init_from),
        scaling,
    )


def as_packs(
    inputs: GraphSet | Vertices, scaling: Variables, order: np.ndarray | None = None
) -> Packs:
    """Returns the inputs in packs, with scaled features. By default the rows keep their order."""
    graphs = inputs.graph if isinstance(inputs, Vertices) else inputs
    features = ((graphs.features - scaling["centre"]) / scaling["spread"]).astype(np.float32)
    if not features.shape[1]:
        counts = (graphs.adjacency + graphs.adjacency.T).sum(axis=1)
        features = np.eye(N_DEGREES, dtype=np.float32)[np.minimum(counts, N_DEGREES - 1)]
    graphs = dataclasses.replace(graphs, features=features)
    scaled = Vertices(graphs, inputs.numbers) if isinstance(inputs, Vertices) else graphs
    return pack(scaled, np.arange(len(inputs)) if order is None else order)


def _fit_scaling(inputs: GraphSet | Vertices, config: GraphNetworkConfig) -> Variables:
    if isinstance(inputs, Vertices):
        features = inputs.graph.features[inputs.numbers]
    else:
        features = inputs.features
    # Indicators stay as they are: scaling would blow up the rare ones.
    is_scaled = ((features < 0) | (features > 1)).any(axis=0) & (config.scaling == "standard")
    spread = features.std(axis=0, dtype=np.float64)
    return {
        "centre": np.where(is_scaled, features.mean(axis=0, dtype=np.float64), 0),
        "spread": np.where(is_scaled & (spread > 0), spread, 1),
    }
