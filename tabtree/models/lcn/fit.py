"""Fitting LCN, ALCN, LLN and their ensembles, and predicting with them: the model contract."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays
from tabtree.errors import InputError
from tabtree.models.lcn import ensemble
from tabtree.models.lcn.config import Config
from tabtree.models.lcn.objective import MemberLoss
from tabtree.training.loop import train
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker

_COST_OF_COEFFICIENTS = 6  # of their depth³ terms for each row, in multiply-adds of a matmul


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Trains one network, or with `n_members` above 1, a boosted ensemble of them.

    Args:
        config: The settings.
        problem: The task, and the encoded training and validation rows.
        seed: Decides the initial weights, the batches and DropConnect.
        tracker: Gets a record after each epoch, or after each member of an ensemble.

    Returns:
        The networks' variables, stacked on a first axis of members, and "member_weights".
    """
    _refuse_oversized(config, problem)
    n_fitted = 0 if problem.init_from is None else ensemble.count_members(problem.init_from)
    if n_fitted > config.n_members:
        raise InputError(
            f"Cannot continue from the fitted model: it has {n_fitted} members, but 'n_members' "
            f"is {config.n_members}."
        )
    objective = MemberLoss.of(config, problem.task, problem.layout, may_import=True)
    if config.n_members > 1:
        return ensemble.boost(objective, config, problem, seed, tracker)
    problem = dataclasses.replace(problem, init_from=ensemble.member_of(problem.init_from, 0))
    trained = train(objective, objective.initial_variables(seed), problem, config, seed, tracker)
    return ensemble.ensemble_of_one(trained, 1.0)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Predicts encoded rows.

    Args:
        fitted: The settings, and the variables that `fit` returned.
        inputs: Encoded rows.

    Returns:
        Probabilities or standardised regression values, [rows, outputs].
    """
    return as_forward(fitted).over_rows(inputs)


def as_forward(fitted: Fitted[Config]) -> Forward:
    """Returns one fitted model as a JAX function, which a `TrainedModel` prepares once."""
    objective = MemberLoss.of(fitted.config, fitted.task, fitted.layout)
    n_networks = ensemble.count_members(fitted.variables) * fitted.task.n_labels
    n_values = sum(map(np.size, jax.tree.leaves(fitted.variables)))
    cost = n_values + n_networks * _COST_OF_COEFFICIENTS * fitted.config.depth**3
    return Forward(_outputs, objective.without_noise(), fitted.variables, cost)


def embed(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns what the heads see of each row.

    Args:
        fitted: The settings, and the variables that `fit` returned.
        inputs: Encoded rows.

    Returns:
        Each network's `embed`, member after member and label after label: [rows, width].
    """
    objective = MemberLoss.of(fitted.config, fitted.task, fitted.layout)
    return objective.over_rows(_embeddings, fitted.variables, inputs)


def _outputs(objective: MemberLoss, variables: Variables, inputs: Arrays) -> jax.Array:
    return objective.task.outputs(ensemble.ensemble_logits(objective, variables, inputs))


def _embeddings(objective: MemberLoss, variables: Variables, inputs: Arrays) -> jax.Array:
    def of_network(network_variables: Variables) -> jax.Array:
        return objective.network.bind(network_variables).embed(objective.features(inputs))

    of_member = jax.vmap(of_network) if objective.task.has_labels else of_network
    by_member = jax.lax.map(of_member, ensemble.networks_of(variables))  # [..., rows, width]
    by_row = jnp.moveaxis(by_member, -2, 0)
    return by_row.reshape(len(by_row), -1)


def _refuse_oversized(config: Config, problem: Problem) -> None:
    task, n_features = problem.task, problem.layout.n_dense
    width = config.head_width if config.head_layers else task.of_one_label.n_outputs
    per_network = config.depth * (n_features * (width + 1) + config.depth)
    per_network += config.head_layers * width**2
    remedy = "Lower 'depth', 'head_width' or 'n_members'."
    require_fits(per_network * task.n_labels * config.n_members, "LCN's parameters", remedy)
    n_rows = min(config.batch_size, len(problem.train.targets))
    n_coefficients = config.depth**3 * n_rows * task.n_labels  # C, kept for each neuron's gradient
    require_fits(n_coefficients, "A step's coefficients", "Lower 'depth'.")
