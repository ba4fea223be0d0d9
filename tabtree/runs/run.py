"""One run: from a config to a folder with a trained model and its scores."""

import contextlib
import platform
import time
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import joblib

from tabtree.data.catalogue import load_dataset
from tabtree.files import write_json
from tabtree.models.trained import TrainedModel, fit_model
from tabtree.runs.config import DataConfig, RunConfig
from tabtree.runs.figures import save_learning_curve
from tabtree.runs.folder import RunFolder
from tabtree.runs.hosts import from_first_host, is_first_host
from tabtree.runs.parts import Parts, cut_parts
from tabtree.runs.tracker import FollowingTracker, RunTracker

_REPORTED_PACKAGES = ("tabtree", "jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn")


def load_parts(config: DataConfig) -> Parts:
    return cut_parts(load_dataset(config.name), config)


def run(
    config: RunConfig,
    workdir: Path,
    progress: bool = False,
    load: Callable[[DataConfig], Parts] = load_parts,
) -> dict[str, Any]:
    """Trains, or resumes, and returns the report. A finished run is not repeated."""
    folder = RunFolder(workdir)
    if report := from_first_host(lambda: folder.finished_report(config)):
        return report

    started = time.monotonic()
    parts = load(config.data)
    seconds = {"data": time.monotonic() - started}
    examples = parts.task, parts.train, parts.validation
    fit = partial(fit_model, config.model_name, config.model, *examples, config.seed)

    with contextlib.ExitStack() as stack:
        from_first_host(lambda: stack.enter_context(folder.claimed(config)))
        if not is_first_host():
            fit(FollowingTracker())
            return from_first_host(dict)
        with contextlib.closing(RunTracker(folder, config, progress)) as tracker:
            model = fit(tracker)
            seconds["fit"] = tracker.seconds
        folder.metrics.touch()
        if tracker.history:
            title = f"{config.model_name} on {config.data.name}"
            save_learning_curve(tracker.history, title, folder.curve)
        return from_first_host(lambda: _finish(folder, model, parts, seconds))


def _finish(
    folder: RunFolder, model: TrainedModel, parts: Parts, seconds: dict[str, float]
) -> dict[str, Any]:
    model.save(folder.model)
    started, named = time.monotonic(), parts.by_name()
    scores = {name: model.evaluate(part.inputs, part.targets) for name, part in named.items()}
    seconds = {**seconds, "score": time.monotonic() - started}
    report = {
        "metrics": scores,
        "rows": {name: len(part.targets) for name, part in named.items()},
        "seconds": {name: round(value, 3) for name, value in seconds.items()},
        "versions": {
            "python": platform.python_version(),
            **{package: metadata.version(package) for package in _REPORTED_PACKAGES},
        },
        "device": jax.devices()[0].device_kind,
        "n_devices": jax.device_count(),
        "cpu": {"name": _cpu_name(), "cores": joblib.cpu_count()},
    }
    write_json(folder.report, report)
    return report


def _cpu_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text("utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
