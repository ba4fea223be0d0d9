"""The loss of one member, and the outputs of a stack of them."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from tabtree.core.variants import make_network
from tabtree.data.encoding.layout import Layout
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import initialise
from tabtree.models.lcn.config import Config
from tabtree.models.lcn.fast import TWINS
from tabtree.models.lcn.network import LCN, LLN, Inputs, SparseRows
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Variables
from tabtree.training.tasks import Task


def build_network(config: Config, task: Task, layout: Layout, may_import: bool = False) -> Any:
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
    """One network, or for a multi-label task one per label, stacked and vmapped.

    Inputs may hold "base", the cached logits of an ELCN's earlier members.
    """

    network: LCN | LLN
    task: Task
    layout: Layout
    anneal: bool

    @classmethod
    def of(
        cls, config: Config, task: Task, layout: Layout, may_import: bool = False
    ) -> "MemberLoss":
        network = TWINS.choose(build_network(config, task, layout, may_import))
        return cls(network, task, layout, config.anneal and config.variant != "lln")

    def initial_variables(self, seed: int) -> Variables:
        example = np.zeros((1, self.layout.n_dense), np.float32)
        if not self.task.has_labels:
            return initialise(self.network, seed, example)
        seeds = np.random.SeedSequence(seed).generate_state(self.task.n_labels)
        networks = [initialise(self.network, label_seed, example) for label_seed in seeds]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *networks)

    def features(self, inputs: Any) -> Inputs:
        if "indices" in inputs:
            return SparseRows(inputs["indices"], inputs["values"])
        return dense_features(inputs, self.layout)

    def logits(
        self, variables: Variables, inputs: Any, key: Any = None, **options: Any
    ) -> tuple[jax.Array, Variables]:
        """[rows, task.n_outputs], and any batch statistics. A key turns training mode on."""

        def one_network(variables: Variables, key: Any) -> Any:
            rngs, features = {} if key is None else {"dropout": key}, self.features(inputs)
            return self.network.apply(
                variables, features, bool(rngs), rngs=rngs, mutable="batch_stats", **options
            )

        if not self.task.has_labels:
            return one_network(variables, key)
        keys = None if key is None else jax.random.split(key, self.task.n_labels)
        pairs, changed = jax.vmap(one_network)(variables, keys)  # each label's two-class softmax
        return (pairs[..., 1] - pairs[..., 0]).T, changed

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        annealing = {"hardness": progress} if self.anneal else {}
        logits, changed = self.logits(variables, batch.inputs, key, **annealing)
        total = self.task.loss(logits + batch.inputs.get("base", 0), batch.targets, batch.weights)
        # The value is the mean over labels, but each network gets its own loss's whole gradient.
        return total + jax.lax.stop_gradient(total / self.task.n_labels - total), changed

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        return self.task.outputs(self.logits(variables, inputs)[0] + inputs.get("base", 0))
