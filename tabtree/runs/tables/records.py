"""Records: what is kept of a finished run once its folder is gone, as one line of JSON.

An experiment's published tables are a function of `records/NAME.jsonl`, beside its file.
"""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import filelock

from tabtree._utils.files import replacing
from tabtree._utils.settings import changed_settings
from tabtree.errors import InputError
from tabtree.runs.config import RunConfig, resolve
from tabtree.runs.config_files import flatten, merge
from tabtree.runs.execution.jobs import Job, run_name
from tabtree.runs.folder import FORMAT_VERSION, Report, RunFolder, read_json, upgraded

# A learning curve keeps the steps whose numbers have at most so many significant bits: all up to
# 16, and then eight in each doubling. So every run keeps the same steps, and 500 epochs keep 55.
_STEP_BITS = 4


@dataclass(frozen=True)
class Record:
    """Holds what the tables need of one finished run.

    Attributes:
        settings: Its config, with dotted keys. Every setting of the model is written out, so that
            a later change of a default cannot pass an old run off as a new one.
        metrics: Its scores, by part ("train", "validation", "test") and then by name.
        seconds: The time that its fit took.
        commit: The commit of tabtree that ran it, if that is known.
        device: What it ran on, in words.
        data_digest: A digest of the data set and its split.
        measures: What each `measure` returned, by the function's name.
        history: Its learning curve: a list for each quantity, of which the first is the step.
        format_version: The format of run folders that `settings` follows.
    """

    settings: dict[str, Any]
    metrics: dict[str, dict[str, float]]
    seconds: float
    commit: str | None
    device: str
    data_digest: str | None
    measures: dict[str, dict[str, Any]] = field(default_factory=dict)
    history: dict[str, list[float | None]] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, job: Job) -> Self | None:
        """Reads a job's folder. Returns None if the job has not finished."""
        if (report := job.report()) is None:
            return None
        folder = RunFolder(job.folder)
        names = [measure.__name__ for measure in job.measures]
        return cls(
            _flat_settings(job.config),
            report["metrics"],
            report["seconds"]["fit"],
            report.get("commit"),
            _device(report),
            report.get("data_digest"),
            {name: read_json(folder.measure_file(name)) for name in names},
            _by_quantity(folder.history()),
        )

    @property
    def is_accelerated(self) -> bool:
        """Whether it trained on a GPU or a TPU, so that its seconds say little of a CPU's."""
        return " × " in self.device

    def config(self) -> RunConfig:
        """Returns its settings as today's code names them, ready to run again."""
        return resolve(upgraded(merge(self.settings), self.format_version))

    def answers(self, job: Job) -> bool:
        """Tells whether it has the measures and scorers that a job of the same run asks for."""
        has_measures = all(measure.__name__ in self.measures for measure in job.measures)
        # Where there is a measure, a scorer's name may be one of its keys instead.
        has_scorers = bool(job.measures) or set(job.scorers) <= self.metrics["train"].keys()
        return has_measures and has_scorers


def records_path(experiment_file: Path) -> Path:
    """Returns the path of an experiment's records."""
    return experiment_file.parent / "records" / f"{experiment_file.stem}.jsonl"


def read_records(path: Path) -> dict[str, Record]:
    """Returns a file's records by their runs' names, and none if there is no file.

    Of two lines for one run the later counts, so files are merged by joining them.
    """
    records = {}
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            record = Record(**json.loads(line))
            records[run_name(record.config())] = record
        except (TypeError, ValueError) as error:
            raise InputError(f"Line {number} of {path} is no valid record: {error}") from error
    return records


def append_records(path: Path, records: Iterable[Record]) -> None:
    """Adds records to the end of a file, where they count in place of any of the same runs."""
    path.parent.mkdir(exist_ok=True)
    with _locked(path), path.open("a", encoding="utf-8") as file:
        file.writelines(_as_line(_thinned(record)) for record in records)


def tidy_records(path: Path) -> None:
    """Leaves one line for each run, in the order of the runs' names."""
    with _locked(path), replacing(path) as temporary:
        records = read_records(path)
        temporary.write_text("".join(_as_line(records[name]) for name in sorted(records)), "utf-8")


def _locked(path: Path) -> filelock.BaseFileLock:
    """Shards on a shared disk may record at once."""
    return filelock.FileLock(path.with_name(f".{path.name}.lock"))


def _as_line(record: Record) -> str:
    return json.dumps(dataclasses.asdict(record), separators=(",", ":"), allow_nan=False) + "\n"


def _flat_settings(config: RunConfig) -> dict[str, Any]:
    settings = config.result_settings()
    # A `data.` setting at its default is one that is not in use.
    in_use = {*changed_settings(config.data), "split"}
    settings["data"] = {key: value for key, value in settings["data"].items() if key in in_use}
    return flatten({key: value for key, value in settings.items() if value is not None})


def _device(report: Report) -> str:
    if report["device"] != "cpu":
        return f"{report['n_devices']} × {report['device']}"
    cores = report["cpu"]["cores"]
    return f"{cores} {'core' if cores == 1 else 'cores'} of {report['cpu']['name']}"


def _by_quantity(history: Iterable[Mapping[str, float]]) -> dict[str, list[float | None]]:
    history = list(history)
    names = dict.fromkeys(name for line in history for name in line)
    return {name: [line.get(name) for line in history] for name in names}


def _thinned(record: Record) -> Record:
    """Cuts a record's learning curve down to what a figure shows."""
    if not record.history:
        return record
    (unit, steps), *quantities = record.history.items()
    kept = [
        place
        for place, step in enumerate(int(step or 0) for step in steps)
        if step % 2 ** max(step.bit_length() - _STEP_BITS, 0) == 0 or place == len(steps) - 1
    ]
    history = {unit: [steps[place] for place in kept]}
    for name, values in quantities:
        if name.startswith(("train_", "validation_")):
            history[name] = [_rounded(values[place]) for place in kept]
    return dataclasses.replace(record, history=history)


def _rounded(value: float | None) -> float | None:
    return None if value is None or not abs(value) < float("inf") else float(f"{value:.4g}")
