"""BGNN (Ivanov and Prokhorenkova, 2021), boosted trees that feed a GAT, for vertices.

The network reads [X, f(X) + Δ], where f is the trees' sum. Gradient steps move the network and Δ.
Then more trees are fitted to Δ, which goes back to zero. The first trees are fitted to the targets.
"""

import dataclasses
import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tabtree._utils.settings import Count, Positive, Rate, Share, settings
from tabtree.core.contract import Fitted
from tabtree.data.graphs.sets import Vertices
from tabtree.errors import InputError
from tabtree.layers.blocks import in_blocks
from tabtree.layers.initialisers import initialise
from tabtree.models.baselines.gat import GAT
from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.graph_attention import AttentionConfig
from tabtree.models.baselines.shared.packs import Packs
from tabtree.training.loop import train
from tabtree.training.objective import Batch
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@settings
class Config(AttentionConfig):
    """Holds the settings of BGNN's trees, beside those of its GAT.

    Attributes:
        epochs: The greatest number of gradient steps, each of which takes all training vertices.
        steps_per_round: The number of gradient steps before the next trees are fitted.
        trees_per_round: The number of trees that are fitted each time.
        max_depth: The greatest depth of a tree.
        booster_rate: The factor by which each tree is shrunk.
    """

    epochs: Count = 200
    steps_per_round: Count = 10
    trees_per_round: Count = 10
    max_depth: Count = 6
    booster_rate: Share = 0.1

    dropout: Rate = 0.0
    residual: bool = True
    learning_rate: Positive = 0.01

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"trees_per_round": "10,20", "learning_rate": "0.01,0.1", "dropout": "0.0,0.5"}


@dataclass(frozen=True)
class BoostedLoss(shared.GraphLoss):
    """Is the loss of a network that reads the trees' sum beside the features.

    The variables also hold "trees", with room for all rounds, and Δ as the parameter "shifts".
    """

    config: Config

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the batch's loss, and the collections that the step changed."""
        packs, *rest = batch.inputs
        packs = self.with_trees(variables, packs, variables["params"]["shifts"])
        return super().loss(variables, batch._replace(inputs=(packs, *rest)), key, progress)

    def outputs(self, variables: Variables, inputs: Packs) -> jax.Array:
        """Returns probabilities or standardised regression values, [packs, slots, outputs]."""
        return super().outputs(variables, self.with_trees(variables, inputs, 0))

    def with_trees(self, variables: Variables, packs: Packs, shifts: jax.Array | int) -> Packs:
        """Returns the packs with f(X) + Δ as further features."""
        features = packs.features.reshape(-1, packs.features.shape[-1])
        sums = tree_sums(variables["trees"], features, self.config).reshape(*packs.real.shape, -1)
        return packs._replace(features=jnp.concatenate([packs.features, sums + shifts], axis=-1))

    def before_epoch(self, variables: Variables, train: Rows, epoch: int) -> Variables:
        """Fits more trees to Δ and sets it back to zero, if a round starts with this step."""
        number, step = divmod(epoch - 1, self.config.steps_per_round)
        if step:
            return variables
        packs, targets, _ = jax.tree.map(lambda array: array[0], train.inputs)
        vertices, targets = packs.slots[packs.rows >= 0], targets[packs.rows >= 0]
        features, shifts = packs.features[vertices], np.asarray(variables["params"]["shifts"])
        residuals = shifts[vertices] if number else self.task.as_columns(targets)
        trees, count = jax.tree.map(np.array, variables["trees"]), self.config.trees_per_round
        for index in range(number * count, (number + 1) * count):
            tree = DecisionTreeRegressor(max_depth=self.config.max_depth, random_state=index)
            predicted = tree.fit(features, residuals).predict(features).reshape(residuals.shape)
            residuals = residuals - self.config.booster_rate * predicted
            for name, array in _arrays(tree, self.config.booster_rate).items():
                trees[name][index, : len(array)] = array
        params = variables["params"] | {"shifts": np.zeros_like(shifts)}
        return variables | {"trees": trees, "params": params}


def tree_sums(trees: Variables, features: jax.Array, config: Config) -> jax.Array:
    """Returns f(X), [vertices, outputs], for features [vertices, features].

    The trees of the rounds to come are all zeros, and are not walked.
    """
    rounds = jax.tree.map(jnp.asarray, in_blocks(trees, config.trees_per_round))
    is_fitted = (rounds["values"] != 0).any(axis=(1, 2, 3))
    n_rounds = (is_fitted * jnp.arange(1, len(is_fitted) + 1)).max()
    each_tree, each_vertex = jnp.arange(config.trees_per_round)[:, None], jnp.arange(len(features))

    def add_round(number: jax.Array, sums: jax.Array) -> jax.Array:
        arrays = {name: array[number] for name, array in rounds.items()}
        nodes = jnp.zeros((len(each_tree), len(each_vertex)), jnp.int32)
        for _ in range(config.max_depth):
            values = features[each_vertex, arrays["feature"][each_tree, nodes]]
            goes_right = (values > arrays["threshold"][each_tree, nodes]).astype(jnp.int32)
            nodes = arrays["children"][each_tree, nodes, goes_right]
        return sums + arrays["values"][each_tree, nodes].sum(axis=0)

    zeros = jnp.zeros((len(features), rounds["values"].shape[-1]))
    return jax.lax.fori_loop(0, n_rounds, add_round, zeros)


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Trains the trees and the network in turn, and returns the variables of both."""
    if not isinstance(problem.train.inputs, Vertices):
        raise InputError("BGNN labels vertices. For whole graphs, try 'xgraphboost'.")
    if problem.init_from is not None:
        raise InputError("BGNN cannot continue from a fitted model. Fit it afresh.")
    objective = _objective(config, problem.task, problem.train.inputs)
    config, problem, scaling = shared.in_packs(config, problem, seed)
    packs, n_outputs = problem.train.inputs[0], problem.task.n_outputs
    wider = np.pad(packs.features, ((0, 0), (0, 0), (0, n_outputs)))
    variables = initialise(objective.network, seed, packs._replace(features=wider))
    variables["params"]["shifts"] = np.zeros((wider.shape[1], n_outputs), np.float32)
    n_trees = math.ceil(config.epochs / config.steps_per_round) * config.trees_per_round
    shape = n_trees, 2 ** (config.max_depth + 1) - 1
    variables["trees"] = {
        "feature": np.zeros(shape, np.int32),
        "threshold": np.zeros(shape, np.float32),
        "children": np.zeros((*shape, 2), np.int32),
        "values": np.zeros((*shape, n_outputs), np.float32),
    }
    trained = train(objective, variables, problem, config, seed, tracker)
    # Δ has an entry for each training vertex, which tells of its target. No prediction reads it.
    params = {name: array for name, array in trained["params"].items() if name != "shifts"}
    return {**trained, "params": params, "scaling": scaling}


def predict(fitted: Fitted[Config], inputs: Vertices) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    objective = _objective(fitted.config, fitted.task, inputs)
    return objective.predict(fitted.variables, shared.as_packs(inputs, fitted.variables["scaling"]))


def _objective(config: Config, task: Task, inputs: Vertices) -> BoostedLoss:
    # Equal objectives share a compilation, so it keeps only what concerns the trees.
    names = "steps_per_round", "trees_per_round", "max_depth", "booster_rate"
    of_trees = dataclasses.replace(Config(), **{name: getattr(config, name) for name in names})
    return BoostedLoss(shared.make_network(GAT, config, task, inputs), task, of_trees)


def _arrays(estimator: DecisionTreeRegressor, learning_rate: float) -> Variables:
    """Returns the arrays of one fitted tree, in which a leaf is its own child."""
    tree = estimator.tree_
    is_leaf, children = tree.feature < 0, np.column_stack([tree.children_left, tree.children_right])
    return {
        "feature": tree.feature.clip(0),
        "threshold": tree.threshold,
        "children": np.where(is_leaf[:, None], np.arange(tree.node_count)[:, None], children),
        "values": learning_rate * tree.value[..., 0],
    }
