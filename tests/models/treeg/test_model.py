import itertools

import networkx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import tabtree
from tabtree import Graph
from tabtree.core.fitting import fit_model
from tabtree.data.catalogue import load_dataset
from tabtree.data.examples import Examples
from tabtree.data.graphs.sets import Vertices
from tabtree.errors import InputError
from tabtree.models import treeg
from tabtree.models.treeg.fit import trees_of
from tabtree.models.treeg.growth import grow_tree
from tabtree.models.treeg.table.features import FeatureBlocker
from tabtree.models.treeg.walks import WALK_TYPES
from tabtree.training.tracking import Tracker
from tests.helpers import fit_tiny, tiny_data, trained_tiny
from tests.models.treeg import plain

GENERATOR = np.random.default_rng(0)
GRAPHS, NOISE = plain.random_graphs(1, 80, directed=True), GENERATOR.normal(size=80)
(ONE_GRAPH,) = plain.random_graphs(2, 1, directed=True, sizes=(100, 101))
SEEN = Vertices.of(ONE_GRAPH, np.arange(80))


def fit(
    inputs, targets, task="regression", weights=None, validation=None, tracker=None, **settings
):
    config = treeg.Config(**{"n_rounds": 3, "min_leaf_size": 3, "learning_rate": 0.5, **settings})
    return fit_model(
        "treeg", config, task, Examples(inputs, targets, weights), validation, 0, tracker
    )


@pytest.fixture(scope="module", params=["graphs", "vertices"])
def fitted(request):
    """Returns a model of noise, whose trees use every kind of split, with its tracker and rows."""
    tracker = Tracker()
    if request.param == "graphs":
        return fit(GRAPHS, NOISE, tracker=tracker), tracker, GRAPHS, [(g, None) for g in GRAPHS]
    return fit(SEEN, NOISE, tracker=tracker), tracker, SEEN, [(ONE_GRAPH, i) for i in range(80)]


def test_training_rows_reach_the_leaves_they_were_fitted_to(fitted):
    model, tracker, inputs, rows = fitted
    assert model.evaluate(inputs, NOISE)["loss"] == pytest.approx(
        tracker.history[-1]["train_loss"], 1e-6
    )
    targets, scores = (NOISE - NOISE.mean()) / NOISE.std(), np.zeros(80)
    for splits, values in trees_of(model.variables):
        leaves = np.array([plain.descend(graph, splits, vertex)[0] for graph, vertex in rows])
        for leaf in np.unique(leaves):
            residuals = (targets - scores)[leaves == leaf]
            assert len(residuals) >= 3
            assert values[leaf, 0] == pytest.approx(
                0.5 * residuals.sum() / (len(residuals) + 1), abs=1e-5
            )
        scores += values[leaves, 0]
    np.testing.assert_allclose(
        model.predict(inputs), scores * NOISE.std() + NOISE.mean(), atol=1e-5
    )


def test_recorded_gains_are_real_and_subsets_come_from_near_ancestors(fitted):
    model, _, _, rows = fitted
    splits, _ = next(trees_of(model.variables))
    targets = (NOISE - NOISE.mean()) / NOISE.std()
    ends = [plain.descend(graph, splits, vertex) for graph, vertex in rows]
    visits = [[split.node for split, _ in path] + [leaf] for leaf, path in ends]

    def score(node):
        inside = [node in visited for visited in visits]
        return targets[inside].sum() ** 2 / (sum(inside) + 1)

    expected = [
        score(2 * s + 1) + score(2 * s + 2) - score(node) for s, node in enumerate(splits.node)
    ]
    np.testing.assert_allclose(splits.gain, expected, rtol=1e-3)
    assert splits.subset.any()
    for _, path in ends:
        for depth, (split, _) in enumerate(path):
            near = [above.node for above, _ in path[max(depth - 2, 0) : depth]]
            assert split.subset == 0 or splits.node[(split.subset - 1) // 2] in near


@pytest.mark.parametrize("seed", range(3))
def test_renumbering_changes_nothing(fitted, seed):
    model, generator = fitted[0], np.random.default_rng(seed)
    graphs = plain.random_graphs(10 + seed, 8, directed=True, sizes=(25, 30))  # new and larger
    orders = [generator.permutation(graph.n_vertices) for graph in graphs]
    others = list(map(plain.renumbered, graphs, orders))
    if model.encoder.per_vertex:
        np.testing.assert_array_equal(model.predict(others[0]), model.predict(graphs[0])[orders[0]])
    else:
        np.testing.assert_array_equal(model.predict(others[::-1]), model.predict(graphs)[::-1])


def test_explanations_follow_their_definitions(fitted, tmp_path):
    model, _, _, rows = fitted
    for graph, vertex in rows[:6]:
        explanation = treeg.explain(model, graph, vertex)
        edges = set(map(tuple, graph.edges.tolist()))
        importance, uses = 0, dict.fromkeys(edges, 0)
        for splits, values in trees_of(model.variables):
            leaf, path = plain.descend(graph, splits, vertex)
            importance += abs(values[leaf, 0]) * 2.0 ** -rankdata(-sum(1 * s for _, s in path))
            for split, subset in path:
                all_walks = [(v,) for v in range(graph.n_vertices)]
                for _ in range(split.walk_length):
                    all_walks = [
                        (*walk, b) for walk in all_walks for a, b in edges if a == walk[-1]
                    ]
                used = set()
                for walk in all_walks:
                    start, end = (walk[-1], walk[0]) if split.reverse else (walk[0], walk[-1])
                    counts = (
                        subset[start],
                        subset[start] and start == end,
                        subset[end],
                        subset[start] and subset[end],
                    )
                    if counts[split.walk_type] and vertex in (None, end):
                        used |= set(itertools.pairwise(walk))
                uses = {edge: count + (edge in used) for edge, count in uses.items()}
        np.testing.assert_allclose(
            explanation.vertex_importance, importance / importance.sum(), atol=1e-6
        )
        assert (
            dict(
                zip(
                    map(tuple, explanation.edges.tolist()), explanation.edge_importance, strict=True
                )
            )
            == uses
        )
    explanation.draw(max_vertices=20).savefig(tmp_path / "graph.png")
    assert (tmp_path / "graph.png").stat().st_size > 5000


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("inputs", [GRAPHS, SEEN], ids=["graphs", "vertices"])
def test_class_leaves_are_weighted_newton_steps(inputs, n_classes):
    classes, weights = np.arange(80) % n_classes, np.linspace(0.5, 1.5, 80)
    model = fit(inputs, classes, "classification", weights, n_rounds=1)
    rows = [(g, None) for g in GRAPHS] if inputs is GRAPHS else [(ONE_GRAPH, i) for i in range(80)]
    outputs = [1] if n_classes == 2 else [0, 1, 2]
    for output, (splits, values) in zip(outputs, trees_of(model.variables), strict=True):
        leaves = np.array([plain.descend(graph, splits, vertex)[0] for graph, vertex in rows])
        prior = np.average(classes == output, weights=weights)
        in_leaf, hits = weights[leaves == leaves[0]], classes[leaves == leaves[0]] == output
        expected = 0.5 * (in_leaf @ (hits - prior)) / (in_leaf.sum() * prior * (1 - prior) + 1)
        assert values[leaves[0], output] == pytest.approx(expected, rel=1e-4)


def test_limits_and_sampling_hold_and_compile_nothing_new(fitted, monkeypatch):
    _, _, inputs, _ = fitted
    monkeypatch.setattr("tabtree.training.compilations._kinds", set())
    fit(inputs, NOISE)
    compiled = grow_tree._cache_size()
    splits = fit(inputs, NOISE, max_depth=3).variables["splits"]
    assert ((splits["node"] >= 0).sum(axis=1) <= 7).all()
    assert (fit(inputs, NOISE, min_gain=1e3).variables["splits"]["node"] == -1).all()
    sampled = fit(inputs, NOISE, walk_type_share=0.1).variables["splits"]
    assert not np.array_equal(sampled["walk_type"], fitted[0].variables["splits"]["walk_type"])
    assert grow_tree._cache_size() == compiled


def test_each_tree_keeps_to_its_drawn_features():
    tracker = Tracker()
    model = fit(SEEN, NOISE, feature_share=0.3, n_rounds=6, tracker=tracker)
    used = [set(splits.feature[splits.node >= 0]) for splits, _ in trees_of(model.variables)]
    assert all(len(features) == 1 for features in used)
    assert len(set.union(*used)) > 1
    drops = -80 * np.diff([1] + [record["train_loss"] for record in tracker.history])
    assert (
        drops > 0.7 * model.variables["splits"]["gain"].sum(axis=1)
    ).all()  # the gains were real


def test_early_stopping_keeps_the_best_round(tmp_path):
    tracker, held_out = Tracker(), Examples(SEEN, -NOISE)
    fit(SEEN, NOISE, validation=held_out, tracker=tracker, n_rounds=20, patience=2).save(
        tmp_path / "m"
    )
    model = tabtree.load(tmp_path / "m")
    assert (len(tracker.history), len(model.variables["values"])) == (3, 1)
    assert model.evaluate(SEEN, -NOISE)["loss"] == pytest.approx(
        tracker.history[0]["validation_loss"]
    )


@pytest.mark.parametrize("kind", ["graphs", "the same graph", "another graph"])
def test_validation_rows_are_routed_as_in_a_prediction_and_their_targets_unused(kind):
    inputs, rows = GRAPHS[:70], GRAPHS[70:]
    if kind == "the same graph":
        inputs, rows = SEEN[:70], SEEN[70:]
    elif kind == "another graph":
        (other,) = plain.random_graphs(3, 1, directed=True, sizes=(10, 11))
        inputs, rows = SEEN[:70], Vertices.of(other)
    tracker = Tracker()
    model = fit(inputs, NOISE[:70], validation=Examples(rows, NOISE[:10]), tracker=tracker)
    assert model.evaluate(rows, NOISE[:10])["loss"] == pytest.approx(
        tracker.history[-1]["validation_loss"], 1e-5
    )
    other = fit(inputs, NOISE[:70], validation=Examples(rows, NOISE[70:]))
    np.testing.assert_array_equal(model.variables["values"], other.variables["values"])


def test_a_refit_grows_the_kept_rounds_on_all_rows_with_the_same_program(monkeypatch):
    config = treeg.Config(n_rounds=9, patience=2, min_leaf_size=3, learning_rate=0.5)
    monkeypatch.setattr("tabtree.training.compilations._kinds", set())
    fit(SEEN, NOISE)
    compiled, tracker = grow_tree._cache_size(), Tracker()
    rows = "regression", Examples(SEEN, NOISE), None, 0, tracker
    model = fit_model("treeg", config, *rows, validation_fraction=0.25, refit=True)
    n_kept = 1 + np.argmin([record["validation_loss"] for record in tracker.history])
    expected = fit(SEEN, NOISE, n_rounds=int(n_kept))
    np.testing.assert_array_equal(model.variables["values"], expected.variables["values"])
    assert grow_tree._cache_size() == compiled


@pytest.mark.slow
@pytest.mark.parametrize("feature_share", [1.0, 0.6])
def test_skipping_absent_features_and_empty_subsets_loses_no_gain(feature_share, monkeypatch):
    graphs, generator = plain.random_graphs(1, 80, False, 20), np.random.default_rng(0)
    for graph in graphs:
        graph.features[:, generator.random(20) > np.linspace(0.02, 0.3, 20)] = 0
    settings = {"max_leaves": 8, "max_walk_length": 1, "feature_share": feature_share}
    actual = fit(graphs, NOISE, n_rounds=2, **settings).variables["splits"]
    blocks_of = FeatureBlocker.blocks_of
    monkeypatch.setattr(
        FeatureBlocker,
        "blocks_of",
        lambda *arguments: blocks_of(*arguments)._replace(is_present=None),
    )
    expected = fit(graphs, NOISE, n_rounds=2, **settings).variables["splits"]
    assert expected["subset"].any()
    np.testing.assert_allclose(actual["gain"], expected["gain"], rtol=1e-4)


def separates(first, second, **settings):
    model = fit(
        [first, second], [0, 1], "classification", min_leaf_size=1, single_tree=True, **settings
    )
    return model.predict_proba([first, second]).tolist() == [[1, 0], [0, 1]]


def test_lemma_4_3_subsets_add_power():
    # Two isomorphic graphs on the corners (±1, ±1). Each coordinate alone lies on them in the same
    # way; only the two together differ. A third graph gives the greedy root a reason to split.
    corners = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    graphs = [Graph([(0, 3)], corners), Graph([(1, 2)], corners), Graph([(0, 3)], -np.abs(corners))]
    predictions = {
        distance: fit(
            graphs, [0, 1, 9], single_tree=True, min_leaf_size=1, max_ancestor_distance=distance
        ).predict(graphs)
        for distance in (0, 2)
    }
    np.testing.assert_allclose(predictions[0], [0.5, 0.5, 9], atol=1e-5)
    np.testing.assert_allclose(predictions[2], [0, 1, 9], atol=1e-5)


def test_lemma_4_4_cycles_go_beyond_weisfeiler_leman():
    # Both are 4-regular on 8 vertices, so colour refinement cannot tell them apart.
    triangles, bipartite = networkx.circulant_graph(8, [1, 2]), networkx.circulant_graph(8, [1, 3])
    assert not separates(triangles, bipartite, max_walk_length=3, walk_types=("source",))
    assert separates(triangles, bipartite, max_walk_length=3, walk_types=("cycle",), n_bins=None)


@pytest.mark.slow
def test_each_walk_type_wins_its_own_task():
    for task in WALK_TYPES:
        dataset, errors = load_dataset(f"synthetic/{task}_walks"), {}
        train, held_out = (
            Examples(dataset.inputs[s], dataset.targets[s]) for s in (slice(700), slice(700, None))
        )
        for walk_type in WALK_TYPES:
            model = fit(
                *train[:2], "classification", walk_types=(walk_type,), n_rounds=20, max_leaves=8
            )
            errors[walk_type] = 1 - model.evaluate(*held_out[:2])["accuracy"]
        assert errors.pop(task) < min(errors.values()), (task, errors)


def test_importance_lands_on_the_red_isolated_vertex():
    model, (*_, test) = (
        fit_tiny("treeg", n_rounds=50, learning_rate=0.1, walk_type_share=0.25),
        tiny_data("treeg"),
    )
    for row in np.flatnonzero(test.targets)[:8]:
        graph = test.inputs[row]
        importance = treeg.explain(model, graph).vertex_importance
        (top,) = np.flatnonzero(importance == importance.max())
        assert graph.features[top, 0] == 1
        assert top not in graph.edges


def test_rules_and_feature_importance_use_the_features_names():
    model = trained_tiny("treeg")
    lines = treeg.rules(model).splitlines()
    assert lines[0].startswith("if sum of red > 1.5:")
    assert "to logit(1)" in lines[-1]
    importance = treeg.feature_importance(model)
    assert list(importance.index) == ["red", "(one)"]
    assert importance.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("task", "single_tree", "leaf"),
    [
        ("multioutput", False, "add 5 to b"),
        ("multioutput", True, "predict 40 for b"),
        ("multilabel", True, "P(b) = 1.000"),
    ],
)
def test_with_several_targets_a_trees_rules_are_about_its_own(task, single_tree, leaf):
    graphs = [Graph([], n_vertices=1), Graph([], n_vertices=3)]
    targets = pd.DataFrame({"a": [1, 0], "b": [0, 1 if task == "multilabel" else 40]})
    settings = {"min_leaf_size": 1, "max_walk_length": 0, "max_leaves": 2, "n_rounds": 1}
    model = fit(graphs, targets, task, single_tree=single_tree, **settings)
    assert treeg.rules(model, tree=1).splitlines()[1] == f"  {leaf}"


def test_bare_graphs_are_valid():
    graphs = [Graph([], n_vertices=1), Graph([], n_vertices=3), Graph([(0, 0)])]
    model = fit(graphs, ["a", "b", "c"], "classification", min_leaf_size=1, single_tree=True)
    assert model.predict(graphs).tolist() == ["a", "b", "c"]
    assert treeg.explain(model, graphs[1]).vertex_importance == pytest.approx([1 / 3] * 3)


def test_tables_and_graphs_are_not_confused():
    with pytest.raises(InputError, match=r"Expected a tabtree\.Graph"):
        fit(np.ones((80, 2)), NOISE)
    with pytest.raises(InputError, match="takes tables"):
        fit_model("lcn", trained_tiny("lcn").config, "regression", Examples(GRAPHS, NOISE))
