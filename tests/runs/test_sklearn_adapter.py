import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from tabtree.core.fitting import fit_model
from tabtree.errors import InputError
from tabtree.runs.config import resolve
from tabtree.runs.parts import split_parts
from tabtree.runs.run import load_data, run

TREES = "sklearn.ensemble.ExtraTreesClassifier"


def configured(name, data="sklearn/wine", **model):
    return resolve({"seed": 3, "model_name": name, "data": {"name": data}, "model": model})


def test_a_run_keeps_the_estimators_own_predictions_and_no_model(tmp_path):
    config = configured(TREES, scaling="raw", options={"n_estimators": 5})
    report = run(config, tmp_path)
    assert run(config, tmp_path) == report
    assert not (tmp_path / "model.safetensors").exists()

    task, train, _, test = split_parts(load_data(config.data), config.data)
    theirs = ExtraTreesClassifier(5, random_state=3).fit(train.inputs, train.targets)
    kept = pd.read_csv(tmp_path / "predictions.csv").query("part == 'test'")
    np.testing.assert_allclose(kept.filter(like="P("), theirs.predict_proba(test.inputs))
    assert report["metrics"]["test"]["accuracy"] == (kept["target"] == kept["prediction"]).mean()
    with pytest.raises(InputError, match="no model file"):
        fit_model(TREES, config.model, task, train).save(tmp_path / "m")


def test_a_regressor_predicts_in_the_targets_units(tmp_path):
    report = run(configured("sklearn.linear_model.Ridge", "sklearn/diabetes"), tmp_path)
    kept = pd.read_csv(tmp_path / "predictions.csv").query("part == 'test'")
    error = np.sqrt(np.mean((kept["target"] - kept["prediction"]) ** 2))
    assert report["metrics"]["test"]["rmse"] == pytest.approx(error, rel=1e-4)
    assert report["metrics"]["test"]["r2"] > 0.2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [(TREES, {"n_tres": 1}, "n_tres"), ("sklearn.linear_model.Ridge", {}, "not a classifier")],
)
def test_mistakes(name, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run(configured(name, options=options), tmp_path)
