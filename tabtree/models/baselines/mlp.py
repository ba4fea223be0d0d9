"""Baseline: a multilayer perceptron."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from tabtree.data.encoding.layout import Layout, Scaling, Task
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import initialise
from tabtree.layers.noise import drop_mask
from tabtree.models.contract import Fitted
from tabtree.settings import Count, Rate, settings
from tabtree.training.config import TrainConfig
from tabtree.training.loop import train
from tabtree.training.losses import to_outputs, weighted_loss
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker


@settings
class Config(TrainConfig):
    widths: tuple[Count, ...] = (256, 256)
    dropout: Rate = 0.1

    scaling: Scaling = "quantile"


class MLP(nn.Module):
    widths: tuple[int, ...]
    n_outputs: int
    dropout: float

    @nn.compact
    def __call__(self, hidden: jax.Array, train: bool = False) -> jax.Array:
        for width in self.widths:
            hidden = nn.relu(nn.Dense(width)(hidden))
            if train and self.dropout:
                hidden *= drop_mask(self.make_rng("dropout"), hidden.shape, self.dropout)
        return nn.Dense(self.n_outputs)(hidden)


@dataclass(frozen=True)
class PlainLoss(Objective):
    network: MLP
    task: Task
    layout: Layout

    @classmethod
    def of(cls, config: Config, task: Task, layout: Layout) -> "PlainLoss":
        return cls(MLP(config.widths, task.n_outputs, config.dropout), task, layout)

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        features = dense_features(batch.inputs, self.layout)
        logits: Any = self.network.apply(variables, features, True, rngs={"dropout": key})
        return weighted_loss(self.task, logits, batch.targets, batch.weights), {}

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        logits: Any = self.network.apply(variables, dense_features(inputs, self.layout))
        return to_outputs(self.task, logits)


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    objective = PlainLoss.of(config, problem.task, problem.layout)
    example = np.zeros((1, problem.layout.n_dense), np.float32)
    variables = initialise(objective.network, seed, example)
    return train(objective, variables, problem, config, seed, tracker)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    return PlainLoss.of(fitted.config, fitted.task, fitted.layout).predict(fitted.variables, inputs)
