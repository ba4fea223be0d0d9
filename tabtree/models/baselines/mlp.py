"""Baseline: a multilayer perceptron."""

from typing import Any

import numpy as np

from tabtree._utils.settings import Count, Rate, settings
from tabtree.core.contract import Fitted
from tabtree.core.flax_adapter import ModuleLoss
from tabtree.data.encoding.layout import Layout, Scaling
from tabtree.layers.mlp import MLP
from tabtree.training.config import TrainConfig
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@settings
class Config(TrainConfig):
    widths: tuple[Count, ...] = (256, 256)
    dropout: Rate = 0.1

    scaling: Scaling = "quantile"

    def search_space(self) -> dict[str, str]:
        widths = ",".join(str((width,) * n) for width in (128, 256, 512) for n in (2, 3, 4))
        return {"widths": widths, "dropout": "0.0..0.5"} | super().search_space()


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    return _objective(config, problem.task, problem.layout).fit(config, problem, seed, tracker)


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    return _objective(fitted.config, fitted.task, fitted.layout).predict(fitted.variables, inputs)


def embed(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    objective = _objective(fitted.config, fitted.task, fitted.layout)
    return objective.over_rows(ModuleLoss.embed, fitted.variables, inputs)


def _objective(config: Config, task: Task, layout: Layout) -> ModuleLoss:
    return ModuleLoss(MLP(config.widths, config.dropout, task.n_outputs), task, layout)
