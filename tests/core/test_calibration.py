import numpy as np
import pytest
from scipy.special import expit

import tabtree
from tabtree.core.calibration import Calibration
from tabtree.errors import InputError
from tabtree.training.problem import Problem, Rows
from tabtree.training.tasks import Classification, Multilabel

GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize("task", [Classification(2), Multilabel(1)])
@pytest.mark.parametrize("sharpness", [0.0, 0.4, 1.5])
def test_it_finds_how_sure_the_model_may_be(task, sharpness):
    claims = GENERATOR.normal(size=20_000)
    chances = expit(-(sharpness < 1) + sharpness * claims)
    labels = GENERATOR.random(len(claims)) < chances
    outputs, targets = (
        expit(np.log(labels.mean() / (1 - labels.mean())) + claims)[:, None],
        labels[:, None] * 1.0,
    )
    if not task.has_labels:
        outputs, targets = np.hstack([1 - outputs, outputs]), labels * 1
    rows = Rows(outputs, targets)
    found = Calibration.fit(Problem(task, None, rows), rows, sharpen=True)
    assert found.sharpness == pytest.approx(sharpness, abs=0.08)
    assert np.abs(found.apply(task, outputs)[:, -1] - chances).mean() < 0.05


def test_on_noise_a_calibrated_model_is_near_the_constant_and_its_tree_agrees(tmp_path):
    rows, labels = GENERATOR.normal(size=(900, 30)), GENERATOR.random(900) < 0.2
    settings = {"depth": 4, "epochs": 30, "learning_rate": 0.1, "restore_best": False}
    losses = []
    for calibrate in (False, True):
        model = tabtree.LCNClassifier(calibrate=calibrate, random_state=0, **settings)
        model.fit(rows[:400], labels[:400]).save(tmp_path / "m")
        losses.append(
            tabtree.load(tmp_path / "m").model_.evaluate(rows[400:], labels[400:])["loss"]
        )
    constant = -np.mean(np.log(np.where(labels[400:], 0.2, 0.8)))
    assert losses[1] < 1.03 * constant < losses[0]
    np.testing.assert_allclose(model.to_tree().predict(rows), model.predict_proba(rows), atol=1e-5)


def test_the_radius_is_the_conformal_rank_of_each_targets_errors():
    errors = np.column_stack([np.arange(1.0, 20), [*range(-9, 0), *[np.nan] * 10]])
    found = Calibration.of_errors(errors)
    assert found.radius(0.9).tolist() == [18, 9]
    assert found.radius(0.5).tolist() == [10, 5]
    with pytest.raises(
        InputError, match="needs 19 held-out rows, and this model has the errors of 9"
    ):
        found.radius(0.95)
    for wrong in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(InputError, match="between 0 and 1"):
            found.radius(wrong)


@pytest.mark.parametrize("settings", [{"n_bags": 4}, {"validation_fraction": 0.4}])
def test_intervals_cover_new_rows_and_survive_saving(settings, tmp_path):
    rows = GENERATOR.normal(size=(3000, 2))
    targets = 100 + 5 * rows[:, 0] + GENERATOR.standard_t(3, 3000)
    model = tabtree.LCNRegressor(variant="alcn", depth=2, epochs=15, random_state=0, **settings)
    model.fit(rows[:1000], targets[:1000]).save(tmp_path / "m")
    for coverage in (0.5, 0.9):
        low, high = tabtree.load(tmp_path / "m").predict_interval(rows[1000:], coverage).T
        assert ((low <= targets[1000:]) & (targets[1000:] <= high)).mean() == pytest.approx(
            coverage, abs=0.06
        )
        np.testing.assert_allclose((low + high) / 2, model.predict(rows[1000:]), rtol=1e-5)


def test_errors_on_training_rows_make_no_interval():
    rows = GENERATOR.normal(size=(50, 2))
    model = tabtree.LCNRegressor(depth=2, epochs=1).fit(rows, rows[:, 0])
    with pytest.raises(InputError, match="no errors on held-out rows"):
        model.predict_interval(rows)
