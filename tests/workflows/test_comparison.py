import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

from tabtree.core.contract import baseline_names, model_names
from tabtree.data.files.training_data import TrainingData
from tabtree.errors import InputError
from tabtree.workflows.comparison.rounds import make_folds, run_rounds
from tabtree.workflows.comparison.summary import summarise
from tabtree.workflows.comparison.trials import Trial, run_trial, suitable_models
from tests.helpers import tiny_data


def race(costs, seconds, n_folds=4):
    """Each model takes its cost, on a clock of our own. A text in its place is a failure."""
    now = [0.0]

    def attempt(name, held, limit):
        cost = costs[name][held] if isinstance(costs[name], list) else costs[name]
        if isinstance(cost, str):
            return cost
        now[0] += min(cost, limit)
        if cost > limit:
            raise TimeoutError
        return Trial({"fold": held}, cost, 0, 0)

    results = run_rounds(list(costs), n_folds, attempt, seconds, lambda: now[0])
    folds = {name: [t.scores["fold"] for t in trials] for name, trials in results.trials.items()}
    return folds, results.dropped, now[0]


def test_a_slow_or_failing_model_costs_only_itself():
    folds, dropped, spent = race({"a": 1, "slow": 99, "late": [1, "broke"], "b": 2}, 41)
    assert folds == {"a": [0, 1, 2, 3], "b": [0, 1, 2, 3]}
    assert dropped == {"slow": "out of time, after 20 s on the first fold", "late": "broke"}
    assert spent == 33


@pytest.mark.parametrize("seed", range(20))
def test_all_models_get_the_same_folds_within_the_time(seed):
    generator = np.random.default_rng(seed)
    costs = {name: generator.exponential(3, 4).tolist() for name in "abcd"}
    folds, dropped, spent = race(costs, seconds := generator.uniform(5, 60))
    assert spent <= seconds + 1e-9
    assert folds.keys() | dropped.keys() == costs.keys()
    assert len({tuple(numbers) for numbers in folds.values()}) <= 1
    assert all(folds.values())


def test_folds_are_stratified_and_every_class_always_trains():
    targets = np.array(["a"] * 50 + ["b"] * 10 + ["pair"] * 2 + ["only"], object)
    folds = [
        held for _, held in make_folds(TrainingData(None, targets, "classification", {}, {}), 5, 0)
    ]
    assert sorted(np.concatenate(folds)) == list(range(62))
    for held in folds:
        assert [(targets[held] == label).sum() for label in "ab"] == [10, 2]
        assert set(np.delete(targets, held)) == set(targets)
    with pytest.raises(InputError, match="5 folds need 10 rows"):
        make_folds(TrainingData(None, np.arange(9.0), "regression", {}, {}), 5, 0)


def test_a_trial_scores_rows_that_it_did_not_train_on():
    rows = pd.DataFrame({"x": np.random.default_rng(0).permutation(40) ** 2 / 7})
    targets = np.sin(rows["x"].to_numpy() / 30)
    trial = run_trial(
        "cart",
        TrainingData(rows, targets, "regression", {}, {}),
        np.split(np.arange(40), [10])[::-1],
        0,
    )
    plain = DecisionTreeRegressor().fit(rows[10:], targets[10:]).predict(rows[:10])
    assert trial.scores["r2"] == pytest.approx(r2_score(targets[:10], plain), abs=1e-5)


@pytest.mark.parametrize(("metric", "order"), [("r2", ["b", "a"]), ("rmse", ["a", "b"])])
def test_the_best_comes_first(metric, order):
    scores = {"a": [1, 3], "b": [4, 4]}
    trials = {
        n: [Trial({metric: s, "loss": 0}, s, 0, 0) for s in values] for n, values in scores.items()
    }
    table = summarise(trials, metric)
    assert list(table.index) == order
    assert table.loc["a", [metric, "deviation"]].tolist() == pytest.approx([2, 2**0.5])


def test_every_model_contends_for_some_data():
    contenders = set()
    for name in ("dofen", "treeg"):
        task, train, *_ = tiny_data(name)
        contenders.update(
            *suitable_models(TrainingData(train.inputs, train.targets, task, {}, {}), [])
        )
    assert {*model_names(), "elcn", "catboost", "mlp", "gin"} <= contenders
    assert contenders - {"elcn"} <= {*model_names(), *baseline_names()}
