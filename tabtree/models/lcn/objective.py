"""The loss of one member, and the outputs of a stack of them."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from tabtree.data.encoding.layout import Layout, Task
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import initialise
from tabtree.models.lcn.config import Config
from tabtree.models.lcn.network import LCN, LLN
from tabtree.models.lcn.neurons import Inputs, SparseRows
from tabtree.training.losses import to_outputs, weighted_loss
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Variables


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
    def of(cls, config: Config, task: Task, layout: Layout) -> "MemberLoss":
        n_outputs = 2 if task.kind == "multilabel" else task.n_outputs
        shared = layout.n_dense, n_outputs, config.depth, config.dropconnect, config.negative_slope
        if config.variant == "lln":
            return cls(LLN(*shared), task, layout, False)
        network = LCN(
            *shared,
            smooth=config.variant == "alcn",
            head_layers=config.head_layers,
            head_width=config.head_width,
        )
        return cls(network, task, layout, config.anneal)

    @property
    def n_networks(self) -> int:
        return self.task.n_outputs if self.task.kind == "multilabel" else 1

    def initial_variables(self, seed: int) -> Variables:
        example = np.zeros((1, self.layout.n_dense), np.float32)
        if self.task.kind != "multilabel":
            return initialise(self.network, seed, example)
        seeds = np.random.SeedSequence(seed).generate_state(self.n_networks)
        networks = [initialise(self.network, label_seed, example) for label_seed in seeds]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *networks)

    def features(self, inputs: Any) -> Inputs:
        if "indices" in inputs:
            return SparseRows(inputs["indices"], inputs["values"])
        return dense_features(inputs, self.layout)

    def logits(self, params: Any, inputs: Any, key: Any = None, **options: Any) -> jax.Array:
        """[rows, task.n_outputs]. A key turns training mode on."""

        def one_network(params: Any, key: Any) -> Any:
            rngs = {} if key is None else {"dropout": key}
            features = self.features(inputs)
            return self.network.apply(
                {"params": params}, features, bool(rngs), rngs=rngs, **options
            )

        if self.task.kind != "multilabel":
            return one_network(params, key)
        keys = None if key is None else jax.random.split(key, self.n_networks)
        pairs = jax.vmap(one_network)(params, keys)  # each label's own two-class softmax
        return (pairs[..., 1] - pairs[..., 0]).T

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        annealing = {"hardness": progress} if self.anneal else {}
        logits = self.logits(variables["params"], batch.inputs, key, **annealing)
        logits += batch.inputs.get("base", 0)
        total = weighted_loss(self.task, logits, batch.targets, batch.weights)
        # The value is the mean over labels, but each network gets its own loss's whole gradient.
        return total + jax.lax.stop_gradient(total / self.n_networks - total), {}

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        logits = self.logits(variables["params"], inputs)
        return to_outputs(self.task, logits + inputs.get("base", 0))
