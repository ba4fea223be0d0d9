"""A run's folder: who may write to it, and whether it holds this run or another."""

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
from flax import traverse_util

from tabtree._utils.files import PARTIAL_SUFFIX, write_json
from tabtree.core import migrations
from tabtree.errors import InputError, listing
from tabtree.runs import provenance
from tabtree.runs.config import RunConfig, resolve
from tabtree.runs.config_files import OUTPUT_SETTINGS
from tabtree.runs.provenance import Source, Staleness

# The model file's number. Folders written with model files of formats 1 and 2 both say 1.
FORMAT_VERSION = 3
Report = dict[str, Any]  # what `report.json` holds: docs/runs.md lists its keys
_LOCK = ".lock"


class FolderInUseError(InputError):
    """Another process is training in a run's folder."""


class RunFolder:
    """Names the files of one run, and guards them against other runs and other processes."""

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
        self.scoring_source = path / "scoring-source.json"  # of each measure and scorer, by file

    def measure_file(self, name: str) -> Path:
        """Returns the path that keeps the result of an experiment's `measure`."""
        return self.path / f"measure-{name}.json"

    def scores_file(self, scorer: str) -> Path:
        """Returns the path that keeps a scorer's value on each part."""
        return self.path / f"scores-{scorer}.json"

    def finished_report(self, config: RunConfig) -> Report | None:
        """Returns the report if this very run has finished. Refuses a folder of anything else."""
        self.check(config)
        return read_json(self.report) if self.report.exists() else None

    def history(self) -> list[dict[str, float]]:
        """Returns the lines of `metrics.jsonl`."""
        lines = self.metrics.read_text("utf-8").splitlines() if self.metrics.exists() else []
        return [json.loads(line) for line in lines]

    def check(self, config: RunConfig, force: bool = False) -> None:
        """Refuses a folder that holds other files, or a run of other settings.

        With `force`, the settings may differ in the ways that an edit of the model could cause.
        """
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The run folder {self.path} is a file.")
        if not self.config.exists():
            if any(self.path.glob("[!.]*")):
                raise InputError(
                    f"{self.path} is not empty and is not a run folder. Choose another --workdir."
                )
            return
        if not (differences := self._differences(config)):
            return
        is_model_only = all(difference.startswith("model.") for difference in differences)
        stale = self.staleness(config) if is_model_only and self.source.exists() else None
        if not (force and stale):
            remedy = f"Since {stale.cause}, --force trains afresh there. Or choose" if stale else ""
            raise InputError(
                f"{self.path} holds a run with a different config ({listing(differences)}). "
                f"{remedy or 'Choose'} another --workdir, or delete that folder."
            )

    def staleness(self, config: RunConfig) -> Staleness | None:
        """Returns why the work in this folder may not be what today's code would give, or None."""
        if not self._has_trained():
            return None
        return provenance.staleness(self.saved_source(), provenance.source_of(config))

    def saved_source(self) -> Source | None:
        """Returns the source that the run started with. The first release recorded none."""
        return read_json(self.source) if self.source.exists() else None  # type: ignore[return-value]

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
        """Holds a lock, which the system frees if the process is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise FolderInUseError(f"Another process is running in {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def _has_trained(self) -> bool:
        return any(path.exists() for path in (self.metrics, self.model, self.report))

    def _remove_work(self) -> None:
        self.report.unlink(missing_ok=True)
        for folder in (self.checkpoints, self.tensorboard):
            if folder.exists():
                shutil.rmtree(folder)
        scores = *self.path.glob("measure-*.json"), *self.path.glob("scores-*.json")
        outputs = self.scoring_source, self.curve, self.model, self.predictions, self.metrics
        # The source goes late, so that what a kill leaves behind is still known to be old.
        for file in (*scores, *outputs, self.source, self.config):
            file.unlink(missing_ok=True)

    def _differences(self, wanted: RunConfig) -> list[str]:
        saved = read_json(self.config)
        version = saved.pop("format_version", None)
        if not isinstance(version, int):
            raise InputError(f"{self.config} is not from a tabtree run. Choose another --workdir.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has the newer format version {version}. Upgrade tabtree."
            )
        saved = upgraded(saved, version)
        if saved.get("model_name") != wanted.model_name:
            return [f"model_name is {saved.get('model_name')!r} there, not {wanted.model_name!r}"]
        # Resolved again, so that settings added since then take their defaults. That fails if an
        # edit of the model has taken one away.
        with contextlib.suppress(InputError):
            saved = resolve(saved, may_import=False).result_settings()
        old = traverse_util.flatten_dict(saved, sep=".")
        new = traverse_util.flatten_dict(wanted.result_settings(), sep=".")
        return [
            f"{key} is {old.get(key)!r} there, not {new.get(key)!r}"
            for key in sorted((old.keys() | new.keys()) - OUTPUT_SETTINGS)
            if old.get(key) != new.get(key)
        ]


def upgraded(settings: Mapping[str, Any], version: int) -> dict[str, Any]:
    """Returns a run's nested settings, stored in an earlier format, as today's code names them."""
    if version >= FORMAT_VERSION:
        return dict(settings)
    name, model = migrations.migrate(settings.get("model_name", ""), settings.get("model", {}))
    return {**settings, "model_name": name, "model": model}


def read_json(path: Path) -> dict[str, Any]:
    """Returns the object in a JSON file, or raises an `InputError` that names the file."""
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
