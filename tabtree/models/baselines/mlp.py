"""A multilayer perceptron."""

import numpy as np

from tabtree._utils.settings import Count, Rate, settings
from tabtree.core.contract import Fitted
from tabtree.core.flax_adapter import ModuleLoss
from tabtree.data.encoding.layout import Arrays, Layout, Scaling
from tabtree.layers.mlp import MLP
from tabtree.training.config import TrainConfig
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker


@settings
class Config(TrainConfig):
    """Holds the settings of the multilayer perceptron.

    Attributes:
        widths: The number of units in each hidden layer.
        dropout: The dropout rate after each hidden layer.
    """

    widths: tuple[Count, ...] = (256, 256)
    dropout: Rate = 0.1

    scaling: Scaling = "quantile"

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        widths = ",".join(str((width,) * n) for width in (128, 256, 512) for n in (2, 3, 4))
        return {"widths": widths, "dropout": "0.0..0.5"} | super().search_space()


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Trains the network, and returns its variables."""
    return _objective(config, problem.task, problem.layout).fit(config, problem, seed, tracker)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    return _objective(fitted.config, fitted.task, fitted.layout).predict(fitted.variables, inputs)


def embed(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns the last hidden layer, [rows, widths[-1]]."""
    objective = _objective(fitted.config, fitted.task, fitted.layout)
    return objective.over_rows(ModuleLoss.embed, fitted.variables, inputs)


def _objective(config: Config, task: Task, layout: Layout) -> ModuleLoss:
    return ModuleLoss(MLP(config.widths, config.dropout, task.n_outputs), task, layout)
