import json
import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT


def check_device(folder, *arguments, **environment):
    command = [ROOT / "scripts/check-device", "--out", folder / "report.json", *arguments]
    done = subprocess.run(command, env=os.environ | {"PYTHON": sys.executable, **environment})
    return done.returncode, json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize("only", [["--only", "sbn"], pytest.param([], marks=pytest.mark.slow)])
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
