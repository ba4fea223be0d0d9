"""No score of edited code or data passes for today's."""

import contextlib
import importlib
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tabtree.cli import main, many_runs, process
from tabtree.runs.config import resolve
from tabtree.runs.folder import upgraded
from tabtree.runs.provenance import source_of, staleness
from tests.helpers import FIXTURES, interrupt_run, tiny_config
from tests.runs.experiments import HEAD, in_this_process, write_experiment

NET = """
import flax.linen as nn
from edited import parts

class Net(nn.Module):
    n_outputs: int
    width: int = 8

    @nn.compact
    def __call__(self, features, train):
        return nn.Dense(self.n_outputs)(nn.Dense(self.width)(parts.GAIN * features))
"""
CONFIG = {
    "seed": 0,
    "model_name": "edited.nets.Net",
    "data": {"name": "sklearn/wine"},
    "model": {"epochs": 10, "learning_rate": 0.1},
}
SCORER = "from sklearn.metrics import make_scorer\nscore = make_scorer(lambda y, p: {})"


def forget_modules():
    for name in [name for name in sys.modules if name.partition(".")[0] == "edited"]:
        del sys.modules[name]
    importlib.invalidate_caches()


def edit(name, text):
    """As between two commands, each in a new process."""
    Path("edited", name).write_text(text)
    forget_modules()


def write_config(config):
    Path("net.py").write_text(f"def get_config(): return {config}")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(many_runs, "executor", lambda *_: contextlib.nullcontext(in_this_process))
    for setting in ("keep_freed_memory", "cache_compilations", "show_warnings_plainly"):
        monkeypatch.setattr(process, setting, lambda: None)
    Path("edited").mkdir()
    for name, text in {"__init__.py": "", "parts.py": "GAIN = 1", "nets.py": NET}.items():
        edit(name, text)
    write_config(CONFIG)

    def call(line, code=0):
        exit_code, printed = main.main(line.split()), capsys.readouterr()
        assert exit_code == code, printed.err
        return printed

    yield call
    forget_modules()


def accuracy(printed):
    return float(re.search(r"^test \D*(\S+)", printed.out, re.MULTILINE)[1])


def test_an_edit_is_noticed_and_force_trains_afresh(command):
    first = command("run net.py")
    assert accuracy(first) > 0.9
    edit("parts.py", "GAIN = 1  # a comment changes nothing")
    assert command("run net.py").out == first.out

    edit("parts.py", "GAIN = 0")
    stale = command("run net.py", code=1)
    assert (accuracy(stale), "test [stale]" in stale.out) == (accuracy(first), True)
    assert re.search(r"edited\.parts has changed.*old scores.*--force", stale.err)
    assert accuracy(command("run net.py --force")) < 0.6

    edit("nets.py", NET.replace("width", "size"))  # which also changes the settings
    assert "--force trains afresh there" in command("run net.py", code=2).err
    command("run net.py --force")
    other = command("run net.py --workdir runs/net --force --config.seed=1", code=2)
    assert "different config" in other.err


def test_edited_code_never_resumes_an_old_checkpoint(command):
    interrupt_run(resolve(CONFIG), Path("runs/net"), n_steps=2)
    before = Path("runs/net/metrics.jsonl").read_text()
    edit("parts.py", "GAIN = 2")
    assert re.search(r"edited\.parts has changed.*--force", command("run net.py", code=2).err)
    assert Path("runs/net/metrics.jsonl").read_text() == before
    edit("parts.py", "GAIN = 1")
    assert "Resuming after epoch" in command("run net.py").err


def test_every_output_of_a_table_marks_a_stale_score(command):
    write_experiment(f"Cell('wine', 'Net', {CONFIG}), Cell('wine', 'CART', CART)", "mean=True")
    assert "stale" not in "".join(command("reproduce mine.py --workdir out"))
    edit("parts.py", "GAIN = 0")
    stale = command("reproduce mine.py --workdir out", code=1)
    assert re.search(r"1 run is stale: edited\.parts has changed.*--force", stale.err)
    for name in ("table.md", "table.tex"):
        assert Path("out", name).read_text().count("[stale]") == 2  # the cell, and its mean
    assert Path("out/table.csv").read_text().count(",stale\n") == 2  # the header, and the cell
    assert "edited.parts has changed" in Path("out/runs.csv").read_text()
    assert command("reproduce mine.py --workdir out --list").out.startswith("stale")

    (unchanged,) = Path("out").glob("runs/*-cart-*/report.json")
    written = unchanged.stat().st_mtime_ns
    assert re.search(r"wine +\| 0\.[2-5]", command("reproduce mine.py --workdir out --refresh").out)
    assert unchanged.stat().st_mtime_ns == written
    command("reproduce mine.py --workdir out --force")
    assert unchanged.stat().st_mtime_ns != written


def test_a_search_marks_stale_trials(command):
    line = "tune net.py --trials 1 --workdir out"
    command(line)
    edit("parts.py", "GAIN = 0")
    assert "[stale]" in command(line, code=1).out
    assert json.loads(Path("out/best.json").read_text())["stale"]


def test_an_edited_scorer_or_measure_is_applied_again_to_the_kept_model(command):
    cells = "Cell('a', 'x', CART, metric='edited.scores.score'), "
    cells += (
        "Cell('a', 'y', CART, metric='v', measure=m), Cell('a', 'z', CART, metric='w', measure=m)"
    )
    for value in (0.25, 0.75):
        edit("scores.py", SCORER.format(value))
        edit("parts.py", f"GAIN = {value}")
        measure = f"from edited import parts\ndef m(run): return {{'v': {value}, 'w': parts.GAIN}}"
        write_experiment(cells, "figure=False", HEAD + measure)
        assert command("reproduce mine.py --workdir out").out.count(f"| {value}0") == 3
    edit("parts.py", "GAIN = 0.5")  # which the experiment's file only imports
    assert "| 0.500" in command("reproduce mine.py --workdir out").out


def test_a_file_in_the_options_of_a_data_function_counts(command):
    edit("data.py", "import pandas as pd\ndef read(path, note): return pd.read_csv(path)")
    options = {"path": "d.csv", "note": "."}
    data = {"name": "edited.data.read", "target": "y", "options": options}
    write_config({"seed": 0, "model_name": "cart", "data": data})
    for period, code in ((50, 0), (50, 0), (1, 1)):
        rows = (f"{n},{'ab'[n // period % 2]}\n" for n in range(100))
        Path("d.csv").write_text("x,y\n" + "".join(rows))
        printed = command("run net.py", code)
    assert "d.csv has changed" in printed.err


def test_a_runs_source_is_its_model_its_loader_and_what_they_run_on(tmp_path):
    files = source_of(tiny_config("dofen"))["files"]
    expected = "models.dofen.network", "training.loop", "data.sources.bundled", "runs.parts"
    assert files.keys() >= {f"tabtree.{name}" for name in expected}
    assert not [name for name in files if re.search(r"lcn|\.cli|data\.files|^(?!tabtree)", name)]

    (path := tmp_path / "d.csv").write_text("x,y")
    files = source_of(resolve({"seed": 0, "model_name": "cart", "data": {"name": path}}))["files"]
    assert str(path) in files
    assert any(name.startswith("tabtree.data.files.") for name in files)


def test_a_library_is_left_out_wherever_it_is_installed(command):
    Path("library.py").write_text("")
    Path("beside_it.py").write_text("")
    Path("library-1.dist-info").mkdir()
    Path("library-1.dist-info/RECORD").write_text("library.py,sha256=0,0\n")
    edit("parts.py", "import library, beside_it\nGAIN = 1")
    files = source_of(resolve(CONFIG))["files"]
    assert {"library", "beside_it"} & files.keys() == {"beside_it"}


def test_across_releases_only_the_users_files_count_as_edited():
    def source(ours, theirs, **version):
        return {"files": {"tabtree.training.loop": ours, "mylab.net": theirs}, **version}

    today = source("a", "b", version="0.2.0")
    assert staleness(today, today) is None
    assert staleness(source("x", "b"), today) == ("tabtree 0.1.0 made it", False)
    assert staleness(source("x", "y"), today) == ("mylab.net has changed", True)
    assert staleness(source("x", "b", version="0.2.0"), today).is_edit


def test_a_run_of_an_earlier_release_opens_and_says_so(command):
    shutil.copytree(FIXTURES / "format_1/run", "out")
    settings = json.loads(Path("out/config.json").read_text())
    write_config(upgraded(settings, settings.pop("format_version")))
    assert re.search("warning: .*made it.*--force", command("run net.py --workdir out").err)
