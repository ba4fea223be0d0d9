"""Graphs as other libraries hold them: nothing of them is dropped without a word."""

from types import SimpleNamespace

import networkx
import numpy as np
import pandas as pd
import pytest

from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.files.tu_files import read_tu
from tabtree.data.graphs.graph import Graph
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError


def encoded(train, later=None):
    encoder = GraphEncoder.from_state(*GraphEncoder.fit(train).state())
    return encoder.encode(train if later is None else later).features


def coloured(*colours):
    graph = networkx.path_graph(len(colours))
    networkx.set_node_attributes(graph, dict(enumerate(colours)), "colour")
    networkx.set_node_attributes(graph, 2.0, "size")
    return graph


def test_times_keep_their_low_digits_and_other_features_their_origin():
    features = np.column_stack([1_700_000_000 + np.arange(3), [5, 6, 7]])
    assert encoded([Graph([], features)]).tolist() == [[0, 5], [1, 6], [2, 7]]


def test_times_keep_their_low_digits_beside_a_zero():
    times = encoded([Graph([], [0, *(1_700_000_000 + np.arange(10))])])
    assert (np.diff(times.ravel()) > 0).all()


def test_a_missing_value_can_be_the_signal():
    assert encoded([Graph([], [1, np.nan, 1, np.nan])]).ravel().tolist() == [1, 0, 1, 0]


def test_text_attributes_are_categories_whichever_each_graph_has():
    train = [coloured("red", "blue"), coloured("green", None)]
    assert GraphSet.of(train).feature_names == ("size", "colour=blue", "colour=green", "colour=red")
    assert encoded(train).tolist() == [[2, 0, 0, 1], [2, 1, 0, 0], [2, 0, 1, 0], [2, 0, 0, 0]]
    with pytest.warns(UserWarning, match="no vertex with colour=pink"):
        assert encoded(train, [coloured("pink", "red")]).tolist() == [[2, 0, 0, 0], [2, 0, 0, 1]]


def test_a_series_and_a_data_set_are_lists_of_graphs():
    graphs = [networkx.path_graph(2), networkx.path_graph(3)]

    class DataSet:
        __getitem__, __len__ = graphs.__getitem__, graphs.__len__

    for many in (pd.Series(graphs, index=[7, 3]), DataSet()):
        assert GraphSet.of(many).sizes.tolist() == [2, 3]
    with pytest.raises(InputError, match="Expected a list"):
        GraphSet.of(graphs[0])


def test_edge_attributes_are_labels_if_one_hot_and_else_warned_of():
    def graph(attributes):
        data = SimpleNamespace(edge_index=np.array([[0, 1], [1, 2]]), edge_attr=attributes)
        return Graph.from_edge_index(data)

    assert graph([[0, 0, 1], [1, 0, 0]]).edge_labels.tolist() == ["2", "0"]
    with pytest.warns(UserWarning, match="`edge_attr` is not used"):
        assert graph([[0.5, 2], [1, 0]]).edge_labels is None


def test_vertices_of_a_networkx_graph():
    assert Vertices.of(networkx.Graph([("b", "a")]), ["a"]).numbers.tolist() == [1]
    assert Vertices.of(networkx.path_graph(3), [2]).numbers.tolist() == [2]
    renumbered = networkx.Graph([(1, 0)])
    with pytest.raises(InputError, match="own numbers, or positions"):
        Vertices.of(renumbered, [0])
    assert Vertices.of(Graph.from_networkx(renumbered), [0]).numbers.tolist() == [0]


def test_database_ids_are_no_vertex_numbers():
    with pytest.raises(InputError, match=r"Graph 1: It has 10,000,000,001 vertices.* limit"):
        GraphSet.of([Graph([(0, 1)]), Graph([(0, 10**10)])])


def test_every_column_of_a_tu_sets_vertex_labels_is_used(tmp_path):
    parts = {"A": "1, 2\n", "graph_indicator": "1\n1\n", "node_labels": "0, 5\n0, 6\n"}
    for part, text in parts.items():
        (tmp_path / f"S_{part}.txt").write_text(text)
    graphs, *_ = read_tu(tmp_path)
    assert graphs.feature_names == ("label=0", "label_1=5", "label_1=6")
    assert graphs.features.tolist() == [[1, 1, 0], [1, 0, 1]]
