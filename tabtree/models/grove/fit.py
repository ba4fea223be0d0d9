"""Grove's `fit`, `predict` and `embed`, the functions that every model offers."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np

from tabtree.core.contract import Fitted
from tabtree.core.expansion import expanded_problem, learn_expansion, plan_expansion
from tabtree.core.forward import Forward
from tabtree.data.encoding.category_statistics import CategoryStatistics
from tabtree.data.encoding.layout import Arrays
from tabtree.models import dofen
from tabtree.models.grove.config import Config
from tabtree.models.grove.fast import TWINS
from tabtree.models.grove.gentle import GentleLoss, gentle_start
from tabtree.models.grove.placement import even_probs, importance_probs, place_thresholds
from tabtree.models.grove.predictor import Predictor
from tabtree.training.loop import train
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker


class ColumnPlan(NamedTuple):
    """Holds what is decided once from all training rows, so that a bag's models agree in shape."""

    expansion: CategoryStatistics | None  # which columns are made; each model learns their tables
    column_probs: np.ndarray | None  # of each column, to be tested by a threshold; None is even


def shared_by_bag(config: Config, problem: Problem, seed: int) -> dict[str, ColumnPlan]:
    """Returns the further keyword that `fit` gets for every model of a bag."""
    layout, inputs = problem.layout, problem.train.inputs
    expansion, origins, column_probs = None, np.arange(layout.n_columns), None
    if config.expand_columns and "numeric" in inputs:  # and not sparse rows or images
        expansion = plan_expansion(problem, config.category_pairs, seed)
        origins = expansion.origins(layout)
        column_probs = even_probs(origins)
    if config.column_choice == "importance":
        expanded, _ = _learn_expansion(problem, expansion, seed)
        column_probs = importance_probs(expanded, origins, seed)
    return {"plan": ColumnPlan(expansion, column_probs)}


def fit(
    config: Config, problem: Problem, seed: int, tracker: Tracker, plan: ColumnPlan | None = None
) -> Variables:
    """Expands the columns, places the thresholds, and trains one Grove by gradient descent.

    Args:
        config: The settings.
        problem: The task, and the encoded training and validation rows.
        seed: The seed of the initial variables and the batches.
        tracker: What receives each epoch's scores and keeps the checkpoints.
        plan: What the models of a bag share. By default it is made from the training rows.

    Returns:
        The network's variables and, under "expansion", the tables that expand the columns.
    """
    if problem.init_from is None:
        plan = plan or shared_by_bag(config, problem, seed)["plan"]
        problem, expansion = _learn_expansion(problem, plan.expansion, seed)
    else:
        plan = None
        problem, expansion = _reuse_expansion(problem, problem.init_from)

    network = config.build_network(problem.layout, problem.task.n_outputs, may_import=True)
    objective_class = GentleLoss if config.gentle else dofen.ForestLoss
    objective = objective_class(TWINS.choose(network), problem.task, problem.layout)
    dofen.refuse_oversized(objective, min(int(config.batch_size), len(problem.train.targets)))
    variables = jax.device_get(dofen.initial_variables(network, seed))
    if plan is not None:  # else the loop puts the fitted model's variables in their place
        variables = _adapt_to_rows(variables, config, problem, plan, seed)
    trained = train(objective, variables, problem, config, seed, tracker)
    return trained if expansion is None else {**trained, "expansion": expansion.arrays()}


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Predicts encoded rows.

    Args:
        fitted: The settings and variables of one model.
        inputs: The encoded rows.

    Returns:
        Probabilities, or standardised regression values, as [rows, outputs].
    """
    return Predictor.of(fitted).over_rows(dofen.ForestLoss.outputs, inputs)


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
    return Predictor.of(fitted).over_rows(dofen.ForestLoss.embed, inputs)


def _adapt_to_rows(
    variables: Variables, config: Config, problem: Problem, plan: ColumnPlan, seed: int
) -> Variables:
    """Returns newly drawn variables with all that the training rows decide before any step."""
    structure, params = variables["structure"], variables["params"]
    if config.own_thresholds:
        structure = place_thresholds(structure, problem, plan.column_probs, seed)
    elif config.column_choice == "catboost":
        trees = dofen.catboost_trees(problem, config.m, config.depth, seed)
        structure = {**structure, "trees": trees}
    if config.gentle:
        params = gentle_start(params, problem, config.output_layers)
    return {**variables, "structure": structure, "params": params}


def _learn_expansion(
    problem: Problem, plan: CategoryStatistics | None, seed: int
) -> tuple[Problem, CategoryStatistics | None]:
    """Returns the problem on expanded columns, and the expansion with its tables."""
    return (problem, None) if plan is None else learn_expansion(problem, plan, seed)


def _reuse_expansion(
    problem: Problem, fitted: Variables
) -> tuple[Problem, CategoryStatistics | None]:
    """Returns the problem on a fitted model's expanded columns, and that model's expansion."""
    if "expansion" not in fitted:
        return problem, None
    network_variables = dict(fitted)
    expansion = CategoryStatistics.from_arrays(network_variables.pop("expansion"))
    problem = dataclasses.replace(problem, init_from=network_variables)
    return expanded_problem(problem, expansion, expansion.apply(problem.train.inputs)), expansion
