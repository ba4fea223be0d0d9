"""HHCART, TAO and scikit-learn's boosting on histograms."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier

from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples


def fitted(name, rows, labels, **settings):
    config = find_model(name).Config(scaling="raw", **settings)
    return fit_model(name, config, "classification", Examples(rows, labels))


@pytest.mark.parametrize("name", ["hhcart", "tao"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_one_node_finds_a_slanted_gap_that_cart_misses(name, form):
    generator = np.random.default_rng(0)
    along, labels = generator.normal(0, 5, 300), generator.integers(2, size=300)
    rows = form(
        np.column_stack([along + labels, along - labels]) + generator.normal(0, 0.1, (300, 2))
    )
    assert fitted("cart", rows, labels, max_depth=1).evaluate(rows, labels)["accuracy"] < 0.7
    assert fitted(name, rows, labels, max_depth=1).evaluate(rows, labels)["accuracy"] > 0.98


def test_no_pass_of_tao_raises_the_training_error():
    generator = np.random.default_rng(1)
    rows = generator.normal(size=(400, 5))
    labels = np.digitize(rows[:, 0] * rows[:, 1] + rows[:, 2:].sum(axis=1), [-1, 1])
    models = [fitted("cart", rows, labels, max_depth=3)]
    models += [fitted("tao", rows, labels, max_depth=3, n_passes=n) for n in (1, 2, 3, 8)]
    scores = [model.evaluate(rows, labels)["accuracy"] for model in models]
    assert scores == sorted(scores)
    assert scores[-1] > scores[0] + 0.05


def test_tao_with_balanced_classes_ranks_a_rare_one_and_keeps_its_true_share():
    generator = np.random.default_rng(2)
    rows = generator.normal(size=(3000, 4))
    labels = generator.random(3000) < 0.2 * (rows.sum(axis=1) > 1)  # never the majority
    plain, even = (
        fitted("tao", rows, labels, max_depth=1, balance_classes=flag) for flag in (False, True)
    )
    assert even.evaluate(rows, labels)["auc"] > plain.evaluate(rows, labels)["auc"] + 0.1
    assert even.predict_proba(rows)[:, 1].mean() == pytest.approx(labels.mean(), abs=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_hgbt_as_arrays_is_scikit_learns(n_classes):
    rows, labels = load_wine(return_X_y=True)
    rows, labels = np.float32(rows), labels % n_classes
    theirs = HistGradientBoostingClassifier(max_iter=5).fit(rows, labels)
    ours = fitted("hgbt", rows, labels, n_rounds=5)
    np.testing.assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-5)
