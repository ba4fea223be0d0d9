"""The wrapped libraries predict from a model file what they predict themselves."""

import re

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from sklearn import ensemble, tree

import tabtree
from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.models.baselines.shared.outputs import as_dense

GENERATOR = np.random.default_rng(0)
X = GENERATOR.normal(size=(300, 4)).astype(np.float32)
VALUES = X[:, 0] + X[:, 1] ** 2 + 0.3 * GENERATOR.normal(size=300)
VALUES = ((VALUES - VALUES[:200].mean()) / VALUES[:200].std()).astype(np.float32)
TARGETS = {"binary": VALUES > 0, "three": np.digitize(VALUES, [-0.5, 0.5]), "values": VALUES}
QUIET = {"verbose": False, "allow_writing_files": False}
LIBRARIES = {  # our settings; the library's two classes, and its own settings
    "cart": ({"max_depth": 4}, tree, "DecisionTree", {"max_depth": 4}),
    "random_forest": ({"n_trees": 7}, ensemble, "RandomForest", {"n_estimators": 7}),
    "gbdt": ({"n_rounds": 9}, ensemble, "GradientBoosting", {"n_estimators": 9}),
    "xgboost": ({"n_rounds": 9}, xgboost, "XGB", {"n_estimators": 9}),
    "lightgbm": ({"n_rounds": 9}, lightgbm, "LGBM", {"n_estimators": 9, "verbose": -1}),
    "catboost": ({"n_rounds": 9}, catboost, "CatBoost", {"iterations": 9, **QUIET}),
}
every_library = pytest.mark.parametrize("name", LIBRARIES)


def fit(name, task, train, validation=None, **settings):
    config = find_model(name).Config(**{"scaling": "raw", **LIBRARIES[name][0], **settings})
    return fit_model(name, config, task, train, validation, seed=3)


@every_library
@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_it_equals_the_library(name, kind, tmp_path):
    targets, weights = TARGETS[kind][:200], np.linspace(0.5, 2, 200)
    task = "regression" if kind == "values" else "classification"
    fit(name, task, Examples(X[:200], targets, weights)).save(tmp_path / "m")
    ours, (_, module, prefix, options) = tabtree.load(tmp_path / "m"), LIBRARIES[name]

    theirs = getattr(module, prefix + ("Regressor" if kind == "values" else "Classifier"))
    if kind == "values":  # the very numbers, since a rounding may tip a tie between splits
        targets = ours.target_encoder.encode(targets)[:, 0].astype(float)
    theirs = theirs(random_state=3, **options).fit(X[:200], targets, sample_weight=weights)
    method = "predict" if kind == "values" else "predict_proba"
    predicted, expected = (getattr(model, method)(X[200:]) for model in (ours, theirs))
    np.testing.assert_allclose(predicted, expected, atol=1e-5)


@every_library
def test_categories_missing_values_and_unseen_values(name):
    colours = np.random.default_rng(1).choice(["red", "green", "blue", "grey"], 300)
    frame, labels = (
        pd.DataFrame({"x": X[:, 0], "colour": colours}),
        np.isin(colours, ["red", "grey"]),
    )
    model = fit(name, "classification", Examples(frame, labels))
    assert (model.predict(frame) == labels).mean() > 0.95
    strange = pd.DataFrame({"x": [np.nan, 0], "colour": ["pink", None]})
    np.testing.assert_allclose(model.predict_proba(strange).sum(axis=1), 1, rtol=1e-5)


@every_library
def test_sparse_rows_with_several_labels_learn_each_from_its_known_rows(name):
    rows = scipy.sparse.csr_array((X > 0).astype(float))
    labels = pd.DataFrame({"a": X[:, 0] > 0, "b": X[:, 2] < 0}, dtype=float)
    labels.loc[::3, "b"] = np.nan
    model = fit(name, "multilabel", Examples(rows, labels))
    np.testing.assert_array_equal(model.predict(rows), np.column_stack([X[:, 0] > 0, X[:, 2] < 0]))
    with pytest.raises(InputError, match="Label 1 does not take both"):
        fit(name, "multilabel", Examples(rows, labels.assign(b=0.0)))


@pytest.mark.parametrize("name", ["gbdt", "xgboost", "lightgbm", "catboost"])
def test_validation_rows_that_contradict_training_stop_it_early(name):
    train, contrary = Examples(X, VALUES), Examples(X, -VALUES)
    stopping, first = ({"restore_best": True}, 8) if name == "gbdt" else ({"patience": 3}, 1)
    stopped = fit(name, "regression", train, contrary, n_rounds=40, learning_rate=0.2, **stopping)
    short = fit(name, "regression", train, n_rounds=first, learning_rate=0.2)
    np.testing.assert_allclose(stopped.predict(X), short.predict(X), atol=1e-5)
    with pytest.raises(InputError, match="needs validation rows"):
        fit(name, "regression", train, **stopping)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("cart", {"patience": 1}), ("gbdt", {"patience": 1}), ("xgboost", {"monitor": "auc"})],
)
def test_a_setting_that_would_do_nothing_is_refused(name, settings):
    with pytest.raises(ValueError, match="patience"):
        find_model(name).Config(**settings)


@pytest.mark.parametrize(
    ("settings", "n_leaves"),
    [
        ({}, range(31, 32)),
        ({"max_depth": 3}, range(8, 9)),
        ({"max_depth": 40}, range(100, 201)),
        ({"max_leaves": 50}, range(50, 51)),
        ({"max_leaves": 12, "max_depth": 10}, range(12, 13)),
    ],
)
def test_lightgbm_grows_trees_as_large_as_its_settings_allow(settings, n_leaves):
    rows = np.random.default_rng(0).normal(size=(4000, 2))
    model = fit("lightgbm", "regression", Examples(rows, rows.sum(axis=1)), n_rounds=1, **settings)
    (count,) = re.findall(rb"num_leaves=(\d+)", model.variables["0"]["booster"].tobytes())
    assert int(count) in n_leaves


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost"])
def test_the_settings_for_a_refit_give_the_booster_that_early_stopping_kept(name):
    train, validation = Examples(X[:60], VALUES[:60]), Examples(X[60:], np.sign(X[60:, 0]) / 2)
    stopped = fit(name, "regression", train, validation, n_rounds=300, patience=3)
    config = find_model(name).config_for_refit(stopped.config, stopped.variables)
    assert config.patience is None
    assert config.n_rounds < 300
    refitted = fit_model(name, config, "regression", train, seed=3)
    np.testing.assert_allclose(refitted.predict(X), stopped.predict(X), atol=1e-5)


def test_sparse_rows_that_are_too_many_to_make_dense_are_refused():
    with pytest.raises(InputError, match="Use lightgbm"):
        as_dense(scipy.sparse.csr_array((50_000, 50_000)))
