"""LightGBM on each vertex's features, beside summaries of its neighbours' features."""

import dataclasses
from typing import ClassVar

import numpy as np
import scipy.sparse

from tabtree._utils.settings import Natural, settings
from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError
from tabtree.models.baselines import lightgbm
from tabtree.models.baselines.lightgbm import config_for_refit as config_for_refit
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker


@settings
class Config(lightgbm.Config):
    """Holds the settings of the neighbours' summaries, beside those of LightGBM.

    Attributes:
        n_hops: How often the features are summarised over the neighbours. Each hop adds the mean,
            the minimum and the maximum of the last hop's means.
    """

    takes_graphs: ClassVar[bool] = True

    n_hops: Natural = 2


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Fits LightGBM to the vertices' rows of summaries, and returns its variables."""
    train = problem.train._replace(inputs=_as_table(config, problem.train.inputs))
    validation = problem.validation
    if validation is not None:
        validation = validation._replace(inputs=_as_table(config, validation.inputs))
    layout = Layout(_n_columns(config, problem.layout))
    on_rows = dataclasses.replace(problem, layout=layout, train=train, validation=validation)
    return lightgbm.fit(config, on_rows, seed, tracker)


def predict(fitted: Fitted[Config], inputs: GraphSet | Vertices) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    config = fitted.config
    layout = Layout(_n_columns(config, fitted.layout))
    trees: Fitted[lightgbm.Config] = Fitted(config, fitted.task, layout, fitted.variables)
    return lightgbm.predict(trees, _as_table(config, inputs))


def summaries(graph: GraphSet, n_hops: int) -> np.ndarray:
    """Returns each vertex's degree, its features, and each hop's means, minima and maxima.

    A vertex's neighbours are those with an edge to it. With none, its summaries are 0.
    """
    arriving = scipy.sparse.csr_array(graph.adjacency.T, dtype=np.float32)
    degrees = np.diff(arriving.indptr)
    columns, values = [degrees[:, None], graph.features], graph.features
    for _ in range(n_hops):
        extremes = np.zeros((2, *values.shape))
        for result, extreme in zip(extremes, (np.minimum, np.maximum), strict=True):
            starts = arriving.indptr[:-1][degrees > 0]
            result[degrees > 0] = extreme.reduceat(values[arriving.indices], starts)
        values = arriving @ values / np.maximum(degrees, 1)[:, None]
        columns += [values, *extremes]
    return np.hstack(columns, dtype=np.float32)


def _n_columns(config: Config, layout: Layout) -> int:
    return 1 + layout.n_columns * (1 + 3 * config.n_hops)


def _as_table(config: Config, inputs: GraphSet | Vertices) -> Arrays:
    if not isinstance(inputs, Vertices):
        raise InputError("'neighbour_lightgbm' predicts the vertices of a graph, not whole graphs.")
    numeric = summaries(inputs.graph, config.n_hops)[inputs.numbers]
    return {"numeric": numeric, "categorical": np.zeros((len(numeric), 0), np.int32)}
