"""Fitting an SBN, and predicting with it: the model contract.

Beside the network's variables, a model keeps "origins", the teacher's inner nodes, and
"thresholds_in_units", which says whether their thresholds are in the user's units or scaled.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.core.contract import Fitted
from tabtree.core.forward import Forward
from tabtree.data.encoding.layout import Arrays, Inputs, Layout
from tabtree.errors import InputError
from tabtree.layers.initialisers import initialise
from tabtree.models.sbn import padding
from tabtree.models.sbn.branches import Origins, Start, read_ensemble
from tabtree.models.sbn.config import Config
from tabtree.models.sbn.fast import TWINS, FastSBN, is_sparse
from tabtree.models.sbn.fast_prediction import dense_forward
from tabtree.models.sbn.network import SBN
from tabtree.models.sbn.objective import BranchLoss, build_network, count_branches
from tabtree.models.sbn.teacher import fit_teacher
from tabtree.training.loop import train
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from sklearn.base import BaseEstimator


def fit(
    config: Config,
    problem: Problem,
    seed: int,
    tracker: Tracker,
    teacher: BaseEstimator | None = None,
) -> Variables:
    """Grows the teacher, builds a network from its branches, and trains that network.

    Args:
        config: The settings.
        problem: The task, and the encoded training and validation rows. With `init_from`, the
            fitted model's branches are kept, and no teacher is grown.
        seed: Decides the batches, and the teacher unless `teacher_seed` is set.
        tracker: Gets a record after each epoch.
        teacher: A fitted scikit-learn forest to use in place of the paper's.

    Returns:
        The network's variables, "origins" and "thresholds_in_units".
    """
    if problem.init_from is not None:
        if teacher is not None:
            raise InputError("A fit that continues from a fitted model cannot take a new teacher.")
        return _continue(problem.init_from, config, problem, seed, tracker)

    start, origins = _grow(config, problem, seed) if teacher is None else read_ensemble(teacher)
    task, layout, n_branches = problem.task, problem.layout, start.w2.shape[1]
    width = max(layout.n_dense, config.batch_size, task.n_outputs)
    remedy = "Lower 'n_trees' or 'max_leaves'."
    require_fits(n_branches * width, f"SBN's {n_branches:,} branches", remedy)

    network = build_network(config, task, layout, n_branches, may_import=True)
    objective = BranchLoss(TWINS.choose(network), task, layout)
    padded_objective = objective.for_padding()
    if padded_objective is not None and Optimiser.of(config).is_elementwise:
        padded = padding.pad_start(start)
        variables = initial_variables(network.clone(n_branches=padded.w2.shape[1]), padded, seed)
        trained = train(padded_objective, variables, problem, config, seed, tracker)
        trained = padding.unpad_variables(trained, start)
    else:
        variables = initial_variables(network, start, seed)
        trained = train(objective, variables, problem, config, seed, tracker)
    # The user's teacher saw the user's own values, and ours saw the scaled ones.
    in_units = np.array(teacher is not None)
    return {**trained, "origins": origins._asdict(), "thresholds_in_units": in_units}


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Predicts encoded rows.

    Args:
        fitted: The settings, and the variables that `fit` returned.
        inputs: Encoded rows.

    Returns:
        The probabilities, [rows, classes].
    """
    objective, variables = _as_it_runs(fitted)
    return objective.predict(variables, inputs)


def as_forward(fitted: Fitted[Config]) -> Forward:
    """Returns one fitted model as a JAX function, which a `TrainedModel` prepares once."""
    objective, variables = _as_it_runs(fitted)
    n_cells = len(variables["structure"]["w1_cells"])
    has_dense_w1 = not is_sparse(n_cells, count_branches(variables), fitted.layout.n_dense)
    if isinstance(objective.network, FastSBN) and has_dense_w1:
        return dense_forward(objective, variables)
    return Forward.of(objective, variables)


def embed(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns what the last layer reads of each row.

    Args:
        fitted: The settings, and the variables that `fit` returned.
        inputs: Encoded rows.

    Returns:
        The branches' activations after the last norm, [rows, branches].
    """
    objective = BranchLoss.of_fitted(fitted)
    return objective.over_rows(BranchLoss.embed, network_variables(fitted.variables), inputs)


def initial_variables(network: SBN, start: Start, seed: int) -> Variables:
    """Returns the network's variables before training, from the teacher's matrices."""
    return initialise(network, seed, np.zeros((1, network.n_features), np.float32), start=start)


def network_variables(variables: Variables) -> Variables:
    """Returns a model's variables without those that describe its teacher."""
    of_teacher = ("origins", "thresholds_in_units")
    return {name: group for name, group in variables.items() if name not in of_teacher}


def check_teacher_inputs(teacher: BaseEstimator, inputs: Inputs, labels: ArrayLike) -> None:
    """Refuses a user's teacher unless it is a forest that was fitted on such rows and labels."""
    from tabtree.data.encoding.preprocessing import fit_encoder

    read_ensemble(teacher)  # refuses what is not a fitted forest
    encoder = fit_encoder(inputs, "raw")
    names = list(getattr(teacher, "feature_names_in_", encoder.feature_names))
    is_renamed = getattr(encoder, "named", False) and names != encoder.feature_names
    if encoder.layout != Layout(teacher.n_features_in_) or is_renamed:
        raise InputError(
            "The rows must have the teacher's own columns, in its order, and all numeric."
        )
    if np.unique(labels).tolist() != teacher.classes_.tolist():
        raise InputError(
            f"The rows must have the teacher's own classes: {teacher.classes_.tolist()}."
        )


def _as_it_runs(fitted: Fitted[Config]) -> tuple[BranchLoss, Variables]:
    """Returns a fitted model's objective and its network's variables, padded for the twin."""
    objective, variables = BranchLoss.of_fitted(fitted), network_variables(fitted.variables)
    padded_objective = objective.for_padding()
    # An export never has the twin, and so never the padding, which would slow it.
    if padded_objective is not None and isinstance(objective.network, FastSBN):
        return padded_objective, padding.pad_variables(variables)
    return objective, variables


def _grow(config: Config, problem: Problem, seed: int) -> tuple[Start, Origins]:
    """Grows the paper's teacher on the training rows, and reads its branches."""
    from tabtree.data.encoding.design_matrix import as_matrix

    (inputs, classes, weights), layout = problem.train, problem.layout
    is_sparse = "indices" in inputs or layout.has_many_categories
    if not is_sparse:
        require_fits(len(classes) * layout.n_dense, "The teacher's table", "Use fewer rows.")
    teacher = fit_teacher(as_matrix(inputs, layout), classes, weights, config, seed)
    start, origins = read_ensemble(teacher)
    # The teacher knows only the classes that these rows have.
    w2 = np.zeros((problem.task.n_outputs, start.w2.shape[1]), np.float32)
    w2[teacher.classes_] = start.w2
    return start._replace(w2=w2), origins


def _continue(
    fitted: Variables, config: Config, problem: Problem, seed: int, tracker: Tracker
) -> Variables:
    """Trains a fitted model's network further."""
    task, layout, structure = problem.task, problem.layout, fitted["structure"]
    network = build_network(config, task, layout, count_branches(fitted), may_import=True)
    # The loop checks the fitted variables against those of the network that the settings describe.
    cells, mask = structure["w1_cells"], structure["w2_mask"]
    blank = Start(cells, np.zeros(cells.shape, np.float32), np.zeros(mask.shape, np.float32))
    problem = dataclasses.replace(problem, init_from=network_variables(fitted))
    objective = BranchLoss(TWINS.choose(network), task, layout)
    variables = initial_variables(network, blank, seed)
    return fitted | train(objective, variables, problem, config, seed, tracker)
