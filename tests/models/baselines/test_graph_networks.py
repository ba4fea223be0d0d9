"""GCN and GIN on packs, against their equations on one dense graph at a time."""

import dataclasses

import jax
import numpy as np
import pytest

from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.data.encoding.layout import Layout
from tabtree.data.examples import Examples
from tabtree.data.graphs.graph import Graph
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.models.baselines import gcn
from tabtree.models.baselines.gcn import GCN
from tabtree.models.baselines.gin import GIN
from tabtree.models.baselines.shared.packs import pack
from tabtree.training.problem import Problem, Rows
from tabtree.training.tasks import TASKS
from tabtree.training.tracking import Tracker
from tests.helpers import assert_trees_close, jittered


def random_graphs(count, n_features, seed=0):
    generator = np.random.default_rng(seed)
    return [
        Graph.from_adjacency(
            np.triu(generator.random((size, size)) < 0.15, 1),
            generator.normal(size=(size, n_features)).astype(np.float32),
            directed=True,
        )
        for size in generator.integers(1, 40, count)
    ]


def with_loops(graph):
    matrix = np.eye(graph.n_vertices)
    matrix[tuple(graph.edges.T)] = matrix[tuple(graph.edges.T[::-1])] = 1
    return matrix


def dense(variables, number, values):
    layer = variables["params"][f"Dense_{number}"]
    return values @ layer["kernel"] + layer.get("bias", 0)


def norm(variables, name, values):
    params, stats = variables["params"][name], variables["batch_stats"][name]
    normalised = (values - stats["mean"]) / np.sqrt(stats["var"] + 1e-5)
    return normalised * params["scale"] + params["bias"]


def plain_gcn(variables, graph, per_vertex):
    matrix = with_loops(graph)
    matrix /= np.sqrt(np.outer(matrix.sum(axis=0), matrix.sum(axis=0)))
    hidden = matrix @ dense(variables, 0, graph.features) + variables["params"]["bias_1"]
    hidden = matrix @ dense(variables, 1, hidden.clip(0)) + variables["params"]["bias_2"]
    if per_vertex:
        return hidden
    return dense(variables, 3, dense(variables, 2, hidden.clip(0).mean(axis=0)).clip(0))


def plain_gin(variables, graph, per_vertex):
    layers = [graph.features]
    for n in range(2):
        hidden = dense(variables, 2 * n, with_loops(graph) @ layers[-1])
        hidden = dense(variables, 2 * n + 1, norm(variables, f"BatchNorm_{n}", hidden).clip(0))
        layers.append(norm(variables, f"mlp_norm_{n}", hidden).clip(0))
    readout = np.hstack(layers)
    if not per_vertex:
        readout = norm(variables, "BatchNorm_2", readout.sum(axis=0))
    return dense(variables, 4, readout)


@pytest.mark.parametrize("per_vertex", [False, True])
@pytest.mark.parametrize(("kind", "plain"), [(GCN, plain_gcn), (GIN, plain_gin)])
def test_logits_equal_the_plain_statement(kind, plain, per_vertex):
    graphs, order = random_graphs(40, 3), np.random.default_rng(0).permutation(40)
    inputs = GraphSet.of(graphs)
    if per_vertex:
        inputs, order = Vertices.of(graphs[0], [5, 0, 9]), np.array([2, 0, 1])
    packs, network = pack(inputs, order), kind(3, 2, 6, 0.5, per_vertex)
    variables = jittered(jax.jit(network.init)(jax.random.key(0), packs), 0, 0.2)

    logits = np.asarray(jax.jit(network.apply)(variables, packs))[packs.rows >= 0]
    if per_vertex:
        expected = plain(variables, graphs[0], True)[[5, 0, 9]]
    else:
        assert len(packs.rows) > 1
        expected = np.stack([plain(variables, graph, False) for graph in graphs])
    np.testing.assert_array_equal(packs.rows[packs.rows >= 0], order)
    np.testing.assert_allclose(logits, expected[order], rtol=1e-4, atol=1e-4)


def test_graphs_without_features_are_told_apart_by_degree():
    graphs = random_graphs(120, 0)
    density = np.array([2 * len(graph.edges) / graph.n_vertices for graph in graphs])
    config = find_model("gcn").Config(epochs=40, batch_size=32, dropout=0.0)
    model = fit_model("gcn", config, "regression", Examples(GraphSet.of(graphs[:90]), density[:90]))
    assert model.evaluate(graphs[90:], density[90:])["r2"] > 0.8


def test_a_warm_start_keeps_the_fitted_weights_and_scaling():
    graphs, config = GraphSet.of(random_graphs(8, 3)), gcn.Config(epochs=1, learning_rate=1e-9)
    problem = Problem(TASKS["classification"](2), Layout(3), Rows(graphs, np.arange(8) % 2))
    fitted = jittered(gcn.fit(config, problem, 0, Tracker()), 0, 0.1)
    continued = gcn.fit(config, dataclasses.replace(problem, init_from=fitted), 0, Tracker())
    assert_trees_close(continued, fitted, atol=1e-6)
