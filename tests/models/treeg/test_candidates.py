import numpy as np
import pytest
import scipy.sparse

from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.graphs.sets import Vertices
from tabtree.models import treeg
from tabtree.models.treeg import cycles
from tabtree.models.treeg.layout.packing import pack, unpack_vertices
from tabtree.models.treeg.layout.places import true_places
from tabtree.models.treeg.search import FORBIDDEN, Limits, best_split
from tabtree.models.treeg.table.features import FeatureBlocker
from tabtree.models.treeg.table.filling import Request, blank_table, fill_table
from tabtree.models.treeg.table.plan import Plan
from tests.models.treeg import plain


def table_for(inputs, sizes, chosen, **settings):
    """Returns the plan, two random subsets, and the table: [slots, rows, kinds, features].

    The last two slots are those of the subsets.
    """
    config = treeg.Config(**{"max_walk_length": 3, **settings})
    packed = pack(GraphEncoder.fit(inputs, config.edge_inputs).encode(inputs), config)
    plan, n_features = Plan.of(config, packed), len(packed.features)
    features = FeatureBlocker(plan, packed, n_features).blocks_of(np.arange(n_features))
    sides = (np.random.default_rng(0).random((2, len(packed.real))) < 0.4) & packed.real
    is_chosen = np.pad(chosen, (0, packed.n_rows - len(chosen)))
    blank = blank_table(plan, plan.root_slot + 2, packed, features)
    table = fill_table(
        plan, packed, features, Request(sides, 2, plan.root_slot, is_chosen, 0), blank
    )
    table = np.asarray(table).reshape(*table.shape[:3], -1, features.numbers.shape[1])
    table = np.concatenate(np.moveaxis(table, 1, 0), axis=-1)[:, : len(chosen)]
    assert not table[-2:, ~chosen].any()  # other leaves' rows are left alone
    _, places = np.unique(features.numbers, return_index=True)
    return plan, unpack_vertices(np.asarray(sides), np.array(sizes)), table[..., places]


BEYOND = {
    "max_walk_length": 2,
    "min_walk_length": 2,
    "normalise": True,
    "edge_inputs": ("weights", "labels"),
}


@pytest.mark.parametrize(
    ("directed", "n_features", "settings", "n_walks"),
    [(True, 2, {}, 2 + 3 * 7), (False, 15, {}, 2 + 3 * 4), (False, 2, BEYOND, 3 * 4)],
    ids=["directed", "rare features", "beyond the paper"],
)
def test_every_graph_candidate_equals_the_dense_formula(directed, n_features, settings, n_walks):
    graphs = plain.random_graphs(0, 30, directed, n_features)
    graphs = list(map(plain.with_edge_values, graphs)) if settings else graphs
    if n_features > 8:  # most graphs then lack a whole block
        for number, graph in enumerate(graphs):
            graph.features[:, (0 if number % 5 else 9) : 9] = 0
    sizes, chosen = [graph.n_vertices for graph in graphs], np.arange(30) % 4 > 0  # several tiles
    plan, subsets, table = table_for(graphs, sizes, chosen, **settings)
    kinds = plan.kinds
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


@pytest.mark.parametrize(
    ("directed", "extremes", "is_fast"), [(True, False, "1"), (False, True, "1"), (True, True, "0")]
)
def test_every_vertex_candidate_equals_the_dense_formula(directed, extremes, is_fast, monkeypatch):
    monkeypatch.setenv("TABTREE_FAST", is_fast)
    (graph,) = plain.random_graphs(4, 1, directed, sizes=(20, 21))
    numbers, chosen = np.array([7, 3, 19, 0, 11]), np.arange(5) != 2
    plan, sides, table = table_for(
        Vertices.of(graph, numbers), [20], chosen, neighbour_extremes=extremes
    )
    assert {kind for kinds in plan.slot_kinds for kind in kinds} == set(plan.kinds)
    assert {kind.aggregate for kind in plan.kinds} == ({0, 1, 2} if extremes else {0})
    subsets = [*[np.ones(20, bool)] * plan.root_slot, *sides]
    for slot, kinds in enumerate([*plan.slot_kinds, plan.subset_kinds]):
        expected = [
            [plain.at_vertices(graph, subsets[slot], k, *walk, which) for k in range(3)]
            for walk, which in kinds
        ]
        expected = np.transpose(expected, (2, 0, 1))[numbers[chosen]]
        np.testing.assert_allclose(table[slot, chosen], expected, atol=1e-4)


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_true_places_are_numpys(share):
    mask = np.random.default_rng(0).random(20) < share
    expected = np.pad(np.flatnonzero(mask), (0, 22 - mask.sum()), constant_values=99)
    np.testing.assert_array_equal(true_places(mask, 22, 99), expected)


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
@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_best_second_order_gain(n_bins, seed):
    generator = np.random.default_rng(seed)
    table = generator.integers(0, 9, (3, 2, 50, 4)).astype(np.float32)  # few enough values for bins
    is_present = generator.random((3, 2, 50)) < [[0.5], [0.1 if seed else 1]]
    table *= is_present[..., None]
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
    ranks = np.broadcast_to(np.where(allowed, 0, FORBIDDEN), (3, 2, 4))
    arguments = table, ranks, 2, nodes == 1, statistics, Limits(5.0, 2.0)
    best = best_split(n_bins, *arguments, is_present=is_present)
    assert best.gain == pytest.approx(expected, rel=1e-4)
    assert gain(
        table.reshape(6, 50, 4)[best.part, :, best.column] <= best.threshold
    ) == pytest.approx(expected)


def test_of_equal_candidates_the_search_takes_the_lowest_rank():
    generator = np.random.default_rng(0)
    table = np.broadcast_to(generator.normal(size=(50, 1)).astype(np.float32), (3, 2, 50, 4))
    statistics = np.column_stack([generator.normal(size=50), np.ones((50, 2))])
    ranks, arguments = generator.permutation(24).reshape(3, 2, 4), (statistics, Limits(5.0, 2.0))
    best = best_split(
        32, table, ranks, 3, np.ones(50, bool), *arguments, is_present=np.ones((3, 2, 50), bool)
    )
    assert ranks.reshape(6, 4)[best.part, best.column] == 0
