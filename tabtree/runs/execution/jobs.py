"""One run of an experiment, a sweep or a search, as a worker gets it."""

import dataclasses
import functools
import hashlib
import json
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from tabtree._utils.files import write_json
from tabtree._utils.settings import FrozenDict, changed_settings, frozen
from tabtree.core.contract import baseline_names
from tabtree.core.trained_model import TrainedModel
from tabtree.data.catalogue import load_dataset
from tabtree.data.dataset import Dataset
from tabtree.errors import DivergenceError, InputError, MissingLibraryError
from tabtree.runs.config import DataConfig, RunConfig, resolve
from tabtree.runs.experiment import Measure, Run
from tabtree.runs.folder import FolderInUseError, Report, RunFolder, read_json
from tabtree.runs.parts import Parts, split_parts
from tabtree.runs.provenance import Staleness, function_digest, scorer_digest
from tabtree.runs.run import run
from tabtree.training.config import TrainConfig
from tabtree.training.scoring.metrics import UnsuitableMetricError
from tabtree.training.stacking.stacked_fits import stacked


def run_name(config: RunConfig) -> str:
    """Returns a name that equal runs share, however their settings were written.

    It follows only what differs from the defaults, so a setting added later renames no run.
    """
    identity = [config.model_name, config.seed, *map(changed_settings, (config.data, config.model))]
    if config.init_from is not None:
        identity.append(config.init_from)
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]
    words = f"{config.data.name.rpartition('/')[2]}-{config.model_name}"
    return re.sub(r"[^\w.-]+", "_", words) + f"-{digest}"


@dataclass(frozen=True)
class Job:
    """Describes a run to do, and what is wanted of it beyond its report.

    Attributes:
        values: Its nested settings, as a config file gives them.
        folder: Its run folder, named by `run_name`.
        measures: Functions to call on the finished run.
        scorers: The names of scikit-learn scorers to evaluate on each part.
    """

    values: dict[str, Any]
    folder: Path
    measures: tuple[Measure, ...] = ()
    scorers: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: Mapping[str, Any], root: Path, **wanted: Any) -> Self:
        """Checks the settings, and returns their job with a folder under `root`."""
        return cls(frozen(values), root / run_name(resolve(values)), **wanted)

    @functools.cached_property
    def config(self) -> RunConfig:
        """The settings, resolved."""
        return resolve(self.values)

    @functools.cached_property
    def scoring_digests(self) -> dict[Path, str]:
        """A digest of today's code for each measure and scorer, by the file of its result."""
        folder = RunFolder(self.folder)
        digests = {folder.measure_file(m.__name__): function_digest(m) for m in self.measures}
        return digests | {folder.scores_file(name): scorer_digest(name) for name in self.scorers}

    def __getstate__(self) -> dict[str, Any]:
        """Leaves `config` behind, since a worker resolves the names for itself.

        The digests go along, since a pickled function no longer knows its file.
        """
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"scoring_digests": self.scoring_digests}

    @property
    def name(self) -> str:
        """The name of the run, and of its folder."""
        return self.folder.name

    @property
    def can_stack(self) -> bool:
        """Whether it trains by gradients, and so can share a program with other runs."""
        return isinstance(self.config.model, TrainConfig)

    @property
    def is_cpu_only(self) -> bool:
        """Whether an accelerator is of no use to it, as for boosted trees and graph kernels."""
        name = self.config.model_name
        return not self.can_stack and (name in baseline_names() or name.startswith("sklearn."))

    @property
    def kind(self) -> str:
        """A key that jobs share if they are likely to share compiled programs, or even a stack."""
        data, model = self.config.data, self.config.model
        settings = _without_floats(model.compiled_in()) if self.can_stack else model
        return repr((self.config.model_name, data.name, data.changed(), settings))

    def is_finished(self) -> bool:
        """Tells whether it has trained, and today's measures and scorers have been applied."""
        return RunFolder(self.folder).report.exists() and not self.pending_scores()

    def pending_scores(self) -> set[Path]:
        """Returns the files of measures and scorers that are absent, or from code since edited."""
        saved = _scoring_source(RunFolder(self.folder)) if self.scoring_digests else {}
        return {
            file
            for file, digest in self.scoring_digests.items()
            if not file.exists() or saved.get(file.name) != digest
        }

    def staleness(self) -> Staleness | None:
        """Returns why the training in its folder may not be what today's code gives, or None."""
        return RunFolder(self.folder).staleness(self.config)

    def report(self) -> Report | None:
        """Returns the report, with the scorers among its metrics. None until it is finished."""
        folder = RunFolder(self.folder)
        report = folder.finished_report(self.config)
        if report is None or self.pending_scores():
            return None
        for name in self.scorers:
            for part, value in read_json(folder.scores_file(name)).items():
                report["metrics"][part][name] = value
        return report


class Outcome(NamedTuple):
    """Says how a job ended.

    Attributes:
        folder: The job's folder.
        error: Why it did not finish, or empty if it did.
        obstacle: What stopped it, if the fault was not the run's: a "library" that is not
            installed, or another "process" in its folder.
    """

    folder: Path
    error: str = ""
    obstacle: Literal["library", "process"] | None = None


# Takes batches of jobs, each of one kind, and yields an outcome for every job, in any order.
Executor = Callable[[list[list[Job]]], Iterable[Outcome]]


def distinct(jobs: Iterable[Job]) -> list[Job]:
    """Returns each run once, with every measure and scorer that any of its jobs asks for."""
    merged: dict[Path, Job] = {}
    for job in jobs:
        earlier = merged.setdefault(job.folder, job)
        if (earlier.measures, earlier.scorers) == (job.measures, job.scorers):
            continue
        measures = tuple(dict.fromkeys(earlier.measures + job.measures))
        if len({measure.__name__ for measure in measures}) < len(measures):
            raise InputError("A measure is kept under its function's name, so each needs its own.")
        scorers = tuple(dict.fromkeys(earlier.scorers + job.scorers))
        merged[job.folder] = dataclasses.replace(earlier, measures=measures, scorers=scorers)
    return list(merged.values())


def execute_together(jobs: list[Job], stack: int | None) -> list[Outcome]:
    """Does some jobs in this process, up to `stack` of them in one compiled program."""
    return stacked([functools.partial(execute, job) for job in jobs], stack)


def outcomes_of_lost(jobs: list[Job], error: str) -> list[Outcome]:
    """Returns the outcomes of jobs whose process ended without reporting any."""
    return [Outcome(job.folder, "" if job.is_finished() else error) for job in jobs]


def execute(job: Job) -> Outcome:
    """Does one job, and never raises. A traceback goes to a file beside the run's folder."""
    log = job.folder.with_name(f"{job.name}.error.txt")
    try:
        run(job.config, job.folder, load=_cached_data)
        _add_pending_scores(job)
    except MissingLibraryError as error:
        return Outcome(job.folder, str(error), "library")
    except FolderInUseError as error:
        return Outcome(job.folder, str(error), "process")
    except (InputError, DivergenceError) as error:
        return Outcome(job.folder, str(error))
    except Exception as error:  # one run's bug must not stop the others
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(traceback.format_exc(), "utf-8")
        return Outcome(job.folder, f"{type(error).__name__}: {error} (see {log.name})")
    log.unlink(missing_ok=True)
    return Outcome(job.folder)


def _add_pending_scores(job: Job) -> None:
    if not (pending := job.pending_scores()):
        return
    if not job.config.model.has_model_file:
        raise InputError(
            f"{job.config.model_name} has no model file to measure. For a scorer, make it the "
            "setting 'monitor'; or read the run's predictions.csv."
        )
    folder = RunFolder(job.folder)
    model = TrainedModel.load(folder.model)
    parts = split_parts(_cached_data(job.config.data), job.config.data)

    def keep(file: Path, content: Mapping[str, Any]) -> None:
        write_json(file, content)
        digests = _scoring_source(folder) | {file.name: job.scoring_digests[file]}
        write_json(folder.scoring_source, digests)

    for measure in job.measures:
        if (file := folder.measure_file(measure.__name__)) in pending:
            keep(file, measure(Run(model, job.config.seed, *parts[1:])))
    for name in job.scorers:
        if (file := folder.scores_file(name)) in pending:
            # A measure may give a score of this name, for a task that the scorer does not suit.
            keep(file, _scorer_by_part(model, parts, name, must_suit=not job.measures))


def _scorer_by_part(
    model: TrainedModel, parts: Parts, name: str, must_suit: bool
) -> dict[str, float]:
    values = {}
    for part, examples in parts.by_name().items():
        try:
            scores = model.evaluate(examples.inputs, examples.targets, [name])
        except UnsuitableMetricError:
            if must_suit and part == "train":  # the other parts may just lack a class
                raise
            continue
        if name in scores:
            values[part] = scores[name]
    return values


def _scoring_source(folder: RunFolder) -> dict[str, str]:
    return read_json(folder.scoring_source) if folder.scoring_source.exists() else {}


def _cached_data(config: DataConfig) -> Dataset:
    return _latest_dataset(config.name, FrozenDict(config.changed()))


@functools.lru_cache(maxsize=1)
def _latest_dataset(name: str, settings: FrozenDict) -> Dataset:
    return load_dataset(name, **settings)


def _without_floats(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out the settings in which the runs of a stack may differ."""
    return {
        name: _without_floats(value) if isinstance(value, Mapping) else value
        for name, value in settings.items()
        if not isinstance(value, float)
    }
