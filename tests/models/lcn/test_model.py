import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import tabtree
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.models import lcn
from tabtree.runs.config import resolve
from tabtree.runs.config_files import read_config
from tabtree.runs.run import run
from tabtree.runs.tracker import RunTracker
from tabtree.training.tracking import Tracker
from tests.helpers import assert_trees_close, assert_trees_equal, fit_tiny, tiny_config, tiny_data
from tests.models.lcn import plain

GENERATOR = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "town": GENERATOR.choice(["Ayr", "Bath"], 120),
        "age": GENERATOR.normal(50, 10, 120),
        "pay": [np.nan, *GENERATOR.normal(3e4, 1e4, 119)],
    }
)
OLD, NORTH = (FRAME["age"] > 50).to_numpy(), (FRAME["town"] == "Ayr").to_numpy()
ENSEMBLE = {"n_members": 5, "epochs": 3, "shrinkage": 0.5}


def fit(task, targets, **settings):
    return fit_model("lcn", tiny_config("lcn", **settings).model, task, Examples(FRAME, targets))


def test_the_tree_speaks_in_the_users_units_and_labels():
    model = fit("classification", np.where(OLD, "old", "young"))
    tree = lcn.to_tree(model)
    assert tree.feature_names == (
        "age",
        "pay",
        "[town is unknown]",
        "[town is Ayr]",
        "[town is Bath]",
    )
    assert tree.output_names == ("P(old)", "P(young)")
    assert "·age + (4 more)" in tree.rules(max_terms=1)
    np.testing.assert_allclose(tree.predict(FRAME), model.predict_proba(FRAME), atol=1e-5)
    matrix = np.column_stack([FRAME["age"], FRAME["pay"], 0 * NORTH, NORTH, ~NORTH])[1:]
    exported = lcn.ObliqueTree.from_json(tree.to_json())
    np.testing.assert_array_equal(exported.predict(matrix), tree.predict(FRAME[1:]))


def test_a_regression_tree_holds_predictions():
    model = fit("regression", 100 + 5 * OLD)
    np.testing.assert_allclose(
        lcn.to_tree(model, FRAME).predict(FRAME)[:, 0], model.predict(FRAME), 1e-5
    )


def test_each_label_has_its_own_model_and_missing_labels_are_masked():
    labels = pd.DataFrame({"old": OLD, "north": NORTH}, dtype=float)
    labels.loc[::3, "north"] = np.nan
    model = fit("multilabel", labels)
    assert np.mean(model.predict(FRAME) == np.column_stack([OLD, NORTH])) > 0.95
    by_tree = lcn.to_tree(model, label="north").predict(FRAME)
    np.testing.assert_allclose(by_tree, model.predict_proba(FRAME)[:, 1:], atol=1e-5)

    flipped = fit("multilabel", labels.assign(north=1 - labels["north"]))
    assert_trees_close(
        *(jax.tree.map(lambda p: p[0, 0], m.variables["params"]) for m in (model, flipped))
    )


def test_an_ensemble_is_the_shrunk_sum_of_its_members_and_its_size_is_chosen_on_validation():
    tracker = Tracker()
    model = fit_tiny("lcn", tracker=tracker, **ENSEMBLE)
    _, _, validation, _ = tiny_data("lcn")
    losses = {size: tracker.history[size - 1]["validation_loss"] for size in (1, 2, 4, 5)}
    size = min(losses, key=losses.get)
    assert model.variables["member_weights"].tolist() == [0.5] * size
    assert model.evaluate(*validation[:2])["loss"] == pytest.approx(losses[size], rel=1e-4)
    assert (np.diff([record["train_loss"] for record in tracker.history]) < 0).all()

    members = [jax.tree.map(lambda p, e=e: p[e], model.variables["params"]) for e in range(size)]
    rows = model.encoder.encode(validation.inputs)["numeric"]
    logits = np.array([sum(0.5 * plain.lcn(member, x) for member in members) for x in rows])
    np.testing.assert_allclose(
        model.predict_proba(validation.inputs), softmax(logits, 1), atol=1e-5
    )
    parts = [lcn.to_tree(model, member=e).predict(validation.inputs) for e in range(size)]
    np.testing.assert_allclose(sum(parts), logits, atol=1e-4)
    with pytest.raises(InputError, match="Choose a `member`"):
        lcn.to_tree(model)


def test_an_ensemble_that_validation_dislikes_keeps_one_member():
    config = tiny_config("lcn", **ENSEMBLE).model
    model = fit_model("lcn", config, "classification", Examples(FRAME, OLD), Examples(FRAME, ~OLD))
    assert len(model.variables["member_weights"]) == 1


def test_an_ensemble_resumes_by_member(tmp_path, monkeypatch):
    config, record = tiny_config("lcn", **ENSEMBLE), RunTracker.record

    def interrupted(tracker, *arguments, **options):
        record(tracker, *arguments, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RunTracker, "record", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(config, tmp_path)
    run(config, tmp_path)
    resumed = tabtree.load(tmp_path / "model.safetensors")
    assert_trees_equal(resumed.variables, fit_tiny("lcn", **ENSEMBLE).variables)


def test_an_oversized_model_is_refused():
    with pytest.raises(InputError, match="the limit is"):
        fit_tiny("lcn", depth=5000)


def test_bace_is_near_the_papers_figure(real_data, tmp_path):
    assert run(resolve(read_config("lcn/bace", {})), tmp_path)["metrics"]["test"]["auc"] > 0.79
