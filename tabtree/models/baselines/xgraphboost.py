"""Baseline: XGraphBoost (Deng et al., 2021). XGBoost learns from a trained GCN's last layer."""

import dataclasses
from typing import Any

import numpy as np

from tabtree._utils.settings import Count, Share, settings
from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Layout
from tabtree.errors import import_optional
from tabtree.models.baselines import gcn, xgboost
from tabtree.models.baselines.shared import graph_networks as shared
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker


@settings
class Config(shared.GraphNetworkConfig):
    n_rounds: Count = 100
    max_depth: Count = 4
    booster_rate: Share = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_layers < 2:
            raise ValueError("'n_layers' must be at least 2: XGBoost reads a hidden layer.")

    @property
    def booster(self) -> Any:
        sizes = {"n_rounds": self.n_rounds, "max_depth": self.max_depth}
        return xgboost.Config(learning_rate=self.booster_rate, **sizes)  # type: ignore[arg-type]

    def search_space(self) -> dict[str, str]:
        return {"max_depth": "4..10", "booster_rate": "log:0.01..0.3"} | super().search_space()


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    import_optional("xgboost", "baselines", "This baseline")  # before the network trains
    network = gcn.fit(config, problem, seed, tracker)
    rows = _embedded(Fitted(config, problem.task, problem.layout, network), problem.train.inputs)
    on_rows = dataclasses.replace(
        problem,
        layout=Layout(config.width),
        train=problem.train._replace(inputs=rows),
        validation=None,
    )
    return {"network": network, "trees": xgboost.fit(config.booster, on_rows, seed, Tracker())}


def predict(fitted: Fitted[Config], inputs: Any) -> np.ndarray:
    config, variables = fitted.config, fitted.variables
    rows = _embedded(dataclasses.replace(fitted, variables=variables["network"]), inputs)
    trees = Fitted(config.booster, fitted.task, Layout(config.width), variables["trees"])
    return xgboost.predict(trees, rows)


def _embedded(fitted: Fitted[Config], inputs: Any) -> dict[str, np.ndarray]:
    hidden = shared.embed_network(gcn.GCN, fitted, inputs)
    return {"numeric": hidden, "categorical": np.zeros((len(hidden), 0), np.int32)}
