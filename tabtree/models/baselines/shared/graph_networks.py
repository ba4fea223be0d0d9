"""Training and prediction for a graph neural network, on graphs or on vertices."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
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
from tabtree.training.batches import with_loss_weights
from tabtree.training.config import BatchSize, TrainConfig
from tabtree.training.loop import train
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

_N_DEGREES = 64  # graphs without features get their vertices' degrees, one-hot up to this


@settings
class GraphNetworkConfig(TrainConfig):
    tasks: ClassVar[tuple[TaskKind, ...]] = ("classification", "regression")
    takes_graphs: ClassVar[bool] = True

    n_layers: Count = 2
    width: Count = 32
    dropout: Rate = 0.5

    batch_size: BatchSize = (
        64  # about this many graphs; a vertex task takes all its rows at each step
    )
    learning_rate: Positive = 0.01
    scaling: Scaling = "standard"  # of the features that are not all 0 or 1

    def __post_init__(self) -> None:
        if self.scaling not in ("standard", "raw"):
            raise ValueError("A graph network's 'scaling' is 'standard' or 'raw'.")

    def search_space(self) -> dict[str, str]:
        return {
            "n_layers": "2,3,5",
            "width": "32,64",
            "dropout": "0.0..0.6",
        } | super().search_space()


ConfigT = TypeVar("ConfigT", bound=GraphNetworkConfig)


class GraphNetwork(nn.Module):
    """A subclass's `__call__(packs, train)` gives logits [packs, slots, outputs]."""

    n_outputs: int
    n_layers: int
    width: int
    dropout: float
    per_vertex: bool

    def drop(self, values: jax.Array, train: bool) -> jax.Array:
        return dropout(self, values, self.dropout, train)

    def through_layers(
        self, packs: Packs, convolve: Callable, activate: Callable, train: bool
    ) -> jax.Array:
        """On vertices, the last `convolve(layer, hidden, width, is_last)` gives the logits.

        A graph is the mean of its vertices, which two dense layers then read.
        """
        hidden = packs.features
        for layer in range(1, self.n_layers + 1 - self.per_vertex):
            hidden = self.drop(hidden, train and self.per_vertex)
            hidden = activate(convolve(layer, hidden, self.width, False))
        if self.per_vertex:
            self.keep(self.into_slots(packs, hidden))
            logits = convolve(self.n_layers, self.drop(hidden, train), self.n_outputs, True)
            return self.into_slots(packs, logits)
        sizes = self.into_slots(packs, packs.real[..., None].astype(hidden.dtype))
        hidden = nn.relu(nn.Dense(self.width)(self.into_slots(packs, hidden) / sizes.clip(1)))
        self.keep(hidden)
        return nn.Dense(self.n_outputs)(self.drop(hidden, train))

    def keep(self, last_hidden: jax.Array) -> None:
        if not self.is_initializing():
            self.sow("embedding", "rows", last_hidden)

    def into_slots(self, packs: Packs, values: jax.Array) -> jax.Array:
        """[packs, vertices, width] → [packs, slots, width]: a vertex's own, or a graph's sum."""
        if self.per_vertex:
            return jax.vmap(lambda own, slots: own[slots])(values, packs.slots)
        return jax.vmap(lambda own, slots: jax.ops.segment_sum(own, slots, packs.rows.shape[1]))(
            values, packs.slots
        )


def neighbour_sums(packs: Packs, values: jax.Array) -> jax.Array:
    """A·values, for values [packs, vertices, width]."""

    def of_pack(own: jax.Array, sources: jax.Array, targets: jax.Array, weights: jax.Array) -> Any:
        return jax.ops.segment_sum(own[sources] * weights[:, None], targets, len(own))

    return jax.vmap(of_pack)(values, packs.sources, packs.targets, packs.weights)


def degrees(packs: Packs) -> jax.Array:
    """[packs, vertices, 1]."""
    return neighbour_sums(packs, jnp.ones((*packs.real.shape, 1)))


@dataclass(frozen=True)
class GraphLoss(Objective):
    network: GraphNetwork
    task: Task

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        packs, targets, weights = batch.inputs
        packs = packs._replace(real=packs.real & batch.real[:, None])
        logits, changed = self.network.apply(
            variables, packs, True, rngs={"dropout": key}, mutable=MUTABLE_IN_TRAINING
        )
        losses = jax.vmap(self.task.loss)(logits, targets, weights)
        return losses @ batch.weights, dict(changed)

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        logits: Any = self.network.apply(variables, inputs, False)
        return self.task.outputs(logits)

    def embed(self, variables: Variables, inputs: Any) -> jax.Array:
        """The last hidden layer."""
        return self.network.apply(variables, inputs, mutable="embedding")[1]["embedding"]["rows"][0]

    def by_row(self, outputs: np.ndarray, inputs: Any) -> np.ndarray:
        """From packs, to one line per row."""
        return outputs[inputs.rows >= 0]

    @property
    def chunk_rows(self) -> int:
        return 1 if self.network.per_vertex else 4


def fit_network(
    kind: type[GraphNetwork],
    config: GraphNetworkConfig,
    problem: Problem,
    seed: int,
    tracker: Tracker,
) -> Variables:
    network = make_network(kind, config, problem.task, problem.train.inputs)
    config, problem, scaling = in_packs(config, problem, seed)
    variables = initialise(network, seed, Packs(*(own[:1] for own in problem.train.inputs[0])))
    trained = train(GraphLoss(network, problem.task), variables, problem, config, seed, tracker)
    return {**trained, "scaling": scaling}


def predict_network(kind: type[GraphNetwork], fitted: Fitted[Any], inputs: Any) -> np.ndarray:
    objective = GraphLoss(make_network(kind, fitted.config, fitted.task, inputs), fitted.task)
    return objective.predict(fitted.variables, as_packs(inputs, fitted.variables["scaling"]))


def embed_network(kind: type[GraphNetwork], fitted: Fitted[Any], inputs: Any) -> np.ndarray:
    objective = GraphLoss(make_network(kind, fitted.config, fitted.task, inputs), fitted.task)
    packs = as_packs(inputs, fitted.variables["scaling"])
    return objective.by_row(objective.over_rows(GraphLoss.embed, fitted.variables, packs), packs)


def make_network(kind: type[GraphNetwork], config: Any, task: Task, inputs: Any) -> GraphNetwork:
    fixed = {"n_outputs": task.n_outputs, "per_vertex": isinstance(inputs, Vertices)}
    names = (field.name for field in declared_fields(kind) if field.name not in fixed)
    return kind(**fixed, **{name: getattr(config, name) for name in names})  # type: ignore[arg-type]


def in_packs(config: ConfigT, problem: Problem, seed: int) -> tuple[ConfigT, Problem, Variables]:
    """The same, with packs for rows; and the scaling of their features."""
    graphs, targets, weights = with_loss_weights(problem.train)
    scaling = _scaling(graphs, config)
    packs = as_packs(graphs, scaling, np.random.default_rng(seed).permutation(len(graphs)))

    # The loop takes the mean over packs, so a pack's rows weigh one together on average.
    n_packs, per_pack = len(packs.rows), len(graphs) / len(packs.rows)
    in_slots = (np.asarray(weights)[packs.rows].T * (packs.rows >= 0).T).T / np.float32(per_pack)
    validation = problem.validation
    if validation is not None:
        validation = validation._replace(inputs=as_packs(validation.inputs, scaling))
    rows = Rows((packs, targets[packs.rows], in_slots), np.zeros(n_packs, np.int32))
    config = dataclasses.replace(config, batch_size=max(1, round(config.batch_size / per_pack)))
    return config, dataclasses.replace(problem, train=rows, validation=validation), scaling


def _scaling(inputs: GraphSet | Vertices, config: GraphNetworkConfig) -> Variables:
    is_vertices = isinstance(inputs, Vertices)
    features = inputs.graph.features[inputs.numbers] if is_vertices else inputs.features  # type: ignore[union-attr]
    # Indicators and word counts stay as they are: scaling would blow up the rare ones.
    is_scaled = ((features < 0) | (features > 1)).any(axis=0) & (config.scaling == "standard")
    spread = features.std(axis=0, dtype=np.float64)
    return {
        "centre": np.where(is_scaled, features.mean(axis=0, dtype=np.float64), 0),
        "spread": np.where(is_scaled & (spread > 0), spread, 1),
    }


def as_packs(inputs: GraphSet | Vertices, scaling: Variables, order: Any = None) -> Packs:
    graphs = inputs.graph if isinstance(inputs, Vertices) else inputs
    features = ((graphs.features - scaling["centre"]) / scaling["spread"]).astype(np.float32)
    if not features.shape[1]:
        counts = (graphs.adjacency + graphs.adjacency.T).sum(axis=1)
        features = np.eye(_N_DEGREES, dtype=np.float32)[np.minimum(counts, _N_DEGREES - 1)]
    graphs = dataclasses.replace(graphs, features=features)
    scaled = Vertices(graphs, inputs.numbers) if isinstance(inputs, Vertices) else graphs
    return pack(scaled, np.arange(len(inputs)) if order is None else order)
