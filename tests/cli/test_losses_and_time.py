"""`tabtree fit` with a named loss, and with a time limit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.workflows import scoring

GENERATOR = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": GENERATOR.normal(size=300), "b": GENERATOR.normal(size=300)})
TABLE["claims"] = GENERATOR.poisson(np.exp(TABLE["a"] / 2)).clip(max=3)
FIT = "fit t.csv --target claims --out m --model lcn --set depth=2 --set epochs=3"


@pytest.fixture(autouse=True)
def table(in_a_scratch_folder):
    TABLE.to_csv("t.csv", index=False)


@pytest.mark.parametrize(
    ("flags", "loss", "score", "baseline"),
    [
        ("--loss poisson", "poisson", "deviance", "baseline (the mean)"),
        ("--quantile 0.8", "quantile", "share_below", "baseline (the 0.8 quantile)"),
    ],
)
def test_small_counts_are_fitted_and_scored_by_the_loss(command, flags, loss, score, baseline):
    printed = command(FIT, flags)
    assert score in printed.out
    assert baseline in printed.out
    assert "epoch" not in printed.err  # no progress bar, since this is no terminal
    assert tabtree.load("m").loss == loss


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--loss poisson --target a", "needs targets of 0 or more"),
        ("--loss mae --quantile 0.8", "'quantile' needs loss='quantile'"),
        ("--loss mae --set loss=poisson", "Give either --loss or --set"),
        ("--loss mae --task classification", "'mae' is for regression"),
        ("--time 0", "--time must be"),
    ],
)
def test_what_cannot_be_fitted_is_refused(command, flags, message):
    assert message in command(FIT, flags, code=2).err
    assert not Path("m").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "seconds"),
    [("", 500), ("--holdout 0", 1000), ("--test t.csv", 1000), ("--set n_bags=2", 1000)],
)
def test_a_fit_gets_half_the_time_only_if_its_score_needs_another(
    command, flags, seconds, monkeypatch
):
    monkeypatch.setattr(scoring, "MIN_OUT_OF_FOLD_ROWS", 100)
    command(FIT, "--loss poisson --time 1000", flags)
    assert tabtree.load("m").time_limit == seconds
