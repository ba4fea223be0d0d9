"""The code in the README and in the guide runs as it is written."""

import ast
import importlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tabtree.cli import main, process
from tabtree.models.contract import model_names
from tabtree.runs.config_files import config_paths, experiment_paths
from tests.helpers import COMMAND, ROOT

BLOCK = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/own-data.md"])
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


def test_a_sixth_model_as_the_guide_adds_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f".:{ROOT}")
    printed = []
    for language, code in BLOCK.findall((ROOT / "docs/extending.md").read_text("utf-8")):
        if named := re.match(r"# (\S+\.py)\n", code):
            Path(named[1]).parent.mkdir(exist_ok=True)
            Path(named[1]).write_text(code)
            continue
        shell = ["sh", "-ec", code.replace("tabtree ", f"{shlex.join(COMMAND)} ")]
        command = shell if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout)
    scores, table, loaded = printed
    assert float(re.search(r"^test +(\S+)", scores, re.MULTILINE)[1]) > 0.9
    assert re.search(r"\| wine \| (0\.9|1\.0)\d+ ± \S+ \| (0\.9|1\.0)\d+ ± ", table)
    assert ast.literal_eval(loaded)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("page", "module"),
    [
        ("api", "tabtree"),
        *(("api", f"tabtree.models.{name}") for name in model_names()),
        ("extending", "tabtree.models.toolkit"),
        ("experiments", "tabtree.runs.experiment"),
    ],
)
def test_every_public_name_is_documented(page, module):
    text, names = (
        (ROOT / f"docs/{page}.md").read_text("utf-8"),
        importlib.import_module(module).__all__,
    )
    assert not {name for name in names if not re.search(rf"[`.]{name}[`(]", text)}
