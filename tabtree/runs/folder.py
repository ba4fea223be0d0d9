"""A run's folder: who may write to it, and whether it holds this run or another."""

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from flax import traverse_util

from tabtree.errors import InputError, listing
from tabtree.files import PARTIAL_SUFFIX, write_json
from tabtree.runs.config import RunConfig, resolve

FORMAT_VERSION = 1
_LOCK = ".lock"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.metrics = path / "metrics.jsonl"
        self.checkpoints = path / "checkpoints"
        self.tensorboard = path / "tensorboard"
        self.model = path / "model.safetensors"
        self.curve = path / "learning_curve.png"
        self.report = path / "report.json"  # written last: it marks a finished run

    def finished_report(self, config: RunConfig) -> dict[str, Any] | None:
        """The report if this very run has finished. Refuses a folder that holds anything else."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The run folder {self.path} is a file.")
        if not self.config.exists():
            if any(not path.name.startswith(".") for path in self.path.glob("*")):
                raise InputError(
                    f"{self.path} is not empty and is not a run folder. Choose another --workdir."
                )
            return None
        differences = _differences(self._saved_config(), config)
        if differences:
            raise InputError(
                f"{self.path} holds a run with a different config ({listing(differences)}). "
                "Choose another --workdir, or delete that folder."
            )
        return _read_json(self.report) if self.report.exists() else None

    @contextlib.contextmanager
    def claimed(self, config: RunConfig) -> Iterator[None]:
        """Holds the folder for this process. The system frees it if the process is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"Another process is running in {self.path}.") from None
        with contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            self.finished_report(config)  # again, now that nobody else can write
            for leftover in self.path.glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            write_json(
                self.config, {"format_version": FORMAT_VERSION, **dataclasses.asdict(config)}
            )
            stack.callback(self._forget_if_untrained)
            yield

    def _forget_if_untrained(self) -> None:
        """A config that failed before its first step must not bar the corrected one."""
        if not self.metrics.exists() and not self.model.exists():
            shutil.rmtree(self.checkpoints, ignore_errors=True)
            shutil.rmtree(self.tensorboard, ignore_errors=True)
            self.config.unlink()

    def _saved_config(self) -> RunConfig:
        saved = _read_json(self.config)
        version = saved.pop("format_version", None)
        if not isinstance(version, int):
            raise InputError(f"{self.config} is not from a tabtree run. Choose another --workdir.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has the newer format version {version}. Upgrade tabtree."
            )
        # Resolved again, so that settings added since then take their defaults.
        return resolve(saved, may_import=False)


def _differences(saved: RunConfig, wanted: RunConfig) -> list[str]:
    if saved.model_name != wanted.model_name:
        return [f"model_name is {saved.model_name!r} there, not {wanted.model_name!r}"]
    old, new = (traverse_util.flatten_dict(c.decisive(), sep=".") for c in (saved, wanted))
    return [
        f"{key} is {old.get(key)!r} there, not {new.get(key)!r}"
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
