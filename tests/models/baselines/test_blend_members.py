"""The boosted trees, the extra trees and the linear model, against plain statements of them."""

import itertools

import jax.numpy as jnp
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.tree import ExtraTreeRegressor

from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.models.baselines import linear
from tabtree.models.baselines.shared import oblivious_trees
from tests.helpers import fit_tiny, tiny_data, trained_tiny

GENERATOR = np.random.default_rng(0)


def test_each_level_takes_the_cut_of_greatest_gain_and_each_leaf_a_newton_step():
    features = GENERATOR.integers(6, size=(80, 3)).astype(np.float32)
    gradients, curvatures = GENERATOR.normal(size=(80, 2)), GENERATOR.uniform(0.5, 1, (80, 2))
    edges, depth, l2 = oblivious_trees.bin_edges(features), 3, 2.0
    columns = np.tile(np.arange(3), (1, depth, 1))
    draws = oblivious_trees.draw(GENERATOR, 1, depth, np.arange(80)[None], columns)
    draws = oblivious_trees.Draws(*(array[0] for array in draws._replace(noise=0 * draws.noise)))
    bins = oblivious_trees.as_bins(features, edges)
    arrays = map(jnp.asarray, (bins, gradients, curvatures))
    tree, leaves = oblivious_trees.grow(*arrays, draws, l2)

    def gain(nodes):
        return sum(
            np.square(gradients[nodes == n].sum(axis=0)).sum()
            / (curvatures[nodes == n].mean(axis=1).sum() + l2)
            for n in set(nodes)
        )

    nodes, questions = np.zeros(80, int), []
    for _ in range(depth):
        cuts = itertools.product(range(3), np.arange(5) + 0.5)
        column, cut = max(cuts, key=lambda c: gain(2 * nodes + (features[:, c[0]] > c[1])))
        nodes = 2 * nodes + (features[:, column] > cut)
        questions.append((column, cut))
    thresholds = oblivious_trees.as_thresholds(tree.columns, tree.cuts, edges)
    assert list(zip(tree.columns.tolist(), thresholds.tolist(), strict=True)) == questions
    np.testing.assert_array_equal(leaves, nodes)
    for leaf, value in enumerate(tree.leaves):
        step = -gradients[nodes == leaf].sum(axis=0) / (curvatures[nodes == leaf].sum(axis=0) + l2)
        np.testing.assert_allclose(value, step, atol=1e-5)


def test_boosted_trees_predict_the_softmax_of_their_leaves_sum():
    model, rows = trained_tiny("boosted_trees"), tiny_data("boosted_trees").test.inputs
    trees, expected = model.variables["trees"], []
    for row in model.encoder.encode(rows)["numeric"]:
        logits = model.variables["base"].astype(float)
        for columns, thresholds, leaves in zip(
            *map(trees.get, ("columns", "thresholds", "leaves")), strict=True
        ):
            logits += leaves[int("".join("01"[int(yes)] for yes in row[columns] > thresholds), 2)]
        expected.append(np.exp(logits) / np.exp(logits).sum())
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-5)


def test_extra_trees_predict_as_scikit_learns_trees_do(monkeypatch):
    grown, fit = [], ExtraTreeRegressor.fit
    monkeypatch.setattr(ExtraTreeRegressor, "fit", lambda *arguments: grown.append(fit(*arguments)))
    model, rows = fit_tiny("extra_trees"), tiny_data("extra_trees").test.inputs
    features = model.encoder.encode(rows)["numeric"]
    expected = np.mean([tree.predict(features) for tree in grown], axis=0)
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=0.01)  # for the prior


def test_the_linear_model_of_a_regression_is_ridge():
    rows = GENERATOR.normal(size=(100, 4))
    targets = rows @ [1, -2, 0, 0.5] + GENERATOR.normal(size=100)
    config = linear.Config(penalties=(40,), patience=None, scaling="standard")
    model = fit_model("linear", config, "regression", Examples(rows, targets))
    standardised = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    expected = Ridge(alpha=20).fit(standardised, targets).predict(standardised)
    np.testing.assert_allclose(model.predict(rows), expected, atol=0.01)
