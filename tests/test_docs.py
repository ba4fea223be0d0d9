"""The code in the README and in the guide runs as it is written."""

import importlib
import re
import shlex

import pytest

import tabtree
from tabtree.cli import main, process
from tabtree.models.contract import model_names
from tabtree.runs.config_files import config_paths
from tests.helpers import ROOT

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
                assert getattr(options, "config", "dofen/tiny") in config_paths()
    assert "Prediction: " in capsys.readouterr().out


def test_every_public_name_is_in_the_api_page():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    modules = [tabtree, *(importlib.import_module(f"tabtree.models.{n}") for n in model_names())]
    names = {name for module in modules for name in module.__all__}
    assert not {name for name in names if not re.search(rf"[`.]{name}[`(]", page)}
