"""A researcher's own data and code, through the commands."""

import importlib
import json
import re
import sys
from pathlib import Path

import pandas as pd
import pytest

from tabtree.cli.main import main
from tests import lab
from tests.helpers import ROOT

CART = "run baselines/cart --workdir out"
NET = """
import flax.linen as nn
from mine.parts import GAIN

class Net(nn.Module):
    n_outputs: int
    width: int = 8

    @nn.compact
    def __call__(self, features, train):
        return GAIN * nn.Dense(self.n_outputs)(nn.Dense(self.width)(features))
"""


def report(folder="out"):
    return json.loads(Path(folder, "report.json").read_text())


def accuracy(printed):
    return float(re.search(r"^test +(\S+)", printed.out, re.MULTILINE)[1])


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes a file of the package `mine`, which is then imported anew, as by a new process."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(name, text):
        Path("mine", name).write_text(text)
        importlib.invalidate_caches()
        for module in [module for module in sys.modules if module.partition(".")[0] == "mine"]:
            del sys.modules[module]

    Path("mine").mkdir()
    write("parts.py", "GAIN = 1")
    write("nets.py", NET)
    yield write
    write("parts.py", "")


def test_a_run_reads_a_file_as_fit_does_and_its_model_predicts_that_file(command):
    table = lab.frame().assign(y=lambda frame: frame["y"] > 0, note="x")
    table.to_csv("my.csv", sep=";", decimal=",", index=False)
    mine = f"{CART} --config.data.name=my.csv"
    assert "with data.target" in command(mine, code=2).err
    printed = command(mine, "--config.data.target=y --config.data.ignore=note")
    assert "Left out: note" in printed.err
    assert accuracy(printed) > 0.9
    assert report()["rows"] == {"train": 84, "validation": 12, "test": 24}
    command("predict out/model.safetensors my.csv --out predictions.csv")
    assert (pd.read_csv("predictions.csv")["prediction"] == table["y"]).mean() > 0.95


def test_a_run_reads_vertices_and_edges(command):
    pd.DataFrame({"id": range(60), "x": 1, "y": ["a", "b"] * 30}).to_csv("v.csv", index=False)
    pd.DataFrame({"source": range(0, 58, 2), "target": range(2, 60, 2)}).to_csv(
        "e.csv", index=False
    )
    data = "--config.data.name=v.csv --config.data.edges=e.csv --config.data.target=y"
    assert accuracy(command("run treeg/tiny", data)) == 1


@pytest.mark.parametrize(
    ("name", "more", "rows", "score"),
    [
        ("frame", "--config.data.target=y --config.data.options.n_rows=50", 35, "r2"),
        ("frame", "--config.data.target=y --config.data.protocol=ten_folds", 96, "r2"),
        ("with_own_split", "", 80, "auc"),
    ],
)
def test_a_run_calls_a_function(command, name, more, rows, score):
    command(CART, f"--config.data.name=tests.lab.{name}", more)
    assert report()["rows"]["train"] == rows
    assert report()["metrics"]["test"][score] > 0.7
    assert "tests.lab" in report()["source"]["files"]


def test_a_function_may_give_graphs(command):
    assert accuracy(command("run treeg/tiny --config.data.name=tests.lab.graphs")) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("name=absent.csv", "no file at absent.csv"),
        ("name=nolab.load", "PYTHONPATH"),
        ("name=tests.lab.frame", "'data.target'"),
        ("name=tests.lab.frame target=z", "Unknown column 'z'"),
        ("name=tests.lab.frame target=y options.rows=3", "data.options"),
        ("name=tests.lab.graphs sheet=1", "takes no 'data.sheet'"),
        ("target=y", "takes no 'data.target'"),
    ],
)
def test_wrong_data_is_named(command, settings, message):
    assert message in command(CART, *(f"--config.data.{s}" for s in settings.split()), code=2).err


def test_a_saved_model_needs_its_module_imported(command, edit):
    lab.frame().to_csv("my.csv", index=False)
    command("fit my.csv --target y --model mine.nets.Net --set width=3 --set epochs=2 --out m")
    edit("parts.py", "GAIN = 1")
    assert "--import mine.nets" in command("predict m my.csv", code=2).err
    assert "mine" not in sys.modules
    assert command("predict m my.csv --import mine.nets").out.count("\n") == 121


@pytest.mark.slow
def test_compare_takes_variants_and_any_scorer(capsys, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    lab.frame().assign(y=lambda frame: frame["y"] > 0).to_csv("my.csv", index=False)
    words = "compare my.csv --target y --folds 2 --metric f1_macro --models cart tests.lab.TanhSBN"
    assert main(words.split()) == 0
    assert re.search(r"^tests.lab.TanhSBN +(0\.[89]|1)", capsys.readouterr().out, re.MULTILINE)
