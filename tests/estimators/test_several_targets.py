import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import tabtree
from tabtree.errors import InputError

GENERATOR = np.random.default_rng(0)
ROWS = GENERATOR.normal(size=(300, 3))
WHOLE = pd.DataFrame({"price": 1000 + 100 * ROWS[:, 0], "share": 0.01 * ROWS[:, 1]})
GAPS = GENERATOR.random(WHOLE.shape) < 0.3
GRAPHS = [tabtree.Graph([(0, 1)], [row, row]) for row in ROWS]
SETTINGS = {
    "DOFEN": {"n_trees": 16, "n_forests": 2, "depth": 2, "n_bags": 2, "epochs": 20},
    "ELCN": {"depth": 3, "n_members": 2, "shrinkage": 1.0},
    "TreeG": {"n_rounds": 25, "learning_rate": 0.3, "max_walk_length": 0, "max_leaves": 4},
}


def fitted(name, targets, path):
    model = getattr(tabtree, name)(random_state=0, **SETTINGS[name[:-9].removesuffix("C")])
    rows = GRAPHS if name.startswith("TreeG") else ROWS
    model.fit(rows, targets.mask(GAPS)).save(path)
    return tabtree.load(path), rows


@pytest.mark.parametrize("family", SETTINGS)
def test_quantities_of_different_scales_with_gaps(family, tmp_path):
    model, rows = fitted(f"{family}Regressor", WHOLE, tmp_path / "m")
    predicted = model.predict(rows)
    assert (r2_score(WHOLE, predicted, multioutput="raw_values") > 0.85).all()
    scores = model.model_.evaluate(rows, WHOLE[["share", "price"]], ["neg_mean_absolute_error"])
    assert scores["r2"] == pytest.approx(model.score(rows, WHOLE), abs=1e-5)
    assert scores["rmse"] == pytest.approx(((predicted - WHOLE) ** 2).mean().pow(0.5).mean(), 1e-4)
    assert -scores["neg_mean_absolute_error"] == pytest.approx(
        np.abs(predicted - WHOLE).mean(axis=None), 1e-4
    )
    ends = model.predict_interval(rows, 0.8)
    assert ends.shape == (300, 2, 2)
    assert ((ends[..., 0] <= WHOLE) & (ends[..., 1] >= WHOLE)).mean().between(0.6, 0.97).all()


@pytest.mark.parametrize("family", SETTINGS)
def test_labels_with_gaps(family, tmp_path):
    labels = (WHOLE.median() < WHOLE).astype(float)
    model, rows = fitted(f"{family}Classifier", labels, tmp_path / "m")
    assert model.classes_.tolist() == ["price", "share"]
    assert roc_auc_score(labels, model.predict_proba(rows)) > 0.95
    np.testing.assert_array_equal(model.predict(rows), model.predict_proba(rows) > 0.5)


@pytest.mark.parametrize(
    ("model", "targets", "message"),
    [
        (tabtree.SBNClassifier(), WHOLE > 0, "one target per row"),
        (tabtree.LCNClassifier(), WHOLE, "0, 1 or missing"),
        (tabtree.LCNClassifier(class_weight="balanced"), WHOLE > 0, "'class_weight' needs one"),
        (tabtree.LCNRegressor(), WHOLE.assign(share=np.nan), "'share' is missing in all rows"),
    ],
)
def test_mistakes_are_named(model, targets, message):
    with pytest.raises(InputError, match=message):
        model.fit(ROWS, targets)
