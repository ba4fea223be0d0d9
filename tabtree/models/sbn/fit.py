"""SBN under the model contract. The "origins" variables keep the teacher's paths."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.limits import require_fits
from tabtree.core.contract import Fitted
from tabtree.core.variants import make_network
from tabtree.data.encoding.layout import Layout
from tabtree.errors import InputError
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import initialise
from tabtree.layers.modules import is_stock
from tabtree.models.sbn.branches import Start, read_ensemble
from tabtree.models.sbn.config import Config
from tabtree.models.sbn.fast import TWINS, FastSBN
from tabtree.models.sbn.network import SBN
from tabtree.models.sbn.padding import padded, padded_again, unpadded
from tabtree.models.sbn.teacher import fit_teacher
from tabtree.training.loop import train
from tabtree.training.objective import Batch, Objective
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@dataclass(frozen=True)
class BranchLoss(Objective):
    network: SBN
    task: Task
    layout: Layout

    @classmethod
    def of_fitted(cls, fitted: Fitted[Config]) -> BranchLoss:
        n_branches = fitted.variables["structure"]["w2_mask"].shape[1]
        network = build_network(fitted.config, fitted.task, fitted.layout, n_branches)
        return cls(TWINS.choose(network), fitted.task, fitted.layout)

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        features = dense_features(batch.inputs, self.layout)
        logits, changed = self.network.apply(
            variables, features, True, batch.real, rngs={"dropout": key}, mutable="batch_stats"
        )
        return self.task.loss(logits, batch.targets, batch.weights), dict(changed)

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        logits: Any = self.network.apply(variables, dense_features(inputs, self.layout))
        return self.task.outputs(logits)

    def embed(self, variables: Variables, inputs: Any) -> Any:
        return self.network.apply(variables, dense_features(inputs, self.layout), method="embed")

    def for_padding(self) -> Any:
        """A swapped part might mix the branches, and so see the padding."""
        if not is_stock(self.network):
            return None
        return PaddedBranchLoss(self.network.clone(n_branches=0), self.task, self.layout)


@dataclass(frozen=True)
class PaddedBranchLoss(BranchLoss):
    """For teachers of different sizes. A padding branch has no weight in or out."""

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        if self.network.train_w1:  # W1's cells rise, so its padding is where they stop rising
            is_real = jnp.diff(variables["structure"]["w1_cells"], prepend=-1) > 0
            params = variables["params"] | {"w1": variables["params"]["w1"] * is_real}
            variables = variables | {"params": params}
        return self._sized(variables).loss(variables, batch, key, progress)

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        return self._sized(variables).outputs(variables, inputs)

    def _sized(self, variables: Variables) -> BranchLoss:
        network = self.network.clone(n_branches=variables["structure"]["w2_mask"].shape[1])
        return BranchLoss(network, self.task, self.layout)


def build_network(
    config: Config, task: Task, layout: Layout, n_branches: int, may_import: bool = False
) -> SBN:
    sizes = {"n_features": layout.n_dense, "n_branches": n_branches, "n_classes": task.n_outputs}
    trained = {"train_w1": config.train_w1, "train_w2": config.train_w2}
    return make_network(config, SBN, may_import, **sizes, **trained)


def initial_variables(network: SBN, start: Start, seed: int) -> Variables:
    return initialise(network, seed, np.zeros((1, network.n_features), np.float32), start=start)


def fit(
    config: Config, problem: Problem, seed: int, tracker: Tracker, teacher: Any = None
) -> Variables:
    from tabtree.data.encoding.design_matrix import as_matrix

    layout, is_given = problem.layout, teacher is not None
    if not is_given:
        inputs, classes, weights = problem.train
        require_fits(
            len(classes) * layout.n_dense * ("indices" not in inputs),
            "The teacher's table",
            "Use fewer rows.",
        )
        teacher = fit_teacher(as_matrix(inputs, layout), classes, weights, config, seed)
    start, origins = read_ensemble(teacher)
    n_branches = start.w2.shape[1]
    if not is_given:  # it knows only the classes that these rows have
        w2 = np.zeros((problem.task.n_outputs, n_branches), np.float32)
        w2[teacher.classes_] = start.w2
        start = start._replace(w2=w2)
    width = max(layout.n_dense, config.batch_size, problem.task.n_outputs)
    require_fits(
        n_branches * width, f"SBN's {n_branches:,} branches", "Lower 'n_trees' or 'max_leaves'."
    )

    network = build_network(config, problem.task, layout, n_branches, may_import=True)
    objective = BranchLoss(TWINS.choose(network), problem.task, layout)
    if Optimiser.of(config).is_elementwise and (any_size := objective.for_padding()):
        larger = padded(start)
        variables = initial_variables(network.clone(n_branches=larger.w2.shape[1]), larger, seed)
        trained = unpadded(train(any_size, variables, problem, config, seed, tracker), start)
    else:
        variables = initial_variables(network, start, seed)
        trained = train(objective, variables, problem, config, seed, tracker)
    # A given teacher saw the user's own values; ours saw the scaled ones.
    return {**trained, "origins": origins._asdict(), "thresholds_in_units": np.array(is_given)}


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    objective, variables = BranchLoss.of_fitted(fitted), network_variables(fitted)
    if isinstance(objective.network, FastSBN):  # so never in an export, which padding would slow
        objective, variables = objective.for_padding(), padded_again(variables)
    return objective.predict(variables, inputs)


def embed(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    """The branches' activations, after the last norm."""
    objective = BranchLoss.of_fitted(fitted)
    return objective.over_rows(BranchLoss.embed, network_variables(fitted), inputs)


def network_variables(fitted: Fitted[Config]) -> Variables:
    others = ("origins", "thresholds_in_units")
    return {name: value for name, value in fitted.variables.items() if name not in others}


def check_teacher_inputs(teacher: Any, inputs: Any, labels: Any) -> None:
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
