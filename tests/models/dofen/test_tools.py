import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import tabtree
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.models import dofen
from tests.helpers import assert_trees_equal, fit_tiny, tiny_config
from tests.models.dofen import plain

GENERATOR = np.random.default_rng(0)
FRAME = pd.DataFrame(GENERATOR.normal(size=(300, 4)), columns=list("abcd"))
FRAME.insert(0, "kind", GENERATOR.choice(["x", "y"], 300))
LABELS = (FRAME["c"] > 0).to_numpy()


def fit(**settings):
    config = tiny_config("dofen", **{"m": 4, "n_forests": 12, **settings}).model
    return fit_model("dofen", config, "classification", Examples(FRAME, LABELS))


@pytest.fixture(scope="module")
def model():
    return fit(n_heads=2)


def test_importance_is_the_weighted_share_of_conditions(model):
    importance = dofen.feature_importance(model, FRAME)
    assert list(importance) == [*"abcd", "kind"]
    shares = softmax(dofen.tree_weights(model, FRAME), axis=1).mean(axis=2)
    expected = np.zeros(importance.shape)
    for tree, conditions in enumerate(model.variables["structure"]["trees"]):
        for condition in conditions:
            expected[:, condition // 12] += shares[:, tree] / 3
    np.testing.assert_allclose(importance, expected, atol=1e-6)
    assert importance.mean().idxmax() == "c"


def test_tree_statistics_describe_the_weights(model):
    weights, table = dofen.tree_weights(model, FRAME), dofen.tree_statistics(model, FRAME, LABELS)
    np.testing.assert_allclose(table["deviation"], weights.std(axis=0).mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(table["mean[True]"], weights[LABELS].mean(axis=(0, 2)), atol=1e-5)
    assert "c" in table["columns"][(table["mean[True]"] - table["mean[False]"]).abs().idxmax()]


@pytest.mark.parametrize("ratio", [0.25, 0.9])
def test_pruning_removes_the_steadiest_trees_for_good(model, ratio, tmp_path):
    dofen.prune(model, FRAME, ratio).save(tmp_path / "pruned")
    pruned = tabtree.load(tmp_path / "pruned")
    assert len(pruned.variables["params"]["ensemble"]["embeddings"]) == round(20 * (1 - ratio))
    sizes = [sum(map(np.size, jax.tree.leaves(each.variables))) for each in (pruned, model)]
    assert sizes[0] < sizes[1]

    weights = dofen.tree_weights(model, FRAME)
    removed = np.argsort(weights.std(axis=0).mean(axis=1))[: round(20 * ratio)]
    left = [np.setdiff1d(forest, removed) for forest in model.variables["structure"]["forests"]]
    left = [forest for forest in left if len(forest)]
    logits = [plain.forest_logits(model.variables["params"], w, left) for w in weights[:10]]
    expected = softmax(np.mean(logits, axis=1), axis=1)
    np.testing.assert_allclose(pruned.predict_proba(FRAME[:10]), expected, atol=1e-4)
    again = dofen.prune(pruned, FRAME, 0.5)
    assert np.isfinite(again.predict_proba(FRAME)).all()


def test_pruning_nothing_changes_no_weight_and_everything_is_refused(model):
    assert_trees_equal(dofen.prune(model, FRAME, 0).variables["params"], model.variables["params"])
    with pytest.raises(InputError, match="below 1"):
        dofen.prune(model, FRAME, 1)


def test_catboost_gives_every_tree_the_column_that_matters():
    pytest.importorskip("catboost")
    model = fit(column_choice="catboost", n_heads=2)
    assert (
        np.mean(["c" in columns for columns in dofen.tree_statistics(model, FRAME)["columns"]])
        > 0.9
    )
    assert model.evaluate(FRAME, LABELS)["accuracy"] > 0.9


def test_an_oversized_model_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="the limit is"):
        fit_tiny("dofen", m=10**7)
