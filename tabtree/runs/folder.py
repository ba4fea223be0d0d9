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

from tabtree._utils.files import PARTIAL_SUFFIX, write_json
from tabtree.errors import InputError, listing
from tabtree.runs.config import RunConfig, resolve
from tabtree.runs.config_files import OUTPUT_SETTINGS
from tabtree.runs.provenance import Source, changes, source_of, with_digest

FORMAT_VERSION = 1
_LOCK = ".lock"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.source = path / "source.json"  # of the code that the run started with
        self.metrics = path / "metrics.jsonl"
        self.checkpoints = path / "checkpoints"
        self.tensorboard = path / "tensorboard"
        self.model = path / "model.safetensors"
        self.predictions = path / "predictions.csv"  # of an estimator that has no model file
        self.curve = path / "learning_curve.png"
        self.report = path / "report.json"  # written last: it marks a finished run

    def finished_report(self, config: RunConfig) -> dict[str, Any] | None:
        """The report if this very run has finished. Refuses a folder that holds anything else."""
        self.check(config)
        return _read_json(self.report) if self.report.exists() else None

    def check(self, config: RunConfig, force: bool = False) -> None:
        """Only with `force` may settings differ, and only as an edit of the model could cause."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The run folder {self.path} is a file.")
        if not self.config.exists():
            if any(not path.name.startswith(".") for path in self.path.glob("*")):
                raise InputError(
                    f"{self.path} is not empty and is not a run folder. Choose another --workdir."
                )
            return
        if differences := self._differences(config):
            is_edit = self.source.exists() and all(own.startswith("model.") for own in differences)
            cause = self.staleness(config) if is_edit else ""
            if not (force and cause):
                remedy = (
                    f"Since {cause}, --force trains afresh there. Or choose" if cause else "Choose"
                )
                raise InputError(
                    f"{self.path} holds a run with a different config ({listing(differences)}). "
                    f"{remedy} another --workdir, or delete that folder."
                )

    def staleness(self, config: RunConfig) -> str:
        """Why the work in this folder may not be what today's code would give; or empty."""
        return changes(self.saved_source(), source_of(config)) if self._has_trained() else ""

    def saved_source(self) -> Source | None:
        return _read_json(self.source) if self.source.exists() else None

    @contextlib.contextmanager
    def claimed(self, config: RunConfig, source: Source, force: bool = False) -> Iterator[None]:
        """Holds the folder for this process. With `force`, earlier work is dropped."""
        with self._locked():
            self.check(config, force)  # again, now that nobody else can write
            if force:
                self._remove_work()
            for leftover in self.path.glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            write_json(
                self.config, {"format_version": FORMAT_VERSION, **dataclasses.asdict(config)}
            )
            if not self._has_trained():
                write_json(self.source, source)
            elif (saved := self.saved_source()) is not None and saved != source:
                # Part of the work is by each, so it will never again pass for the work of one.
                mixed = {
                    n: d if saved["files"].get(n) == d else "" for n, d in source["files"].items()
                }
                write_json(self.source, with_digest(saved["files"] | mixed))
            try:
                yield
            finally:
                # A config that failed before its first step must not bar the corrected one.
                if not self._has_trained():
                    self._remove_work()

    def clear(self, config: RunConfig) -> None:
        """Drops this run's earlier work."""
        if self.config.exists():
            with self._locked():
                self.check(config, force=True)
                self._remove_work()

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """The system frees the lock if the process is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"Another process is running in {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def _has_trained(self) -> bool:
        return any(path.exists() for path in (self.metrics, self.model, self.report))

    def _remove_work(self) -> None:
        """The source goes late, so that what a kill leaves behind is still known to be old."""
        self.report.unlink(missing_ok=True)
        for folder in (self.checkpoints, self.tensorboard):
            if folder.exists():
                shutil.rmtree(folder)
        results = *self.path.glob("measure-*.json"), *self.path.glob("scores-*.json"), self.curve
        for file in (
            *results,
            self.model,
            self.predictions,
            self.metrics,
            self.source,
            self.config,
        ):
            file.unlink(missing_ok=True)

    def _differences(self, wanted: RunConfig) -> list[str]:
        saved = _read_json(self.config)
        version = saved.pop("format_version", None)
        if not isinstance(version, int):
            raise InputError(f"{self.config} is not from a tabtree run. Choose another --workdir.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has the newer format version {version}. Upgrade tabtree."
            )
        if saved.get("model_name") != wanted.model_name:
            return [f"model_name is {saved.get('model_name')!r} there, not {wanted.model_name!r}"]
        # Resolved again, so that settings added since then take their defaults. An edit may also
        # have taken one away.
        with contextlib.suppress(InputError):
            saved = resolve(saved, may_import=False).decisive()
        old, new = (traverse_util.flatten_dict(own, sep=".") for own in (saved, wanted.decisive()))
        return [
            f"{key} is {old.get(key)!r} there, not {new.get(key)!r}"
            for key in sorted((old.keys() | new.keys()) - OUTPUT_SETTINGS)
            if old.get(key) != new.get(key)
        ]


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
