from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tabtree
from tests.helpers import FIXTURES, tiny_data

runtime = pytest.importorskip("onnxruntime")
GENERATOR = np.random.default_rng(0)


def table(n_rows):
    def with_missing(values):
        return pd.Series(values).mask(GENERATOR.random(n_rows) < 0.15)

    return pd.DataFrame(
        {
            "größe": with_missing(GENERATOR.normal(size=n_rows).round(1) * 1e-3 + 5e3),
            "town": with_missing(GENERATOR.choice(list("abcdefghijk"), n_rows)),
            "prediction": GENERATOR.integers(3, size=n_rows),
            "code": with_missing(GENERATOR.integers(7, 10, n_rows)).astype("category"),
            "flat": 1.0,
            "day": with_missing(
                pd.to_datetime(GENERATOR.integers(2 * 10**9, size=n_rows), unit="s")
            ),
        }
    )


TRAIN, NEW = table(260), table(50)
NEW.loc[:1, "town"], NEW.loc[2:3, "größe"] = "unseen", [4999.0, 5000.00025]
NEW["code"] = NEW["code"].cat.rename_categories({9: 99}).where(lambda codes: codes.index < 4)
TARGET = (TRAIN["prediction"] + (TRAIN["town"] < "e")).to_numpy(float)
SMALL = {"n_trees": 8, "n_forests": 2, "depth": 2, "n_bags": 2}
PAPER = {"m": 2, "n_heads": 2, "n_bags": 2, "depth": 2, "n_forests": 2, "hidden_size": 8}
CASES = {
    "grove": (tabtree.GroveClassifier(**SMALL), np.array(list("wxyz"))[TARGET.astype(int)]),
    "dofen": (tabtree.DOFENRegressor(**PAPER), 100 * TARGET),
    "lcn": (tabtree.LCNClassifier(depth=3, calibrate=True), TARGET > 1),
    "lln": (tabtree.LCNRegressor(depth=2, variant="lln"), np.c_[TARGET, -TARGET]),
    "elcn": (
        tabtree.ELCNClassifier(depth=2, n_members=2, calibrate=True),
        np.c_[TARGET > 0, TARGET > 1],
    ),
    "sbn": (tabtree.SBNClassifier(n_trees=2, n_bags=2), TARGET.astype(int)),
    "dndf": (
        tabtree.DNDFClassifier(n_trees=2, depth=2, backbone_options={"widths": (8,)}),
        TARGET > 1,
    ),
}


def served(path, frame):
    def fed(column):
        if column.dtype.kind == "M":
            return (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        return (
            column.fillna("").to_numpy(object) if column.dtype == "str" else column.to_numpy(float)
        )

    return runtime.InferenceSession(path).run(
        None, {name: fed(column) for name, column in frame.items()}
    )


@pytest.mark.parametrize("case", CASES)
def test_the_graph_predicts_as_the_model_does_on_missing_and_new_values(command, case):
    model, targets = CASES[case]
    model.set_params(epochs=3, random_state=0).fit(TRAIN, targets).save("m")
    assert "seconds since 1970" in command("export m --out m.onnx").out
    for rows in (NEW, NEW[:1]):
        prediction, *probabilities = served("m.onnx", rows)
        if probabilities:
            np.testing.assert_allclose(probabilities[0], model.predict_proba(rows), atol=1e-4)
            np.testing.assert_array_equal(prediction, model.predict(rows))
        else:
            np.testing.assert_allclose(prediction, model.predict(rows), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("columns", [["town"], ["größe"]])
def test_a_table_of_one_kind_of_column(command, columns):
    model = tabtree.GroveRegressor(**SMALL, epochs=2).fit(TRAIN[columns], TARGET)
    model.save("m")
    command("export m --out m.onnx")
    np.testing.assert_allclose(served("m.onnx", NEW[columns])[0], model.predict(NEW[columns]), 1e-4)


def test_a_files_marker_of_missing_values_and_an_old_model_file(command):
    rows = pd.DataFrame({"x": [*range(40), -999], "y": np.arange(41.0) + 0.5})
    rows.to_csv("t.csv", index=False)
    command("fit t.csv --target y --missing -999 --numeric x --model mlp --holdout 0 --out m")
    command("export m --out m.onnx")
    np.testing.assert_allclose(
        served("m.onnx", rows[["x"]])[0], tabtree.load("m").predict(rows), 1e-4
    )

    command("export", FIXTURES / "format_1/dofen.safetensors", "--out m.onnx")
    expected = np.loadtxt(FIXTURES / "format_1/dofen.txt")
    np.testing.assert_allclose(
        served("m.onnx", tiny_data("dofen").test.inputs[:8])[1], expected, atol=1e-4
    )


def test_what_cannot_be_exported_is_refused(command):
    for name in ("treeg", "cart"):
        refusal = command("export", FIXTURES / f"format_1/{name}.safetensors", "--out o", code=2)
        assert f"A '{name}' model cannot be exported" in refusal.err
    tabtree.LCNRegressor(depth=1, epochs=1).fit(scipy.sparse.eye_array(9).tocsr(), range(9)).save(
        "m"
    )
    assert "fitted on sparse rows" in command("export m --out o", code=2).err


def test_a_file_is_served_as_it_is_spelled(command):
    kinds = np.resize([" private", " state ", "\town  use"], 60)
    lines = [f"{row % 7},{kind},{len(kind) + 0.5}" for row, kind in enumerate(kinds)]
    Path("t.csv").write_text("\n".join(["x,kind,y", *lines]))
    command("fit t.csv --target y --model mlp --task regression --holdout 0 --out m")
    assert "string, such as" in command("export m --out m.onnx").out
    rows = pd.read_csv("t.csv")
    expected = tabtree.load("m").predict(rows)
    assert np.ptp(expected) > 1
    np.testing.assert_allclose(served("m.onnx", rows[["x", "kind"]])[0], expected, 1e-4)

    command("export m --out m.onnx")  # an export replaces an export, and nothing else
    command("export m --out t.csv", code=2)
    assert Path("t.csv").read_text().startswith("x,kind,y")
