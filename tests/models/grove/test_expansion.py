import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.data.encoding.layout import Layout
from tabtree.models.dofen.report import describe_trees
from tabtree.models.grove.expansion import Expansion

GENERATOR = np.random.default_rng(0)
SMALL = {"n_trees": 16, "n_forests": 2, "depth": 2, "n_bags": 2, "epochs": 25, "random_state": 0}


def learned(codes, targets):
    inputs = {"numeric": np.full((len(codes), 1), 3, "f"), "categorical": codes[:, None]}
    expansion = Expansion.of(inputs, Layout(1, (codes.max() + 1,)), 1)
    return inputs, *expansion.learn(inputs, targets[:, None], np.ones(len(codes)), GENERATOR)


def test_the_columns_are_flags_a_frequency_and_a_shrunk_mean():
    codes = np.repeat(np.arange(1, 11), np.arange(40, 0, -4))
    inputs, expansion, _ = learned(codes, targets := GENERATOR.normal(size=len(codes)))
    by_code = pd.Series(targets).groupby(codes)
    counts, sums = by_code.transform("size"), by_code.transform("sum")
    flags = codes[:, None] == np.arange(1, 9)
    expected = np.column_stack(
        [np.full(len(codes), 3), flags, np.log(counts), sums / (counts + 10)]
    )
    np.testing.assert_allclose(expansion.apply(inputs)["numeric"], expected, atol=1e-6)


def test_a_training_rows_mean_target_does_not_hold_its_own():
    codes, targets = GENERATOR.integers(500, size=2000), GENERATOR.normal(size=2000)
    inputs, expansion, for_training = learned(codes, targets)
    assert np.corrcoef(expansion.apply(inputs)["numeric"][:, -1], targets)[0, 1] > 0.4
    assert abs(np.corrcoef(for_training["numeric"][:, -1], targets)[0, 1]) < 0.08


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("x.isna()", "x is (not )?missing"),
        ("town == 'c'", "town is (not )?c"),
        ("x > 310", r"x [>≤] (2[89]|3[0-3])\d"),
    ],
)
def test_it_learns_a_missing_value_a_category_or_a_cut_and_says_so_in_the_users_terms(rule, words):
    x = np.where(GENERATOR.random(500) < 0.2, np.nan, GENERATOR.uniform(0, 1000, 500))
    frame = pd.DataFrame({"x": x, "town": GENERATOR.choice(list("abcde"), 500)})
    model = tabtree.GroveClassifier(**SMALL).fit(frame[:400], (labels := frame.eval(rule))[:400])
    assert model.score(frame[400:], labels[400:]) > 0.96
    assert pd.Series(describe_trees(model.model_, range(32))).str.count(words).any()


@pytest.mark.parametrize(
    "settings",
    [
        {"n_forests": 5},
        {"n_trees": None, "n_heads": 2},
        {"own_thresholds": False, "oblique": False, "column_choice": "random", "n_trees": None},
        {"disjoint_forests": False, "n_forests": 5, "weight_layers": 2, "dropout": 0.1},
    ],
    ids=str,
)
def test_it_fits_and_prunes_with_parts_switched_off(settings):
    frame = pd.DataFrame({"x": np.arange(40.0), "town": list("ab") * 20})
    model = tabtree.GroveRegressor(epochs=1, depth=2, n_bags=2, **settings).fit(frame, frame["x"])
    assert np.isfinite(model.prune(frame, 0.5).predict(frame)).all()
