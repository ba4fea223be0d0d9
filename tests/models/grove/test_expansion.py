import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.export.graph import to_onnx
from tabtree.models.dofen.report import describe_trees

GENERATOR = np.random.default_rng(0)
SMALL = {"n_trees": 16, "n_forests": 2, "depth": 2, "n_bags": 2, "epochs": 25, "random_state": 0}


def test_it_learns_a_pair_of_columns_and_keeps_it_in_its_file_and_its_export(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    generator = np.random.default_rng(1)
    codes = generator.integers(20, size=(2, 3000))
    frame = pd.DataFrame({"shop": codes[0], "item": codes[1]}).map("c{}".format)
    labels = generator.integers(2, size=(20, 20))[*codes]
    model = tabtree.GroveClassifier(**SMALL | {"epochs": 4}).fit(frame[:2500], labels[:2500])
    assert model.score(frame[2500:], labels[2500:]) > 0.9
    descriptions = describe_trees(model.model_, range(32)).values()
    assert "shop and item form certain pairs" in " ".join(descriptions)

    model.save(tmp_path / "model")
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(tabtree.load(tmp_path / "model").predict_proba(frame), expected)
    session = onnxruntime.InferenceSession(to_onnx(model.model_).SerializeToString())
    (exported,) = session.run(["probabilities"], {c: frame[c].to_numpy(object) for c in frame})
    np.testing.assert_allclose(exported, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("x.isna()", "x is (not )?missing"),
        ("town == 'c'", "town is (not )?c"),
        ("x > 310", r"x [>≤] (2[89]|3[0-3])\d"),
    ],
)
def test_it_learns_a_missing_value_a_category_or_a_cut_and_says_so_in_the_users_terms(rule, words):
    x = np.where(GENERATOR.random(500) < 0.2, np.nan, GENERATOR.uniform(0, 1000, 500))
    frame = pd.DataFrame({"x": x, "town": GENERATOR.choice(list("abcde"), 500)})
    model = tabtree.GroveClassifier(**SMALL).fit(frame[:400], (labels := frame.eval(rule))[:400])
    assert model.score(frame[400:], labels[400:]) > 0.96
    assert pd.Series(describe_trees(model.model_, range(32))).str.count(words).any()


@pytest.mark.parametrize(
    "settings",
    [
        {"n_forests": 5},
        {"n_trees": None, "n_heads": 2},
        {"own_thresholds": False, "oblique": False, "column_choice": "random", "n_trees": None},
        {"disjoint_forests": False, "n_forests": 5, "weight_layers": 2, "dropout": 0.1},
    ],
    ids=str,
)
@pytest.mark.slow
def test_it_fits_and_prunes_with_parts_switched_off(settings):
    frame = pd.DataFrame({"x": np.arange(40.0), "town": list("ab") * 20})
    model = tabtree.GroveRegressor(epochs=1, depth=2, n_bags=2, **settings).fit(frame, frame["x"])
    assert np.isfinite(model.prune(frame, 0.5).predict(frame)).all()
