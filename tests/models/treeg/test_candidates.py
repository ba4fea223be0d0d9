import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse

from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.graphs.sets import Vertices
from tabtree.models import treeg
from tabtree.models.treeg import candidates, cycles
from tabtree.models.treeg.candidates import Plan, fill_table
from tabtree.models.treeg.layout.packing import pack, unpack_vertices
from tabtree.models.treeg.search import Limits, best_split
from tests.models.treeg import plain


def table_for(inputs, sizes, chosen, **settings):
    """Returns the kinds, two random subsets, and their table: [side, rows, kinds, features]."""
    config = treeg.Config(**{"max_walk_length": 3, **settings})
    packed = pack(GraphEncoder.fit(inputs, config.edge_inputs).encode(inputs), config)
    plan, n_features = Plan.of(config, packed), len(packed.features)
    subsets = (np.random.default_rng(0).random((3, len(packed.real))) < 0.4) & packed.real
    nodes = np.pad(chosen.astype(np.int32), (0, packed.n_rows - len(chosen)))
    blank = jnp.full((2, 1, packed.n_rows, len(plan.kinds) * n_features), jnp.nan)
    table = fill_table(plan, packed, packed.features.T[None], subsets, 0, nodes, 0, 2, blank)
    table = np.asarray(table).reshape(2, packed.n_rows, -1, n_features)[:, : len(chosen)]
    assert np.isnan(table[:, ~chosen]).all()  # other leaves' rows are left alone
    return plan.kinds, unpack_vertices(np.asarray(subsets[1:]), np.array(sizes)), table


BEYOND = {
    "max_walk_length": 2,
    "min_walk_length": 2,
    "normalise": True,
    "edge_inputs": ("weights", "labels"),
}


@pytest.mark.parametrize(
    ("directed", "n_features", "settings", "n_walks"),
    [(True, 2, {}, 2 + 3 * 7), (False, 15, {}, 2 + 3 * 4), (False, 2, BEYOND, 3 * 4)],
    ids=["coo", "csr", "beyond the paper"],
)
def test_every_graph_candidate_equals_the_dense_formula(directed, n_features, settings, n_walks):
    graphs = plain.random_graphs(0, 30, directed, n_features)
    graphs = list(map(plain.with_edge_values, graphs)) if settings else graphs
    sizes, chosen = [graph.n_vertices for graph in graphs], np.arange(30) % 4 > 0  # several tiles
    kinds, subsets, table = table_for(graphs, sizes, chosen, **settings)
    assert len(kinds) == 4 * n_walks
    for side in (0, 1):
        subset_by_graph = np.split(subsets[side], np.cumsum(sizes))
        for row in np.flatnonzero(chosen):
            graph, subset = graphs[row], subset_by_graph[row]
            expected = [
                [
                    plain.aggregate(v, subset, walk[0], which)
                    for v in plain.vector(graph, subset, slice(None), *walk, bool(settings)).T
                ]
                for walk, which in kinds
            ]
            np.testing.assert_allclose(table[side, row], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("is_large", [True, False])
def test_every_vertex_candidate_equals_the_dense_formula(directed, is_large, monkeypatch, request):
    if is_large:  # it then skips the steps that no chosen row needs
        monkeypatch.setattr(candidates, "_MIN_LARGE_BLOCK", 0)
        fill_table.clear_cache()  # the bound is read while tracing
        request.addfinalizer(fill_table.clear_cache)
    (graph,) = plain.random_graphs(4, 1, directed, sizes=(20, 21))
    numbers, chosen = np.array([7, 3, 19, 0, 11]), np.arange(5) != 2
    kinds, subsets, table = table_for(Vertices.of(graph, numbers), [20], chosen)
    for side, subset in enumerate(subsets):
        expected = np.stack(
            [plain.vector(graph, subset, slice(None), *walk) for walk, _ in kinds], 1
        )
        np.testing.assert_allclose(table[side, chosen], expected[numbers[chosen]], atol=1e-4)


def test_closed_walks_are_the_diagonals_of_the_powers(monkeypatch):
    monkeypatch.setattr(cycles, "_MAX_WALKS_AT_A_TIME", 100)  # several blocks
    dense = np.random.default_rng(0).random((30, 30)) < 0.1
    expected = [np.linalg.matrix_power(dense.astype(int), d).diagonal() for d in range(7)]
    np.testing.assert_array_equal(cycles.closed_walks(scipy.sparse.csr_array(dense), 6), expected)


def test_triangles_through_hubs_never_pair_up_their_neighbours(monkeypatch):
    generator, n = np.random.default_rng(0), 400
    dense = (generator.random((n, n)) < 0.003) * generator.random((n, n))
    dense[:3], dense[:, :3] = generator.random((3, n)), generator.random((n, 3))
    sizes = []
    monkeypatch.setattr(cycles, "matmul", lambda a, b: sizes.append((a @ b).nnz) or a @ b)
    counts = cycles.closed_walks(scipy.sparse.csr_array(dense), 3)[3]
    np.testing.assert_allclose(counts, np.linalg.matrix_power(dense, 3).diagonal(), 1e-6)
    assert 0 < max(sizes) < 20 * n


@pytest.mark.parametrize("n_bins", [None, 32])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_best_second_order_gain(n_bins, seed):
    generator = np.random.default_rng(seed)
    table = generator.integers(0, 9, (3, 2, 50, 4)).astype(np.float32)  # few enough values for bins
    nodes, allowed = generator.integers(0, 2, 50), np.array([True, False, True, True])
    g, h = generator.normal(size=50), generator.uniform(0.1, 1, 50)

    def gain(left):
        left, inside = left & (nodes == 1), nodes == 1
        if min(left.sum(), (inside & ~left).sum()) < 5:
            return -np.inf
        scores = [
            g[rows].sum() ** 2 / (h[rows].sum() + 2) for rows in (left, inside & ~left, inside)
        ]
        return scores[0] + scores[1] - scores[2]

    columns = table[:2, ..., allowed].transpose(0, 1, 3, 2).reshape(-1, 50)
    expected = max(gain(column <= cut) for column in columns for cut in range(9))
    statistics = np.column_stack([g, h, np.ones(50)])
    best = best_split(n_bins, table, allowed, 2, nodes, 1, statistics, Limits(5.0, 2.0))
    assert best.gain == pytest.approx(expected, rel=1e-4)
    assert gain(
        table.reshape(6, 50, 4)[best.part, :, best.column] <= best.threshold
    ) == pytest.approx(expected)
