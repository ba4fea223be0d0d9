"""What goes beyond the paper: normalised walks, edge weights and labels, extremes and forests."""

import numpy as np
import pytest

import tabtree
from tabtree import Graph
from tabtree.data.graphs.sets import Vertices
from tabtree.errors import InputError
from tabtree.models import treeg
from tabtree.models.treeg.fit import trees_of
from tabtree.models.treeg.search import Limits, best_split
from tabtree.training.tracking import Tracker
from tests.models.treeg import plain
from tests.models.treeg.test_model import NOISE, ONE_GRAPH, SEEN, fit

ALL = {"normalise": True, "edge_inputs": ("weights", "labels"), "min_walk_length": 1}
GRAPHS = list(map(plain.with_edge_values, plain.random_graphs(1, 80, directed=False)))
RICH = plain.with_edge_values(ONE_GRAPH)


@pytest.fixture(scope="module", params=["bagged graphs", "randomised vertices"])
def forest(request):
    ensemble, kind = request.param.split()
    inputs, rows = GRAPHS, [(graph, None) for graph in GRAPHS]
    if kind == "vertices":
        inputs, rows = Vertices.of(RICH, np.arange(80)), [(RICH, i) for i in range(80)]
    tracker, walk_types = Tracker(), ("source", "cycle", "target")
    model = fit(inputs, NOISE, tracker=tracker, ensemble=ensemble, walk_types=walk_types, **ALL)
    return model, tracker, inputs, rows


def test_a_forest_averages_trees_that_follow_the_dense_formula(forest, tmp_path):
    model, tracker, inputs, rows = forest
    targets, votes = (NOISE - NOISE.mean()) / NOISE.std(), []
    for splits, values in trees_of(model.variables):
        leaves = np.array([plain.descend(graph, splits, vertex, True)[0] for graph, vertex in rows])
        votes.append(3 * values[leaves, 0])
        means = [targets[leaves == leaf].mean() for leaf in leaves]
        is_bagged = model.config.ensemble == "bagged"
        assert np.allclose(votes[-1], means, atol=1e-4) != is_bagged
        if not is_bagged:  # the search saw what the splits then did
            assert splits.gain.sum() == pytest.approx(np.square(means).sum(), rel=1e-3)
        assert splits.walk_length[splits.node >= 0].all()
    assert set(model.variables["splits"]["edge_label"].ravel()) == {0, 1, 2}
    model.save(tmp_path / "m")
    actual = tabtree.load(tmp_path / "m").predict(inputs)
    np.testing.assert_allclose(actual, np.mean(votes, 0) * NOISE.std() + NOISE.mean(), atol=1e-5)
    assert model.evaluate(inputs, NOISE)["loss"] == pytest.approx(
        tracker.history[-1]["train_loss"], 1e-5
    )


def test_renumbering_changes_neither_predictions_nor_explanations(forest):
    model, _, _, rows = forest
    for graph, vertex in rows[:4]:
        order = np.random.default_rng(0).permutation(graph.n_vertices)
        other, moved = plain.renumbered(graph, order), np.argsort(order)
        if vertex is None:
            assert model.predict([other]) == model.predict([graph])
        else:
            np.testing.assert_array_equal(model.predict(other), model.predict(graph)[order])
        before = treeg.explain(model, graph, vertex)
        after = treeg.explain(model, other, None if vertex is None else moved[vertex])
        np.testing.assert_allclose(after.vertex_importance, before.vertex_importance[order])
        assert sorted(after.edge_importance) == sorted(before.edge_importance)


def test_a_random_cut_lies_at_its_place_in_the_nodes_range():
    generator = np.random.default_rng(0)
    table, g = generator.normal(size=(1, 1, 50, 4)).astype(np.float32), generator.normal(size=50)
    nodes, draws = np.arange(50) % 2, generator.uniform(0.2, 0.8, (2, 4))
    values, sums = table[0, 0, 1::2], g[1::2]
    cuts = values.min(axis=0) + draws[0] * np.ptp(values, axis=0)
    gains = [
        sum(sums[side].sum() ** 2 / side.sum() for side in (left, ~left)) - sums.sum() ** 2 / 25
        for left in (values <= cuts).T
    ]
    statistics = np.column_stack([g, np.ones((50, 2))])
    ranks = np.zeros((1, 1, 4), int)
    best = best_split(32, table, ranks, 1, nodes == 1, statistics, Limits(1, 0), draws)
    assert best.column == np.argmax(gains)
    assert (best.gain, best.threshold) == pytest.approx((max(gains), cuts[best.column]), 1e-4)


def test_a_forest_of_classes_gives_shares():
    model = fit(SEEN, np.arange(80) % 3, "classification", ensemble="bagged")
    np.testing.assert_allclose(model.predict_proba(SEEN).sum(axis=1), 1, atol=1e-5)
    assert len(model.variables["values"]) == 3
    assert "P(2) = " in treeg.rules(model)


def test_edges_count_only_when_asked_for_and_the_explanation_names_them():
    def path(*labels):
        return Graph([(0, 1), (1, 2), (2, 3)], edge_labels=labels)

    graphs = [path("a", "b", "b"), path("b", "b", "b")]
    few = {"single_tree": True, "min_leaf_size": 1, "max_walk_length": 1, "walk_types": ("source",)}
    assert fit(graphs, [0, 1], **few).predict(graphs).tolist() == [0.5, 0.5]
    model = fit(graphs, [0, 1], edge_inputs=("labels",), **few)
    assert model.predict([*graphs, path("b", "a", "new")]).tolist() == [0, 1, 0]
    assert "walks on edges labelled a" in treeg.rules(model)
    assert treeg.explain(model, graphs[0]).edge_importance.tolist() == [1, 0, 0]
    with pytest.raises(InputError, match="have no labels"):
        model.predict([Graph([(0, 1)])])


def test_a_split_on_the_neighbours_highest_value_finds_what_sums_cannot(tmp_path):
    everywhere = np.ones(ONE_GRAPH.n_vertices, bool)
    highest = plain.at_vertices(ONE_GRAPH, everywhere, 0, plain.SOURCE, 1, 0, 0, which=2)
    targets = (highest[:80] > 0.5) + 0.1 * NOISE
    model = fit(SEEN, targets, max_walk_length=1, neighbour_extremes=True, n_bins=256)
    assert treeg.rules(model).startswith("if max of x0 over 1-step walks from V > 0.")
    scores = 0
    for splits, values in trees_of(model.variables):
        scores += values[[plain.descend(ONE_GRAPH, splits, i)[0] for i in range(100)], 0]
    model.save(tmp_path / "m")
    order = np.random.default_rng(0).permutation(100)
    actual = tabtree.load(tmp_path / "m").predict(plain.renumbered(ONE_GRAPH, order))
    np.testing.assert_allclose(actual, scores[order] * targets.std() + targets.mean(), atol=1e-5)
