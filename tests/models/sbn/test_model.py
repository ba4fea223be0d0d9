import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier

import tabtree
from tabtree.core.fitting import fit_model
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.models import sbn
from tabtree.training.tracking import Tracker
from tests.helpers import assert_trees_equal, fit_tiny, tiny_config, tiny_data, trained_tiny
from tests.models.sbn import plain

_, TRAIN, VALIDATION, TEST = tiny_data("sbn")
FOREST = RandomForestClassifier(3, max_depth=3, random_state=0).fit(*TRAIN[:2])


def with_forest(train=TRAIN, **settings):
    estimator = tabtree.SBNClassifier(**vars(tiny_config("sbn", **settings).model), random_state=0)
    validation = {"X_val": VALIDATION.inputs, "y_val": VALIDATION.targets}
    return estimator.fit(*train[:2], **validation, teacher=FOREST).model_


@pytest.mark.parametrize("train_w1", [False, True])
@pytest.mark.parametrize("train_w2", [False, True])
def test_frozen_matrices_and_masked_weights_never_move(train_w1, train_w2):
    variables = with_forest(train_w1=train_w1, train_w2=train_w2, weight_decay=0.1).variables
    start = sbn.from_ensemble(FOREST)
    arrays = {**variables.get("frozen", {}), **variables["params"]}
    for name, trained in (("w1", train_w1), ("w2", train_w2)):
        assert (arrays[name].tobytes() == getattr(start, name).tobytes()) != trained
    assert (start.w2 == 0).any()
    np.testing.assert_array_equal(arrays["w2"] == 0, start.w2 == 0)
    np.testing.assert_array_equal(np.flatnonzero(plain.matrices(variables, 13)[0]), start.w1_cells)


def test_the_authors_rule_stops_on_the_loss_and_keeps_the_last_epoch():
    settings = {"monitor": "loss", "schedule": "constant", "learning_rate": 0.5}
    tracker = Tracker()
    result = fit_tiny("sbn", tracker=tracker, epochs=99, patience=3, keep_last=True, **settings)
    best = 1 + np.argmin([record["validation_loss"] for record in tracker.history])
    assert len(tracker.history) == best + 3 < 99
    last = fit_tiny(
        "sbn", epochs=len(tracker.history), patience=None, restore_best=False, **settings
    )
    assert_trees_equal(result.variables, last.variables)


@pytest.mark.parametrize(("overshoot", "last"), [(0.0, 13), (0.2, 13), (0.5, 15)])
def test_the_last_epoch_comes_after_both_the_patience_and_the_overshoot(overshoot, last):
    config = sbn.Config(patience=3, keep_last=True, overshoot=overshoot)
    assert config.step_to_keep(best_step=10) == last


def test_a_branch_keeps_its_origin_through_save_and_load(tmp_path):
    with_forest().save(tmp_path / "m")
    model = tabtree.load(tmp_path / "m")
    for number in range(sbn.from_ensemble(FOREST).w2.shape[1]):
        branch = sbn.branch(model, number)
        tree = FOREST.estimators_[branch.tree]
        reached = tree.decision_path(TRAIN.inputs.to_numpy()).toarray()[:, branch.node]
        meets = np.ones(len(reached), bool)
        for name, sign, limit in map(str.split, branch.conditions):
            meets &= (TRAIN.inputs[name] > float(limit)).to_numpy() == (sign == ">")
        assert np.mean(meets == reached) > 0.98  # the printed thresholds are rounded
        assert branch.split.startswith(TRAIN.inputs.columns[tree.tree_.feature[branch.node]])


def test_the_papers_teachers_thresholds_are_shown_in_the_users_units():
    frame = pd.DataFrame({"pay": 1000 + np.arange(60.0), "town": ["Ayr", "Bath"] * 30})
    rows = Examples(frame, (frame["pay"] > 1030) & (frame["town"] == "Ayr"))
    model = fit_model("sbn", tiny_config("sbn").model, "classification", rows, rows)
    splits = [
        sbn.branch(model, n).split for n in range(model.variables["origins"]["is_branch"].sum())
    ]
    assert all(
        re.fullmatch(r"pay ≤ 10[0-5]\d|not \[town is (Ayr|Bath)\]", split) for split in splits
    )
    assert list(sbn.feature_importance(model).index) == ["pay", "town"]


def test_a_forest_of_other_columns_or_classes_is_refused():
    with pytest.raises(InputError, match="own columns"):
        tabtree.SBNClassifier().fit(TRAIN.inputs.iloc[:, ::-1], TRAIN.targets, teacher=FOREST)
    with pytest.raises(InputError, match="own classes"):
        with_forest((TRAIN.inputs, TRAIN.targets + 1))


def test_contributions_sum_to_the_logits_and_scores_follow_the_paper(tmp_path):
    model = trained_tiny("sbn")
    explanation = sbn.explain(model, TEST.inputs, row=4)
    rows = model.encoder.encode(TEST.inputs)["numeric"]
    logits = plain.forward(model.variables, rows, False)[0][4]
    np.testing.assert_allclose(explanation.contributions.sum(), logits, atol=1e-4)
    np.testing.assert_allclose(softmax(logits), model.predict_proba(TEST.inputs)[4], atol=1e-5)

    top = explanation.contributions[explanation.prediction].nlargest(3)
    assert [branch.number for branch in explanation.branches] == list(top.index)
    norm, running = (model.variables[c]["input_norm"] for c in ("params", "batch_stats"))
    z = (rows[4] - running["mean"]) / np.sqrt(running["variance"] + 1e-5) * norm["scale"] + norm[
        "shift"
    ]
    w1, _ = plain.matrices(model.variables, 13)
    expected = sum(value * np.abs(w1[unit] * z) for unit, value in top.items())
    scores = explanation.feature_scores.reindex(model.feature_names, fill_value=0)
    np.testing.assert_allclose(scores, expected / expected.sum(), atol=1e-5)

    assert f"Branch {top.index[0]} reads" in str(explanation)
    explanation.draw().savefig(tmp_path / "row.png")
    assert (tmp_path / "row.png").stat().st_size > 5000


def test_structural_importance_counts_the_mask_and_the_other_follows_training():
    model = trained_tiny("sbn")
    mask = plain.matrices(model.variables, 13)[0] != 0
    np.testing.assert_allclose(sbn.feature_importance(model), mask.sum(axis=0) / mask.sum())
    before = sbn.feature_importance(model, "weights")
    name, params = before.idxmax(), model.variables["params"]
    muted = {
        **params["input_norm"],
        "scale": params["input_norm"]["scale"] * (before.index != name),
    }
    changed = model.with_variables({**model.variables, "params": {**params, "input_norm": muted}})
    assert sbn.feature_importance(changed, "weights")[name] == 0
    assert sbn.feature_importance(changed)[name] > 0


def test_stability_counts_ranks_over_teachers():
    models = [trained_tiny("sbn"), fit_tiny("sbn", teacher_seed=1)]
    predictions, table = sbn.stability(models, TEST.inputs)
    assert predictions == [model.predict(TEST.inputs)[0] for model in models]
    tops = [list(sbn.explain(model, TEST.inputs).feature_scores.index[:3]) for model in models]
    assert tops[0] != tops[1]
    assert table["top_3"].to_dict() == {
        name: sum(name in top for top in tops) for name in table.index
    }
