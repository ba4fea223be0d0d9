"""The padded lists of neighbours give the product that `jax.experimental.sparse` gives."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tabtree import Graph
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.graphs.sets import Vertices
from tabtree.models import treeg
from tabtree.models.treeg import fast_walks
from tabtree.models.treeg.fast_walks import FirstNeighbours, NeighbourLists
from tabtree.models.treeg.layout.packing import CHUNK, pack
from tabtree.models.treeg.layout.tiles import Capacity, for_each_tile
from tabtree.models.treeg.walks import Matrix
from tests.helpers import assert_trees_close
from tests.models.treeg import plain


def test_the_twin_stands_in_only_for_the_unedited_product():
    # After an edit: do the same in fast_walks.py, see the tests below pass, then set the digest.
    assert fast_walks.class_digest(Matrix) == fast_walks.MATRIX_DIGEST
    assert fast_walks.stands_in_for(Matrix) == (jax.default_backend() == "cpu")
    assert not fast_walks.stands_in_for(Graph)


def graph_with_a_hub(n_edges, directed):
    """Vertex 0 has several lists of neighbours, and the last ten vertices have none."""
    edges = np.random.default_rng(0).integers(50, size=(n_edges, 2))
    hub = np.column_stack([np.arange(45), np.zeros(45, int)])
    return Graph(np.vstack([edges, hub]), np.zeros((60, 1)), directed)


def matrices_of(graph, **settings):
    config, vertices = treeg.Config(**settings), Vertices.of(graph)
    encoded = GraphEncoder.fit(vertices, config.edge_inputs).encode(vertices)
    return [matrix for directions in pack(encoded, config).matrices for matrix in directions]


@pytest.mark.parametrize(
    ("n_edges", "directed", "settings", "list_length"),
    [
        (30, True, {}, 4),
        (900, False, {}, 16),
        (100, False, {"normalise": True, "edge_inputs": ("weights", "labels")}, 8),
    ],
    ids=["sparse and directed", "dense", "weights and labels"],
)
def test_the_lists_step_as_the_sparse_matrix_does(
    n_edges, directed, settings, list_length, monkeypatch
):
    graph = plain.with_edge_values(graph_with_a_hub(n_edges, directed))
    monkeypatch.setenv("TABTREE_FAST", "1")
    fast = matrices_of(graph, **settings)
    monkeypatch.setenv("TABTREE_FAST", "0")
    stated = matrices_of(graph, **settings)
    assert (type(fast[0]), type(stated[0])) == (NeighbourLists, Matrix)
    assert fast[0].sources.shape[1] == list_length

    generator, n_padded = np.random.default_rng(1), len(stated[0].indptr) - 1
    values = generator.normal(size=(n_padded, 17)).astype(np.float32)  # wide enough for BCSR
    values[-1], some = 0, generator.random(n_padded) < 0.5  # the last vertex is a spare one

    @jax.jit
    def products(matrix, values, some):
        highest = matrix.highest(values[:, :2].at[-1].set(-np.inf))
        restricted = matrix.only_into(some).step(values[:, :3])
        return matrix.step(values), matrix.step(values[:, 0]), restricted, highest

    for lists, matrix in zip(fast, stated, strict=True):
        actual, expected = (products(form, values, some) for form in (lists, matrix))
        assert_trees_close(actual, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("directed", [True, False])
def test_the_tiles_of_first_neighbours_step_as_those_of_the_sparse_matrix_do(directed, monkeypatch):
    graphs = [*plain.random_graphs(0, 20, directed, 1), *[graph_with_a_hub(30, directed)] * 2]
    graphs, config = (
        list(map(plain.with_edge_values, graphs)),
        treeg.Config(edge_inputs=("weights",)),
    )
    encoded = GraphEncoder.fit(graphs, config.edge_inputs).encode(graphs)

    def products(is_fast):
        """Steps over the last graphs, tile by tile. Returns [chunks, chunk, directions × 17]."""
        monkeypatch.setenv("TABTREE_FAST", is_fast)
        packed = pack(encoded, config)
        assert type(packed.matrices[0][0]) is {"1": FirstNeighbours, "0": Matrix}[is_fast]
        values = np.random.default_rng(1).normal(size=(len(packed.real) // CHUNK, CHUNK, 17))

        def visit(tile, results):
            in_tile = jnp.asarray(values)[tile.chunks].reshape(-1, 17)
            stepped = jnp.stack([matrix.step(in_tile) for matrix in tile.matrices[0]], axis=1)
            return results.at[tile.chunks].add(stepped.reshape(len(tile.chunks), CHUNK, -1))

        is_chosen = (np.arange(packed.n_rows) > 2) & (np.arange(packed.n_rows) < 22)
        zeros = jnp.zeros((len(values), CHUNK, 17 * (1 + directed)))
        run = partial(for_each_tile, capacity=Capacity.of(packed), visit=visit, carry=zeros)
        return jax.jit(run)(packed, is_chosen)

    actual = products("1")
    assert np.abs(actual).sum() > 0
    assert_trees_close(actual, products("0"), rtol=1e-5, atol=1e-5)


def test_renumbering_moves_the_product_with_the_vertices():
    graph, generator = graph_with_a_hub(400, directed=True), np.random.default_rng(2)
    order, counts = generator.permutation(60), generator.integers(9, size=(60, 3))
    products = []
    for numbered, values in ((graph, counts), (plain.renumbered(graph, order), counts[order])):
        padded = np.pad(np.float32(values), ((0, 68), (0, 0)))
        products.append(np.asarray(jax.jit(NeighbourLists.step)(matrices_of(numbered)[0], padded)))
    np.testing.assert_array_equal(products[0][:60], plain.matrix(graph, 0, False) @ counts)
    np.testing.assert_array_equal(products[1][:60], products[0][order])
