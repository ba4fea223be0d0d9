import warnings

import pytest

from tabtree.cli import process
from tabtree.cli.main import main


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for setting in ("keep_freed_memory", "cache_compilations"):
        monkeypatch.setattr(process, setting, lambda: None)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)


@pytest.fixture
def command(capsys):
    """Runs a command line in this process, checks its exit code, and returns what it printed."""

    def run(*arguments, code=0):
        words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]
        with warnings.catch_warnings(action="always", category=UserWarning):
            exit_code = main(words)
        printed = capsys.readouterr()
        assert exit_code == code, printed.err
        return printed

    return run
