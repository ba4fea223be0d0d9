import dataclasses

import numpy as np
import pytest

import tabtree
from tabtree.core import cross_fitting
from tabtree.core.calibration import Calibration, HeldOut
from tabtree.errors import InputError
from tabtree.training.problem import Rows

N_HELD_OUT, N_NEW = 1500, 4000


def calibrated(errors, predictions=None, columns=None, weights=None, blocks=None):
    """`errors` and `predictions` are [rows] or [rows, targets]."""
    errors = np.reshape(errors, (len(errors), -1))
    outputs = np.zeros_like(errors) if predictions is None else predictions[:, None]
    rows = Rows(as_table(columns), outputs + errors, weights)
    blocks = np.arange(len(errors)) if blocks is None else blocks
    return Calibration.for_intervals(HeldOut(rows, outputs, blocks))


def as_table(columns):
    if columns is None:
        return None
    return {"numeric": columns, "categorical": np.zeros((len(columns), 0), np.int32)}


def share_inside(ends, targets):
    return np.mean((ends[..., 0] <= targets) & (targets <= ends[..., 1]))


def test_the_radius_is_the_conformal_rank_of_each_targets_errors():
    calibration = calibrated(np.column_stack([np.arange(1.0, 20), [*range(-9, 0), *[np.nan] * 10]]))
    assert calibration.radius(0.9).tolist() == [18, 9]
    assert calibration.radius(0.5).tolist() == [10, 5]
    with pytest.raises(InputError, match=r"needs 19 held-out rows, and this model has .* of 9"):
        calibration.radius(0.95)
    for wrong in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(InputError, match="between 0 and 1"):
            calibration.radius(wrong)


@pytest.mark.parametrize("cause", ["prediction", "column"])
def test_every_fifth_is_covered_whatever_makes_the_errors_grow(cause):
    generator = np.random.default_rng(0)
    predictions, noise, *columns = generator.normal(size=(6, N_HELD_OUT + N_NEW))
    driver, columns = predictions if cause == "prediction" else columns[2], np.transpose(columns)
    errors, old, new = np.exp(driver) * noise, slice(N_HELD_OUT), slice(N_HELD_OUT, None)
    calibration = calibrated(errors[old], predictions[old], columns[old])
    ends = calibration.interval(predictions[new, None], as_table(columns[new]), 0.9)[:, 0]
    targets = (predictions + errors)[new]
    assert share_inside(ends, targets) == pytest.approx(0.9, abs=0.025)
    for fifth in np.array_split(np.argsort(driver[new]), 5):
        assert share_inside(ends[fifth], targets[fifth]) > 0.83


def test_a_hundred_rows_are_enough_for_errors_that_grow_with_the_prediction():
    covered = []
    for seed in range(10):
        size, noise = np.random.default_rng(seed).normal(size=(2, 2100))
        prices, errors = np.exp(size), 0.2 * np.exp(size) * noise
        ends = calibrated(errors[:100], prices[:100]).interval(prices[100:, None], None, 0.9)
        dearest = np.argsort(prices[100:])[-400:]
        covered.append(share_inside(ends[dearest, 0], (prices + errors)[100:][dearest]))
    assert np.mean(covered) > 0.85


def test_the_skew_follows_the_row():
    generator = np.random.default_rng(0)
    side = generator.choice([-1.0, 1.0], N_HELD_OUT)
    errors = side * (generator.exponential(size=N_HELD_OUT) - 1)
    calibration = calibrated(errors, columns=side[:, None])
    ends = calibration.interval(np.zeros((2, 1)), as_table(np.array([[-1.0], [1.0]])), 0.9)
    # The exponential distribution's 5% and 95% points lie 0.95 below and 2 above its mean.
    np.testing.assert_allclose(ends[:, 0], [[-2, 0.95], [-0.95, 2]], atol=0.25)


def test_errors_that_a_group_shares_are_not_taken_for_known():
    generator = np.random.default_rng(0)
    groups = np.arange(9000) // 30
    marks, errors = (generator.normal(size=300)[groups] for _ in range(2))
    old = groups < 100
    calibration = calibrated(errors[old], columns=marks[old, None], blocks=groups[old])
    ends = calibration.interval(np.zeros((6000, 1)), as_table(marks[~old, None]), 0.9)
    assert share_inside(ends[:, 0], errors[~old]) > 0.83


def test_weights_count_in_the_coverage():
    errors = np.arange(1.0, 41)
    assert calibrated(errors).radius(0.5) == 21
    assert calibrated(errors, weights=np.where(errors > 20, 1.0, 1e-6)).radius(0.5) == 31


@pytest.mark.parametrize("settings", [{"n_bags": 4}, {"validation_fraction": 0.4}])
def test_prices_are_covered_and_stay_above_zero_after_saving(settings, tmp_path):
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(4000, 2))
    prices = np.exp(8 + 0.9 * rows[:, 0] + 0.2 * generator.normal(size=4000))
    model = tabtree.LCNRegressor(variant="alcn", depth=2, epochs=15, random_state=0, **settings)
    model.fit(rows[:1000], prices[:1000]).save(tmp_path / "m")
    model, rows, prices = tabtree.load(tmp_path / "m"), rows[1000:], prices[1000:]
    for coverage in (0.8, 0.9):
        ends = model.predict_interval(rows, coverage)
        assert coverage - 0.05 < share_inside(ends, prices) < coverage + 0.06
    dearest = np.argsort(model.predict(rows))[-600:]
    assert share_inside(ends[dearest], prices[dearest]) > 0.8
    assert ends.min() >= 0
    np.testing.assert_allclose(model.predict_interval(rows[7:8]), ends[7:8], rtol=1e-5)

    # A file of format 2 has only `errors`, and so one width around the prediction.
    earlier = Calibration(errors=np.arange(1, 20, dtype=np.float32)[:, None])
    dataclasses.replace(model.model_, calibration=earlier).save(tmp_path / "m")
    half_width = 18 * model.model_.target_encoder.spread
    expected = model.predict(rows)[:, None] + [-half_width, half_width]
    ends = tabtree.load(tmp_path / "m").predict_interval(rows)
    np.testing.assert_allclose(ends, expected, atol=1e-5 * half_width)


def test_a_bags_radius_shrinks_by_what_averaging_gains(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(600, 3))
    rows, targets = rows[:, :2], rows[:, 0] + 0.2 * rows[:, 2]
    estimator = tabtree.LCNRegressor(depth=3, epochs=3, n_bags=3, random_state=0)
    bag = estimator.fit(rows, targets).model_
    errors = np.array([member.predict(rows) - targets for member in bag.bags])
    errors[bag.held_out_by, np.arange(600)] = np.nan
    expected = np.sqrt(np.mean(np.nanmean(errors, axis=0) ** 2) / np.nanmean(errors**2))
    assert 0.85 < expected < 0.99
    monkeypatch.setattr(cross_fitting, "_MIN_ERROR_RATIO_ROWS", 601)
    unshrunk = estimator.fit(rows, targets).model_.calibration
    assert bag.calibration.radius(0.9) / unshrunk.radius(0.9) == pytest.approx(expected, rel=1e-4)


def test_errors_on_training_rows_make_no_interval():
    rows = np.random.default_rng(0).normal(size=(50, 2))
    model = tabtree.LCNRegressor(depth=2, epochs=1).fit(rows, rows[:, 0])
    with pytest.raises(InputError, match="no errors on held-out rows"):
        model.predict_interval(rows)
