import json
import shutil
import signal
import subprocess
import time

import filelock
import pytest

import tabtree
from tabtree.core.contract import model_names
from tabtree.data.catalogue import entries
from tabtree.errors import DivergenceError, InputError
from tabtree.runs.config import resolve
from tabtree.runs.config_files import config_paths, read_config
from tabtree.runs.folder import upgraded
from tabtree.runs.run import run
from tests.helpers import (
    COMMAND,
    FIXTURES,
    assert_trees_equal,
    interrupt_run,
    tiny_config,
    trained_tiny,
)
from tests.helpers import tabtree as command_line


def config(name="dofen/tiny", **overrides):
    return resolve(read_config(name, overrides))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, run(config(tensorboard=True), folder)


@pytest.mark.parametrize("name", config_paths())
def test_every_packaged_config_is_valid_and_gives_its_command(name):
    assert config(name).data.name in (*entries(), "tfds:imagenet2012")
    assert f"tabtree run {name}\n" in config_paths()[name].read_text("utf-8")


def test_a_run_folder_is_complete(finished):
    folder, report = finished
    assert json.loads((folder / "report.json").read_text()) == report
    assert report.keys() >= {"metrics", "seconds", "versions", "device"}
    assert report["metrics"]["test"]["accuracy"] > 0.8
    assert json.loads((folder / "config.json").read_text())["model"]["dropout"] == 0
    epochs = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert [epoch["epoch"] for epoch in epochs] == list(range(1, 31))
    assert epochs[-1]["validation_loss"] == pytest.approx(report["metrics"]["validation"]["loss"])
    assert (folder / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    assert b"validation_accuracy" in next((folder / "tensorboard").iterdir()).read_bytes()


def test_a_finished_run_is_not_repeated_and_another_config_is_refused(finished):
    folder, report = finished
    before = snapshot(folder)
    assert run(config(), folder) == report
    with pytest.raises(InputError, match=r"model\.m is 2 there, not 3"):
        run(config(**{"model.m": 3}), folder)
    assert snapshot(folder) == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "model.safetensors").write_text("precious")
    with pytest.raises(InputError, match="not a run folder"):
        run(config(), tmp_path)


def test_a_folder_in_use_is_refused(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another process"):
        run(config(), tmp_path)


def test_a_config_that_never_trained_does_not_bar_its_correction(tmp_path):
    with pytest.raises(InputError, match="monitor"):
        run(config(**{"model.monitor": "r2"}), tmp_path)
    assert run(config(), tmp_path)["rows"]["train"] == 124


def test_divergence_keeps_the_last_good_checkpoint(tmp_path):
    diverging = {"model.weight_decay": 150.0, "model.schedule": "constant", "checkpoint_seconds": 0}
    with pytest.raises(DivergenceError):
        run(config(**diverging), tmp_path)
    n_epochs = len((tmp_path / "metrics.jsonl").read_text().splitlines())
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == [str(n_epochs)]
    assert not (tmp_path / "report.json").exists()


@pytest.mark.parametrize("name", model_names())
def test_every_model_resumes_to_the_same_result(name, tmp_path):
    interrupt_run(tiny_config(name), tmp_path, n_steps=3)
    run(tiny_config(name), tmp_path)
    resumed = tabtree.load(tmp_path / "model.safetensors")
    assert_trees_equal(resumed.variables, trained_tiny(name).variables)


@pytest.mark.slow
def test_a_run_killed_twice_ends_as_an_unbroken_one(tmp_path):
    arguments = [
        "run",
        "dofen/tiny",
        "--config.model.epochs=30",
        "--config.model.restore_best=true",
    ]
    arguments += ["--config.model.dropout=0.1", "--config.model.schedule=plateau"]
    arguments += ["--config.model.decay_epochs=1", "--config.model.decay_factor=0.7"]
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    # With a checkpoint after every epoch, a kill most likely lands in the middle of writing one.
    killed = [*COMMAND, *arguments, "--config.checkpoint_seconds=0", "--workdir", broken]
    log = broken / "metrics.jsonl"
    for n_lines in (4, 12):
        with subprocess.Popen(killed, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (
                log.exists() and log.read_text().count("\n") >= n_lines
            ):
                time.sleep(0.005)
            process.send_signal(signal.SIGKILL)
        assert process.returncode == -signal.SIGKILL
    assert not (broken / "report.json").exists()

    resumed = command_line(*arguments, "--workdir", broken)
    assert "Resuming after epoch" in resumed.stderr
    assert resumed.stdout == command_line(*arguments, "--workdir", unbroken).stdout != ""
    for name in ("model.safetensors", "metrics.jsonl"):
        assert (broken / name).read_bytes() == (unbroken / name).read_bytes()


@pytest.mark.parametrize(
    "saved", sorted(FIXTURES.glob("format_*/run")), ids=lambda p: p.parent.name
)
def test_run_folders_of_every_format_version_open_and_resume(saved, tmp_path):
    folder = shutil.copytree(saved, tmp_path / "run")
    settings = json.loads((folder / "config.json").read_text())
    settings = upgraded(settings, settings.pop("format_version"))
    report = run(resolve(settings), folder)
    assert report == json.loads((saved / "report.json").read_text())

    (folder / "report.json").unlink()
    (folder / "source.json").unlink(missing_ok=True)  # the code has been edited since
    again = run(resolve(settings), folder)
    assert again["metrics"]["test"] == pytest.approx(report["metrics"]["test"], abs=1e-4)
    assert (folder / "metrics.jsonl").read_text() == (saved / "metrics.jsonl").read_text()


def test_a_released_dndf_checkpoint_resumes_with_a_step_count_for_each_tree(tmp_path):
    folder = shutil.copytree(FIXTURES / "format_1/unfinished-dndf", tmp_path / "run")
    settings, earlier = (
        json.loads((folder / "config.json").read_text()),
        (folder / "metrics.jsonl").read_text(),
    )
    settings = upgraded(settings, settings.pop("format_version"))
    report = run(resolve(settings), folder)
    assert (report["metrics"]["test"]["accuracy"] > 0.9, report["source"]) == (True, None)
    lines = (folder / "metrics.jsonl").read_text()
    assert lines.startswith(earlier)
    assert (earlier.count("\n"), lines.count("\n")) == (6, 12)
