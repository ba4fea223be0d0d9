"""The blend through its estimators: members, weights, folds, the file, time and ONNX."""

import functools
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import tabtree
from tabtree.errors import InputError
from tabtree.models import blend
from tabtree.models.baselines import extra_trees
from tabtree.models.blend.weights import choose_weights
from tabtree.training.problem import Rows
from tabtree.training.tasks import Regression

N = 400
GENERATOR = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": GENERATOR.normal(size=N),
        "age": np.where(GENERATOR.random(N) < 0.1, np.nan, GENERATOR.normal(size=N)),
        "shop": GENERATOR.choice([f"shop {n}" for n in range(12)], N),
    }
)
PRICES = (
    6 * TABLE["size"]
    + 3 * (TABLE["size"] * TABLE["age"] > 0)
    + 2 * (TABLE["shop"] == "shop 3")
    + GENERATOR.normal(size=N) / 2
).to_numpy()
MEMBERS = [
    ("boosted_trees", {"n_rounds": 3, "depth": 3}),
    "linear",
    ("extra_trees", {"n_trees": 4}),
]


def regressor(members=MEMBERS, **parameters):
    return tabtree.BlendRegressor(members=members, n_bags=2, random_state=0, **parameters)


@functools.cache
def fitted():
    return regressor().fit(TABLE, PRICES)


def test_the_prediction_is_the_weighted_mean_of_the_members_bags():
    model = fitted()
    weights, members = model.members_["weight"], blend.member_models(model.model_)
    assert weights.sum() == pytest.approx(1)
    assert set(members) == set(weights.index[weights > 0])
    assert len(members) > 1
    expected = sum(
        weights[name] * np.mean([fold.predict(TABLE) for fold in folds], axis=0)
        for name, folds in members.items()
    )
    np.testing.assert_allclose(model.predict(TABLE), expected, atol=1e-4)


def test_each_member_is_scored_on_the_rows_that_it_held_out():
    model = fitted()
    for name, folds in blend.member_models(model.model_).items():
        by_fold = np.stack([fold.predict(TABLE) for fold in folds])
        out_of_fold = by_fold[model.model_.held_out_by, np.arange(N)]
        rmse = np.sqrt(np.mean((out_of_fold - PRICES) ** 2))
        assert model.members_.loc[name, "rmse"] == pytest.approx(rmse, rel=1e-4)
    assert model.history_["validation_rmse"].iloc[-1] < model.members_["rmse"].min() * 1.02


def test_it_saves_loads_explains_itself_and_gives_intervals(tmp_path):
    fitted().save(tmp_path / "model")
    loaded = tabtree.load(tmp_path / "model")
    assert isinstance(loaded, tabtree.BlendRegressor)
    pd.testing.assert_frame_equal(loaded.members_, fitted().members_)
    np.testing.assert_array_equal(loaded.predict(TABLE), fitted().predict(TABLE))
    assert f"{loaded.members_.index[0]}, with" in loaded.explain(TABLE).text
    low, high = loaded.predict_interval(TABLE).T
    assert np.mean((low <= PRICES) & (high >= PRICES)) > 0.85


def test_it_exports_to_onnx():
    runtime = pytest.importorskip("onnxruntime")
    from tabtree.export.graph import to_onnx

    session = runtime.InferenceSession(to_onnx(fitted().model_).SerializeToString())
    (predictions,) = session.run(None, {name: TABLE[name].to_numpy() for name in TABLE})
    np.testing.assert_allclose(predictions, fitted().predict(TABLE), atol=1e-4)


def test_a_member_that_adds_nothing_is_dropped_and_not_stored():
    model = regressor(["linear", ("cart", {"max_depth": 1})], scaling="standard")
    model.fit(TABLE[["size"]], TABLE["size"])
    assert model.members_["weight"].to_dict() == {"linear": 1, "cart": 0}
    assert list(model.model_.bags[0].variables["members"]) == ["0"]


def test_its_settings_read_the_same_once_they_have_been_stored():
    text = json.dumps(vars(blend.Config()))
    assert json.dumps(vars(blend.Config(**json.loads(text)))) == text


def test_a_member_may_be_an_estimator_and_gets_its_estimators_defaults():
    members = [tabtree.LCNRegressor(depth=2), ("lcn", {"depth": 2}), KNeighborsRegressor(3)]
    rows = SimpleNamespace(inputs=TABLE)
    config = blend.Config(**regressor(members)._model_and_settings(rows)[1])
    assert config.labels[:2] == ["lcn", "lcn 2"]
    assert config.members[0] == config.members[1]
    assert config.member(1).config.optimiser == tabtree.LCNRegressor().optimiser
    assert config.member(2).config.options["n_neighbors"] == 3
    assert not config.has_model_file


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([], "at least one"),
        (["grve"], "Did you mean 'grove'"),
        ({"linear": {"penalty": 1}}, "Did you mean 'penalties'"),
        ({"grove": {"n_bags": 2}}, "Give it to the blend"),
        (["gcn"], "single models of tables"),
        (["sbn"], "not regression"),
        ([3], "not a model"),
    ],
)
def test_wrong_members_are_refused(members, message):
    with pytest.raises(InputError, match=message):
        regressor(members).fit(TABLE, PRICES)


def test_rows_in_time_are_all_learned_after_the_latest_have_chosen_the_weights():
    days = pd.DataFrame({"day": np.arange(N, dtype=float)})
    model = regressor([("extra_trees", {"n_trees": 4})]).fit(
        days, days["day"], order_by=days["day"]
    )
    assert model.members_.loc["extra_trees", "rmse"] > 20  # trees cannot go beyond their rows
    assert model.predict(days.tail(1)) == pytest.approx(N, abs=5)


def test_groups_keep_a_member_that_only_remembers_them_from_leading():
    groups = np.arange(N) // 10
    marks, offsets = np.random.default_rng(1).normal(size=(2, N // 10))[:, groups]
    rows = pd.DataFrame({"size": TABLE["size"], "mark": marks, "twice": 2 * marks})
    model, targets = regressor(MEMBERS[1:]), TABLE["size"] / 2 + offsets
    assert model.fit(rows, targets).members_.index[0] == "extra_trees"
    assert model.fit(rows, targets, groups=groups).members_.index[0] == "linear"


def test_a_time_limit_leaves_out_the_members_that_come_too_late(monkeypatch):
    clock, grow = SimpleNamespace(now=0.0), extra_trees._grow

    def slow_grow(*arguments):
        clock.now += 10
        return grow(*arguments)

    monkeypatch.setattr("tabtree.training.deadline.monotonic", lambda: clock.now)
    monkeypatch.setattr(extra_trees, "_grow", slow_grow)
    model = regressor(["extra_trees", "linear"], time_limit=15).fit(TABLE, PRICES)
    assert clock.now == 20  # one tree for each fold
    assert model.members_["weight"].to_dict() == {"extra_trees": 1, "linear": 0}
    assert np.isnan(model.members_.loc["linear", "rmse"])


@pytest.mark.slow
def test_named_losses_and_several_targets():
    train, new = slice(300), slice(300, None)
    upper = regressor(loss="quantile").fit(TABLE[train], PRICES[train]).predict(TABLE[new])
    assert 0.8 < np.mean(PRICES[new] <= upper) < 0.98
    counts = GENERATOR.poisson(np.exp(TABLE["size"] - 1))
    means = regressor(loss="poisson").fit(TABLE, counts).predict(TABLE)
    assert means.min() > 0
    assert np.corrcoef(means, np.exp(TABLE["size"]))[0, 1] > 0.85
    both = pd.DataFrame({"price": PRICES, "minus": np.where(np.arange(N) % 3, -PRICES, np.nan)})
    assert regressor().fit(TABLE, both).score(TABLE, both) > 0.8


def test_the_weights_minimise_the_stated_cost():
    truth = GENERATOR.normal(size=(200, 1))
    outputs = truth + GENERATOR.normal(size=(2, 200, 1)) * np.array([0.5, 0.8])[:, None, None]
    shares = np.linspace(0, 1, 1001)
    weights = np.column_stack([1 - shares, shares])
    losses = np.square(np.tensordot(weights, outputs, 1) - truth).mean(axis=(1, 2))
    pull = 8 * 2 * losses[500] * np.square(weights - 0.5).sum(axis=1) / 200
    expected = weights[np.argmin(losses + pull)]
    chosen = choose_weights(Regression(1), Rows(None, truth), outputs)
    np.testing.assert_allclose(chosen, expected, atol=0.005)
