import functools
import gc
import inspect
import pickle

import jax
import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tabtree
from tabtree.errors import InputError
from tests import lab
from tests.helpers import FIXTURES, compilations

generator = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "colour": generator.choice(["red", "green", None], 240),
        "size": generator.normal(size=240),
        "noise": np.where(generator.random(240) < 0.1, np.nan, generator.normal(size=240)),
    }
)
QUANTITY = (FRAME["size"] + 2 * (FRAME["colour"] == "red")).to_numpy()
LABELS = np.where(QUANTITY > 0.5, "=big", "small")
SETTINGS = {
    "DOFEN": {
        "m": 8,
        "depth": 2,
        "hidden_size": 16,
        "n_forests": 8,
        "epochs": 30,
        "learning_rate": 0.01,
    },
    "Grove": {"n_trees": 24, "depth": 2, "hidden_size": 16, "n_forests": 2},
    "LCN": {"depth": 4, "learning_rate": 0.03},
    "ELCN": {"depth": 2, "n_members": 2, "learning_rate": 0.05},
    "SBN": {"n_trees": 3},
    "Network": {"network": lab.Net, "network_options": {"rate": 0.0}, "learning_rate": 0.03},
    "DNDF": {
        "n_trees": 2,
        "depth": 2,
        "backbone_options": {"widths": (16,)},
        "learning_rate": 0.02,
    },
}
# The networks. The blend has no epochs or embedding, and its tests are in tests/models/blend.
NAMES = [
    name
    for name in tabtree.__all__
    if name.endswith(("er", "or")) and name.startswith(tuple(SETTINGS))
]


def make(name="LCNClassifier", **settings):
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    return getattr(tabtree, name)(
        **{"epochs": 20, "random_state": 0, **SETTINGS[family], **settings}
    )


def targets_for(name):
    return LABELS if name.endswith("Classifier") else QUANTITY


@functools.cache
def fitted(name):
    return make(name).fit(FRAME, targets_for(name))


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_explains_and_comes_back_whole(name, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    model = fitted(name)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert model.score(FRAME, targets_for(name)) > 0.7
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.argmin() == 2
    assert "validation_loss" in model.history_

    assert model.embed(FRAME).shape[0] == 240

    explanation = model.explain(FRAME, row=5)
    assert explanation.prediction == pytest.approx(model.predict(FRAME)[5], abs=1e-6)
    assert explanation.importance.sum() == pytest.approx(1)
    assert str(explanation).startswith(f"Prediction: {explanation.prediction}")
    assert explanation.draw().axes

    model.save("m")
    for copy in (tabtree.load("m"), type(model).load("m"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert copy.get_params()["batch_size"] == "auto"
        np.testing.assert_array_equal(copy.predict(FRAME), model.predict(FRAME))
        np.testing.assert_array_equal(copy.feature_importances_, model.feature_importances_)
        np.testing.assert_array_equal(copy.feature_names_in_, FRAME.columns)
        pd.testing.assert_frame_equal(copy.history_, model.history_)


@pytest.mark.parametrize(
    ("name", "more"), [("LCNClassifier", {}), ("ELCNClassifier", {"n_members": 5})]
)
def test_a_callback_sees_each_record_and_can_stop_the_fit(name, more, tmp_path):
    seen = []
    model = make(name, callback=lambda record: seen.append(record) or len(seen) == 3, **more)
    assert model.fit(FRAME, LABELS).history_.to_dict("records") == seen
    assert len(seen) == 3
    model.save(tmp_path / "m")
    assert tabtree.load(tmp_path / "m").score(FRAME, LABELS) == model.score(FRAME, LABELS)


def test_each_models_own_tools():
    grove = fitted("GroveClassifier")
    smaller = grove.prune(FRAME, 0.25)
    assert (len(grove.tree_statistics(FRAME)), len(smaller.tree_statistics(FRAME))) == (
        8 * 24,
        8 * 18,
    )
    lcn = fitted("LCNClassifier")
    np.testing.assert_allclose(lcn.to_tree().predict(FRAME), lcn.predict_proba(FRAME), atol=1e-5)
    assert {f for b in fitted("SBNClassifier").branches() for f in b.features} == set(FRAME)
    leaves = fitted("DNDFClassifier").apply(FRAME)
    assert leaves.shape == (240, 2)
    assert set(leaves.ravel()) <= {0, 1, 2, 3}


def test_polars_and_object_arrays_equal_pandas():
    expected = fitted("LCNClassifier").predict_proba(FRAME)
    frame = polars.from_pandas(FRAME).cast({"colour": polars.Categorical})
    for rows, labels in ((frame, polars.Series(LABELS)), (FRAME.to_numpy().tolist(), list(LABELS))):
        np.testing.assert_array_equal(make().fit(rows, labels).predict_proba(rows), expected)


def test_columns_follow_scikit_learns_convention():
    for frame in (FRAME.iloc[:, ::-1], FRAME.assign(extra=1), FRAME.drop(columns="size")):
        with pytest.raises(ValueError, match="feature names should match"):
            fitted("LCNClassifier").predict(frame)


def test_an_identifier_has_no_importance():
    frame = FRAME.assign(code=[f"c{row}" for row in range(240)]).iloc[:, ::-1]
    with pytest.warns(UserWarning, match="'code'"):
        assert make().fit(frame, LABELS).feature_importances_[0] == 0


def test_class_weights_are_sample_weights_and_zero_drops_a_row(tmp_path):
    by_class = make(class_weight={"small": 3.0}).fit(FRAME, LABELS)
    weights = np.r_[np.where(LABELS == "small", 3, 1), 0]
    by_row = make().fit(pd.concat([FRAME, FRAME[:1]]), [*LABELS, "small"], weights)
    np.testing.assert_array_equal(by_class.predict_proba(FRAME), by_row.predict_proba(FRAME))
    by_class.save(tmp_path / "m")
    assert tabtree.load(tmp_path / "m").get_params() == by_class.get_params()


def test_a_given_validation_set_decides_the_best_epoch():
    held = FRAME[216:], LABELS[216:]
    model = make(restore_best=True, calibrate=False)
    model.fit(FRAME[:216], LABELS[:216], X_val=held[0], y_val=held[1])
    best = model.history_["validation_loss"].min()
    assert model.model_.evaluate(*held)["loss"] == pytest.approx(best)


def test_rows_are_held_out_only_if_something_is_chosen_on_them():
    plain = {"restore_best": False, "calibrate": False}
    fits = (make(validation_fraction=share, **plain).fit(FRAME, LABELS) for share in (0, 0.5))
    np.testing.assert_array_equal(*(model.predict_proba(FRAME) for model in fits))
    stopped = make("ELCNRegressor", patience=None).fit(FRAME, QUANTITY)
    assert "validation_loss" in stopped.history_
    with pytest.raises(InputError, match="both X_val and y_val"):
        make().fit(FRAME, LABELS, X_val=FRAME)


def test_a_class_of_one_row_is_trained_on():
    assert "rare" in make().fit(FRAME, ["rare", *LABELS[1:]]).classes_


def test_refits_are_independent_and_compile_and_keep_nothing(monkeypatch):
    monkeypatch.setattr("tabtree.training.compilations._kinds", set())
    model = make().fit(FRAME, LABELS[::-1])
    gc.collect()
    n_arrays = len(jax.live_arrays())
    with compilations() as compiled:
        clone(model).set_params(random_state=1, learning_rate=0.1, epochs=3).fit(FRAME, LABELS)
        model.fit(FRAME, LABELS).predict(FRAME[:7])
    gc.collect()
    assert not compiled
    assert len(jax.live_arrays()) <= n_arrays
    expected = fitted("LCNClassifier").predict_proba(FRAME)
    np.testing.assert_array_equal(model.predict_proba(FRAME), expected)


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_pipelines_searches_and_processes(n_jobs):
    rows = FRAME[["size", "noise"]]
    pipeline = make_pipeline(StandardScaler(), make())
    search = GridSearchCV(pipeline, {"lcnclassifier__learning_rate": [1e-6, 0.03]}, cv=2)
    assert search.fit(rows, LABELS).best_params_ == {"lcnclassifier__learning_rate": 0.03}
    scores = cross_val_score(pipeline, rows, LABELS, cv=2, n_jobs=n_jobs, error_score="raise")
    assert scores.mean() == pytest.approx(search.best_score_)


def test_files_of_runs_and_of_earlier_estimators_open():
    assert (
        tabtree.DOFENClassifier.load(FIXTURES / "format_1/dofen.safetensors").n_features_in_ == 13
    )
    with pytest.raises(InputError, match="does classification"):
        tabtree.DOFENRegressor.load(FIXTURES / "format_1/dofen.safetensors")
    saved = tabtree.load(FIXTURES / "format_1/estimator.safetensors")
    assert isinstance(saved, tabtree.LCNClassifier)
    assert saved.score(FRAME[saved.feature_names_in_], LABELS) > 0.75
    saved = tabtree.load(FIXTURES / "format_1/regressor.safetensors")  # it has a category
    expected = np.loadtxt(FIXTURES / "format_1/regressor.txt")
    np.testing.assert_allclose(saved.predict(FRAME[:8]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "targets", "message"),
    [
        ({"depth": 0}, LABELS, "'depth' is 0"),
        ({"depth": 10**6}, LABELS, "the limit is"),
        ({"validation_fraction": 1}, LABELS, "validation_fraction"),
        ({}, [None, np.nan, *LABELS[2:]], "missing in 2 of 240"),
        ({"class_weight": "balanced"}, [1, *LABELS[1:]], "all text or all numbers"),
        ({}, ["a"] * 240, "one class only"),
    ],
)
def test_mistakes_are_named(settings, targets, message):
    with pytest.raises(InputError, match=message):
        make(**settings).fit(FRAME, targets)


def test_parameters_are_visible_and_typos_are_refused():
    assert inspect.signature(tabtree.DOFENClassifier).parameters["m"].default == 16
    with pytest.raises(TypeError, match="Did you mean 'epochs'"):
        tabtree.SBNClassifier(epoch=3)
