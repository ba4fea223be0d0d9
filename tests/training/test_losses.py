"""The named losses: their equations, and what a model that is trained on one predicts."""

import copy
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import tabtree
from tabtree._utils.settings import build, settings
from tabtree.core.calibration import Calibration
from tabtree.core.target_units import fit_target_encoder
from tabtree.data.encoding.layout import Layout
from tabtree.errors import InputError
from tabtree.training.config import LossConfig
from tabtree.training.problem import Problem, Rows
from tabtree.training.tasks import TASKS

GENERATOR = np.random.default_rng(0)
ROWS = pd.DataFrame(GENERATOR.normal(size=(3000, 2)), columns=["a", "b"])
MEANS = np.exp(ROWS["a"].to_numpy() - 0.5)
COUNTS = GENERATOR.poisson(MEANS).astype(float)
AMOUNTS = 100 * GENERATOR.exponential(MEANS)
TRAIN, TEST = slice(1000), slice(1000, None)
TINY = {"n_trees": 16, "n_bags": 2, "epochs": 12, "random_state": 0}

# The settings, the score's name, and scikit-learn's statement of it.
LOSSES = {
    "mae": ({}, "mae", metrics.mean_absolute_error, {}),
    "quantile": ({"quantile": 0.8}, "pinball_loss", metrics.mean_pinball_loss, {"alpha": 0.8}),
    "poisson": ({}, "deviance", metrics.mean_poisson_deviance, {}),
    "tweedie": ({"tweedie_power": 1.7}, "deviance", metrics.mean_tweedie_deviance, {"power": 1.7}),
}


def task_and_encoder(loss, targets, kind="regression"):
    config = LossConfig(loss=loss, **LOSSES[loss][0])
    encoder = fit_target_encoder(config, kind, targets)
    return TASKS[kind](encoder.n_outputs, named_loss=config.named_loss), encoder


@pytest.mark.parametrize("loss", LOSSES)
def test_the_score_is_scikit_learns_in_the_targets_units(loss):
    _, name, expected_score, options = LOSSES[loss]
    targets, predictions, weights = 7 * COUNTS, 7 * MEANS, AMOUNTS
    task, encoder = task_and_encoder(loss, targets)
    outputs, encoded = encoder.encode(predictions).astype(float), encoder.encode(targets)
    scores = task.scores(outputs, encoded, weights, encoder.spread)
    expected = expected_score(targets, predictions, sample_weight=weights, **options)
    assert scores[name] == pytest.approx(expected, rel=1e-5)
    by_row = task.losses_of_outputs(outputs, encoded)[:, 0]
    assert scores["loss"] == pytest.approx(np.average(by_row, weights=weights))
    assert scores["loss"] == pytest.approx(task.mean_loss(outputs, encoded, weights), rel=1e-4)


@pytest.mark.parametrize("kind", TASKS)
def test_the_losses_of_outputs_average_to_the_score_and_pass_over_masked_targets(kind):
    task = TASKS[kind](1 if kind == "regression" else 3)
    outputs = task.from_logits(np.random.default_rng(0).normal(size=(6, task.n_outputs)))
    if kind == "classification":
        targets = np.array([-1, 0, 1, 2, 1, 0])
    else:
        targets = np.tile(np.array([[np.nan, 0, 1, 1, 0, 1]], np.float32).T, task.n_outputs)
    losses = task.losses_of_outputs(outputs, targets)
    assert losses.shape == targets.shape
    assert np.isnan(losses[0]).all()
    assert losses[1:].mean() == pytest.approx(task.scores(outputs, targets, np.ones(6), 1)["loss"])


@pytest.mark.parametrize("loss", LOSSES)
def test_a_logit_of_zero_is_the_best_constant_for_each_target(loss):
    targets = pd.DataFrame({"small": AMOUNTS, "huge": 1e300 * AMOUNTS[::-1]})
    targets.loc[:500, "huge"] = np.nan
    task, encoder = task_and_encoder(loss, targets, "multioutput")
    encoded = encoder.encode(targets)
    np.testing.assert_allclose(task.constant(encoded), task.from_logits(np.zeros(2)), atol=1e-5)

    weights = np.random.default_rng(1).random(len(encoded)) * (ROWS["a"].to_numpy() > 0)
    best = task.constant(encoded, weights)
    lower, least, higher = (
        task.scores(np.tile(best + step, (len(encoded), 1)), encoded, weights, 1)["loss"]
        for step in (-0.05, 0, 0.05)
    )
    assert least < min(lower, higher)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_extreme_logits_give_finite_gradients_at_zero_and_finite_positive_outputs(loss):
    task, _ = task_and_encoder(loss, COUNTS)
    gradient = jax.grad(task.loss)(jnp.array([[-500.0]]), jnp.zeros((1, 1)), jnp.ones((1, 1)))
    assert np.isfinite(gradient).all()
    outputs = task.outputs(jnp.array([-1e4, 1e4]))
    assert np.isfinite(outputs).all()
    assert (outputs > 0).all()


@pytest.fixture(scope="module")
def poisson():
    return tabtree.GroveRegressor(loss="poisson", **TINY).fit(ROWS[TRAIN], COUNTS[TRAIN])


@pytest.fixture(scope="module")
def quantile():
    model = tabtree.GroveRegressor(loss="quantile", quantile=0.9, **TINY)
    return model.fit(ROWS[TRAIN], AMOUNTS[TRAIN])


def test_a_poisson_model_learns_the_mean_and_never_goes_below_zero(poisson):
    assert metrics.r2_score(np.log(MEANS[TEST]), np.log(poisson.predict(ROWS[TEST]))) > 0.8
    assert poisson.predict(ROWS[TEST]).mean() == pytest.approx(COUNTS[TEST].mean(), rel=0.15)
    far_rows = ROWS[:200] * 1e6
    assert (poisson.predict(far_rows) > 0).all()
    assert (poisson.predict_interval(far_rows, 0.99) >= 0).all()
    assert poisson.history_["validation_loss"].corr(poisson.history_["validation_deviance"]) > 0.999


def test_a_quantile_model_has_its_share_of_new_targets_below_it(quantile):
    predictions = quantile.predict(ROWS[TEST])
    assert 0.87 <= np.mean(AMOUNTS[TEST] <= predictions) <= 0.93
    scores = quantile.model_.evaluate(ROWS[TEST], AMOUNTS[TEST])
    assert scores["share_below"] == pytest.approx(np.mean(AMOUNTS[TEST] <= predictions))
    constant = np.full(len(predictions), np.quantile(AMOUNTS[TRAIN], 0.9))
    assert scores["pinball_loss"] < metrics.mean_pinball_loss(AMOUNTS[TEST], constant, alpha=0.9)
    lower, upper = quantile.predict_interval(ROWS[TEST], 0.8).T
    assert 0.75 < np.mean((lower <= AMOUNTS[TEST]) & (AMOUNTS[TEST] <= upper)) < 0.87


@pytest.mark.parametrize("name", ["poisson", "quantile"])
def test_the_file_the_attributions_and_the_export_follow_the_loss(name, request, tmp_path):
    model, rows = request.getfixturevalue(name), ROWS[-8:]
    expected = model.predict(rows)
    model.save(tmp_path / "model.safetensors")
    loaded = tabtree.load(tmp_path / "model.safetensors")
    assert loaded.loss == name
    np.testing.assert_array_equal(loaded.predict(rows), expected)

    parts = model.model_.attributions(rows)
    np.testing.assert_allclose(parts.values.sum(axis=1) + parts.base_values, expected, rtol=1e-3)

    onnxruntime = pytest.importorskip("onnxruntime")
    from tabtree.export.graph import to_onnx

    session = onnxruntime.InferenceSession(to_onnx(model.model_).SerializeToString())
    (exported,) = session.run(None, {column: rows[column].to_numpy() for column in rows})
    np.testing.assert_allclose(exported, expected, rtol=1e-3)


@pytest.mark.slow
def test_a_quantile_holds_out_rows_to_be_corrected_on_though_nothing_stops_early():
    values = {"depth": 2, "epochs": 1, "restore_best": False, "calibrate": False}
    model = tabtree.LCNRegressor(loss="quantile", random_state=0, **values)
    model.fit(ROWS[TRAIN], AMOUNTS[TRAIN])
    assert model.model_.calibration.shift is not None
    plain = dataclasses.replace(model.model_.calibration, shift=None)
    uncorrected = dataclasses.replace(model.model_, calibration=plain).predict(ROWS[:5])
    shift = model.model_.calibration.shift[0] * model.model_.target_encoder.spread
    np.testing.assert_allclose(model.predict(ROWS[:5]) - uncorrected, shift, rtol=1e-3)


def test_the_shift_of_a_refit_undoes_what_that_lies_higher_than_the_first_fit():
    task, encoder = task_and_encoder("quantile", AMOUNTS)
    problem = Problem(task, Layout(1), Rows(MEANS[:, None], encoder.encode(AMOUNTS)))
    moved = Calibration(shift=np.float32([0.25])).for_refit(
        problem, np.arange(2000), lambda inputs: inputs, lambda inputs: inputs + 2
    )
    np.testing.assert_allclose(moved.shift, [-1.75])


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_negative_targets_are_refused(loss, poisson):
    model, negative = tabtree.GroveRegressor(loss=loss, **TINY), np.r_[-1e-3, COUNTS[1:]]
    message = f"'{loss}' needs targets of 0 or more, but 1 of 3,000 are negative"
    with pytest.raises(InputError, match=message):
        model.fit(ROWS, negative)
    with pytest.raises(InputError, match=message):
        model.fit(ROWS, COUNTS, X_val=ROWS, y_val=negative)
    with pytest.raises(InputError, match="3,000 of 3,000 are negative"):
        model.fit(ROWS, -AMOUNTS)
    with pytest.raises(InputError, match="needs targets of 0 or more"):
        poisson.model_.evaluate(ROWS, negative)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"quantile": 0.5}, "'quantile' needs loss='quantile'"),
        ({"loss": "poisson", "tweedie_power": 1.2}, "'tweedie_power' needs loss='tweedie'"),
        ({"loss": "quantile", "quantile": 90}, "'quantile' is 90, but should be less than 1"),
        ({"loss": "tweedie", "tweedie_power": 2}, "should be less than 2"),
    ],
)
def test_a_setting_that_does_not_suit_the_loss_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        build(LossConfig, values)


def test_a_users_model_may_have_a_quantile_of_its_own():
    @settings
    class Config(LossConfig):
        quantile: float = 0.5

    assert Config(quantile=0.7).named_loss is None


def test_a_misspelt_loss_and_a_classifiers_named_loss_are_refused():
    with pytest.raises(InputError, match="Did you mean 'poisson'"):
        tabtree.GroveRegressor(loss="poison").fit(ROWS, COUNTS)
    with pytest.raises(InputError, match="'mae' is for regression"):
        tabtree.GroveClassifier(loss="mae").fit(ROWS, COUNTS > 0)


def test_a_fit_cannot_continue_under_another_output_function(poisson):
    model = copy.copy(poisson).set_params(warm_start=True, loss=None)
    with pytest.raises(InputError, match="output function is 'exp', and not 'identity'"):
        model.fit(ROWS, COUNTS)
