"""A model from `tabtree fit` takes its own table in Python, and predicts as the command does."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tabtree
from tests.helpers import FIXTURES

generator = np.random.default_rng(0)
NUMBERS = pd.DataFrame({"z": generator.normal(size=80), "a": generator.integers(9, size=80)})
LABELS = np.where(NUMBERS["z"] > 0, "high", "low")
MESSY = NUMBERS.assign(
    id=range(100, 180),
    note=[f"n{row}" for row in range(80)],
    price=[f"${price:,.2f}" for price in generator.uniform(1, 3000, 80)],
    day=pd.date_range("2024-01-01", periods=80).strftime("%d/%m/%Y"),
    land=generator.choice(["NA", "DE"], 80),
    rooms=["4+" if row == 7 else str(1 + row % 3) for row in range(80)],
    age=generator.choice(["unknown", "30", "41", "52"], 80),
)
QUICK = "--model lcn --set depth=3 --set epochs=3 --set learning_rate=0.05 --out m"


def from_the_command(command, model="m", file="t.csv"):
    printed = command("predict", model, file, "--proba").out
    return pd.read_csv(io.StringIO(printed), skip_blank_lines=False).iloc[:, 1:].to_numpy()


@pytest.mark.parametrize("model", [QUICK, "--model random_forest --out m"])
def test_the_frame_that_pandas_reads_and_its_array(command, model):
    MESSY.assign(y=LABELS).rename(columns={"a": " a"}).to_csv("t.csv")
    command("fit t.csv --target y --missing unknown --seed 1", model)  # "4+" is held out
    frame, loaded, expected = pd.read_csv("t.csv"), tabtree.load("m"), from_the_command(command)
    used = frame.drop(columns=["Unnamed: 0", "id", "note", "y"])
    for rows in (frame, frame.iloc[:, ::-1], used, used.to_numpy(), frame.to_numpy()[:, :-1]):
        np.testing.assert_allclose(loaded.predict_proba(rows), expected, atol=1e-6)
    np.testing.assert_allclose(loaded.predict_proba(frame[31:32]), expected[31:32], atol=1e-6)


def test_a_file_with_no_header(command):
    pd.concat([pd.Series(LABELS), NUMBERS], axis=1).to_csv("t.csv", header=False, index=False)
    command("fit t.csv --target 0 --model cart --out m")
    frame, expected = pd.read_csv("t.csv", header=None), from_the_command(command)
    for rows in (frame, frame.drop(columns=0), NUMBERS.to_numpy()):
        np.testing.assert_allclose(tabtree.load("m").predict_proba(rows), expected, atol=1e-6)


def test_molecules(command):
    pytest.importorskip("rdkit")
    smiles = ["C" * n + end for n in range(1, 9) for end in "ON"] + ["not one"]
    pd.DataFrame({"name": "x", "SMILES": smiles, "y": [0, 1] * 8 + [0]}).to_csv("t.csv")
    command("fit t.csv --target y --model cart --out m")
    frame, expected = pd.read_csv("t.csv"), from_the_command(command)
    for rows in (frame, frame["SMILES"], smiles):
        with pytest.warns(UserWarning, match="cannot read 1 of 17"):
            np.testing.assert_allclose(tabtree.load("m").predict_proba(rows), expected, atol=1e-6)
    with pytest.warns(UserWarning, match="cannot read"):
        assert tabtree.load("m").predict(frame)[-1] is None


@pytest.mark.parametrize("version", [1, 2])
def test_saved_files_keep_their_order(command, version):
    """`tabtree fit t.csv --target y`, with the flags of QUICK, wrote both."""
    NUMBERS.assign(y=LABELS).to_csv("t.csv", index=False)
    path = FIXTURES / f"format_{version}/fitted.safetensors"
    loaded, expected = tabtree.load(path), np.loadtxt(path.with_suffix(".txt"))
    np.testing.assert_allclose(from_the_command(command, path)[:8], expected, atol=1e-4)
    np.testing.assert_allclose(loaded.predict_proba(pd.read_csv("t.csv"))[:8], expected, atol=1e-4)
    if version == 1:
        with pytest.warns(UserWarning, match="taken to be a, z"):
            actual = loaded.predict_proba(NUMBERS[["a", "z"]].to_numpy())
    else:
        actual = loaded.predict_proba(NUMBERS.to_numpy())
    np.testing.assert_allclose(actual[:8], expected, atol=1e-4)


def test_a_config_takes_the_same_flags(command):
    MESSY.assign(y=LABELS).to_csv("t.csv", index=False)
    keys = ["name=t.csv", "target=y", "missing=unknown", "skip_lines=['2..11',20]"]
    run = "run baselines/mlp --config.model.epochs=1 --workdir run"
    printed = command(run, *(f"--config.data.{key}" for key in keys))
    assert "69 rows" in printed.err
    assert "Numbers: z, a, price, rooms, age" in printed.err

    assert len(tabtree.load("run/model.safetensors").predict(pd.read_csv("t.csv")[20:])) == 60
    Path("run/model.safetensors").unlink()
    assert "is gone" in command(run, *(f"--config.data.{key}" for key in keys), code=2).err
