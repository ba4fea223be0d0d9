"""Baseline: TabM (Gorishniy et al., 2025), an ensemble of MLPs that share their matrices."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, NonNegative, Positive, Rate, settings
from tabtree.layers.initialisers import fan_in_uniform
from tabtree.layers.noise import dropout
from tabtree.models.baselines.shared import table_networks as shared
from tabtree.training.tasks import Task


@settings
class Config(shared.TableNetworkConfig):
    n_members: Count = 32
    n_blocks: Count = 3
    width: Count = 512
    dropout: Rate = 0.1

    learning_rate: Positive = 2e-3
    weight_decay: NonNegative = 3e-4
    clip_norm: Positive | None = 1.0

    def search_space(self) -> dict[str, str]:
        sizes = {"n_blocks": "1..5", "width": "64,128,256,512,1024", "dropout": "0.0..0.5"}
        return sizes | {"learning_rate": "log:1e-4..5e-3", "weight_decay": "log:1e-4..0.1"}


class TabM(shared.TableNetwork):
    """Member i's layer is  s_i ⊙ (W·(r_i ⊙ x)) + b_i. Each has a head and a loss of its own."""

    n_members: int
    n_blocks: int
    width: int
    dropout: float

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False) -> jax.Array:
        def signs(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
            return jax.random.rademacher(key, shape, jnp.float32)

        hidden, each = features[None], (self.n_members, 1)  # hidden: [members, rows, width]
        for n in range(self.n_blocks):
            # At the start the members differ only in the first r, and in their heads.
            n_inputs, ones, zeros = hidden.shape[-1], nn.initializers.ones, nn.initializers.zeros
            r = self.param(f"r_{n}", ones if n else signs, (*each, n_inputs))
            s = self.param(f"s_{n}", ones, (*each, self.width))
            kernel = self.param(f"kernel_{n}", fan_in_uniform(n_inputs), (n_inputs, self.width))
            bias = self.param(f"bias_{n}", zeros, (*each, self.width))
            hidden = dropout(self, nn.relu(s * ((r * hidden) @ kernel) + bias), self.dropout, train)
        uniform = fan_in_uniform(self.width)
        heads = self.param("head_kernel", uniform, (self.n_members, self.width, self.n_outputs))
        return hidden @ heads + self.param("head_bias", uniform, (*each, self.n_outputs))

    def joined(self, logits: jax.Array, task: Task) -> jax.Array:
        return task.outputs(logits).mean(axis=0)


fit = partial(shared.fit_network, TabM)
predict = partial(shared.predict_network, TabM)
