"""The tutorials' cells and the examples of the models' pages run, and show what their text says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT

CELL = re.compile(r"^```\{code-cell\} ipython3\n(.*?)^```", re.DOTALL | re.MULTILINE)
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)

pytestmark = pytest.mark.slow


@pytest.fixture
def run_cells(tmp_path, monkeypatch, capsys):
    """Runs a page's cells in an empty folder, as Jupyter would with `%%writefile` and `%%bash`.

    The function that it gives returns the variables that the cells made, and what they printed.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(page, pattern=CELL):
        variables = {"__name__": "__main__"}
        for cell in pattern.findall((ROOT / "docs" / page).read_text("utf-8")):
            first_line, _, body = cell.partition("\n")
            if first_line.startswith("%%writefile "):
                Path(first_line.split()[1]).write_text(body, "utf-8")
            elif first_line == "%%bash":
                shell = subprocess.run(["bash", "-ec", body], capture_output=True, text=True)
                assert shell.returncode == 0, shell.stdout + shell.stderr
                print(shell.stdout)
            else:
                exec(cell, variables)
        printed = capsys.readouterr().out
        print(printed)  # for pytest to show beside a failure
        return variables, printed

    return run


@pytest.mark.parametrize("name", ["dofen", "lcn", "sbn", "dndf"])
def test_the_example_of_a_models_page_learns(name, run_cells):
    _, printed = run_cells(f"{name}.md", EXAMPLE)
    assert float(printed.splitlines()[0]) > 0.85


def test_a_variant_of_dofen(run_cells):
    variables, printed = run_cells("tutorials/dofen-variant.md")
    control, variant = variables["last_epochs"].values()
    assert control["losses/agreement"] == 0
    assert variant["disagreement"] < control["disagreement"]
    assert re.search(r"\| sulfur +\| 0\.\d+ ", printed)
    assert re.search(r"\| DOFEN +\| Random forest +\| agreeing_tiny +\|", printed)
    assert re.search(r"\| diabetes( +\| 0\.\d+ ± \S+){3} +\|", printed)
    assert Path("runs/rehearsal/recorded/table.tex").is_file()


def test_a_sweep(run_cells):
    variables, printed = run_cells("tutorials/sweep.md")
    assert len(variables["runs"]) == variables["report"]["stack"] == 6
    assert re.search(r"learning_rate=0.03 +\| 0\.9\d+ ± ", printed)
    assert Path("sweep/score_curves.png").is_file()


def test_graphs_and_molecules(run_cells):
    pytest.importorskip("rdkit")
    variables, _ = run_cells("tutorials/graphs-and-molecules.md")
    assert variables["graph_model"].score(variables["test"], variables["y_test"]) > 0.95
    assert variables["with_walks"] > variables["feature_alone"] + 0.1
    assert variables["r2"] > 0.8
    assert Path("molecule.png").is_file()


def test_from_a_table_to_a_decision(run_cells):
    variables, printed = run_cells("tutorials/table-to-decision.md")
    calibration, earnings = variables["calibration"], variables["earnings"]
    assert (calibration["predicted"] - calibration["observed"]).abs().max() < 0.08
    assert max(earnings, key=earnings.get) == "accept below the threshold"
    assert abs(variables["parts"]["branch"]) < 0.03
    assert "prediction,proba_no,proba_yes" in printed
