"""The summaries that LightGBM gets of a vertex's neighbours."""

import numpy as np
import pytest

from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.data.graphs.sets import GraphSet
from tabtree.errors import InputError
from tabtree.models.baselines import neighbour_lightgbm
from tests.models.treeg import plain


@pytest.mark.parametrize("seed", range(3))
def test_the_summaries_are_those_of_each_vertex_in_turn(seed):
    (graph,) = plain.random_graphs(seed, 1, directed=True, sizes=(15, 16))
    is_neighbour = plain.matrix(graph, 0, False) > 0
    expected, values = [is_neighbour.sum(axis=1)[:, None], graph.features], graph.features
    for _ in range(2):
        expected += [
            np.array(
                [summary(values[row], axis=0) if row.any() else (0, 0) for row in is_neighbour]
            )
            for summary in (np.mean, np.min, np.max)
        ]
        values = expected[-3]
    actual = neighbour_lightgbm.summaries(GraphSet.of([graph]), 2)
    np.testing.assert_allclose(actual, np.hstack(expected), atol=1e-6)


def test_whole_graphs_are_refused():
    graphs = Examples(plain.random_graphs(0, 4, directed=False), np.arange(4.0))
    with pytest.raises(InputError, match="not whole graphs"):
        fit_model("neighbour_lightgbm", neighbour_lightgbm.Config(), "regression", graphs)
