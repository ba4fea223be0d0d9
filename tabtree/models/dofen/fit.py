"""DOFEN's `fit`, `predict` and `embed`, the functions that every model offers."""

import jax
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays
from tabtree.models.dofen.catboost_ablation import catboost_trees
from tabtree.models.dofen.config import Config
from tabtree.models.dofen.fast import TWINS, FastDOFEN
from tabtree.models.dofen.network import initial_variables
from tabtree.models.dofen.objective import ForestLoss
from tabtree.models.dofen.predictor import Predictor
from tabtree.training.loop import train
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Trains one DOFEN by gradient descent.

    Args:
        config: The settings.
        problem: The task, and the encoded training and validation rows.
        seed: The seed of the initial variables, the batches and the forests of each step.
        tracker: What receives each epoch's scores and keeps the checkpoints.

    Returns:
        The network's variables.
    """
    network = config.build_network(problem.layout, problem.task.n_outputs, may_import=True)
    # On a CPU, a faster twin with the same variables and results takes the network's place.
    objective = ForestLoss(TWINS.choose(network), problem.task, problem.layout)
    refuse_oversized(objective, min(config.batch_size, len(problem.train.targets)))
    variables = jax.device_get(initial_variables(network, seed))
    if config.column_choice == "catboost" and problem.init_from is None:
        variables["structure"]["trees"] = catboost_trees(problem, config.m, config.depth, seed)
    return train(objective, variables, problem, config, seed, tracker)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Predicts encoded rows.

    Args:
        fitted: The settings and variables of one model.
        inputs: The encoded rows.

    Returns:
        Probabilities, or standardised regression values, as [rows, outputs].
    """
    return Predictor.of(fitted).over_rows(ForestLoss.outputs, inputs)


def as_forward(fitted: Fitted[Config]) -> Forward:
    """Returns one fitted model as a JAX function, which a `TrainedModel` prepares once."""
    return Predictor.of(fitted).as_forward()


def embed(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Computes what the head reads: the forests' embeddings f, averaged.

    Args:
        fitted: The settings and variables of one model.
        inputs: The encoded rows.

    Returns:
        An array [rows, hidden_size].
    """
    return Predictor.of(fitted).over_rows(ForestLoss.embed, inputs)


def refuse_oversized(objective: ForestLoss, batch_size: int) -> None:
    """Raises an `InputError` if a step's activations could not fit in memory.

    Args:
        objective: The objective that is about to be trained.
        batch_size: The number of rows in a training step.
    """
    network, n_rows = objective.network, max(batch_size, objective.chunk_rows)
    require_fits(
        network.pool_size * network.depth * n_rows,
        "A batch's conditions",
        "Use fewer trees, or lower 'depth' or 'batch_size'.",
    )
    width = network.n_outputs  # of what one forest holds for one row
    if not isinstance(network, FastDOFEN):  # the twin has softmax(w) and f of few forests at once
        n_shares = network.n_heads * min(network.forest_size, network.pool_size)
        width = max(width, network.hidden_size, n_shares)
    n_forests = max(network.n_forests, network.n_train_forests or 0)
    per_forest = max(network.pool_size, n_rows * width)
    require_fits(n_forests * per_forest, "The forests", "Use fewer forests or trees.")
