import copy
import functools

import jax
import numpy as np
import pandas as pd
import pytest

import tabtree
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
