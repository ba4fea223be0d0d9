"""Gradient boosting of oblivious trees, in JAX. It is a default member of the blend.

The trees are of CatBoost's kind (Prokhorenkova et al., 2018), and as there, noise on the gains
keeps them from following chance. One tree serves all classes or targets, under any loss.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.settings import Count, Positive, Share, settings
from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.models.baselines.shared import expanded_columns, oblivious_trees
from tabtree.models.baselines.shared.expanded_columns import ExpandedConfig, Plan, logits_of, read
from tabtree.models.baselines.shared.expanded_columns import shared_by_bag as shared_by_bag
from tabtree.models.baselines.shared.oblivious_trees import Draws, Tree
from tabtree.training.config import LossConfig
from tabtree.training.problem import Problem, Variables
from tabtree.training.stopping import BestScore, require_validation, validation_record
from tabtree.training.tasks import Task
from tabtree.training.tracking import Record, Tracker

TREES_PER_ROUND = 32
_MAX_SAMPLED_ROWS, _MAX_SAMPLED_COLUMNS = 8192, 16
_DOUBLING_TREES = 200  # after which the learning rate is twice its first value
_MAX_LEAF = 1.0
_SECANT_STEP = 0.25  # in standardised targets
_MIN_PADDED_TREES = 256


@settings
class Config(ExpandedConfig, LossConfig):
    """Holds the settings of the boosted oblivious trees.

    Attributes:
        n_rounds: The greatest number of rounds. Each adds 32 trees.
        depth: The number of questions that a tree asks.
        learning_rate: The factor by which the first tree is shrunk. It grows by that much again
            every 200 trees: noisy data stops early, in small steps, and clean data goes far.
        l2: The strength of the L2 penalty on the leaves' values.
    """

    n_rounds: Count = 32
    depth: Count = 6
    learning_rate: Share = 0.04
    l2: Positive = 3.0
    patience: Count | None = 3

    def __post_init__(self) -> None:
        if self.depth > 10:
            raise ValueError(f"'depth' is at most 10, not {self.depth}: a tree has 2^depth leaves.")

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"depth": "3..8", "learning_rate": "log:0.01..0.2", "l2": "log:0.3..30"}


def fit(
    config: Config, problem: Problem, seed: int, tracker: Tracker, plan: Plan | None = None
) -> Variables:
    """Adds trees in rounds until the validation rows stop gaining, and returns their arrays."""
    if config.keeps_best:
        require_validation(problem, "Stopping early ('patience')")
    plan = plan or shared_by_bag(config, problem, seed)["plan"]
    problem, variables = expanded_columns.expand(problem, plan, seed)
    (features, targets, weights), validation_rows = expanded_columns.joined_rows(problem, plan)
    edges = oblivious_trees.bin_edges(problem.train.inputs)
    on_device = jax.device_put((oblivious_trees.as_bins(features, edges), targets, weights))
    base = expanded_columns.constant_scores(problem)

    no_levels = np.zeros((0, config.depth), np.int32)
    trees = Tree(no_levels, no_levels, np.zeros((0, 2**config.depth, len(base)), np.float32))
    state = trees, np.tile(base, (len(features), 1)), BestScore(), False
    trees, scores, best, has_ended = tracker.begin(state, config.n_rounds, "round")
    while not (has_ended or tracker.wants_to_stop):
        n_trees = len(trees.leaves)
        number = n_trees // TREES_PER_ROUND + 1
        generator = np.random.default_rng([seed, number])
        draws = _draw_round(generator, config.depth, problem.train.inputs.shape, plan)
        rates = config.learning_rate * (
            1 + (n_trees + np.arange(TREES_PER_ROUND)) / _DOUBLING_TREES
        )
        scores, new_trees, outputs = _boost(
            problem.task, *on_device, scores, draws, rates, config.l2
        )
        trees = jax.tree.map(lambda *parts: np.concatenate(parts), trees, new_trees)

        record: Record = {"round": number}
        if problem.validation is not None:
            on_validation = problem.score(np.asarray(outputs)[validation_rows], problem.validation)
            best = best.after(number, on_validation, config)
            record |= validation_record(on_validation)
        has_ended = number == config.n_rounds or best.is_out_of_patience(number, config)
        tracker.record(record, (trees, scores, best, has_ended), has_ended)

    n_kept = max(best.step, 1) * TREES_PER_ROUND if config.keeps_best else None
    columns, cuts, leaves = (np.asarray(array[:n_kept]) for array in trees)
    thresholds = oblivious_trees.as_thresholds(columns, cuts, edges)
    trees_by_name = {"columns": columns, "thresholds": thresholds, "leaves": leaves}
    return {**variables, "base": base, "trees": trees_by_name}


def as_forward(fitted: Fitted[Config]) -> Forward:
    """Returns the model as a JAX function. Empty trees give most models of a bag one shape."""
    trees = fitted.variables["trees"]
    n_trees = max(1 << (len(trees["leaves"]) - 1).bit_length(), _MIN_PADDED_TREES)
    trees = {name: expanded_columns.padded(array, n_trees) for name, array in trees.items()}
    variables = {**fitted.variables, "trees": trees}
    return Forward(_outputs, (fitted.task, fitted.layout), variables, 10 * trees["columns"].size)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    return as_forward(fitted).over_rows(inputs)


def _outputs(static: tuple[Task, Layout], variables: Variables, inputs: Arrays) -> jax.Array:
    (task, layout), trees = static, variables["trees"]
    by_column = expanded_columns.features_of(variables, inputs, layout).T  # [features, rows]
    n_trees, n_leaves, n_scores = trees["leaves"].shape
    answers = read(by_column, trees["columns"].T) > trees["thresholds"].T[..., None]
    # The answers [depth, trees, rows] are the bits of a leaf's number within its tree.
    bits = (n_leaves >> np.arange(1, len(answers) + 1)).astype(np.float32)[:, None, None]
    starts = n_leaves * np.arange(n_trees, dtype=np.int32)[:, None]
    leaves = starts + (bits * answers).sum(axis=0).astype(np.int32)
    values = read(trees["leaves"].reshape(n_trees * n_leaves, n_scores), leaves)
    return task.outputs(logits_of(task, variables["base"] + values.sum(axis=0)))


def _draw_round(
    generator: np.random.Generator, depth: int, shape: tuple[int, ...], plan: Plan
) -> Draws:
    """Each tree chooses its cuts on half of the rows, and each level among half of the columns."""
    n_rows, n_columns = shape
    n_sampled_rows = min((plan.n_rows + 1) // 2, _MAX_SAMPLED_ROWS)
    n_sampled_columns = min(max((n_columns + 1) // 2, 3), n_columns, _MAX_SAMPLED_COLUMNS)
    starts = generator.integers(n_rows, size=(TREES_PER_ROUND, 1))
    rows = generator.permutation(n_rows).take(starts + np.arange(n_sampled_rows), mode="wrap")
    columns = generator.random((TREES_PER_ROUND, depth, n_columns)).argsort()
    return oblivious_trees.draw(
        generator, TREES_PER_ROUND, depth, rows, columns[..., :n_sampled_columns]
    )


@partial(jax.jit, static_argnums=0)
def _boost(
    task: Task,
    bins: jax.Array,
    targets: jax.Array,
    weights: jax.Array,
    scores: jax.Array,
    draws: Draws,
    learning_rates: jax.Array,
    l2: float,
) -> tuple[jax.Array, Tree, jax.Array]:
    """Grows a round's trees. Returns the new scores [rows, scores], the trees, and the outputs."""

    def add_tree(scores: jax.Array, of_tree: tuple[Draws, jax.Array]) -> tuple[jax.Array, Tree]:
        tree_draws, learning_rate = of_tree
        derivatives = _derivatives(task, scores, targets, weights)
        tree, leaves = oblivious_trees.grow(bins, *derivatives, tree_draws, l2)
        tree = tree._replace(leaves=jnp.clip(learning_rate * tree.leaves, -_MAX_LEAF, _MAX_LEAF))
        return scores + tree.leaves[leaves], tree

    scores, trees = jax.lax.scan(add_tree, scores, (draws, learning_rates))
    return scores, trees, task.outputs(logits_of(task, scores))


def _derivatives(
    task: Task, scores: jax.Array, targets: jax.Array, weights: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the weighted loss's gradients and curvatures, each [rows, scores]."""
    gradient = jax.grad(lambda scores: task.loss(logits_of(task, scores), targets, weights))
    by_row = weights.reshape(len(weights), -1)
    if task.gives_probabilities:  # the cross-entropy's: p (1 − p)
        is_softmax = scores.shape[1] > 1 and not task.has_labels
        probabilities = jax.nn.softmax(scores) if is_softmax else jax.nn.sigmoid(scores)
        return gradient(scores), by_row * probabilities * (1 - probabilities)
    # A secant, since a quantile's loss bends at one point only. Half of it is the rows' mean, which
    # bounds the step of a leaf whose rows all lie far from that point.
    rise = gradient(scores + _SECANT_STEP) - gradient(scores - _SECANT_STEP)
    secants = jnp.maximum(rise, 0) / (2 * _SECANT_STEP)
    mean = secants.sum(axis=0) / jnp.maximum(by_row.sum(axis=0), 1e-12)
    return gradient(scores), (secants + by_row * mean) / 2
