"""Turning a problem's categories and missing values into numeric columns, for any model.

`plan_expansion` chooses the columns, once for a whole bag. `learn_expansion` fills their tables
from one model's training rows. The model keeps `statistics.arrays()` among its variables, and
predicts on `CategoryStatistics.from_arrays(arrays).apply(inputs)`.
"""

import dataclasses

import numpy as np

from tabtree.data.encoding.category_statistics import CategoryStatistics
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.data.encoding.target_means import FoldedTargets, useful_pairs
from tabtree.training.batches import with_loss_weights
from tabtree.training.problem import Problem


def plan_expansion(problem: Problem, max_pairs: int, seed: int) -> CategoryStatistics:
    """Chooses the columns that are made from a table's categories. Their tables are still empty.

    Args:
        problem: The training rows of a table.
        max_pairs: The greatest number of pairs of categorical columns that get a mean target.
        seed: The seed of the search for pairs.
    """
    inputs, layout, pairs = problem.train.inputs, problem.layout, []
    if max_pairs and len(layout.cardinalities) > 1:
        generator = np.random.default_rng([seed, 2])
        targets = _folded_targets(problem, generator)
        pairs = useful_pairs(inputs["categorical"], layout.cardinalities, targets, generator)
    return CategoryStatistics.of(inputs, layout, problem.task.n_outputs, pairs[:max_pairs])


def learn_expansion(
    problem: Problem, plan: CategoryStatistics, seed: int
) -> tuple[Problem, CategoryStatistics]:
    """Learns the planned columns' tables from the training rows, and expands the problem.

    Args:
        problem: One model's training rows, and any validation rows.
        plan: What `plan_expansion` returned for these training rows, or for more.
        seed: The seed of the folds.

    Returns:
        The problem with numeric columns only, where a training row's statistics are out of fold;
        and the statistics that expand new rows.
    """
    targets = _folded_targets(problem, np.random.default_rng([seed, 1]))
    statistics, train_inputs = plan.learn(problem.train.inputs, targets)
    return expanded_problem(problem, statistics, train_inputs), statistics


def expanded_problem(
    problem: Problem, statistics: CategoryStatistics, train_inputs: Arrays
) -> Problem:
    """Returns the problem with these expanded training rows, and its validation rows expanded."""
    validation = problem.validation
    if validation is not None:
        validation = validation._replace(inputs=statistics.apply(validation.inputs))
    return dataclasses.replace(
        problem,
        layout=Layout(train_inputs["numeric"].shape[1]),
        train=problem.train._replace(inputs=train_inputs),
        validation=validation,
    )


def centred_targets(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Returns the centred targets [rows, outputs], zero where masked, and weights [rows]."""
    _, targets, weights = with_loss_weights(problem.train)
    weights = np.asarray(weights).reshape(len(targets), -1)
    targets = problem.task.as_columns(targets)
    means = (targets * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-12)
    return np.where(weights > 0, targets - means, 0), weights.mean(axis=1)


def _folded_targets(problem: Problem, generator: np.random.Generator) -> FoldedTargets:
    return FoldedTargets.of(*centred_targets(problem), generator, problem.blocks)
