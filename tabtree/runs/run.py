"""One run: from a config to a folder with a trained model and its scores."""

import contextlib
import platform
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from tabtree.data.catalogue import load_dataset
from tabtree.data.dataset import take_rows
from tabtree.files import write_json
from tabtree.models.trained import Examples, fit_model
from tabtree.runs.config import RunConfig
from tabtree.runs.figures import save_learning_curve
from tabtree.runs.folder import RunFolder
from tabtree.runs.tracker import RunTracker

_REPORTED_PACKAGES = ("tabtree", "jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn")


def run(config: RunConfig, workdir: Path, progress: bool = False) -> dict[str, Any]:
    """Trains, or resumes, and returns the report. A finished run is not repeated."""
    folder = RunFolder(workdir)
    if report := folder.finished_report(config):
        return report

    started = time.monotonic()
    dataset = load_dataset(config.data.name)
    split = dataset.split(config.data.split, config.data.protocol)
    parts = {
        name: Examples(take_rows(dataset.inputs, rows), take_rows(dataset.targets, rows))
        for name, rows in split._asdict().items()
        if len(rows)
    }
    seconds = {"data": time.monotonic() - started}

    with folder.claimed(config):
        with contextlib.closing(RunTracker(folder, config, progress)) as tracker:
            model = fit_model(
                config.model_name,
                config.model,
                dataset.task,
                parts["train"],
                parts.get("validation"),
                config.seed,
                tracker,
            )
            seconds["fit"] = tracker.seconds
        model.save(folder.model)

        started = time.monotonic()
        scores = {name: model.evaluate(part.inputs, part.targets) for name, part in parts.items()}
        seconds["score"] = time.monotonic() - started
        folder.metrics.touch()
        if tracker.history:
            title = f"{config.model_name} on {config.data.name}"
            save_learning_curve(tracker.history, title, folder.curve)
        report = {
            "metrics": scores,
            "rows": {name: len(part.targets) for name, part in parts.items()},
            "seconds": {name: round(value, 3) for name, value in seconds.items()},
            "versions": {
                "python": platform.python_version(),
                **{package: metadata.version(package) for package in _REPORTED_PACKAGES},
            },
            "device": jax.devices()[0].device_kind,
        }
        write_json(folder.report, report)
    return report
