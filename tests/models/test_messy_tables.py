"""Tables as users have them, through every model that takes tables."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tabtree
from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tests.helpers import TABLE_MODELS, slow_cases, tiny_config

# DOFEN is the slowest to compile, and takes its columns as Grove does.
QUICK_MODELS = [name for name in TABLE_MODELS if name != "dofen"]
pytestmark = pytest.mark.parametrize("name", QUICK_MODELS + slow_cases("dofen"))
N = 129  # one more than a whole number of batches
COLOURS = np.random.default_rng(0).choice(["red", "green", "blue"], N)
LABELS = np.where(COLOURS == "red", "=yes", "no")


def fit(name, inputs, targets=LABELS, task="classification", weights=None, **settings):
    train = Examples(inputs, targets, weights)
    return fit_model(name, tiny_config(name, **settings).model, task, train, train)


def test_a_messy_table_fits_saves_and_predicts(name, tmp_path):
    noise = np.random.default_rng(1).normal(size=N)
    frame = pd.DataFrame(
        {
            "colour": COLOURS,
            "incomplete": pd.array([None, *range(N - 1)], "Int64"),
            "constant": 1.0,
            "empty": np.nan,
            "when": pd.date_range("2020", periods=N, freq="s"),
            "flag": noise > 0,
            "outlier": [1e30, *noise[1:]],
        }
    )
    # Of the tiny DOFEN's four forests, too few would hold a tree that tests the colour.
    fit(name, frame, **({"n_forests": 32} if name == "dofen" else {})).save(tmp_path / "m")
    model = tabtree.load(tmp_path / "m")
    assert np.mean(model.predict(frame) == LABELS) > 0.9
    later = frame.head(3).assign(colour=["new", None, "?"], flag=None, target=0).iloc[:, ::-1]
    assert np.isfinite(model.predict_proba(later)).all()


def test_one_categorical_column_is_enough(name):
    frame = pd.DataFrame({"colour": COLOURS})
    np.testing.assert_array_equal(fit(name, frame).predict(frame), LABELS)


def test_sparse_rows_fit_and_equal_dense_ones(name, tmp_path):
    dense = pd.get_dummies(COLOURS).to_numpy(float)
    fit(name, scipy.sparse.coo_matrix(dense)).save(tmp_path / "m")
    model = tabtree.load(tmp_path / "m")
    np.testing.assert_array_equal(model.predict(scipy.sparse.csc_array(dense)), LABELS)
    np.testing.assert_array_equal(model.predict(dense), LABELS)


def test_weights_decide_between_conflicting_rows(name):
    frame = pd.DataFrame({"colour": COLOURS})
    labels = np.arange(N) % 3 == 0  # a minority in every colour
    assert fit(name, frame, labels, weights=np.where(labels, 20, 1)).predict(frame).all()


def test_three_rows_and_a_class_of_one(name):
    model = fit(name, np.array([[0.0], [1.0], [1.1]]), [-1, 1, 1])
    assert model.classes_.tolist() == [-1, 1]
    assert np.isfinite(model.predict_proba(np.array([[0.5]]))).all()


def test_huge_and_constant_regression_targets(name):
    frame, huge = pd.DataFrame({"colour": COLOURS}), 1e15 + 1e12 * (COLOURS == "red")
    if "regression" not in find_model(name).Config.tasks:
        with pytest.raises(InputError, match="not regression"):
            fit(name, frame, huge, "regression")
        return
    model = fit(name, frame, huge, "regression")
    scores = model.evaluate(frame, huge)
    assert scores["r2"] > 0.9
    rmse = np.sqrt(np.mean((model.predict(frame) - huge) ** 2))
    assert scores["rmse"] == pytest.approx(rmse, rel=1e-2, abs=1e5)  # float32 resolves 1e-7 × 1e12
    assert (fit(name, frame, np.full(N, 7.0), "regression").predict(frame) == 7).all()


@pytest.mark.parametrize(
    ("targets", "weights", "message"),
    [(LABELS[1:], None, "129 rows but 128"), (LABELS, -np.ones(N), "not negative")],
)
def test_mismatched_targets_and_bad_weights(name, targets, weights, message):
    with pytest.raises(InputError, match=message):
        fit(name, np.ones((N, 1)), targets, weights=weights)
