"""A researcher's own data and code, through the commands; and what happens when she edits them."""

import importlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tabtree.cli.main import main
from tabtree.runs.config import resolve
from tabtree.runs.execution import local
from tabtree.runs.execution.jobs import execute
from tabtree.runs.provenance import source_of
from tests import lab
from tests.helpers import FIXTURES, ROOT, interrupt_run, tiny_config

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
CONFIG = {
    "seed": 0,
    "model_name": "mine.nets.Net",
    "data": {"name": "sklearn/iris"},
    "model": {"epochs": 20, "learning_rate": 0.1},
}
EXPERIMENT = """
from tabtree.runs.experiment import Cell, Experiment, Table, config
def get_experiment(budget):
    cart = {"model_name": "cart", "data.name": "sklearn/iris"}
    cells = [Cell("iris", "Net", config("net.py")), Cell("iris", "CART", cart)]
    return Experiment([Table("Accuracy", cells, figure=False)])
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
    monkeypatch.setattr(
        local.Pool, "__call__", lambda _, batches: (execute(j) for b in batches for j in b)
    )

    def write(name, text):
        Path("mine", name).write_text(text)
        importlib.invalidate_caches()
        for module in [module for module in sys.modules if module.partition(".")[0] == "mine"]:
            del sys.modules[module]

    Path("mine").mkdir()
    Path("net.py").write_text(f"def get_config(): return {CONFIG}")
    write("parts.py", "GAIN = 1")
    write("nets.py", NET)
    yield write
    write("parts.py", "")


def test_a_run_reads_a_file_as_fit_does_and_its_model_predicts_that_file(command):
    table = lab.frame().assign(y=lambda own: own["y"] > 0, note="x")
    table.to_csv("my.csv", sep=";", decimal=",", index=False)
    mine = f"{CART} --config.data.name=my.csv"
    assert "with data.target" in command(mine, code=2).err
    printed = command(mine, "--config.data.target=y --config.data.ignore=note")
    assert "Left out: note" in printed.err
    assert accuracy(printed) > 0.9
    assert report()["rows"] == {"train": 84, "validation": 12, "test": 24}
    command("predict out/model.safetensors my.csv --out found.csv")
    assert (pd.read_csv("found.csv")["prediction"] == table["y"]).mean() > 0.95

    table[:100].to_csv("my.csv", sep=";", decimal=",", index=False)
    again = command(mine, "--config.data.target=y --config.data.ignore=note")
    assert re.search("my.csv has changed.*--force", again.err)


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


def test_an_edit_is_noticed_and_force_trains_afresh(command, edit):
    first = command("run net.py")
    assert accuracy(first) > 0.9
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    assert report("runs/net")["commit"] == (
        head.stdout.strip() if (ROOT / ".git").exists() else None
    )
    edit("parts.py", "GAIN = 1  # a comment changes nothing")
    assert "stale" not in command("run net.py").err

    edit("parts.py", "GAIN = 0")
    stale = command("run net.py")
    assert stale.out == first.out
    assert re.search(r"mine\.parts has changed.*old scores.*--force", stale.err)
    assert accuracy(command("run net.py --force")) < 0.5
    assert "stale" not in command("run net.py").err

    edit("nets.py", NET.replace("width", "size"))  # which also changes the settings
    assert "--force trains afresh there" in command("run net.py", code=2).err
    command("run net.py --force")
    other = command("run net.py --workdir runs/net --force --config.seed=1", code=2)
    assert "different config" in other.err


def test_a_run_resumed_after_an_edit_never_passes_for_either_codes(command, edit):
    interrupt_run(resolve(CONFIG), Path("runs/net"), n_steps=2)
    edit("parts.py", "GAIN = 2")
    assert "resumes from its old checkpoint" in command("run net.py").err
    assert "mine.parts has changed" in command("run net.py").err
    edit("parts.py", "GAIN = 1")
    assert "mine.parts has changed" in command("run net.py").err


def test_reproduce_marks_stale_runs_and_trains_them_again(command, edit):
    def written():
        return {
            p.parent.name[:9]: p.stat().st_mtime_ns for p in Path("out").glob("runs/*/report.json")
        }

    Path("table.py").write_text(EXPERIMENT)
    assert "stale" not in "".join(command("reproduce table.py --workdir out"))
    edit("parts.py", "GAIN = 0")
    before, stale = written(), command("reproduce table.py --workdir out")
    assert re.search(r"1 run may be stale: mine\.parts has changed.*--force", stale.err)
    assert "## Stale" in stale.out
    assert command("reproduce table.py --workdir out --dry-run --list").out.startswith("stale")

    assert re.search(r"iris \| 0\.[23]", command("reproduce table.py --workdir out --refresh").out)
    assert [name for name in before if written()[name] != before[name]] == ["iris-mine"]
    before = written()
    assert "stale" not in "".join(command("reproduce table.py --workdir out --force"))
    assert not before.items() & written().items()


def test_a_models_source_is_its_own_and_what_it_runs_on():
    files = source_of(tiny_config("dofen"))["files"]
    assert files.keys() >= {"tabtree.models.dofen.network", "tabtree.training.loop"}
    assert not [name for name in files if re.search(r"lcn|cli|explain|^(?!tabtree)", name)]


def test_a_released_run_says_that_its_source_is_unknown(command):
    shutil.copytree(FIXTURES / "format_1/run", "out")
    settings = json.loads(Path("out/config.json").read_text())
    del settings["format_version"]
    Path("old.py").write_text(f"def get_config(): return {settings}")
    assert re.search("recorded no source.*--force", command("run old.py --workdir out").err)


def test_a_saved_model_needs_its_module_imported(command, edit):
    lab.frame().to_csv("my.csv", index=False)
    command("fit my.csv --target y --model mine.nets.Net --set width=3 --set epochs=2 --out m")
    edit("parts.py", "GAIN = 1")
    assert "--import mine.nets" in command("predict m my.csv", code=2).err
    assert "mine" not in sys.modules
    assert command("predict m my.csv --import mine.nets").out.count("\n") == 121


def test_compare_takes_variants_and_any_scorer(capsys, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    lab.frame().assign(y=lambda own: own["y"] > 0).to_csv("my.csv", index=False)
    words = "compare my.csv --target y --folds 2 --metric f1_macro --models cart tests.lab.TanhSBN"
    assert main(words.split()) == 0
    assert re.search(r"^tests.lab.TanhSBN +(0\.[89]|1)", capsys.readouterr().out, re.MULTILINE)
