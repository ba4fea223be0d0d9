"""One run of an experiment, as a worker gets it."""

import dataclasses
import functools
import hashlib
import json
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tabtree._utils.files import write_json
from tabtree._utils.settings import FrozenDict, frozen
from tabtree.core.trained_model import TrainedModel
from tabtree.data.catalogue import load_dataset
from tabtree.data.dataset import Dataset
from tabtree.errors import DivergenceError, InputError, MissingLibraryError
from tabtree.runs.config import DataConfig, RunConfig, resolve
from tabtree.runs.experiment import Run
from tabtree.runs.folder import RunFolder
from tabtree.runs.parts import cut_parts
from tabtree.runs.run import has_model_file, run
from tabtree.training.config import TrainConfig
from tabtree.training.scoring.metrics import UnsuitableMetricError
from tabtree.training.stacking.stacked_fits import stacked


@dataclass(frozen=True)
class Job:
    values: dict[str, Any]  # as a config file gives them
    folder: Path
    measures: tuple[Callable[..., dict[str, Any]], ...] = ()
    scorers: tuple[str, ...] = ()  # scikit-learn's, wanted beside the report's own scores

    @classmethod
    def of(cls, values: dict[str, Any], root: Path) -> "Job":
        """Equal runs get one folder, however their settings are written."""
        config = resolve(values)
        identity = [config.model_name, config.seed, _changed(config.data), _changed(config.model)]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]
        name = re.sub(
            r"[^\w.-]+", "_", f"{config.data.name.rpartition('/')[2]}-{config.model_name}"
        )
        return cls(frozen(values), root / f"{name}-{digest}")

    @functools.cached_property
    def config(self) -> RunConfig:
        return resolve(self.values)

    def __getstate__(self) -> dict[str, Any]:
        """A worker resolves the names for itself."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @property
    def can_stack(self) -> bool:
        return isinstance(self.config.model, TrainConfig)

    @property
    def kind(self) -> str:
        """Jobs of one kind are likely to share their compiled programs, or even a stack."""
        data, model = self.config.data, self.config.model
        settings = _shaping(model.compiled_in()) if self.can_stack else model
        return repr((self.config.model_name, data.name, data.given(), settings))

    def measure_file(self, measure: Callable[..., Any]) -> Path:
        return self.folder / f"measure-{measure.__name__}.json"

    def scores_file(self, scorer: str) -> Path:
        return self.folder / f"scores-{scorer}.json"

    def is_finished(self) -> bool:
        extras = *map(self.measure_file, self.measures), *map(self.scores_file, self.scorers)
        return all(file.exists() for file in (RunFolder(self.folder).report, *extras))

    def staleness(self) -> str:
        return RunFolder(self.folder).staleness(self.config)

    def report(self) -> dict[str, Any] | None:
        report = RunFolder(self.folder).finished_report(self.config)
        for name in self.scorers:
            if report is not None and (file := self.scores_file(name)).exists():
                for part, value in json.loads(file.read_text("utf-8")).items():
                    report["metrics"][part][name] = value
        return report


class Outcome(NamedTuple):
    folder: Path
    error: str = ""
    lacks_library: bool = False  # which is an absence, and no failure


# Takes batches of jobs, each of one kind, and yields an outcome for every job, in any order.
Executor = Callable[[list[list[Job]]], Iterator[Outcome]]


def execute_together(jobs: list[Job], stack: int | None) -> list[Outcome]:
    return stacked([functools.partial(execute, job) for job in jobs], stack)


def cut_off(jobs: list[Job], error: str) -> list[Outcome]:
    """For jobs whose process ended without a word."""
    return [Outcome(job.folder, "" if job.is_finished() else error) for job in jobs]


def execute(job: Job) -> Outcome:
    """Never raises. A traceback goes to a file beside the run's folder."""
    log = job.folder.with_name(f"{job.folder.name}.error.txt")
    try:
        run(job.config, job.folder, load=_data)
        if not job.is_finished():
            _add_extras(job)
    except (InputError, DivergenceError) as error:
        return Outcome(job.folder, str(error), isinstance(error, MissingLibraryError))
    except Exception as error:  # one run's bug must not stop the others
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(traceback.format_exc(), "utf-8")
        return Outcome(job.folder, f"{type(error).__name__}: {error} (see {log.name})")
    log.unlink(missing_ok=True)
    return Outcome(job.folder)


def _add_extras(job: Job) -> None:
    if not has_model_file(job.config):
        raise InputError(
            f"{job.config.model_name} has no model file to measure. For a scorer, make it the "
            "setting 'monitor'; or read the run's predictions.csv."
        )
    model = TrainedModel.load(RunFolder(job.folder).model)
    parts = cut_parts(_data(job.config.data), job.config.data)
    for measure in job.measures:
        if not job.measure_file(measure).exists():
            write_json(job.measure_file(measure), measure(Run(model, job.config.seed, *parts[1:])))
    for name in job.scorers:
        found: dict[str, float] = {}
        for part, examples in parts.by_name().items():
            try:
                scores = model.evaluate(examples.inputs, examples.targets, [name])
                found |= {part: scores[name]} if name in scores else {}
            except UnsuitableMetricError:
                # A small part may lack a class, and a measure may give a score of this name.
                if part == "train" and not job.measures:
                    raise
        write_json(job.scores_file(name), found)


def _data(config: DataConfig) -> Dataset:
    return _dataset(config.name, FrozenDict(config.given()))


@functools.lru_cache(maxsize=1)
def _dataset(name: str, settings: FrozenDict) -> Dataset:
    return load_dataset(name, **settings)


def _shaping(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the floats, in which the runs of a stack may differ."""
    kept = {name: value for name, value in settings.items() if not isinstance(value, float)}
    return {name: _shaping(own) if isinstance(own, Mapping) else own for name, own in kept.items()}


def _changed(settings: Any) -> dict[str, Any]:
    """What differs from the defaults, so that a setting added later renames no folder."""
    changed = {}
    for field in dataclasses.fields(settings):
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if getattr(settings, field.name) != default:
            changed[field.name] = getattr(settings, field.name)
    return changed
