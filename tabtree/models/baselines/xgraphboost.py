"""XGraphBoost (Deng et al., 2021). XGBoost learns from a trained GCN's last layer."""

import dataclasses

import numpy as np

from tabtree._utils.settings import Count, Share, settings
from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import import_optional
from tabtree.models.baselines import gcn, xgboost
from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.models.baselines.shared.configs import BoosterConfig
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker

_NETWORK_SHARE = 0.8  # of any time limit; the trees get the rest


@settings
class Config(shared.GraphNetworkConfig):
    """Holds the settings of XGraphBoost's trees, beside those of its GCN.

    Attributes:
        n_rounds: The number of XGBoost's rounds.
        max_depth: The greatest depth of a tree.
        booster_rate: XGBoost's learning rate.
    """

    n_rounds: Count = 100
    max_depth: Count = 4
    booster_rate: Share = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_layers < 2:
            raise ValueError("'n_layers' must be at least 2: XGBoost reads a hidden layer.")
        if self.named_loss is not None:
            raise ValueError(f"XGraphBoost's trees cannot be fitted to the loss {self.loss!r}.")

    @property
    def booster(self) -> BoosterConfig:
        """XGBoost's settings."""
        return BoosterConfig(
            n_rounds=self.n_rounds, max_depth=self.max_depth, learning_rate=self.booster_rate
        )

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        return {"max_depth": "4..10", "booster_rate": "log:0.01..0.3"} | super().search_space()


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Trains the GCN and then XGBoost on its embedding, and returns the variables of both."""
    import_optional("xgboost", "baselines", "This baseline")  # before the network trains
    if problem.init_from is not None:  # the trees start afresh
        problem = dataclasses.replace(problem, init_from=problem.init_from["network"])
    deadline = tracker.deadline
    tracker.deadline = deadline.part(_NETWORK_SHARE)
    network = gcn.fit(config, problem, seed, tracker)
    tracker.deadline = deadline
    rows = _embedded(Fitted(config, problem.task, problem.layout, network), problem.train.inputs)
    on_rows = dataclasses.replace(
        problem,
        layout=Layout(config.width),
        train=problem.train._replace(inputs=rows),
        validation=None,
    )
    return {"network": network, "trees": xgboost.fit(config.booster, on_rows, seed, tracker.part())}


def predict(fitted: Fitted[Config], inputs: GraphSet | Vertices) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    config, variables = fitted.config, fitted.variables
    rows = _embedded(dataclasses.replace(fitted, variables=variables["network"]), inputs)
    trees = Fitted(config.booster, fitted.task, Layout(config.width), variables["trees"])
    return xgboost.predict(trees, rows)


def _embedded(fitted: Fitted[Config], inputs: GraphSet | Vertices) -> Arrays:
    hidden = shared.embed_network(gcn.GCN, fitted, inputs)
    return {"numeric": hidden, "categorical": np.zeros((len(hidden), 0), np.int32)}
