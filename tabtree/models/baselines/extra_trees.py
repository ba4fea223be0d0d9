"""Extremely randomised trees (Geurts et al., 2006), grown by scikit-learn. A member of the blend.

Deep trees with small leaves predict a row from its close neighbours, which boosting and networks do
poorly. One tree serves all classes or targets: the variance of one-hot classes is their Gini index.
"""

from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from sklearn.tree import ExtraTreeRegressor

from tabtree._utils.settings import Count, Share, settings
from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.models.baselines.shared import expanded_columns
from tabtree.models.baselines.shared.configs import SteplessConfig
from tabtree.models.baselines.shared.expanded_columns import ExpandedConfig, Plan, read
from tabtree.models.baselines.shared.expanded_columns import shared_by_bag as shared_by_bag
from tabtree.training.batches import with_loss_weights
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.tracking import Tracker

_MAX_TREE_ROWS = 32_000  # a tree of a longer table is grown on a sample
_MAX_TRIED_COLUMNS = 16
_MIN_TREES = 8
_PRIOR_ROWS = 0.01  # of the overall mean in each leaf, so that no class is impossible
_MAX_BYTES = 2**21  # of a forest, so that a bag of 8 takes 16 MB


@settings
class Config(ExpandedConfig, SteplessConfig):
    """Holds the settings of the extra trees.

    Attributes:
        n_trees: The number of trees. A long table gets fewer, down to 8, and then smaller ones, so
            that the forest stays within 2 MB.
        max_depth: The greatest depth of a tree.
        min_split_size: The least number of training rows that a node needs to be split.
        feature_share: The share of the columns, up to 16, at which a node tries a random cut.
    """

    n_trees: Count = 32
    max_depth: Count = 24
    min_split_size: Annotated[int, pydantic.Field(ge=2)] = 5
    feature_share: Share = 1.0

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"min_split_size": "log:2..60", "feature_share": "0.1..1.0"}


def fit(
    config: Config, problem: Problem, seed: int, tracker: Tracker, plan: Plan | None = None
) -> Variables:
    """Grows the trees, and returns their nodes as one set of arrays.

    A child or a root is the number of a split if it is 0 or more, and else −1 − that of a leaf.
    """
    plan = plan or shared_by_bag(config, problem, seed)["plan"]
    problem, variables = expanded_columns.expand(problem, plan, seed)
    features, targets, weights = with_loss_weights(problem.train)
    targets, weights = (
        problem.task.as_columns(targets),
        np.asarray(weights).reshape(len(targets), -1),
    )
    means = (targets * weights).sum(axis=0) / weights.sum(axis=0).clip(1e-12)
    rows = Rows(features, targets, weights)

    forest_leaves = _MAX_BYTES // (16 + 4 * problem.task.n_outputs)  # each comes with a split
    full_leaves = 2 * min(plan.n_rows, _MAX_TREE_ROWS) // (config.min_split_size + 1) + 1
    n_trees = min(config.n_trees, max(forest_leaves // full_leaves, _MIN_TREES))
    generator, trees = np.random.default_rng(seed), []
    for _ in range(n_trees):
        trees.append(_grow(config, rows, means, max(forest_leaves // n_trees, 2), generator))
        if not tracker.deadline.allows_another_step():
            break
    return {**variables, "forest": _joined(trees)}


def as_forward(fitted: Fitted[Config]) -> Forward:
    """Returns the model as a JAX function. Unused nodes give most models of a bag one shape."""
    forest = dict(fitted.variables["forest"])
    n_nodes = 1 << len(forest["values"]).bit_length()  # there are more leaves than splits
    for name in ("columns", "thresholds", "children", "values"):
        forest[name] = expanded_columns.padded(forest[name], n_nodes)
    depth, variables = fitted.config.max_depth, {**fitted.variables, "forest": forest}
    return Forward(_outputs, (depth, fitted.layout), variables, 100 * depth * len(forest["roots"]))


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns the mean of the trees' leaves: probabilities or standardised values."""
    return as_forward(fitted).over_rows(inputs)


def _outputs(static: tuple[int, Layout], variables: Variables, inputs: Arrays) -> jax.Array:
    (depth, layout), forest = static, variables["forest"]
    features = expanded_columns.features_of(variables, inputs, layout)

    def descend(nodes: jax.Array, _: None) -> tuple[jax.Array, None]:  # [rows, trees]
        splits = jnp.maximum(nodes, 0)
        values = jax.vmap(read)(features, read(forest["columns"], splits))
        goes_right = values > read(forest["thresholds"], splits)
        children = read(forest["children"].ravel(), 2 * splits + goes_right)
        return jnp.where(nodes < 0, nodes, children), None

    roots = jnp.broadcast_to(forest["roots"], (features.shape[0], len(forest["roots"])))
    nodes, _ = jax.lax.scan(descend, roots, length=depth)
    return read(forest["values"], -1 - nodes).mean(axis=1)


def _grow(
    config: Config, rows: Rows, means: np.ndarray, max_leaves: int, generator: np.random.Generator
) -> Arrays:
    """Returns one tree's nodes. A leaf holds the weighted mean of the targets that it knows."""
    sample = np.sort(generator.permutation(len(rows.targets))[:_MAX_TREE_ROWS])
    features, targets, weights = jax.tree.map(lambda array: array[sample], rows)
    n_tried = max(round(config.feature_share * features.shape[1]), 1)
    estimator = ExtraTreeRegressor(
        max_depth=config.max_depth,
        min_samples_split=config.min_split_size,
        max_features=min(n_tried, _MAX_TRIED_COLUMNS),
        max_leaf_nodes=max_leaves,
        random_state=generator.integers(2**31),
    )
    # To the choice of the cuts, a missing target is the mean.
    estimator.fit(features, np.where(weights > 0, targets, means), weights.mean(axis=1))
    tree, nodes = estimator.tree_, estimator.apply(features)
    sums, sizes = np.zeros((2, tree.node_count, len(means)))
    np.add.at(sums, nodes, weights * targets)
    np.add.at(sizes, nodes, np.broadcast_to(weights, targets.shape))
    return {
        "columns": tree.feature,
        "thresholds": tree.threshold,
        "children": np.column_stack([tree.children_left, tree.children_right]),
        "values": (sums + _PRIOR_ROWS * means) / (sizes + _PRIOR_ROWS),
    }


def _joined(trees: list[Arrays]) -> Arrays:
    """Numbers the splits and the leaves of all trees apart, and keeps what each of them needs."""
    counts = [len(tree["columns"]) for tree in trees]
    roots = np.cumsum(counts) - counts
    nodes = jax.tree.map(lambda *arrays: np.concatenate(arrays), *trees)
    is_split = nodes["children"][:, 0] >= 0
    numbers = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split)).astype(np.int32)
    children = nodes["children"] + np.repeat(roots, counts)[:, None]
    return {
        "roots": numbers[roots],
        "columns": nodes["columns"][is_split].astype(np.int32),
        "thresholds": nodes["thresholds"][is_split].astype(np.float32),
        "children": numbers[children[is_split]],
        "values": nodes["values"][~is_split].astype(np.float32),
    }
