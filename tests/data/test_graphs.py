import gzip
import zipfile
from types import SimpleNamespace

import networkx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from tabtree import Graph
from tabtree.data.catalogue import load_dataset
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError

PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize(
    "graph",
    [
        Graph([(0, 1), (1, 2)]),
        Graph([(0, 1), (1, 0), (2, 1), (1, 2)], directed=True),
        Graph(np.array([(0.0, 1.0), (2, 1)] * 256)),
        Graph.from_adjacency(PATH.astype(bool)),
        scipy.sparse.coo_matrix(PATH),
        networkx.path_graph("abc"),
        SimpleNamespace(edge_index=np.array(PATH.nonzero()), x=np.zeros((3, 0))),
    ],
)
def test_every_way_to_give_a_graph_agrees(graph):
    np.testing.assert_array_equal(GraphSet.of([graph]).adjacency.toarray(), PATH)


def test_networkx_keeps_directions_attributes_and_missing_values():
    source = networkx.DiGraph([("b", "a")])
    source.nodes["b"].update(size=2, place=[3, 4])
    source.nodes["a"].update(size=True)
    graph = GraphSet.of([source])[0]
    assert (graph.directed, graph.edges.tolist()) == (True, [[0, 1]])
    assert graph.feature_names == ("place[0]", "place[1]", "size")
    np.testing.assert_array_equal(graph.features, [[3, 4, 2], [np.nan, np.nan, 1]])


def test_picking_graphs_keeps_each_whole():
    graphs = [Graph([(0, n - 1)], np.full(n, n), directed=n == 3) for n in (1, 2, 3, 4)]
    picked, expected = (
        GraphSet.of(graphs)[np.array([2, 0, 2, 3])],
        GraphSet.of([graphs[i] for i in (2, 0, 2, 3)]),
    )
    np.testing.assert_array_equal(picked.adjacency.toarray(), expected.adjacency.toarray())
    np.testing.assert_array_equal(picked.features, expected.features)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (Graph([(0, 2)], np.ones(2)), "Graph 1: An edge names vertex 2"),
        (Graph([(0, -1)], np.ones(2)), "Graph 1: An edge names vertex -1"),
        (Graph([], np.ones((2, 3))), "Graph 1: It has 3 features"),
        (Graph([]), "Graph 1: It has no vertices"),
        (networkx.karate_club_graph(), "Graph 1: It has 2 features"),
        ("CCO", "Graph 1: Expected a tabtree.Graph"),
    ],
)
def test_a_bad_graph_is_named(second, message):
    with pytest.raises(InputError, match=message):
        GraphSet.of([Graph([], np.ones(1)), second])


@pytest.mark.parametrize("edges", [PATH, [(0.5, 1)], [("a", "b")], np.eye(2, dtype=bool)])
def test_bad_edges_are_refused(edges):
    with pytest.raises(InputError, match="Edges must"):
        Graph(edges)


def test_missing_values_take_the_training_vertices_median_and_names_align():
    frame = pd.DataFrame({"a": [1, 3, 50, None], "b": [0, 0, 0, 7]})
    encoder = GraphEncoder.fit(Vertices.of(Graph([], frame), [0, 1]))
    assert encoder.encode(Graph([], frame[["b", "a"]])).graph.features[3].tolist() == [2, 7]
    for features, message in [
        (frame[["a"]], "lack.*'b'"),
        (np.ones(1), "1 features"),
        ([[0, np.inf]], "'b'"),
    ]:
        with pytest.raises(InputError, match=message):
            encoder.encode(Graph([], features))


@pytest.mark.parametrize(
    ("name", "vertices", "edges", "features", "parts"),
    [
        ("tu/MUTAG", 3371, 7442, 7, [150, 19, 19]),
        ("tu/IMDB-BINARY", 19773, 193062, 0, [800, 100, 100]),
        ("tu/ENZYMES", 19580, 74564, 21, [480, 60, 60]),
        ("planetoid/cora", 2708, 10556, 1433, [140, 500, 1000]),
        ("planetoid/citeseer", 3327, 9104, 3703, [120, 500, 1000]),
        ("geom_gcn/cornell", 183, 298, 1703, [87, 59, 37]),
        ("geom_gcn/actor", 7600, 30019, 932, [3648, 2432, 1520]),
        ("county/unemployment", 3217, 2 * 12684 - 3217, 7, [2251, 322, 644]),
        ("ogb/molhiv", 1049163, 2259376, 9, [32901, 4113, 4113]),
    ],
)
def test_real_sets_have_their_published_sizes(real_data, name, vertices, edges, features, parts):
    dataset = load_dataset(name)
    graphs = getattr(dataset.inputs, "graph", dataset.inputs)
    assert (graphs.features.shape, graphs.adjacency.nnz) == ((vertices, features), edges)
    assert [len(part) for part in dataset.split(0)] == parts


def test_ten_folds_test_every_graph_once(real_data):
    dataset = load_dataset("tu/MUTAG")
    assert sorted(np.concatenate([dataset.split(fold).test for fold in range(10)])) == list(
        range(188)
    )
    assert sorted(np.concatenate(dataset.split(9))) == list(range(188))


def test_arxiv_is_read_by_its_documented_layout(tmp_path, monkeypatch):
    members = {
        "raw/edge": "0,1\n2,1",
        "raw/node-feat": "0.5,1\n2,3\n4,5",
        "raw/node-label": "7\n8\n7",
    }
    members |= {"split/time/train": "2", "split/time/valid": "0", "split/time/test": "1"}
    (tmp_path / "graphs/ogb").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "graphs/ogb/arxiv.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(f"arxiv/{name}.csv.gz", gzip.compress(text.encode()))
    monkeypatch.setenv("TABTREE_DATA_DIR", str(tmp_path))
    dataset = load_dataset("ogb/arxiv")
    graph = dataset.inputs.graph[0]
    assert (graph.edges.tolist(), graph.features[0, 0]) == ([[0, 1], [2, 1]], 0.5)
    assert dataset.targets[dataset.split(0).test].tolist() == [8]


def weighted_path():
    source = networkx.Graph()
    source.add_edges_from([(0, 1, {"weight": 2, "label": 7}), (1, 2, {"label": "x"})])
    return source


@pytest.mark.parametrize(
    "graph",
    [
        Graph([(2, 1), (0, 1), (1, 0)], edge_weights=[1, 2, 2], edge_labels=["x", 7.0, "7"]),
        weighted_path(),
        SimpleNamespace(
            edge_index=np.array(PATH.nonzero()), edge_weight=[2, 2, 1, 1], edge_type=list("77xx")
        ),
    ],
)
def test_weights_and_labels_stay_with_their_edges(graph):
    plain = Graph([(0, 1)], directed=True)
    picked = GraphSet.of([plain, graph, plain])[np.array([1, 2])]
    assert picked.edge_values.weights.tolist() == [2, 2, 1, 1, 1]
    assert picked.edge_values.labels.tolist() == ["7", "7", "x", "x", ""]
    assert not picked[0].directed
    assert picked[0].edges.tolist() == [[0, 1], [1, 0], [1, 2], [2, 1]]


def test_unequal_weights_make_a_graph_directed():
    graphs = GraphSet.of([Graph.from_adjacency([[0, 2], [3, 0]])])
    assert (graphs.directed, graphs.edge_values.weights.tolist()) == (True, [2, 3])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"edge_weights": [1]}, "2 edges, but their weights"),
        ({"edge_weights": [1, -1]}, "above 0, but one is -1"),
        ({"edge_weights": ["a", "b"]}, "must be numbers"),
        ({"edge_labels": ["a", "b"]}, "graph 1, the edge between the vertices 1 and 0"),
    ],
)
def test_bad_edge_values_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        GraphSet.of([Graph([(0, 1)]), Graph([(0, 1), (1, 0)], **values)])


def test_real_bonds_have_their_labels(real_data):
    assert set(load_dataset("tu/MUTAG").inputs.edge_values.labels) == set("0123")
