"""DOFEN's loss and outputs, in the form that the training loop takes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax

from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.layers.features import numeric_features
from tabtree.layers.modules import overrides
from tabtree.layers.sowing import MUTABLE_IN_TRAINING
from tabtree.models.dofen.network import DOFEN
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Variables
from tabtree.training.tasks import Task


@dataclass(frozen=True)
class ForestLoss(Objective):
    """Trains every forest on a loss of its own, and predicts with the mean of their logits.

    Attributes:
        network: The Flax module, or its twin for the CPU.
        task: The task, which has the loss and turns logits into outputs.
        layout: The columns of the encoded rows.
    """

    network: DOFEN
    task: Task
    layout: Layout

    def columns(self, inputs: Arrays) -> tuple[jax.Array, Any]:
        """Returns the numeric columns of encoded rows, and their categorical ones or None."""
        return numeric_features(inputs, self.layout), inputs.get("categorical")

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the mean of the forests' losses on a batch, and the collections that changed.

        A subclass of `DOFEN` that overrides `__call__` but not `training_loss` gets one loss, on
        the logits that it returns.
        """
        loss = partial(self.task.loss, targets=batch.targets, weights=batch.weights)

        def batch_loss(network: DOFEN) -> jax.Array:
            columns = self.columns(batch.inputs)
            has_new_loss = overrides(network, DOFEN, "training_loss")
            if overrides(network, DOFEN, "__call__") and not has_new_loss:
                # The forests' losses would never train what a subclass adds in `__call__`.
                return loss(network(*columns, True))
            return network.training_loss(*columns, loss)

        rngs = dict(zip(("forests", "dropout"), jax.random.split(key), strict=True))
        value, changed = self.network.apply(
            variables, method=batch_loss, rngs=rngs, mutable=MUTABLE_IN_TRAINING
        )
        return value, dict(changed)

    def outputs(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns probabilities, or standardised regression values, as [rows, outputs]."""
        logits: Any = self.network.apply(variables, *self.columns(inputs))
        return self.task.outputs(logits)

    def embed(self, variables: Variables, inputs: Arrays) -> Any:
        """Returns the mean of the forests' embeddings, as [rows, hidden]."""
        return self.network.apply(variables, *self.columns(inputs), method="embed")

    def tree_weights(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns w, before any softmax, as [rows, trees, heads]."""
        weights: Any = self.network.apply(variables, *self.columns(inputs), method="tree_weights")
        return weights.T
