"""The code in the README and in the guide runs as it is written."""

import ast
import doctest
import importlib
import re
import shlex
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_wine

from tabtree.cli import main, process
from tabtree.core.contract import model_names
from tabtree.runs.config_files import config_paths, experiment_paths
from tests.helpers import ROOT, slow_cases, tabtree

BLOCK = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
WITH_EXAMPLES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "tabtree").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
}
SLOW = {"tabtree.estimators.graphs", "tabtree.estimators.tables"}


@pytest.mark.parametrize("page", ["README.md", *slow_cases("docs/own-data.md")])
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for setting in ("keep_freed_memory", "cache_compilations", "show_warnings_plainly"):
        monkeypatch.setattr(process, setting, lambda: None)
    for language, code in BLOCK.findall((ROOT / page).read_text("utf-8")):
        if language == "python":
            exec(code, {})
            continue
        for program, *words in (shlex.split(line, comments=True) for line in code.splitlines()):
            if program != "tabtree":
                assert (ROOT / program).is_file()
            elif page != "README.md":
                assert main.main(words) == 0
            else:  # these need a download, or the reader's own files
                options, _ = main.make_parser().parse_known_args(words)
                if words[0] == "run":
                    assert options.config in config_paths()
                if words[0] == "reproduce":
                    assert options.name in experiment_paths()
    assert "Prediction: " in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
def test_the_readmes_commands_run_as_written(tmp_path):
    table = load_wine(as_frame=True).frame.rename(columns={"target": "label"})
    table.to_csv(tmp_path / "data.csv", index=False)
    table.drop(columns="label").head().to_csv(tmp_path / "new.csv", index=False)
    blocks = BLOCK.findall((ROOT / "README.md").read_text("utf-8"))
    lines = [line for language, code in blocks if language == "sh" for line in code.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("tabtree ")]
    assert commands
    for _, *words in commands:
        done = tabtree(*words, cwd=tmp_path)
        assert done.returncode == 0, (words, done.stderr)


@pytest.mark.parametrize("name", [*sorted(WITH_EXAMPLES - SLOW), *slow_cases(*sorted(SLOW))])
def test_the_docstrings_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.testmod(importlib.import_module(name), optionflags=flags).failed == 0


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Does what a page says, and gives what each command and each Python block printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for setting in ("keep_freed_memory", "cache_compilations", "show_warnings_plainly"):
        monkeypatch.setattr(process, setting, lambda: None)

    def steps(page):
        for language, code in BLOCK.findall((ROOT / page).read_text("utf-8")):
            if named := re.match(r"# (\S+\.py)\n", code):
                Path(named[1]).parent.mkdir(exist_ok=True)
                Path(named[1]).write_text(code)
                importlib.invalidate_caches()
            elif language == "python":
                exec(code, {"__name__": "__main__"})
                yield capsys.readouterr().out
            else:
                for program, *words in map(shlex.split, code.splitlines()):
                    if program == "tabtree":
                        assert main.main(words) == 0, capsys.readouterr().err
                        yield capsys.readouterr().out

    yield lambda page: list(steps(page))
    for name in [name for name in sys.modules if name.partition(".")[0] == "mylab"]:
        del sys.modules[name]


def accuracies(printed):
    return [float(x) for x in re.findall(r"^test +(\S+)", "".join(printed), re.MULTILINE)]


@pytest.mark.slow
def test_a_sixth_model_under_the_contract(follow):
    scores, table, loaded = follow("docs/contract.md")
    assert accuracies(scores)[0] > 0.9
    assert re.search(r"\| wine \| (0\.9|1\.0)\d+ ± \S+ \| (0\.9|1\.0)\d+ ± ", table)
    assert ast.literal_eval(loaded)["accuracy"] > 0.9


@pytest.mark.slow
def test_every_recipe_is_short_and_learns(follow):
    blocks = BLOCK.findall((ROOT / "docs/extending.md").read_text("utf-8"))
    assert max(code.count("\n") for _, code in blocks) <= 20
    printed = follow("docs/extending.md")
    assert len(accuracies(printed)) == 8
    assert min(accuracies(printed)) > 0.8
    assert Path("predictions.csv").read_text().count("\n") == 179
    assert float(next(text for text in printed if re.fullmatch(r"[\d.]+\n", text))) > 0.9
    n_epochs, shape = printed[-1].split(maxsplit=1)
    assert int(n_epochs) < 60
    assert ast.literal_eval(shape)[0] == 178


@pytest.mark.slow
def test_the_sweep_and_the_search(follow):
    sweep, search, best = follow("docs/sweeps.md")
    assert len(re.findall(r"model.depth=\d \| \S+ ± ", sweep)) == 6
    assert f"| test       | {accuracies(best)[0]:.4f}" in search


def test_estimators_learn_in_one_program(follow):
    assert float(*follow("docs/api.md")) > 0.9


@pytest.mark.slow
def test_the_networks_learn_as_layers(follow):
    in_optax, in_linen, in_nnx = map(float, follow("docs/layers.md"))
    assert min(in_optax, in_linen, in_nnx) > 0.8


def test_the_reference_leaves_out_no_estimator_or_model():
    estimators, modules, settings = (
        (ROOT / f"docs/reference/{page}.md").read_text("utf-8")
        for page in ("estimators", "modules", "settings")
    )
    public_names = importlib.import_module("tabtree").__all__
    assert sorted(re.findall(r"~tabtree\.(\w+)", estimators)) == sorted(public_names)
    for name in model_names():
        assert f"tabtree.models.{name}\n" in modules
        assert f"tabtree.models.{name}.Config\n" in settings


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_attributions_intervals_and_free_text(follow):
    pytest.importorskip("skrub")
    *_, explained, score = follow("docs/decisions.md")
    differences = re.search(r"\[(.*)\]", explained)[1].split()
    assert max(abs(float(difference)) for difference in differences) < 1e-3
    assert float(score) > 0.95
