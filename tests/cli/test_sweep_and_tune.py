"""`sweep` and `tune`, with their stacks trained in this process."""

import contextlib
import json
import os
import re
from pathlib import Path

import filelock
import numpy as np
import pandas as pd
import pytest

import tabtree
from tabtree.cli import main, many_runs, process
from tabtree.core.contract import baseline_names, model_names
from tabtree.errors import InputError
from tabtree.runs.choices import Range, dimension, listed_values
from tabtree.runs.execution.jobs import execute_together
from tabtree.runs.tracker import RunTracker
from tests import helpers
from tests.helpers import assert_trees_close, tiny_config

MLP = ["baselines/mlp", "--config.data.name=sklearn/wine", "--config.model.widths=(8,)"]
MLP += ["--config.model.epochs=4", "--config.model.patience=none"]
CART = ["baselines/cart", "--config.data.name=sklearn/digits"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Gives the exit code, both outputs, and the folders of the runs that were started."""
    monkeypatch.chdir(tmp_path)
    for setting in ("keep_freed_memory", "cache_compilations", "show_warnings_plainly"):
        monkeypatch.setattr(process, setting, lambda: None)

    def call(*words):
        started = []

        def here(options, folder):
            def execute(batches):
                started.extend(job.folder for batch in batches for job in batch)
                return [
                    outcome for jobs in batches for outcome in execute_together(jobs, options.stack)
                ]

            return contextlib.nullcontext(execute)

        monkeypatch.setattr(many_runs, "executor", here)
        return main.main([*words, "--workdir", "out"]), *capsys.readouterr(), started

    return call


def read(path):
    return json.loads(Path(path).read_text())


def test_a_sweep_averages_over_seeds_and_splits_and_resumes(command):
    words = ["sweep", *CART, "--over", "model.max_depth=2,5", "--over", "data.split=0..1"]
    code, out, _, started = command(*words, "--over", "seed=3,4")
    assert (code, len(started)) == (0, 8)
    assert out == Path("out/table.md").read_text()
    for depth in (2, 5):
        folders = [f for f in started if read(f / "config.json")["model"]["max_depth"] == depth]
        for part in ("validation", "test"):
            scores = [read(f / "report.json")["metrics"][part]["accuracy"] for f in folders]
            figure = f"{np.mean(scores):.4f} ± {np.std(scores, ddof=1):.4f}"
            assert f"| model.max_depth={depth} | {figure}" in out
    assert re.findall("^## (.+)", out, re.MULTILINE)[0] == "Validation rows, to choose on"
    assert "rank" not in out + Path("out/table.tex").read_text()  # test scores choose nothing
    assert pd.read_csv("out/table.csv")["runs"].tolist() == [4, 4]
    assert re.search(r"Score +12 +8 +0 +4 ", command(*words, "--over", "seed=3..5", "--dry-run")[1])
    assert len(command(*words, "--over", "seed=3..5")[3]) == 4


def test_a_killed_stack_resumes_and_one_that_diverges_fails_alone(command, monkeypatch):
    words = ["sweep", *MLP, "--config.model.optimiser=sgd", "--config.checkpoint_seconds=0"]
    words += ["--over", "model.learning_rate=0.01,0.1,1e30", "--stack", "4"]
    record, seen = RunTracker.record, []

    def killed(tracker, *arguments, **options):
        record(tracker, *arguments, **options)
        seen.append(len(tracker.history))
        if seen == [1, 1, 2, 2, 3]:  # so the two are left at different epochs
            raise KeyboardInterrupt

    monkeypatch.setattr(RunTracker, "record", killed)
    assert command(*words)[0] == 130
    code, out, _, folders = command(*words)
    assert seen[5:] == [4, 3, 4]
    assert (code, out.count("stopped being finite")) == (1, 1)

    for folder, rate in zip(folders, (0.01, 0.1), strict=False):
        assert read(folder / "report.json")["stack"] == 3
        assert len((folder / "metrics.jsonl").read_text().splitlines()) == 4
        in_a_stack = tabtree.load(folder / "model.safetensors")
        alone = ["run", *words[1:-4], f"--config.model.learning_rate={rate}"]
        assert main.main([*alone, "--workdir", str(rate)]) == 0
        expected = tabtree.load(f"{rate}/model.safetensors")
        assert_trees_close(in_a_stack.variables, expected.variables, atol=1e-5)


def test_a_search_chooses_on_validation_rows_and_only_its_winner_meets_the_test_rows(command):
    code, out, _, started = command("tune", *CART, "--trials", "10", "--metric", "f1_macro")
    trials, best = pd.read_csv("out/trials.csv"), read("out/best.json")
    assert (code, len(set(started)), trials["model.max_depth"].nunique(dropna=False)) == (0, 10, 10)
    assert best["trial"] in np.flatnonzero(
        trials["validation_f1_macro"] == trials["validation_f1_macro"].max()
    )
    assert not any("test" in read(folder / "report.json")["metrics"] for folder in started)
    assert [path.parent for path in Path("out").rglob("measure-*")] == [Path("out", best["folder"])]

    assert main.main(["run", "out/best.py"]) == 0
    accuracy = read("runs/best/report.json")["metrics"]["test"]["accuracy"]
    assert accuracy == best["metrics"]["test"]["accuracy"]
    assert f"| test       | {accuracy:.4f}" in out

    restarted = command("tune", *CART, "--trials", "10", "--metric", "f1_macro")[3]
    assert restarted == [Path("out", best["folder"]).resolve()]  # only to score it
    command("tune", *CART, "--trials", "12", "--metric", "f1_macro")
    pd.testing.assert_frame_equal(pd.read_csv("out/trials.csv")[:10], trials)


@pytest.mark.parametrize(
    ("data", "metric", "pick"),
    [("wine", "log_loss", min), ("digits", "f1", max), ("diabetes", "mae", min)],
)
def test_a_search_takes_the_scores_that_fit_prints(command, data, metric, pick):
    words = ["baselines/cart", f"--config.data.name=sklearn/{data}", "--metric", metric]
    assert command("tune", *words, "--trials", "4")[0] == 0
    scores, best = pd.read_csv("out/trials.csv")[f"validation_{metric}"], read("out/best.json")
    assert scores.nunique() > 1
    assert best["metrics"]["validation"][metric] == pytest.approx(pick(scores))
    assert metric in best["metrics"]["test"]


def test_a_second_search_in_one_folder_is_refused(command):
    folder = command("tune", *CART, "--trials", "2")[3][0]
    (folder / "report.json").unlink()
    with filelock.FileLock(folder / ".lock"):
        code, out, errors, _ = command("tune", *CART, "--trials", "2")
    assert (code, out, "Only one search at a time" in errors) == (2, "", True)


@pytest.mark.parametrize("words", [["sweep", "--over", "seed=0"], ["tune", "--trials", "1"]])
def test_a_folder_of_the_users_files_is_left_alone(command, words):
    Path("out").mkdir()
    for name in ("table.csv", "trials.csv"):
        Path("out", name).write_text("precious")
    assert command(*words, *CART)[0] == 2
    assert [path.read_text() for path in Path("out").iterdir()] == ["precious"] * 2


def test_a_search_stacks_its_trials_and_outlives_those_that_fail(command):
    space = ["--space", "model.learning_rate=0.1,0.2,1e30", "--config.model.optimiser=sgd"]
    code, out, errors, started = command("tune", *MLP, *space, "--trials", "9", "--stack", "8")
    assert (code, "only 4 trials" in errors, "stopped being finite" in out) == (0, True, True)
    assert read(started[0] / "report.json")["stack"] == 4
    assert read("out/best.json")["settings"]["model.learning_rate"] < 1


@pytest.mark.parametrize("name", model_names() + baseline_names())
def test_every_model_ships_a_space_that_it_accepts(name):
    space = tiny_config(name).model.search_space()
    assert space
    for key, text in space.items():
        values = dimension(key, text)
        for value in values[:2] if isinstance(values, Range) else values:
            assert getattr(tiny_config(name, **{key: value}).model, key) == value


def test_values_as_they_are_typed():
    assert listed_values("k", "-1..1, 7,1e-3,none") == [-1, 0, 1, 7, 0.001, None]
    assert listed_values("k", "(8,8),(4,),../a.csv,cc18/car") == [
        (8, 8),
        (4,),
        "../a.csv",
        "cc18/car",
    ]
    assert dimension("k", "log:1e-4..1") == Range(1e-4, 1, True)
    assert dimension("k", "2..4").is_integer
    for text, message in {
        "3..1": "must rise",
        "1,,2": "an empty item",
        "1,0..2": "1 twice",
    }.items():
        with pytest.raises(InputError, match=message):
            listed_values("k", text)


TUNE = ["tune", *CART, "--trials", "3"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sweep", *CART, "--over", "seed"], "Write --over KEY=VALUES"),
        (["sweep", *CART, "--over", "model.max_dept=1,2"], "Did you mean 'model.max_depth'"),
        (["sweep", *MLP, "--over", "model.dropout=0.1..0.5"], "tabtree tune"),
        (["sweep", *CART, "--over", "seed=1", "--over", "seed=2"], "twice"),
        (["sweep", *CART, "--over", "seed=1,2", "--config.seed=3"], "both swept"),
        (["sweep", *CART, "--over", "seed=1,2", "model.max_depth=2"], "Unrecognised argument"),
        ([*TUNE, "--space", "model.max_dept=1..9"], "Did you mean 'model.max_depth'"),
        ([*TUNE, "--space", "seed=1..9"], "only 'model.*'"),
        ([*TUNE, "--config.model.max_depth=2"], "Nothing is left"),
        ([*TUNE, "--config.data.max_validation_rows=0"], "no validation rows"),
        ([*TUNE, "--metric", "f1_makro"], "f1_macro"),
    ],
)
def test_mistakes_are_named_before_any_run(command, words, message):
    code, _, errors, started = command(*words)
    assert (code, started) == (2, [])
    assert message in errors


def test_the_deterministic_mode_adds_to_the_users_own_flags(command, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", flags := os.environ["XLA_FLAGS"])
    command("sweep", *CART, "--over", "seed=0", "--deterministic", "--dry-run")
    assert os.environ["XLA_FLAGS"] == f"{flags} {process.DETERMINISTIC_FLAGS}"


@pytest.mark.slow
def test_a_worker_trains_a_stack(tmp_path):
    words = [*MLP, "--over", "seed=0..2", "--stack", 2, "--workers", 1, "--deterministic"]
    done = helpers.tabtree("sweep", *words, "--workdir", tmp_path)
    assert done.returncode == 0, done.stderr
    assert sorted(read(path)["stack"] for path in tmp_path.rglob("report.json")) == [1, 2, 2]
