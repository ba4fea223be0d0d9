"""The loop, driven by a linear model."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tabtree
from tabtree.data.encoding.layout import Layout
from tabtree.errors import DivergenceError, InputError
from tabtree.training import batches, input_pipeline
from tabtree.training.checkpoints import Checkpoints
from tabtree.training.config import TrainConfig
from tabtree.training.loop import train
from tabtree.training.objective import Objective
from tabtree.training.problem import Problem, Rows
from tabtree.training.schedules import learning_rates
from tabtree.training.tasks import Classification, Multilabel, Regression
from tabtree.training.tracking import Tracker
from tests.helpers import assert_trees_equal, fit_tiny

TASK = Regression(1)
X = np.random.default_rng(0).normal(size=(33, 3)).astype(np.float32)
Y = X @ np.array([[1.0], [-2.0], [0.5]], np.float32)
ROWS = Rows({"x": X, "id": np.arange(33)}, Y)
START = {"params": jnp.zeros((3, 1)), "visits": jnp.zeros(33), "calls": jnp.zeros(())}


@dataclass(frozen=True)
class Linear(Objective):
    """Also counts each row's visits, and the calls between epochs."""

    def loss(self, variables, batch, key, progress):
        visits = variables["visits"].at[batch.inputs["id"]].add(batch.real)
        outputs = self.outputs(variables, batch.inputs)
        return TASK.loss(outputs, batch.targets, batch.weights), {"visits": visits}

    def outputs(self, variables, inputs):
        return inputs["x"] @ variables["params"]

    def before_epoch(self, variables, train, epoch):
        return {**variables, "calls": variables["calls"] + 1}


def fit(rows=ROWS, validation=None, tracker=None, objective=None, **settings):
    config = TrainConfig(**{"epochs": 5, "batch_size": 8, "learning_rate": 0.1, **settings})
    problem = Problem(TASK, Layout(3), rows, validation)
    return train(objective or Linear(), START, problem, config, 0, tracker or Tracker())


@pytest.mark.parametrize("batch_size", [1, 8, 32, 1000])
def test_every_row_trains_once_an_epoch(batch_size):
    variables = fit(batch_size=batch_size)
    assert variables["visits"].tolist() == [5] * 33
    assert variables["calls"] == 5


def test_no_batch_is_left_with_one_row():
    steps = batches.Batches(ROWS, TrainConfig(batch_size=32), 0).steps(1, np.ones(2))
    assert steps.is_real.sum(axis=1).tolist() == [17, 16]


def test_full_batch_steps_equal_plain_nesterov_descent():
    weights = np.random.default_rng(1).uniform(size=33)
    expected, velocity = np.zeros((3, 1)), 0
    for _ in range(5):
        gradient = 2 * X.T @ ((X @ expected - Y) * weights[:, None]) / weights.sum()
        velocity = 0.9 * velocity + gradient
        expected -= 0.1 * (gradient + 0.9 * velocity + 0.01 * expected)
    result = fit(ROWS._replace(weights=weights), optimiser="sgd", batch_size=64, weight_decay=0.01)
    np.testing.assert_allclose(result["params"], expected, rtol=1e-4)


def test_amsgrad_takes_its_maximum_before_the_bias_correction():
    expected, first, second, largest = np.zeros((3, 1)), 0, 0, 0
    for step in range(1, 31):
        gradient = 2 * X.T @ (X @ expected - Y) / len(X)
        first, second = 0.9 * first + 0.1 * gradient, 0.9 * second + 0.1 * gradient**2
        largest = np.maximum(largest, second)
        expected -= 0.1 * first / (1 - 0.9**step) / np.sqrt(largest / (1 - 0.9**step))
    result = fit(optimiser="amsgrad", beta2=0.9, batch_size=64, epochs=30)
    np.testing.assert_allclose(result["params"], expected, rtol=1e-3)


def test_a_masked_label_acts_as_a_weight_of_zero():
    hidden = np.arange(33) % 3 == 0
    masked = fit(ROWS._replace(targets=np.where(hidden[:, None], np.float32("nan"), Y)))
    wrong = np.where(hidden[:, None], np.float32(99), Y)
    assert_trees_equal(masked, fit(Rows(ROWS.inputs, wrong, 1.0 - hidden)))


def test_streaming_gives_the_same_result(monkeypatch):
    monkeypatch.setattr(input_pipeline, "_MAX_STREAMED_BYTES", 500)  # two steps at a time
    assert_trees_equal(fit(device_data_mb=0), fit())


@pytest.mark.parametrize("monitor", ["loss", "r2"])
def test_early_stopping_restores_the_best_epoch(monitor):
    tracker = Tracker()
    halfway = ROWS._replace(targets=Y / 2)  # training passes through these weights and leaves
    result = fit(ROWS, halfway, tracker, epochs=50, learning_rate=0.04, patience=3, monitor=monitor)
    losses = [record["validation_loss"] for record in tracker.history]
    assert 0 < np.argmin(losses) == len(losses) - 4
    error = np.mean((Linear().predict(result, ROWS.inputs) - Y / 2) ** 2)
    assert error == pytest.approx(min(losses), rel=1e-5)


def pinball(outputs, targets):
    errors = (targets - outputs)[:, 0]
    return jnp.maximum(0.9 * errors, -0.1 * errors)


def test_a_loss_of_the_users_chooses_the_epoch():
    generator = np.random.default_rng(0)
    rows, targets = generator.normal(size=(600, 2)), generator.normal(size=600)
    settings = {"depth": 2, "epochs": 15, "learning_rate": 0.03, "random_state": 0}
    model = tabtree.LCNRegressor(loss=pinball, **settings).fit(rows, targets)
    assert np.mean(targets <= model.predict(rows)) == pytest.approx(0.9, abs=0.05)


def test_a_run_begun_without_that_score_goes_on_without_it():
    class Resumed(Tracker):
        def begin(self, state, total, unit):
            self.history = [{"epoch": 1, "validation_loss": 9.0}]
            return state._replace(epoch=1)

    problem = Problem(Regression(1, pinball), Layout(3), ROWS, ROWS)
    for tracker, has_score in ((Tracker(), True), (Resumed(), False)):
        train(Linear(), START, problem, TrainConfig(epochs=3, batch_size=8), 0, tracker)
        assert ("validation_custom_loss" in tracker.history[-1]) == has_score


@pytest.mark.parametrize(
    ("task", "outputs", "targets", "expected"),
    [
        # The last rows have a masked class, and one that training never saw.
        (
            Classification(2, optax.softmax_cross_entropy_with_integer_labels),
            [[0.8, 0.2], [0.4, 0.6], [0.5, 0.5], [0.5, 0.5]],
            [0, 1, -1, 2],
            -(np.log(0.8) + 3 * np.log(0.6)) / 4,
        ),
        (
            Multilabel(2, optax.sigmoid_binary_cross_entropy),
            [[0.8, 0.2], [0.4, 0.6]],
            [[1, np.nan], [0, 1]],
            -(np.log(0.8) + 3 * np.log(0.6)) / 4 - np.log(0.6),
        ),
        (Regression(1, pinball), [[0.0], [1.0], [5.0]], [[2], [0], [np.nan]], (1.8 + 0.3) / 4),
    ],
)
def test_the_users_loss_is_scored_with_weights_and_masks(task, outputs, targets, expected):
    rows = Rows(None, np.array(targets), np.array([1, 3, 1, 1][: len(targets)]))
    scores = Problem(task, None, rows).score(np.array(outputs), rows)
    assert scores["custom_loss"] == pytest.approx(expected, rel=1e-5)


def test_a_plateau_cuts_the_learning_rate_down_to_its_floor():
    tracker = Tracker()
    settings = {"schedule": "plateau", "decay_epochs": 1, "decay_factor": 0.5, "epochs": 9}
    settings |= {"learning_rate": 0.008, "min_learning_rate": 0.002}
    fit(ROWS, ROWS._replace(targets=-Y), tracker, **settings)  # epoch 1 stays the best
    rates = [1000 * record["learning_rate"] for record in tracker.history]
    assert rates == pytest.approx([8, 8, 8, 4, 4, 2, 2, 2, 2])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [1] * 8),
        ({"schedule": "step", "decay_epochs": 3}, [1] * 4 + [0.1] * 4),
        ({"schedule": "cosine"}, (1 + np.cos(np.arange(8) / 8 * np.pi)) / 2),
        ({"warmup_epochs": 2}, [0.25, 0.5, 0.75, 1, 1, 1, 1, 1]),
    ],
)
def test_schedules(settings, expected):
    config = TrainConfig(epochs=4, learning_rate=1, **settings)
    result = np.concatenate([learning_rates(config, epoch, 2, 0) for epoch in range(1, 5)])
    np.testing.assert_allclose(result, expected, rtol=1e-6)


def test_a_loss_that_stops_being_finite_is_never_recorded():
    tracker = Tracker()
    with pytest.raises(DivergenceError, match="finite in epoch"):
        fit(tracker=tracker, optimiser="sgd", learning_rate=30, epochs=50)
    assert tracker.history
    assert np.isfinite([record["train_loss"] for record in tracker.history]).all()


@pytest.mark.parametrize(
    ("validation", "settings", "message"),
    [(None, {"patience": 2}, "needs validation rows"), (ROWS, {"monitor": "auc"}, "r2, rmse")],
)
def test_stopping_needs_a_score(validation, settings, message):
    with pytest.raises(InputError, match=message):
        fit(validation=validation, **settings)


def test_a_checkpoint_keeps_types_empty_arrays_and_new_shapes(tmp_path):
    state = {"grown": np.ones((3, 2), np.int32), "empty": np.zeros((0, 4)), "best": np.inf, "n": 2}
    checkpoints = Checkpoints(tmp_path)
    assert checkpoints.restore(state) is None
    checkpoints.save(state, [{"round": 1}])
    restored, history = Checkpoints(tmp_path).restore({**state, "grown": np.ones((0, 2))})
    assert_trees_equal(restored, state)
    assert (history, type(restored["n"]), restored["grown"].dtype) == (
        [{"round": 1}],
        int,
        np.int32,
    )


def test_the_average_follows_its_recurrence():
    """With one step an epoch, the plain runs' last parameters are the steps' own."""
    settings = {"batch_size": 4096, "schedule": "constant", "anneal": False, "restore_best": False}
    average = None
    for step in range(1, 11):
        last = fit_tiny("lcn", epochs=step, **settings).variables["params"]["kernel"]
        average = last if step <= 4 else average + (last - average) / min(2, step / 4)
    result = fit_tiny("lcn", epochs=10, average_epochs=2, **settings).variables["params"]["kernel"]
    np.testing.assert_allclose(result, average, atol=1e-6)
    assert not np.allclose(result, last, atol=1e-4)


def test_a_gain_within_the_tolerance_does_not_prolong_training():
    settings = {"schedule": "constant", "anneal": False, "learning_rate": 0.01, "epochs": 40}
    unstopped, stopped = Tracker(), Tracker()
    fit_tiny("lcn", tracker=unstopped, patience=2, **settings)
    fit_tiny("lcn", tracker=stopped, patience=2, tolerance=0.05, **settings)
    best, least = 0, np.inf
    for record in unstopped.history:
        if 1.05 * record["validation_loss"] < least:
            best, least = record["epoch"], record["validation_loss"]
        if record["epoch"] == best + 2:
            break
    assert len(stopped.history) == best + 2 < len(unstopped.history)


def test_the_automatic_tolerance_is_for_long_tables_alone():
    config = TrainConfig(tolerance="auto")
    assert [config.for_rows(n).tolerance for n in (20_000, 20_001)] == [0, 0.003]
    assert TrainConfig(tolerance=0.1).for_rows(10**6).tolerance == 0.1


def test_overshoot_keeps_a_later_epoch_than_the_best():
    settings = {"schedule": "constant", "anneal": False, "learning_rate": 0.3}
    tracker = Tracker()
    result = fit_tiny("lcn", tracker=tracker, epochs=99, patience=2, overshoot=1.5, **settings)
    best = 1 + np.argmin([record["validation_loss"] for record in tracker.history])
    assert len(tracker.history) == np.ceil(2.5 * best) < 99
    last = fit_tiny("lcn", epochs=len(tracker.history), restore_best=False, **settings)
    assert_trees_equal(result.variables, last.variables)
