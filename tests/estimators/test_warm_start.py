import copy
import functools

import jax
import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.core.learned_rows import digests_of
from tabtree.errors import InputError
from tests import lab
from tests.helpers import assert_trees_close

GENERATOR = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"size": GENERATOR.normal(size=160), "town": GENERATOR.choice(["Ayr", "Ely"], 160)}
)
LABELS = np.array(["low", "mid", "high"])[np.digitize(FRAME["size"], [-0.5, 0.5])]
SETTINGS = {
    "Grove": {"n_trees": 8, "n_forests": 2, "depth": 2, "hidden_size": 8, "n_bags": 2},
    "DOFEN": {"m": 2, "depth": 2, "hidden_size": 8, "n_forests": 2},
    "LCN": {"variant": "alcn", "depth": 2},
    "SBN": {"n_trees": 2, "n_bags": 1},
    "DNDF": {"n_trees": 1, "depth": 2, "backbone_options": {"widths": (8,)}},
    "Network": {"network": lab.Net},
}


@functools.cache
def _fitted(family):
    settings = {"epochs": 10, "learning_rate": 0.05, "random_state": 0, **SETTINGS[family]}
    return getattr(tabtree, f"{family}Classifier")(warm_start=True, **settings).fit(FRAME, LABELS)


def fitted(family="LCN"):
    return copy.copy(_fitted(family))


@pytest.mark.parametrize("family", SETTINGS)
def test_a_fit_continues_from_the_variables_and_keeps_the_preprocessing(family):
    before, model = fitted(family).model_, fitted(family)
    model.set_params(epochs=1, learning_rate=1e-9, random_state=1)
    after = model.fit(FRAME.assign(size=FRAME["size"] + 0.1), LABELS).model_
    assert after.encoder is before.encoder
    assert after is not before
    for old, new in zip(before.bags, after.bags, strict=True):
        assert jax.tree.structure(new.variables) == jax.tree.structure(old.variables)
        assert_trees_close(new.variables["params"], old.variables["params"], atol=1e-5)


def test_a_saved_model_is_fine_tuned_on_rows_that_lack_a_class(tmp_path):
    fitted().save(tmp_path / "m")
    model, is_kept = tabtree.load(tmp_path / "m"), LABELS != "mid"
    rows, flipped = FRAME[is_kept], np.where(LABELS[is_kept] == "low", "high", "low")
    assert model.score(rows, flipped) < 0.2
    assert model.fit(rows, flipped).score(rows, flipped) > 0.9
    assert model.classes_.tolist() == ["high", "low", "mid"]


@pytest.mark.parametrize(
    ("settings", "rows", "labels", "message"),
    [
        ({}, FRAME.assign(age=1), LABELS, "feature names should match"),
        ({}, FRAME[["size"]], LABELS, "feature names should match"),
        ({}, FRAME, ["huge", *LABELS[1:]], "without the classes 'huge'"),
        ({}, FRAME, np.eye(160, 3), "its task is 'classification', and not 'multilabel'"),
        ({"depth": 3}, FRAME, LABELS, "Keep the settings that shape the network"),
        ({"n_bags": 2}, FRAME, LABELS, "its 'n_bags' is 1, and not 2"),
        ({"scaling": "raw"}, FRAME, LABELS, "its 'scaling' is"),
    ],
)
def test_what_does_not_suit_the_fitted_model_is_refused_and_loses_nothing(
    settings, rows, labels, message
):
    model = fitted().set_params(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(rows, labels)
    assert model.model_ is fitted().model_


def test_a_model_that_does_not_descend_a_gradient_says_so():
    graphs = [tabtree.Graph([(0, 1)], [[size], [size]]) for size in FRAME["size"][:20]]
    model = tabtree.TreeGRegressor(n_rounds=1, max_walk_length=0, warm_start=True)
    model.fit(graphs, FRAME["size"][:20])
    with pytest.raises(InputError, match="'treeg' cannot continue"):
        model.fit(graphs, FRAME["size"][:20])


NOISE = pd.DataFrame(GENERATOR.normal(size=(900, 3)), columns=["a", "b", "y"])


def fit_to_noise(model, rows):
    return model.fit(NOISE.loc[rows, ["a", "b"]], NOISE.loc[rows, "y"]).model_


def test_one_model_holds_out_only_new_rows_and_without_any_keeps_its_calibration():
    model = tabtree.LCNRegressor(depth=2, epochs=1, warm_start=True, random_state=0)
    first = fit_to_noise(model, np.arange(300))
    again = fit_to_noise(model, np.arange(300)[::-1])
    np.testing.assert_array_equal(again.calibration.errors, first.calibration.errors)

    marked = NOISE["y"] + 1000 * (NOISE.index < 300)  # an old row would show in the score
    extended = model.fit(NOISE[["a", "b"]], marked).model_
    assert 40 < len(extended.calibration.errors) < 80  # a tenth of the 600 new rows
    assert model.history_["validation_rmse"].max() < 100
    assert extended.learned_rows.is_learned.shape == (1, 900)
    assert extended.learned_rows.is_learned.all()


def test_a_bags_models_keep_their_folds_under_another_seed_and_order():
    model = tabtree.LCNRegressor(depth=2, epochs=1, n_bags=3, warm_start=True, random_state=0)
    first = fit_to_noise(model, np.arange(300))
    fit_to_noise(model.set_params(random_state=1), np.arange(300, 600))
    rows = np.random.default_rng(0).permutation(900)
    held_out_by = fit_to_noise(model.set_params(random_state=2), rows).held_out_by[rows.argsort()]
    np.testing.assert_array_equal(held_out_by[:300], first.held_out_by)
    assert set(held_out_by[600:]) == {0, 1, 2}


def test_digests_pass_over_padding_and_tell_equal_rows_apart():
    rows = {"indices": np.int32([[1, 2], [2, 1], [1, 2]]), "values": np.ones((3, 2), np.float32)}
    padded = {name: np.pad(array, ((0, 0), (0, 2))) for name, array in rows.items()}
    np.testing.assert_array_equal(digests_of(padded), digests_of(rows))
    assert len(set(digests_of(rows))) == 3
