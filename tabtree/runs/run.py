"""One run: from a config to a folder with a trained model and its scores."""

import contextlib
import dataclasses
import platform
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

import jax
import joblib
import pandas as pd

import tabtree
from tabtree._utils.escaping import for_csv
from tabtree._utils.files import replacing, write_json
from tabtree.core.fitting import fit_model
from tabtree.core.trained_model import TrainedModel
from tabtree.data.catalogue import load_dataset
from tabtree.data.dataset import Dataset
from tabtree.data.examples import Examples
from tabtree.errors import InputError
from tabtree.runs.config import DataConfig, RunConfig
from tabtree.runs.data_digest import data_digest
from tabtree.runs.execution.hosts import from_first_host, is_first_host
from tabtree.runs.figures import save_learning_curve
from tabtree.runs.folder import Report, RunFolder
from tabtree.runs.parts import Parts, split_parts
from tabtree.runs.provenance import commits, source_of
from tabtree.runs.tracker import FollowingTracker, RunTracker
from tabtree.training.scoring.metrics import UnsuitableMetricError
from tabtree.training.stacking.scheduler import largest_stack

_REPORTED_PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn")


def load_data(config: DataConfig) -> Dataset:
    """Loads the data set that a run's `data.` settings name."""
    return load_dataset(config.name, **config.changed())


def run(
    config: RunConfig,
    workdir: Path,
    progress: bool = False,
    force: bool = False,
    load: Callable[[DataConfig], Dataset] = load_data,
) -> Report:
    """Trains a config, or resumes it, and scores it. A finished run is not repeated.

    Args:
        config: The run's settings.
        workdir: Its folder.
        progress: Whether to report on standard error.
        force: Whether to drop the folder's earlier work, and train afresh.
        load: Loads the data. Runs on one data set may share it through a cache.

    Returns:
        What `report.json` holds.

    Raises:
        InputError: If the folder holds something else, or a checkpoint of code since edited.
    """
    folder = RunFolder(workdir)
    if force:
        from_first_host(lambda: folder.check(config, force))
    elif report := from_first_host(lambda: _earlier_report(folder, config)):
        return report

    started, source = time.monotonic(), source_of(config)
    dataset = load(config.data)
    if progress:
        for title, text in dataset.summary.items():
            print(f"{title}: {text}", file=sys.stderr)
    parts = split_parts(dataset, config.data)
    digest = data_digest(dataset, dataset.split(config.data.split, config.data.protocol))
    seconds = {"data": time.monotonic() - started}
    examples = parts.task, parts.train, parts.validation
    fit = partial(fit_model, config.model_name, config.model, *examples, config.seed)
    if config.init_from is not None:
        fit = partial(fit, init_from=TrainedModel.load(Path(config.init_from).expanduser()))

    with contextlib.ExitStack() as stack:
        from_first_host(lambda: stack.enter_context(folder.claimed(config, source, force)))
        if not is_first_host():
            fit(FollowingTracker())
            return from_first_host(dict)
        with contextlib.closing(RunTracker(folder, config, progress)) as tracker:
            model = dataclasses.replace(fit(tracker), notes=dict(dataset.notes))
            seconds["fit"] = tracker.seconds
        folder.metrics.touch()
        if tracker.history:
            title = f"{config.model_name} on {config.data.name}"
            save_learning_curve(tracker.history, title, folder.curve)
        return from_first_host(lambda: _finish(folder, config, model, parts, seconds, digest))


def _earlier_report(folder: RunFolder, config: RunConfig) -> Report | None:
    """Returns the report of a finished run, or None for one that may start or resume."""
    report = folder.finished_report(config)
    if report is None and (stale := folder.staleness(config)) and stale.is_edit:
        raise InputError(
            f"The unfinished run in {folder.path} cannot resume, since {stale.cause}. Undo that "
            "edit, or train afresh with --force."
        )
    if report and config.model.has_model_file and not folder.model.exists():
        raise InputError(
            f"The run in {folder.path} has finished, but its {folder.model.name} is gone. Put it "
            f"back, or train afresh with --force. The scores are in {folder.report.name}."
        )
    return report


def _finish(
    folder: RunFolder,
    config: RunConfig,
    model: TrainedModel,
    parts: Parts,
    seconds: dict[str, float],
    digest: str,
) -> Report:
    if config.model.has_model_file:
        model.save(folder.model)
    else:
        _save_predictions(model, parts.by_name(), folder.predictions)
    started, named = time.monotonic(), parts.by_name()
    scores = {name: _scores(model, part) for name, part in named.items()}
    seconds = {**seconds, "score": time.monotonic() - started}
    report = {
        "metrics": scores,
        "rows": {name: len(part.targets) for name, part in named.items()},
        "seconds": {name: round(value, 3) for name, value in seconds.items()},
        "data_digest": digest,
        **commits(config),
        "source": folder.saved_source(),
        "versions": {
            "python": platform.python_version(),
            "tabtree": tabtree.__version__,
            **{package: metadata.version(package) for package in _REPORTED_PACKAGES},
        },
        "device": jax.devices()[0].device_kind,
        "n_devices": jax.device_count(),
        "stack": largest_stack(),
        "cpu": {"name": _cpu_name(), "cores": joblib.cpu_count()},
    }
    write_json(folder.report, report)
    return report


def _scores(model: TrainedModel, part: Examples) -> dict[str, float]:
    try:
        return model.evaluate(part.inputs, part.targets, [model.config.monitor])
    except UnsuitableMetricError:  # as when this part lacks a class
        return model.evaluate(part.inputs, part.targets)


def _save_predictions(model: TrainedModel, parts: dict[str, Examples], path: Path) -> None:
    frames = []
    for name, part in parts.items():
        outputs = model.outputs(part.inputs)
        columns = {"target": part.targets, "prediction": model.target_encoder.decode(outputs)}
        if model.fitted.task.gives_probabilities:
            columns |= {
                f"P({label})": column
                for label, column in zip(model.classes_, outputs.T, strict=True)
            }
        frames.append(pd.DataFrame({"part": name, **columns}))
    with replacing(path) as temporary:
        pd.concat(frames).map(for_csv).to_csv(temporary, index=False)


def _cpu_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text("utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
