import numpy as np
import pytest
from scipy.special import expit

import tabtree
from tabtree.core.calibration import Calibration, HeldOut
from tabtree.training.problem import Problem, Rows
from tabtree.training.tasks import Classification, Multilabel

GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize("task", [Classification(2), Multilabel(1)])
@pytest.mark.parametrize("sharpness", [0.0, 0.4, 1.5])
def test_it_finds_how_sure_the_model_may_be(task, sharpness):
    claims = GENERATOR.normal(size=20_000)
    probabilities = expit(-(sharpness < 1) + sharpness * claims)
    labels = GENERATOR.random(len(claims)) < probabilities
    outputs, targets = (
        expit(np.log(labels.mean() / (1 - labels.mean())) + claims)[:, None],
        labels[:, None] * 1.0,
    )
    if not task.has_labels:
        outputs, targets = np.hstack([1 - outputs, outputs]), labels * 1
    rows = Rows(outputs, targets)
    held_out = HeldOut(rows, outputs, np.arange(len(outputs)))
    calibration = Calibration.fit(Problem(task, None, rows), held_out, sharpen=True)
    assert calibration.sharpness == pytest.approx(sharpness, abs=0.08)
    assert np.abs(calibration.apply(task, outputs)[:, -1] - probabilities).mean() < 0.05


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
