import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import tabtree
from tabtree.core.contract import model_names
from tests.helpers import FIXTURES, tiny_data

generator = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"<b>$x^$": generator.normal(size=100), "色": generator.choice(["red", "green"], 100)}
)
TABLE["y"] = np.where(TABLE["色"] == "red", "=1+1", "-")
QUICK = "--model lcn --set depth=3 --set epochs=15 --set learning_rate=0.05 --out m"
TREES = "--set n_rounds=4 --set max_leaves=3 --set max_walk_length=1 --set min_leaf_size=2 --out m"
TREES += " --set max_ancestor_distance=0 --set walk_types=['source']"


def predictions(printed):
    return pd.read_csv(io.StringIO(printed.out), skip_blank_lines=False)


def read_workbook(path):
    return pd.read_excel(path, engine="openpyxl")


def write_tu(folder, graphs, labels=None):
    folder.mkdir()
    parts = {
        "A": np.column_stack(graphs.adjacency.nonzero()) + 1,
        "graph_indicator": np.repeat(np.arange(len(graphs)), graphs.sizes) + 1,
        "node_labels": graphs.features[:, 0],
        "graph_labels": labels,
    }
    for name, rows in parts.items():
        if rows is not None:
            np.savetxt(folder / f"S_{name}.txt", rows, "%d", ", ")


def write_graph_tables(graphs, **columns):
    names = np.array([f"v{number}" for number in range(len(graphs.features))])
    vertices = pd.DataFrame(graphs.features, columns=graphs.feature_names)
    vertices = vertices.assign(
        id=names, g=np.repeat(np.arange(len(graphs)), graphs.sizes), **columns
    )
    vertices[::-1].to_csv("v.csv", index=False)
    edges = names[np.column_stack(graphs.adjacency.nonzero())]
    pd.DataFrame(edges, columns=["source", "target"]).to_csv("e.csv", index=False)


def test_fit_predict_and_explain_a_table(command):
    TABLE.to_csv("t.csv", index=False)
    printed = command("fit t.csv --target y", QUICK)
    assert re.search(r"Categories: +色\n.*classification", printed.out)
    assert re.search(r"20 held-out.*LCNClassifier +1\.0000.*baseline.* 0\.5", printed.out, re.S)

    TABLE.iloc[::-1, ::-1].assign(extra=1).to_csv("later.csv", index=False)
    predicted = predictions(command("predict m later.csv --proba"))
    assert predicted["prediction"].tolist() == TABLE["y"][::-1].replace("=1+1", "'=1+1").tolist()
    expected = tabtree.load("m").predict_proba(TABLE.iloc[::-1, :2])
    np.testing.assert_allclose(predicted[["proba_-", "proba_=1+1"]], expected, atol=1e-6)

    page = Path(command("explain m t.csv --rows 7").out.strip()).read_text("utf-8")
    assert "Row 7: " in page
    assert "&lt;b&gt;$x^$" in page
    assert "<b>" not in page

    Path("out.csv").write_text("prediction\nkept")
    TABLE.iloc[:, 1:].to_csv("short.csv", index=False)
    for arguments, message in (
        ("predict m short.csv --out out.csv", "lacks these columns: '<b>$x^$'"),
        ("predict m t.csv --out t.csv", "also an input"),
        ("predict t.csv m", "not a tabtree model file"),
        ("explain m t.csv --rows 100", "The rows are 0 to 99"),
    ):
        assert message in command(arguments, code=2).err
    assert Path("out.csv").read_text() == "prediction\nkept"


@pytest.mark.parametrize("labels", [["+ve", "=1+1"], [7, 12]])
def test_parquet_and_workbooks_keep_labels_exact(command, labels):
    pd.DataFrame({"x": [0, 1] * 10, "y": labels * 10}).to_csv("t.csv", index=False)
    command("fit t.csv --target y --model cart --out m")
    for name, read in (("p.parquet", pd.read_parquet), ("p.XLSX", read_workbook)):
        for _ in range(2):  # the second replaces the first
            assert "formula" not in command("predict m t.csv --proba --out", name).err
        assert read(name)["prediction"].tolist() == labels * 10
        np.testing.assert_allclose(read(name).iloc[:, 1:].sum(axis=1), 1)
    is_guarded = "written as '+ve. For exact labels" in command("predict m t.csv").err
    assert is_guarded == (labels[0] == "+ve")


def test_predictions_replace_no_other_kind_of_file(command):
    TABLE.to_csv("t.csv", index=False)
    command("fit t.csv --target y --model cart --out m")
    TABLE.assign(prediction=1).iloc[:, ::-1].to_csv("joined.csv", index=False)
    TABLE.to_parquet("t.parquet")
    TABLE.to_excel("t.xlsx")
    for name in ("joined.csv", "t.parquet", "t.xlsx", shutil.copy("m", "other")):
        before = Path(name).read_bytes()
        assert "not a file of predictions" in command("predict m t.csv --out", name, code=2).err
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("t.csv", "--target"),
        ("absent.csv --target y", "no file"),
        ("t.csv --target yy", "Did you mean 'y'"),
        ("t.csv --target y --model dofn", "Did you mean 'dofen'"),
        ("t.csv --target y --model treeg", "--edges"),
        ("t.csv --target 0 --model sbn", "does not do regression"),
        ("t.csv --target y --task regression", "not a number"),
        ("t.csv --target y --set epoch=3", "Did you mean 'epochs'"),
        ("t.csv --target y --set epochs=0", "'epochs' is 0"),
        ("t.csv --target y --ignore y", "two different roles"),
        ("t.csv --target y --ignore 0 1", "no usable feature"),
        ("t.csv --target y --holdout 1", "--holdout"),
        (". --target y", "not a TU set"),
    ],
)
def test_a_mistake_gives_code_2_and_no_model(command, arguments, message):
    TABLE.to_csv("t.csv", index=False)
    assert message in command("fit", arguments, "--out m", code=2).err
    assert not Path("m").exists()


@pytest.mark.parametrize("name", model_names())
def test_the_model_of_any_run_predicts_and_explains(command, name):
    path, (*_, test) = min(FIXTURES.glob(f"format_*/{name}.safetensors")), tiny_data(name)
    model, flags = tabtree.load(path), ""
    if model.config.takes_graphs:
        write_graph_tables(test.inputs)
        flags, expected = "--edges e.csv --graph g", model.predict(test.inputs)[::-1]
    else:
        test.inputs.to_csv("v.csv", index=False)
        expected = model.predict(test.inputs)
    predicted = predictions(command("predict", path, "v.csv", flags))
    np.testing.assert_array_equal(predicted["prediction"], expected)
    command("explain", path, "v.csv --out page --rows 1", flags)
    page = Path("page/index.html").read_text("utf-8")
    assert page.count("<h2>") == (3 if model.config.takes_graphs else 4)
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="(.*?)"', page))


def test_tu_sets_as_a_folder_or_a_zip(command):
    graphs = tiny_data("treeg")[1].inputs[:30]
    labels = graphs.sizes > 15
    write_tu(Path("set"), graphs, labels)
    command("fit", Path(shutil.make_archive("set", "zip", ".", "set")), TREES)
    np.testing.assert_array_equal(predictions(command("predict m set"))["prediction"], labels)
    plain = graphs[:2]
    plain.features[:] = 0  # so that one vertex label does not occur
    write_tu(Path("unlabelled"), plain)
    assert len(predictions(command("predict m unlabelled"))) == 2
    Path("set/S_A.txt").write_text("1, 9999")
    assert "two vertices from 1 to" in command("predict m set", code=2).err


def test_vertex_and_edge_tables(command):
    graphs = tiny_data("treeg")[1].inputs[:30]
    degrees, large = graphs.adjacency.sum(axis=1), np.repeat(graphs.sizes > 15, graphs.sizes)
    hubs = np.where(degrees > 2, "hub", "leaf")
    write_graph_tables(graphs, hub=["", *hubs[1:]], large=large, kind=hubs[::-1])

    printed = command("fit v.csv --edges e.csv --target hub --ignore g,large", TREES)
    assert "missing in 1 of" in printed.err
    predicted = predictions(command("predict m v.csv --edges e.csv"))
    assert predicted["prediction"].tolist() == hubs[::-1].tolist()

    command("fit v.csv --edges e.csv --graph g --target large --ignore hub", TREES)
    predicted = predictions(command("predict m v.csv --edges e.csv")).sort_values("graph")
    np.testing.assert_array_equal(predicted["prediction"], graphs.sizes > 15)

    Path("none.csv").write_text("source,target\n")
    assert len(predictions(command("predict m v.csv --edges none.csv"))) == 30
    mixed = command("fit v.csv --edges e.csv --graph g --target hub", TREES, code=2)
    assert "more than one target" in mixed.err
    for edge, message in (
        ("v0,v9999", "Line 2 of e.csv names the vertex 'v9999'"),
        ("v0,v99", "two different graphs"),
    ):
        Path("e.csv").write_text(f"source,target\n{edge}")
        assert message in command("predict m v.csv --edges e.csv", code=2).err


def test_edge_weights_come_from_their_column(command):
    pd.DataFrame({"x": [1, 2] * 20, "y": ["light"] * 20 + ["heavy"] * 20}).to_csv(
        "v.csv", index=False
    )
    lines = [f"{n};{n + 1};{'0,5' if n < 20 else '2,5'}" for n in range(0, 40, 2)]
    Path("e.csv").write_text("\n".join(["a;b;Weight", *lines]))
    assert "  weights, and no labels" in command("fit v.csv --edges e.csv --target y", TREES).out
    predicted = predictions(command("predict m v.csv --edges e.csv"))
    assert predicted["prediction"].tolist() == ["light"] * 20 + ["heavy"] * 20
    for text, cause in (("a,b\n0,1", "the column 'weight'"), ("a,b,weight\n0,1,0", "above 0")):
        Path("e.csv").write_text(text)
        assert cause in command("predict m v.csv --edges e.csv", code=2).err


def test_molecules(command):
    smiles = ["C" * n + end for n in range(1, 21) for end in ("O", "N")]
    pd.DataFrame({"SMILES": smiles, "y": ["alcohol", "amine"] * 20}).to_csv("t.csv", index=False)
    assert "Morgan" in command("fit t.csv --target y", QUICK, "--set variant=lln").out
    Path("new.csv").write_text("smiles\nCCCCCO\nnot a molecule\nCCCCCN\n")
    printed = command("predict m new.csv")
    assert predictions(printed)["prediction"].fillna("").tolist() == ["alcohol", "", "amine"]
    assert "row 1 ('not a molecule')" in printed.err


def test_molecules_are_known_by_their_content_and_keep_the_other_columns(command):
    smiles = ["C" * n + end for n in range(3, 13) for end in ("O", "Cl")] * 2
    table = pd.DataFrame({"structure": smiles, "heat": ["20°C"] * 20 + ["80°C"] * 20})
    table["y"] = table["heat"].str[:2].astype(int) + table["structure"].str.endswith("O")
    table.to_csv("t.csv", index=False)
    printed = command("fit t.csv --target y --task regression --model cart --out m")
    assert re.search(r"Numbers: +heat\nMolecules: +structure", printed.out)
    Path("new.csv").write_text("heat,structure\n21°C,\n79°C,CCCCO\n")
    command("predict m new.csv --out p.parquet")
    np.testing.assert_allclose(pd.read_parquet("p.parquet")["prediction"], [np.nan, 81], atol=1)


def test_models_of_images_and_of_sparse_rows_take_columns_by_position(command):
    rows = generator.integers(256, size=(20, 4))
    np.savetxt("t.csv", rows, "%d", ",")
    for inputs in (np.uint8(rows).reshape(20, 2, 2), scipy.sparse.csr_array(rows)):
        model = tabtree.DNDFClassifier(backbone="none", n_trees=1, depth=1, epochs=1)
        model.fit(inputs, rows[:, 0] > 128).save("m")
        predicted = predictions(command("predict m t.csv --proba"))
        np.testing.assert_allclose(predicted.iloc[:, 1:], model.predict_proba(inputs), atol=1e-6)


@pytest.mark.parametrize(
    ("file", "target", "n_rows", "numbers"),
    [
        pytest.param(
            "adult.data", "last", 32561, "x0, x2, x4, x10, x11, x12", marks=pytest.mark.slow
        ),
        ("bank.csv", "y", 4521, "age, balance, day, duration, campaign, pdays, previous"),
        ("titanic.csv", "Survived", 891, "Pclass, Age, SibSp, Parch, Fare"),
        ("winequality-red.csv", "quality", 1599, "fixed acidity, volatile acidity"),
        ("winequality-white.csv", "quality --task regression", 4898, "fixed acidity"),
    ],
)
def test_real_files_as_they_are(command, real_data, file, target, n_rows, numbers):
    path = real_data / "raw" / file
    printed = command("fit", path, "--target", target, QUICK, "--set variant=alcn --set epochs=4")
    assert re.search(f"Numbers: +{numbers}", printed.out)
    names, ours, baseline = (re.split(r"  +", line) for line in printed.out.splitlines()[-3:])
    loss = names.index("loss" if "regression" in target else "log_loss")
    assert float(ours[loss]) < float(baseline[loss])
    assert predictions(command("predict m", path))["prediction"].count() == n_rows
