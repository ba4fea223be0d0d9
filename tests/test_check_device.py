import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT


def check_device(folder, *arguments, **environment):
    command = [ROOT / "scripts/check-device", "--out", folder / "report.json", *arguments]
    done = subprocess.run(command, env=os.environ | {"PYTHON": sys.executable, **environment})
    return done.returncode, json.loads((folder / "report.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("only", [["--only", "sbn"], []])
def test_the_plain_networks_pass_against_their_twins(tmp_path, only):
    code, report = check_device(tmp_path, *only, "--seconds=1500", TABTREE_FAST="0")
    assert (code, report["state"], report["failed"]) == (0, "passed", [])
    checks = report["checks"]["sbn"]
    assert checks["resume"]["largest_difference"] == 0 < checks["time"]["step_ms"]
    assert 0 < checks["predict_as_the_cpu"]["largest_difference"] < 1e-4


def test_a_check_that_was_not_run_never_counts_as_passed(tmp_path):
    code, report = check_device(tmp_path, "--only", "mlp", "--seconds=0")
    assert (code, report["state"]) == (1, "failed")
    assert report["checks"]["mlp"]["train"]["error"] == "out of time"


def test_a_python_that_sees_only_the_checkouts_egg_info_is_passed_over(tmp_path):
    """The state that `scripts/quickstart` leaves, with stand-ins for the two environments."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "tabtree.egg-info").mkdir()
    (tmp_path / "tabtree.egg-info/PKG-INFO").write_text("Name: tabtree\nVersion: 1\n")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    programs = {"system": f'exec "{sys.executable}" -S "$@"', ".venv/bin/python": 'echo venv "$1"'}
    for name, line in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PYTHON": str(tmp_path / "system")}
    printed = subprocess.check_output(["scripts/check-device"], cwd=tmp_path, env=environment)
    assert printed.endswith(b"venv -m\n")
