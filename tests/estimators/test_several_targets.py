import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import get_scorer, r2_score, roc_auc_score

import tabtree
from tabtree.errors import InputError

GENERATOR = np.random.default_rng(0)
ROWS = GENERATOR.normal(size=(300, 3))
TARGETS = pd.DataFrame({"price": 1000 + 100 * ROWS[:, 0], "share": 0.01 * ROWS[:, 1]})
IS_MISSING = GENERATOR.random(TARGETS.shape) < 0.3
GRAPHS = [tabtree.Graph([(0, 1)], [row, row]) for row in ROWS]
SETTINGS = {
    "Grove": {"n_trees": 16, "n_forests": 2, "depth": 2, "n_bags": 2, "epochs": 20},
    "ELCN": {"depth": 3, "n_members": 2, "shrinkage": 1.0},
    "TreeG": {"n_rounds": 25, "learning_rate": 0.3, "max_walk_length": 0, "max_leaves": 4},
}


def fitted(name, targets, path):
    model = getattr(tabtree, name)(random_state=0, **SETTINGS[name[:-9].removesuffix("C")])
    rows = GRAPHS if name.startswith("TreeG") else ROWS
    model.fit(rows, targets.mask(IS_MISSING)).save(path)
    return tabtree.load(path), rows


@pytest.mark.parametrize("family", SETTINGS)
def test_regression_targets_of_different_scales_with_missing_values(family, tmp_path):
    model, rows = fitted(f"{family}Regressor", TARGETS, tmp_path / "m")
    predicted = model.predict(rows)
    assert (r2_score(TARGETS, predicted, multioutput="raw_values") > 0.85).all()
    scores = model.model_.evaluate(rows, TARGETS[["share", "price"]], ["neg_mean_absolute_error"])
    assert scores["r2"] == pytest.approx(model.score(rows, TARGETS), abs=1e-5)
    assert scores["rmse"] == pytest.approx(
        ((predicted - TARGETS) ** 2).mean().pow(0.5).mean(), 1e-4
    )
    assert -scores["neg_mean_absolute_error"] == pytest.approx(
        np.abs(predicted - TARGETS).mean(axis=None), 1e-4
    )
    known = [
        (TARGETS[name][~mask], column[~mask])
        for name, column, mask in zip(TARGETS, predicted.T, IS_MISSING.T, strict=True)
    ]
    expected = np.mean([r2_score(*pair) for pair in known])
    assert model.score(rows, TARGETS.mask(IS_MISSING)) == pytest.approx(expected, abs=1e-5)
    ends = model.predict_interval(rows, 0.8)
    assert ends.shape == (300, 2, 2)
    assert ((ends[..., 0] <= TARGETS) & (ends[..., 1] >= TARGETS)).mean().between(0.6, 0.97).all()


@pytest.mark.parametrize("family", SETTINGS)
def test_labels_with_missing_values(family, tmp_path):
    labels = (TARGETS.median() < TARGETS).astype(float)
    model, rows = fitted(f"{family}Classifier", labels, tmp_path / "m")
    assert model.classes_.tolist() == ["price", "share"]
    assert roc_auc_score(labels, model.predict_proba(rows)) > 0.95
    np.testing.assert_array_equal(model.predict(rows), model.predict_proba(rows) > 0.5)
    is_right = ((model.predict(rows) == labels) | IS_MISSING).all(axis=1)[~IS_MISSING.all(axis=1)]
    assert model.score(rows, labels.mask(IS_MISSING)) == pytest.approx(is_right.mean())
    for scorer in ("roc_auc", "average_precision", "f1_macro"):  # two labels are not two classes
        assert get_scorer(scorer)(model, rows, labels) > 0.85


def test_sparse_labels_equal_dense_ones():
    labels, model = (
        (ROWS > 0.5).astype(int),
        tabtree.LCNClassifier(depth=2, epochs=2, random_state=0),
    )
    expected = model.fit(ROWS, labels, X_val=ROWS, y_val=labels).predict_proba(ROWS)
    sparse = scipy.sparse.csr_matrix(labels)
    model.fit(ROWS, sparse, X_val=ROWS, y_val=sparse)
    np.testing.assert_array_equal(model.predict_proba(ROWS), expected)
    assert model.score(ROWS, sparse) == (model.predict(ROWS) == labels).all(axis=1).mean()


@pytest.mark.parametrize(
    ("model", "targets", "message"),
    [
        (tabtree.SBNClassifier(), TARGETS > 0, "one target per row"),
        (tabtree.LCNClassifier(), TARGETS, "0, 1 or missing"),
        (tabtree.LCNClassifier(class_weight="balanced"), TARGETS > 0, "'class_weight' needs one"),
        (tabtree.LCNRegressor(), TARGETS.assign(share=np.nan), "'share' is missing in all rows"),
    ],
)
def test_mistakes_are_named(model, targets, message):
    with pytest.raises(InputError, match=message):
        model.fit(ROWS, targets)
