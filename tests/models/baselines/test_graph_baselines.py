"""Attention, GraphSAGE, the kernels and BGNN, against plain statements on small graphs."""

from collections import Counter

import jax
import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import scipy.special
from sklearn.svm import LinearSVC, LinearSVR

from tabtree.core.fitting import fit_model
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError
from tabtree.layers.initialisers import initialise
from tabtree.models.baselines import bgnn, gat, gatv2, graphsage, rw_kernel, wl_kernel
from tabtree.models.baselines.shared.graph_kernels import (
    fit_in_span,
    fit_on_patterns,
    pattern_counts,
)
from tabtree.models.baselines.shared.packs import pack
from tests.helpers import jittered, tiny_config, tiny_data, trained_tiny

GRAPHS = [nx.gnp_random_graph(7, 0.35, seed) for seed in range(4)]
LABELS = np.random.default_rng(0).integers(3, size=(4, 7))


def graph_set(count):
    edges = np.vstack([np.array(graph.edges) + 7 * n for n, graph in enumerate(GRAPHS[:count])])
    return GraphSet.from_edges(
        edges, np.eye(3, dtype=np.float32)[LABELS[:count].ravel()], [7] * count
    )


def on_vertices(network):
    packs = pack(Vertices.of(graph_set(1)), np.arange(7))
    params = jittered(initialise(network, 0, packs)["params"], 1)
    return params, np.asarray(jax.jit(network.apply)({"params": params}, packs))[0, :7]


def test_unit_sums_divide_each_vertex_by_its_sum_and_leave_an_empty_one():
    packs = pack(Vertices.of(graph_set(1)), np.arange(7))
    counts = np.random.default_rng(0).integers(1, 9, packs.features.shape).astype(np.float32)
    shares = counts / counts.sum(axis=-1, keepdims=True)
    counts[0, 3] = shares[0, 3] = 0
    plain = gat.GAT(2, 2, 4, 0.0, True, 2)
    variables = initialise(plain, 0, packs)
    np.testing.assert_allclose(
        jax.jit(plain.clone(unit_sums=True).apply)(variables, packs._replace(features=counts)),
        jax.jit(plain.apply)(variables, packs._replace(features=shares)),
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("kind", "residual"), [(gat.GAT, False), (gat.GAT, True), (gatv2.GATv2, False)]
)
def test_attention(kind, residual):
    params, logits = on_vertices(kind(2, 2, 4, 0.0, True, 2, residual=residual))

    def leaky(values):
        return np.maximum(values, 0.2 * values)

    def layer(n, hidden, n_heads):
        messages = (hidden @ params[f"messages_{n}"]["kernel"]).reshape(7, n_heads, -1)
        result = np.zeros_like(messages)
        for i, head in np.ndindex(7, n_heads):
            others = messages[[i, *GRAPHS[0][i]], head]
            if kind is gat.GAT:
                of_self = messages[i, head] @ params[f"own_{n}"][head]
                scores = leaky(of_self + others @ params[f"other_{n}"][head])
            else:
                of_self = (
                    hidden[i] @ params[f"own_{n}"]["kernel"][:, head]
                    + params[f"own_{n}"]["bias"][head]
                )
                scores = leaky(of_self + others) @ params[f"attention_{n}"][head]
            result[i, head] = scipy.special.softmax(scores) @ others
        return result.reshape(7, -1) + params[f"bias_{n}"]

    hidden = layer(1, np.eye(3)[LABELS[0]], 2)
    hidden = np.where(hidden > 0, hidden, np.expm1(hidden))
    skipped = hidden @ params["residual"]["kernel"] if residual else 0
    np.testing.assert_allclose(logits, layer(2, hidden, 1) + skipped, atol=1e-5)


def test_graphsage():
    params, logits = on_vertices(graphsage.GraphSAGE(2, 2, 8, 0.0, True))
    adjacency = nx.to_numpy_array(GRAPHS[0])

    def layer(n, hidden):
        means = adjacency @ hidden / adjacency.sum(axis=1, keepdims=True).clip(1)
        kernel = np.vstack([params[f"own_{n}"]["kernel"], params[f"others_{n}"]["kernel"]])
        return np.hstack([hidden, means]) @ kernel + params[f"own_{n}"]["bias"]

    hidden = np.maximum(layer(1, np.eye(3)[LABELS[0]]), 0)
    expected = layer(2, hidden / np.linalg.norm(hidden, axis=1, keepdims=True))
    np.testing.assert_allclose(logits, expected, atol=1e-4)


def assert_is_the_kernel(count, config, kernel):
    gram = np.array([[kernel(a, b) for b in range(4)] for a in range(4)], float)
    _, features = pattern_counts(count, config, graph_set(4), np.ones(3, bool))
    expected = gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    np.testing.assert_allclose((features @ features.T).toarray(), expected)


def test_the_wl_kernel_counts_common_subtrees():
    def subtrees(n):
        labels, counts = [str(label) for label in LABELS[n]], Counter()
        for _ in range(3):
            counts.update(labels)
            labels = [repr((labels[i], sorted(labels[j] for j in GRAPHS[n][i]))) for i in range(7)]
        return counts

    def kernel(a, b):
        return sum(count * subtrees(b)[tree] for tree, count in subtrees(a).items())

    assert_is_the_kernel(wl_kernel.subtrees, wl_kernel.Config(n_iterations=2), kernel)


def test_the_walk_kernel_counts_walks_in_the_product_graph():
    def kernel(a, b):
        is_match = (LABELS[a][:, None] == LABELS[b]).ravel()
        product = np.kron(*(nx.to_numpy_array(GRAPHS[n]) for n in (a, b)))[is_match][:, is_match]
        return sum(0.3**n * np.linalg.matrix_power(product, n).sum() for n in range(4))

    assert_is_the_kernel(rw_kernel.walks, rw_kernel.Config(decay=0.3), kernel)


def test_bgnn_has_its_authors_last_residual():
    assert "residual" in trained_tiny("bgnn").variables["params"]


def test_bgnn_sums_the_trees_of_all_rounds_so_far():
    trees = jax.tree.map(np.array, trained_tiny("bgnn").variables["trees"])
    trees["values"][2:4] = trees["values"][6:] = 0  # an empty round, and one that is yet to come
    features = np.float32(np.random.default_rng(0).normal(size=(9, trees["feature"].max() + 1)))
    expected = np.zeros((9, trees["values"].shape[-1]))
    for vertex, tree in np.ndindex(9, 8):
        node = 0
        while trees["children"][tree, node, 0] != node:
            value = features[vertex, trees["feature"][tree, node]]
            node = trees["children"][tree, node, int(value > trees["threshold"][tree, node])]
        expected[vertex] += trees["values"][tree, node]
    sums = bgnn.tree_sums(trees, jax.numpy.asarray(features), tiny_config("bgnn").model)
    np.testing.assert_allclose(sums, expected, atol=1e-6)


def test_every_round_of_bgnn_adds_trees_that_are_not_empty():
    values = trained_tiny("bgnn").variables["trees"]["values"]
    assert len(values) == 8
    assert np.abs(values).max(axis=(1, 2)).min() > 0


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [("bgnn", "gin", "labels vertices"), ("wl_kernel", "gat", "whole graphs")],
)
def test_the_wrong_kind_of_row_is_refused(name, data, message):
    task, train, *_ = tiny_data(data)
    with pytest.raises(InputError, match=message):
        fit_model(name, tiny_config(name).model, task, train)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_an_svm_in_the_span_of_the_graphs_is_the_svm_on_their_patterns(n_classes):
    rng = np.random.default_rng(0)
    rows = rng.random((20, 300)) * (rng.random((20, 300)) < 0.2)
    features = scipy.sparse.csr_matrix(np.vstack([rows, rows[:3], np.zeros((1, 300))]))
    targets = np.arange(24) % n_classes if n_classes else rng.normal(size=24)
    weights = rng.uniform(0.5, 2, 24)
    options = {"random_state": 0, "tol": 1e-8, "max_iter": 100_000}
    svm = LinearSVC(loss="hinge", **options) if n_classes else LinearSVR(**options)
    expected, bias = fit_on_patterns(svm, features, targets, weights), svm.intercept_
    in_span = fit_in_span(svm, features, targets, weights)
    np.testing.assert_allclose(in_span, expected, atol=1e-6)
    np.testing.assert_allclose(svm.intercept_, bias, atol=1e-6)
