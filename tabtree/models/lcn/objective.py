"""An LCN as the training loop sees it: the network that the settings describe, and its loss."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from tabtree.core.variants import make_network
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import initialise
from tabtree.layers.sowing import MUTABLE_IN_TRAINING
from tabtree.models.lcn.config import Config
from tabtree.models.lcn.fast import TWINS
from tabtree.models.lcn.network import LCN, LLN, Hardness, Inputs, SparseRows
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Variables
from tabtree.training.tasks import Task


def build_network(
    config: Config, task: Task, layout: Layout, may_import: bool = False
) -> LCN | LLN:
    """Returns the module that the settings describe. With several labels, it predicts one."""
    fields: dict[str, Any] = {
        "n_features": layout.n_dense,
        "n_outputs": task.of_one_label.n_outputs,
        "depth": config.depth,
        "dropconnect": config.dropconnect,
        "negative_slope": config.negative_slope,
    }
    if config.variant == "lln":
        return make_network(config, LLN, may_import, **fields)
    fields |= {"head_layers": config.head_layers, "head_width": config.head_width}
    return make_network(config, LCN, may_import, smooth=config.variant == "alcn", **fields)


@dataclass(frozen=True)
class MemberLoss(Objective):
    """Gives the loss and the outputs of a single model, or of one member of an ELCN.

    With several labels, there is one network per label. Their variables are stacked on a first
    axis, and vmapped. The inputs may hold "base": the logits of an ELCN's earlier members, which
    are added to this one's.
    """

    network: LCN | LLN
    task: Task
    layout: Layout
    anneal: bool

    @classmethod
    def of(cls, config: Config, task: Task, layout: Layout, may_import: bool = False) -> Self:
        """Returns the objective for these settings, with the network's fast twin on a CPU."""
        network = TWINS.choose(build_network(config, task, layout, may_import))
        return cls(network, task, layout, config.anneal)

    def initial_variables(self, seed: int) -> Variables:
        """Returns fresh variables. With several labels, each network has a seed of its own."""
        example = np.zeros((1, self.layout.n_dense), np.float32)
        if not self.task.has_labels:
            return initialise(self.network, seed, example)
        seeds = np.random.SeedSequence(seed).generate_state(self.task.n_labels)
        by_label = [initialise(self.network, label_seed, example) for label_seed in seeds]
        return jax.tree.map(lambda *arrays: np.stack(arrays), *by_label)

    def features(self, inputs: Arrays) -> Inputs:
        """Returns encoded rows as the network takes them. Sparse rows stay sparse."""
        if "indices" in inputs:
            return SparseRows(jnp.asarray(inputs["indices"]), jnp.asarray(inputs["values"]))
        return dense_features(inputs, self.layout)

    def logits(
        self,
        variables: Variables,
        inputs: Arrays,
        key: jax.Array | None = None,
        hardness: Hardness = 1.0,
    ) -> tuple[jax.Array, Variables]:
        """Applies the network, or each label's network.

        Args:
            variables: The variables of one member.
            inputs: Encoded rows.
            key: The random key of a training step. With None, the network predicts.
            hardness: The annealing's λ.

        Returns:
            The logits, [rows, task.n_outputs], and the collections that the call changed.
        """
        features = self.features(inputs)
        options: dict[str, Any] = {"hardness": hardness} if isinstance(self.network, LCN) else {}

        def apply(variables: Variables, key: jax.Array | None) -> Any:
            if key is None:
                return self.network.apply(variables, features, False, **options), {}
            rngs = {"dropout": key}
            return self.network.apply(
                variables, features, True, rngs=rngs, mutable=MUTABLE_IN_TRAINING, **options
            )

        if not self.task.has_labels:
            return apply(variables, key)
        keys = None if key is None else jax.random.split(key, self.task.n_labels)
        pairs, changed = jax.vmap(apply)(variables, keys)  # each label's two logits
        return (pairs[..., 1] - pairs[..., 0]).T, changed

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        """Returns the batch's loss and the changed collections. Annealing sets λ to `progress`."""
        hardness = progress if self.anneal else 1.0
        logits, changed = self.logits(variables, batch.inputs, key, hardness)
        total = self.task.loss(logits + batch.inputs.get("base", 0), batch.targets, batch.weights)
        # The value is the mean over labels, but each network gets the full gradient of its loss.
        return total + jax.lax.stop_gradient(total / self.task.n_labels - total), changed

    def outputs(self, variables: Variables, inputs: Arrays) -> jax.Array:
        """Returns probabilities or standardised regression values: [rows, outputs]."""
        logits, _ = self.logits(variables, inputs)
        return self.task.outputs(logits + inputs.get("base", 0))
