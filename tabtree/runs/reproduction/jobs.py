"""One run of an experiment, as a worker gets it."""

import dataclasses
import functools
import hashlib
import json
import re
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tabtree.data.catalogue import load_dataset
from tabtree.errors import DivergenceError, InputError, MissingLibraryError
from tabtree.files import write_json
from tabtree.models.model_file import load
from tabtree.runs.config import DataConfig, RunConfig, resolve
from tabtree.runs.experiment import Run
from tabtree.runs.folder import RunFolder
from tabtree.runs.parts import Parts, cut_parts
from tabtree.runs.run import run


@dataclass(frozen=True)
class Job:
    values: dict[str, Any]  # as a config file gives them
    folder: Path
    measures: tuple[Callable[..., dict[str, Any]], ...] = ()

    @classmethod
    def of(cls, values: dict[str, Any], root: Path) -> "Job":
        """Equal runs get one folder, however their settings are written."""
        config = resolve(values)
        identity = [config.model_name, config.seed, _changed(config.data), _changed(config.model)]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]
        name = re.sub(
            r"[^\w.-]+", "_", f"{config.data.name.rpartition('/')[2]}-{config.model_name}"
        )
        return cls(values, root / f"{name}-{digest}")

    @functools.cached_property
    def config(self) -> RunConfig:
        return resolve(self.values)

    @property
    def kind(self) -> str:
        """Jobs of one kind differ in seed or split only, so they share their compiled programs."""
        return repr((self.config.model_name, self.config.data.name, self.config.model))

    def measure_file(self, measure: Callable[..., Any]) -> Path:
        return self.folder / f"measure-{measure.__name__}.json"

    def is_finished(self) -> bool:
        files = RunFolder(self.folder).report, *map(self.measure_file, self.measures)
        return all(file.exists() for file in files)

    def report(self) -> dict[str, Any] | None:
        return RunFolder(self.folder).finished_report(self.config)


class Outcome(NamedTuple):
    folder: Path
    error: str = ""
    lacks_library: bool = False  # which is an absence, and no failure


# Takes batches of jobs, each of one kind, and yields an outcome for every job, in any order.
Executor = Callable[[list[list[Job]]], Iterator[Outcome]]


def execute(job: Job) -> Outcome:
    """Never raises. A traceback goes to a file beside the run's folder."""
    log = job.folder.with_name(f"{job.folder.name}.error.txt")
    try:
        run(job.config, job.folder, load=_parts)
        for measure in job.measures:
            if not job.measure_file(measure).exists():
                _, *parts = _parts(job.config.data)
                found = measure(Run(load(RunFolder(job.folder).model), job.config.seed, *parts))
                write_json(job.measure_file(measure), found)
    except (InputError, DivergenceError) as error:
        return Outcome(job.folder, str(error), isinstance(error, MissingLibraryError))
    except Exception as error:  # one run's bug must not stop the others
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(traceback.format_exc(), "utf-8")
        return Outcome(job.folder, f"{type(error).__name__}: {error} (see {log.name})")
    log.unlink(missing_ok=True)
    return Outcome(job.folder)


_dataset = functools.lru_cache(maxsize=1)(load_dataset)


@functools.lru_cache(maxsize=1)
def _parts(config: DataConfig) -> Parts:
    return cut_parts(_dataset(config.name), config)


def _changed(settings: Any) -> dict[str, Any]:
    """What differs from the defaults, so that a setting added later renames no folder."""
    changed = {}
    for field in dataclasses.fields(settings):
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if getattr(settings, field.name) != default:
            changed[field.name] = getattr(settings, field.name)
    return changed
