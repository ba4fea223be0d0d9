"""An SBN as the training loop sees it: the network that the settings describe, and its loss."""

from __future__ import annotations

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from tabtree.core.contract import Fitted
from tabtree.core.variants import make_network
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.layers.features import dense_features
from tabtree.layers.modules import is_stock
from tabtree.layers.sowing import MUTABLE_IN_TRAINING
from tabtree.models.sbn.config import Config
from tabtree.models.sbn.fast import TWINS
from tabtree.models.sbn.network import SBN
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Variables
from tabtree.training.tasks import Task


def build_network(
    config: Config, task: Task, layout: Layout, n_branches: int, may_import: bool = False
) -> SBN:
    """Returns the module that the settings describe, for a teacher with so many branches."""
    sizes = {"n_features": layout.n_dense, "n_branches": n_branches, "n_classes": task.n_outputs}
    regime = {"train_w1": config.train_w1, "train_w2": config.train_w2}
    return make_network(config, SBN, may_import, **sizes, **regime)


def count_branches(variables: Variables) -> int:
    """Returns the number of hidden units that the variables are for."""
    return variables["structure"]["w2_mask"].shape[1]


@dataclass(frozen=True)
class BranchLoss(Objective):
    """Gives the loss and the outputs of an SBN."""

    network: SBN
    task: Task
    layout: Layout

    @classmethod
    def of_fitted(cls, fitted: Fitted[Config]) -> BranchLoss:
        """Returns the objective of a fitted model, with the network's fast twin on a CPU."""
        n_branches = count_branches(fitted.variables)
        network = build_network(fitted.config, fitted.task, fitted.layout, n_branches)
        return cls(TWINS.choose(network), fitted.task, fitted.layout)

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the batch's loss and the changed collections, such as the norms' statistics."""
        features, rngs = dense_features(batch.inputs, self.layout), {"dropout": key}
        logits, changed = self.network.apply(
            variables, features, True, batch.real, rngs=rngs, mutable=MUTABLE_IN_TRAINING
        )
        return self.task.loss(logits, batch.targets, batch.weights), dict(changed)

    def outputs(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns the probabilities: [rows, classes]."""
        logits = self.network.apply(variables, dense_features(inputs, self.layout))
        return self.task.outputs(jnp.asarray(logits))

    def embed(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns the branches' activations after the last norm: [rows, branches]."""
        return self.network.bind(variables).embed(dense_features(inputs, self.layout))

    def for_padding(self) -> PaddedBranchLoss | None:
        """Returns the objective for padded variables, unless a variant might see the padding."""
        if not is_stock(self.network):
            return None
        return PaddedBranchLoss(self.network.clone(n_branches=0), self.task, self.layout)


@dataclass(frozen=True)
class PaddedBranchLoss(BranchLoss):
    """Gives the same for variables that `padding.py` has padded, with any number of branches."""

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the batch's loss and the changed collections. Padding gets no gradient."""
        if self.network.train_w1:  # W1's cells rise, so its padding is where they stop rising
            is_real = jnp.diff(variables["structure"]["w1_cells"], prepend=-1) > 0
            params = variables["params"] | {"w1": variables["params"]["w1"] * is_real}
            variables = variables | {"params": params}
        return self._sized_for(variables).loss(variables, batch, key, progress)

    def outputs(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns the probabilities: [rows, classes]."""
        return self._sized_for(variables).outputs(variables, inputs)

    def _sized_for(self, variables: Variables) -> BranchLoss:
        network = self.network.clone(n_branches=count_branches(variables))
        return BranchLoss(network, self.task, self.layout)
