"""Fits that end by a deadline, and their progress bars, on a clock that the tests move."""

import io
import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import tabtree
from tabtree.core.contract import find_model
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.training.deadline import Deadline
from tabtree.training.loop import Stack
from tabtree.training.progress import ProgressTracker
from tabtree.training.tracking import Tracker
from tests.helpers import assert_trees_equal, fit_tiny

GENERATOR = np.random.default_rng(0)
ROWS = GENERATOR.normal(size=(300, 2))
TARGETS = ROWS[:, 0] + GENERATOR.normal(size=300)
LCN = {"depth": 2, "epochs": 10, "schedule": "constant", "anneal": False, "random_state": 0}


@pytest.fixture
def clock(monkeypatch):
    """Stands still, but for one second in each epoch of each model."""
    clock, train_epoch = SimpleNamespace(now=0.0), Stack.train_epoch
    for name in ("tabtree.training.deadline.monotonic", "tabtree.training.progress.monotonic"):
        monkeypatch.setattr(name, lambda: clock.now)
    monkeypatch.setattr("tqdm.std.time", lambda: clock.now)

    def slow_epoch(stack):
        clock.now += 1
        return train_epoch(stack)

    monkeypatch.setattr(Stack, "train_epoch", slow_epoch)
    monkeypatch.setattr("tabtree.training.stacking.threads.n_cores", lambda: 1)
    return clock


def take_steps(tracker, clock, durations):
    tracker.begin(None, len(durations), "round")
    for number, seconds in enumerate(durations, start=1):
        clock.now += seconds
        tracker.record({"round": number, "train_loss": 0.5}, None, number == len(durations))
        if tracker.wants_to_stop:
            break


def test_a_fit_stops_before_the_step_that_would_end_too_late_whatever_compiling_took(clock):
    take_steps(tracker := Tracker(Deadline(20)), clock, [11] + [2] * 50)
    assert clock.now == 19
    assert tracker.deadline.was_reached


def test_a_part_gets_a_share_of_the_time_left_and_leaves_what_it_does_not_use(clock):
    tracker = Tracker(Deadline(100))
    take_steps(tracker.part(0.5), clock, [1] * 20)
    assert tracker.deadline.has_time_left
    take_steps(tracker.part(0.25), clock, [1] * 200)
    assert clock.now == 39
    assert not tracker.history
    assert tracker.deadline.was_reached
    assert not tracker.wants_to_stop


def test_a_fit_that_is_cut_short_keeps_its_best_epoch_and_is_not_refitted(clock):
    model = tabtree.LCNRegressor(**LCN, time_limit=6).fit(ROWS, TARGETS)
    assert clock.now == len(model.history_) == 5
    shorter = tabtree.LCNRegressor(**LCN | {"epochs": 5}, refit=False).fit(ROWS, TARGETS)
    assert_trees_equal(model.model_.variables, shorter.model_.variables)
    np.testing.assert_array_equal(model.predict_interval(ROWS), shorter.predict_interval(ROWS))


def test_a_refit_is_kept_only_if_it_ends_in_time(clock):
    def variables(**settings):
        clock.now, slow = 0, {"learning_rate": 1e-3}  # so that the last epoch is the best
        return tabtree.LCNRegressor(**LCN | slow, **settings).fit(ROWS, TARGETS).model_.variables

    first_fit, refitted = variables(refit=False), variables()
    assert clock.now == 20
    assert_trees_equal(variables(time_limit=23), refitted)
    assert_trees_equal(variables(time_limit=16), first_fit)
    assert 10 < clock.now <= 16


def test_a_bags_models_share_the_time_evenly(clock):
    model = tabtree.LCNRegressor(**LCN, n_bags=3, time_limit=15).fit(ROWS, TARGETS)
    assert (clock.now, len(model.history_)) == (12, 4)


def test_a_bag_whose_models_train_in_turn_ends_in_time_but_for_an_epoch_of_each(clock, monkeypatch):
    monkeypatch.setattr("tabtree.core.cross_fitting.in_lockstep", lambda fits: [f() for f in fits])
    model = tabtree.LCNRegressor(**LCN, n_bags=3, time_limit=6).fit(ROWS, TARGETS)
    assert (clock.now, len(model.history_)) == (5 + 2, 5)


def test_an_elcn_stops_within_a_member(clock):
    settings = LCN | {"n_members": 8, "patience": None, "time_limit": 15}
    model = tabtree.ELCNRegressor(**settings).fit(ROWS, TARGETS)
    assert (clock.now, len(model.history_)) == (13, 2)


@pytest.mark.slow
def test_tree_g_stops_after_a_round(monkeypatch):
    monkeypatch.setattr("tabtree.training.deadline.monotonic", itertools.count().__next__)
    fit_tiny("treeg", tracker=(tracker := Tracker(Deadline(2.5))))
    assert len(tracker.history) == 2
    assert tracker.deadline.was_reached


@pytest.mark.parametrize(
    ("name", "n_rounds"),
    [("gbdt", 3), ("hgbt", 30), ("xgboost", 3), ("lightgbm", 3), ("catboost", 3)],
)
def test_a_boosting_library_stops_with_the_trees_that_it_has(name, n_rounds, monkeypatch):
    def predictions(n_rounds, deadline):
        config = find_model(name).Config(n_rounds=n_rounds, learning_rate=0.1)
        examples = Examples(ROWS, TARGETS)
        return fit_model(name, config, "regression", examples, None, 0, Tracker(deadline)).predict(
            ROWS
        )

    expected = predictions(n_rounds, Deadline())
    answers = iter([True, True, False])
    monkeypatch.setattr(Deadline, "allows_another_step", lambda deadline: next(answers))
    np.testing.assert_allclose(predictions(100, Deadline(1e6)), expected, atol=1e-6)


@pytest.mark.parametrize("time_limit", [0, -1, float("nan"), "5", True])
def test_a_time_limit_must_be_positive(time_limit):
    with pytest.raises(InputError, match="'time_limit' must be a number of seconds above 0"):
        tabtree.LCNRegressor(time_limit=time_limit).fit(ROWS, TARGETS)


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Cell(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream", "shown", "n_seconds", "has_bar"),
    [
        (Terminal, None, 8, True),
        (Cell, None, 8, True),
        (Terminal, None, 4, False),
        (io.StringIO, None, 60, False),
        (Terminal, False, 60, False),
        (io.StringIO, True, 1, True),
    ],
)
def test_only_a_long_fit_that_someone_watches_shows_a_bar_unasked(
    stream, shown, n_seconds, has_bar, clock, monkeypatch
):
    monkeypatch.setattr("sys.stderr", stderr := stream())
    with ProgressTracker(shown) as tracker:
        take_steps(tracker, clock, [1] * n_seconds)
    assert "train_loss 0.5" in stderr.getvalue() if has_bar else not stderr.getvalue()


def test_short_parts_of_a_long_fit_show_bars_under_their_labels(clock, monkeypatch):
    monkeypatch.setattr("sys.stderr", stderr := Terminal())
    with ProgressTracker(None) as tracker:
        for label in ("first", "", "third"):
            with tracker.part(label=label) as part:
                take_steps(part, clock, [1] * 4)
    bars = [line for line in stderr.getvalue().split("\r") if line.strip()]
    assert bars
    assert all(bar.startswith("third: ") for bar in bars)


def test_an_estimator_shows_its_fit_and_its_refit_by_default(clock, monkeypatch):
    monkeypatch.setattr("sys.stderr", stderr := Terminal())
    tabtree.LCNRegressor(**LCN).fit(ROWS, TARGETS)
    assert "validation_" in stderr.getvalue()
    assert "refit: " in stderr.getvalue()
