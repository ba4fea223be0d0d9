import re
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from tabtree.workflows.comparison.trial_process import TrialProcess
from tabtree.workflows.comparison.trials import Trial


@pytest.fixture(autouse=True)
def table(in_a_scratch_folder):
    load_iris(as_frame=True).frame.to_csv("t.csv", index=False)


def test_it_ranks_draws_and_saves_a_model_that_predicts(command):
    printed = command("compare t.csv --target target --folds 2 --models cart MLP --out m")
    lines = re.findall(
        r"^(\w+) +(\S+) ± \S+(?: +\S+){4} +\S+ s +\S+ ms +\S+ kB$", printed.out, re.MULTILINE
    )
    names, scores = zip(*lines, strict=True)
    assert set(names) == {"cart", "mlp"}
    assert printed.out.splitlines()[-3].split()[0] == "log_loss"
    assert float(scores[0]) <= float(scores[1])
    assert f"Saved {names[0]}" in printed.err
    assert Path("comparison.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "Did you mean" in command("compare t.csv --target target --models crat --out m", code=2).err
    )
    assert len(command("predict m t.csv").out.splitlines()) == 151


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--folds 1", "at least 2"),
        ("--time nan", "above 0"),
        ("--models dofn", "Did you mean 'dofen'"),
        ("--models treeg", "does not suit"),
        ("--task regression --models sbn", "does not suit"),
        ("--metric r2", "one of: accuracy"),
        ("--metric auc --folds 60", "two classes"),
        ("--figure t.csv", ".png"),
        ("--out t.csv", "also an input"),
        ("--figure photo.png", "not a figure of `tabtree compare`"),
        ("--workdir .", "table.csv exists and is not a table"),
        pytest.param("--time 1e-4 --models cart", "cart: out of time", marks=pytest.mark.slow),
    ],
)
def test_mistakes_are_named(command, flags, cause):
    Path("photo.png").write_bytes(b"\x89PNG\r\n")
    Path("table.csv").write_text("a,b\n")
    assert cause in command(f"compare t.csv --target target {flags}", code=2).err


@pytest.mark.parametrize(("n_done", "n_folds", "n_models"), [(1, 1, 1), (5, 2, 2)])
def test_an_interrupt_shows_the_finished_folds(command, monkeypatch, n_done, n_folds, n_models):
    trials = [Trial({"accuracy": 0.8125, "log_loss": 1}, 1.0, 1e-6, 1000)] * n_done

    def attempt(*arguments):
        if not trials:
            raise KeyboardInterrupt
        return trials.pop()

    monkeypatch.setattr(TrialProcess, "attempt", attempt)
    monkeypatch.setattr(TrialProcess, "warm_up", lambda self: None)
    printed = command("compare t.csv --target target --models cart mlp --out m", code=130)
    assert f"the first {n_folds} of 5 folds" in printed.out
    assert (printed.out.count("0.8125"), Path("m").exists()) == (n_models, False)
