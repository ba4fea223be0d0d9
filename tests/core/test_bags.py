import threading
from functools import partial

import numpy as np
import pytest

import tabtree
from tabtree.core import bags, cross_fitting
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.models import explanation, lcn
from tabtree.runs.run import run
from tabtree.training.stacking import threads
from tabtree.training.tracking import Tracker
from tests.helpers import (
    assert_trees_close,
    assert_trees_equal,
    fit_tiny,
    interrupt_run,
    tiny_config,
    tiny_data,
)

BAG = {"n_bags": 3, "epochs": 4}


@pytest.mark.parametrize("name", ["grove", "lcn", "sbn", "dndf", "mlp", "gin"])
def test_a_bag_is_the_mean_of_its_models_in_one_file(name, tmp_path):
    fit_tiny(name, **BAG).save(tmp_path / "m")
    model, rows = tabtree.load(tmp_path / "m"), tiny_data(name).test.inputs
    each = [bag.predict_proba(rows) for bag in model.bags]
    assert len(each) == 3
    assert not np.allclose(each[0], each[1])
    np.testing.assert_allclose(model.predict_proba(rows), np.mean(each, axis=0), atol=1e-6)
    if name != "gin":
        assert explanation.explain(model, rows, 1).prediction == model.predict(rows)[1]
        assert len(explanation.structure(model, rows)) == (name != "mlp")


def test_each_model_stops_on_a_fold_that_it_never_trains_on(monkeypatch):
    seen, fit = [], lcn.fit

    def watched(config, problem, *rest):
        seen.append(
            [set(rows.targets[:, 0].tolist()) for rows in (problem.train, problem.validation)]
        )
        return fit(config, problem, *rest)

    monkeypatch.setattr(lcn, "fit", watched)
    rows = np.arange(60.0)[:, None]
    model = tabtree.LCNRegressor(depth=2, **BAG).fit(rows, rows[:, 0])
    assert [(len(train), len(held), len(train | held)) for train, held in seen] == [
        (40, 20, 60)
    ] * 3
    assert len(set.union(*(held for _, held in seen))) == 60
    assert len(model.model_.calibration.errors) == 60


def test_threads_one_core_and_one_program_train_the_same_bag(monkeypatch):
    monkeypatch.setattr(threads, "n_cores", lambda: 2)
    expected = fit_tiny("lcn", **BAG).variables
    monkeypatch.setattr(threads, "n_cores", lambda: 1)
    assert_trees_equal(fit_tiny("lcn", **BAG).variables, expected)
    monkeypatch.setattr(cross_fitting, "in_lockstep", partial(tabtree.stacked, size=3))
    assert_trees_close(fit_tiny("lcn", **BAG).variables, expected, atol=1e-4)


def test_the_history_has_the_models_mean_for_each_epoch(monkeypatch):
    members, fit, tracker = [], lcn.fit, Tracker()
    monkeypatch.setattr(lcn, "fit", lambda *args: members.append(args[-1]) or fit(*args))
    fit_tiny("lcn", tracker=tracker, n_bags=3, epochs=30, patience=1, learning_rate=0.5)
    lengths = [len(member.history) for member in members]
    assert min(lengths) < max(lengths) == len(tracker.history)
    for number, record in enumerate(tracker.history, start=1):
        latest = [member.history[:number][-1]["validation_loss"] for member in members]
        assert (record["epoch"], record["validation_loss"]) == (
            number,
            pytest.approx(np.mean(latest)),
        )


def test_a_callback_runs_in_the_callers_thread_and_stops_every_model():
    seen, (_, train, *_) = [], tiny_data("lcn")
    settings = {"n_bags": 3, "depth": 2, "schedule": "constant", "random_state": 0}
    stopped = tabtree.LCNClassifier(
        callback=lambda _: seen.append(threading.current_thread()) or len(seen) == 3,
        anneal=False,
        **settings,
    ).fit(*train[:2])
    assert seen == [threading.current_thread()] * 3
    short = tabtree.LCNClassifier(epochs=3, anneal=False, **settings).fit(*train[:2])
    assert_trees_equal(stopped.model_.variables, short.model_.variables)


@pytest.mark.parametrize("more", [{"average_epochs": 1, "patience": 2}, {"n_members": 3}])
def test_an_interrupted_bag_resumes_to_the_same_model(more, tmp_path):
    config = tiny_config("lcn", **BAG, **more)
    run(config, tmp_path / "unbroken")
    interrupt_run(config, tmp_path / "resumed", 2)
    run(config, tmp_path / "resumed")
    unbroken, resumed = (
        tabtree.load(tmp_path / folder / "model.safetensors") for folder in ("unbroken", "resumed")
    )
    assert_trees_equal(resumed.variables, unbroken.variables)
    assert (
        len(
            {
                (tmp_path / folder / "metrics.jsonl").read_text()
                for folder in ("unbroken", "resumed")
            }
        )
        == 1
    )


def test_a_tool_for_one_model_points_to_the_bags():
    model = fit_tiny("lcn", **BAG)
    with pytest.raises(InputError, match="bag of 3"):
        lcn.to_tree(model)
    rows = tiny_data("lcn").test.inputs
    expected = model.bags[1].predict_proba(rows)
    np.testing.assert_allclose(lcn.to_tree(model.bags[1]).predict(rows), expected, atol=1e-5)


@pytest.mark.parametrize("n_rows", [2, 9, 23])
def test_too_few_rows_for_folds_all_train(n_rows):
    folds = bags.folds_of(Examples(None, np.arange(n_rows) % 2), 8, True, 0)
    assert [(len(train), len(held)) for train, held in folds] == [(n_rows, 0)] * 8


def test_sbn_learns_where_a_held_out_group_has_a_whole_class():
    classes = np.arange(90) % 3
    rows = classes[:, None] + np.random.default_rng(0).normal(0, 0.1, (90, 2))
    model = tabtree.SBNClassifier(n_bags=3, epochs=5).fit(rows, classes, groups=classes)
    assert model.predict_proba(rows).shape == (90, 3)
    assert len(model.branches()) == model.embed(rows).shape[1]
