"""Grove's thresholds, their placement, and the analyses of its trees."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import tabtree
from tabtree.core.fitting import fit_model
from tabtree.data.encoding.layout import Layout
from tabtree.data.examples import Examples
from tabtree.models import grove
from tabtree.models.grove.placement import importance_probs, place_thresholds
from tabtree.training.problem import Problem, Rows
from tabtree.training.tasks import Classification, Regression
from tests.helpers import assert_trees_equal
from tests.models.dofen.plain import forest_logits
from tests.models.grove import plain

SETTINGS = {
    "expand_columns": False,
    "gentle": False,
    "n_bags": 1,
    "patience": None,
    "n_trees": 24,
    "n_forests": 3,
    "depth": 2,
    "n_heads": 2,
    "hidden_size": 8,
    "epochs": 10,
    "batch_size": 32,
    "learning_rate": 0.03,
}
GENERATOR = np.random.default_rng(0)
FRAME = pd.DataFrame(GENERATOR.normal(size=(300, 3)), columns=list("abc"))
FRAME["kind"] = GENERATOR.choice(list("xyz"), 300)
LABELS = ((FRAME["b"] > 0.5) | (FRAME["kind"] == "y")).to_numpy()


@pytest.fixture(scope="module")
def model():
    return fit_model("grove", grove.Config(**SETTINGS), "classification", Examples(FRAME, LABELS))


def plain_weights(model, rows):
    encoded, counts = model.encoder.encode(rows), model.encoder.layout.cardinalities
    pairs = zip(encoded["numeric"], encoded["categorical"], strict=True)
    return [plain.tree_weights(model.variables, counts, *row) for row in pairs]


def test_it_learns_and_predicts_as_the_plain_statement_does(model):
    assert model.evaluate(FRAME, LABELS)["accuracy"] > 0.97
    forests = np.arange(24).reshape(3, 8)
    params = model.variables["params"]
    logits = [forest_logits(params, w, forests) for w in plain_weights(model, FRAME[:10])]
    expected = softmax(np.mean(logits, axis=1), axis=1)
    np.testing.assert_allclose(model.predict_proba(FRAME[:10]), expected, atol=1e-4)


def plain_usage(model):
    """Returns [trees, columns]: a third for each of two thresholds, and a third for the mix."""
    structure = model.variables["structure"]
    mix = model.variables["params"]["thresholds"]["mix"]
    sizes = np.abs(mix * structure["thresholds"]["mixed"]["weights"])
    return (np.eye(4)[structure["trees"]].sum(axis=1) + sizes / sizes.sum(axis=1)[:, None]) / 3


def test_a_column_that_only_the_oblique_conditions_read_is_counted(model):
    variables = copy.deepcopy(model.variables)
    variables["structure"]["trees"][:] = 0
    variables["params"]["thresholds"]["mix"][:] = [0, 0, -1, 0]
    rewired = model.with_variables(variables)
    assert set(grove.tree_statistics(rewired, FRAME)["columns"]) == {("a", "a", "c")}
    importance = grove.feature_importance(rewired, FRAME).mean()
    np.testing.assert_allclose(importance, [2 / 3, 0, 1 / 3, 0], atol=1e-6)


def test_importance_takes_the_softmax_within_each_surviving_forest(model, tmp_path):
    grove.prune(model, FRAME, 0.5).save(tmp_path / "pruned")
    pruned = tabtree.load(tmp_path / "pruned")
    kept = np.sort(np.argsort(grove.tree_statistics(model, FRAME)["deviation"].to_numpy())[12:])
    weights = np.array(plain_weights(model, FRAME[:5]))[:, kept]
    np.testing.assert_allclose(grove.tree_weights(pruned, FRAME[:5]), weights, atol=1e-3)

    expected = np.zeros((5, 4))
    for forest in (forests := set(kept // 8)):
        members = kept // 8 == forest
        shares = softmax(weights[:, members], axis=1).mean(axis=2)
        expected += shares @ plain_usage(model)[kept[members]] / len(forests)
    np.testing.assert_allclose(grove.feature_importance(pruned, FRAME[:5]), expected, atol=1e-3)


def placed(numeric, codes, count, targets, by_importance=True, weights=None, task=None):
    inputs = {"numeric": np.float32(numeric), "categorical": np.int32(codes)[:, None]}
    task = task or Regression(1)
    targets = np.float32(targets)[:, None] if task.kind == "regression" else np.int32(targets)
    problem = Problem(
        task, Layout(numeric.shape[1], (count,)), Rows(inputs, targets, weights), None, np.ones(1)
    )
    start = {"trees": np.zeros((20, 2), np.int32), "thresholds": {"slopes": np.ones((20, 2))}}
    probs = importance_probs(problem, np.arange(problem.layout.n_columns), 0)
    return place_thresholds(start, problem, probs if by_importance else None, seed=0)


def test_thresholds_start_between_rows_and_importance_moves_them_to_the_useful_column():
    numeric, codes = np.random.default_rng(2).normal(size=(400, 2)) * [3, 1], np.ones(400)
    for column, by_importance in enumerate((False, True)):
        result = placed(numeric, codes, 2, numeric[:, 1] > 0.7, by_importance)
        there = result["trees"] == column
        assert there.mean() > 0.7 if by_importance else there.all()
        centres, slopes = (result["thresholds"][name][there] for name in ("centres", "slopes"))
        rising = np.sort(np.float32(numeric[:, column]))
        assert np.isin(centres, (rising[:-1] + rising[1:]) / 2).all()
        np.testing.assert_allclose(slopes, 1 / numeric[:, column].std(), rtol=1e-4)


def test_a_rare_class_draws_more_thresholds_than_its_share_of_the_rows():
    numeric = np.arange(1000.0)[:, None]
    result = placed(numeric, np.ones(1000), 2, numeric[:, 0] >= 980, False, task=Classification(2))
    # Its rows have half of the targets' total size, so they get 1/4 + 2%/2 of the draws.
    assert 0.1 < (result["thresholds"]["centres"] > 980).mean() < 0.45


@pytest.mark.parametrize("task", [None, Classification(3)])
def test_categories_line_up_by_target_and_rare_ones_count_as_unknown(task):
    codes = np.repeat([1, 2, 3, 4, 5], [100, 100, 100, 1, 1])
    targets = np.concatenate([[0] * 100, [2] * 100, [0, 2] * 50, [0, 1]])
    result = placed(np.zeros((302, 1)), codes, 6, targets, task=task)["thresholds"]["positions"]
    assert (result[1] - result[3]) * (result[3] - result[2]) > 0
    assert result[4] == result[5] == result[0]


def test_rows_of_weight_zero_place_nothing():
    numeric, codes = np.random.default_rng(3).normal(size=(60, 2)), np.arange(60) % 3
    weights = np.arange(60) < 40
    other = np.where(weights[:, None], numeric, 9)
    result = [placed(x, codes, 3, x[:, 0], weights=1.0 * weights) for x in (numeric, other)]
    assert_trees_equal(*result)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"own_thresholds": False}, "needs n_trees=None, oblique=False"),
        ({"column_choice": "catboost"}, "own_thresholds=False"),
        ({"n_train_forests": 2}, "disjoint_forests=False"),
        ({"m": 32}, "'m' has no effect"),
    ],
)
def test_options_that_clash_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        grove.Config(**SETTINGS | changes)
