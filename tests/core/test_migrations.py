"""What tabtree 0.1 stored opens as today's model, and predicts the same."""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import tabtree
import tests.models.grove.variants  # noqa: F401 (one file names it, and loading imports nothing)
from tabtree.core.migrations import migrate
from tabtree.models import dofen, grove
from tests.helpers import FIXTURES

# Saved by the DOFENRegressor of 0.1, with all, some or none of the settings that are now Grove's.
SAVED = FIXTURES / "format_2/dofen_estimators"
PARTS = ("own_thresholds", "disjoint_forests", "expand_columns", "gentle")


@pytest.mark.parametrize("stem", ["default", "variant", "shuffle", "gentle", "paper"])
def test_a_saved_dofen_estimator_opens_as_the_model_that_it_holds(stem, tmp_path):
    table = pd.read_csv(SAVED / "predictions.csv")
    rows, model = table[["a", "b", "kind"]], tabtree.load(SAVED / f"{stem}.safetensors")
    assert type(model) is (tabtree.DOFENRegressor if stem == "paper" else tabtree.GroveRegressor)
    np.testing.assert_allclose(model.predict(rows), table[stem], atol=1e-4)
    np.testing.assert_allclose(dofen.feature_importance(model.model_, rows).sum(axis=1), 1, 1e-5)

    model.save(tmp_path / "again")
    again = tabtree.load(tmp_path / "again")
    assert again.get_params() == model.get_params()
    np.testing.assert_array_equal(again.predict(rows), model.predict(rows))


def test_an_old_estimator_can_be_fitted_again():
    table = pd.read_csv(SAVED / "predictions.csv")
    model = clone(tabtree.load(SAVED / "paper.safetensors")).fit(table[["a"]], table["a"])
    assert model.model_.name == "dofen"


@pytest.mark.parametrize("switches", list(itertools.product((False, True), repeat=len(PARTS))))
def test_settings_that_an_old_file_lacks_keep_the_papers_defaults(switches):
    stored = {"n_forests": 4} | {part: True for part, on in zip(PARTS, switches, strict=True) if on}
    name, settings = migrate("dofen", stored)
    assert name == ("grove" if any(switches) else "dofen")
    config = (grove if any(switches) else dofen).Config(**settings)
    expected = dataclasses.asdict(dofen.Config(n_forests=4))
    assert {key: getattr(config, key) for key in expected} == expected
    assert [getattr(config, part, False) for part in PARTS] == list(switches)


def test_adams_old_defaults_become_the_optimisers_own():
    stored = {"optimiser": "adamw", "momentum": 0.9, "beta2": 0.99}
    assert migrate("lcn", stored)[1] == stored | {"momentum": None}
    assert "beta2" not in migrate("lcn", stored | {"optimiser": "sgd"})[1]
