"""`tabtree fit` without `--model`, on a table."""

from pathlib import Path

import pandas as pd
import pytest

import tabtree
from tabtree.workflows.fitting import _addressed_to_members
from tests.fixtures.fitted import table

FIT = "fit t.csv --target y --ignore smiles --ignore shop --holdout 0 --out m"


def test_a_blend_is_fitted_printed_and_explained(command):
    table(200).assign(day=pd.date_range("2024", periods=200)).to_csv("t.csv", index=False)
    flags = "--set members=linear,extra_trees --set members.extra_trees.n_trees=2 --set n_bags=2"
    printed, model = command(FIT, flags), tabtree.load("m")
    assert isinstance(model, tabtree.BlendRegressor)
    assert model.model_.config.member(1).config.n_trees == 2
    assert f"{model.members_.loc['extra_trees', 'weight']:.4f}" in printed.out
    command("explain m t.csv --rows 0")
    assert "% of the weight, predicts" in Path("explanation/index.html").read_text("utf-8")


@pytest.mark.parametrize("setting", ["epochs", "patience"])
def test_a_setting_of_grove_goes_to_the_blends_grove_and_the_other_members_stay(setting):
    members = {"boosted_trees": {}, "linear": {}, "extra_trees": {}, "grove": {}}
    addressed = {"members": members, f"members.grove.{setting}": 5, "n_bags": 2}
    assert _addressed_to_members({setting: 5, "n_bags": 2}) == addressed
