import networkx
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import tabtree
from tabtree.errors import InputError

SMALL = {"n_rounds": 8, "learning_rate": 0.5, "max_leaves": 3, "max_walk_length": 1}
SMALL |= {"max_ancestor_distance": 0, "walk_types": ("source",), "random_state": 0}
GRAPHS = [make(n) for n in range(4, 16) for make in (networkx.path_graph, networkx.star_graph)]
SHAPES = np.tile(["path", "star"], 12)


def test_whole_graphs(tmp_path):
    model = tabtree.TreeGClassifier(**SMALL).fit(GRAPHS, SHAPES)
    model.save(tmp_path / "m")
    loaded = tabtree.load(tmp_path / "m")
    larger = [tabtree.Graph([(i, i + 1) for i in range(40)]), networkx.star_graph(40)]
    assert loaded.predict(larger).tolist() == ["path", "star"]
    assert loaded.rules().startswith("if ")
    assert len(loaded.explain(larger, 1).importance) == 41
    assert cross_val_score(model, GRAPHS, SHAPES, cv=2).min() > 0.7
    sizes = [len(graph) for graph in GRAPHS]
    assert tabtree.TreeGRegressor(**SMALL).fit(GRAPHS, sizes).score(GRAPHS, sizes) > 0.8
    with pytest.raises(InputError, match="predicts whole graphs"):
        tabtree.TreeGVertexClassifier.load(tmp_path / "m")


def test_vertices(tmp_path):
    generator = np.random.default_rng(0)
    edges = np.column_stack([generator.permutation(80), np.arange(80)])
    features = generator.normal(size=(80, 2))
    graph, upstream = tabtree.Graph(edges, features, directed=True), features[edges[:, 0], 1]
    train, test = np.split(generator.permutation(80), [60])

    model = tabtree.TreeGVertexClassifier(**SMALL).fit(graph, upstream[train] > 0, vertices=train)
    model.save(tmp_path / "m")
    loaded = tabtree.load(tmp_path / "m")
    assert np.mean(loaded.predict(graph)[test] == (upstream[test] > 0)) >= 0.9
    assert loaded.feature_importances_.argmax() == 1
    assert loaded.explain(graph, 3).prediction == loaded.predict(graph, [3])[0]

    regressor = tabtree.TreeGVertexRegressor(**SMALL)
    regressor.fit(graph, upstream[train], vertices=train, vertices_val=test, y_val=upstream[test])
    score = regressor.score(graph, upstream[test], vertices=test)
    assert score == pytest.approx(regressor.history_["validation_r2"].max(), abs=1e-4)
    assert score > 0.7
