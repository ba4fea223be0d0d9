"""The checks of one case. Each returns its figures, with "passed"."""

import dataclasses
import math
import os
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np

import tabtree
from device_check.cases import Case, config_of
from tabtree.cli.process import DETERMINISTIC_FLAGS
from tabtree.core.fitting import fit_model
from tabtree.core.trained_model import TrainedModel
from tabtree.runs.folder import RunFolder
from tabtree.runs.parts import split_parts
from tabtree.runs.run import load_data, run
from tabtree.runs.tracker import RunTracker
from tabtree.training.tracking import Record, Tracker

Result = dict[str, Any]
# Accelerators multiply with about three digits, and add in an order that may vary. One flipped
# gate moves a row far, so a few rows may differ.
TOLERANCE, SHARE_WITHIN = 0.02, 0.98
ACCURACY_TOLERANCE = 0.05  # over all rows, between two trainings whose roundings have drifted apart


class Checks:
    """Checks one case in a scratch folder. `train` comes first, and `repeat` before `load`."""

    def __init__(self, case: Case, folder: Path) -> None:
        self._config, self._folder = config_of(case), folder
        self._data = load_data(self._config.data)

    def train(self) -> Result:
        """Checks that a run learns."""
        report = run(self._config, self._folder / "run")
        self._model = TrainedModel.load(RunFolder(self._folder / "run").model)
        self._outputs = self._model.predict_proba(self._data.inputs)
        np.save(self._folder / "outputs.npy", self._outputs)
        accuracy, targets = report["metrics"]["test"]["accuracy"], self._data.targets
        commonest = np.unique(targets, return_counts=True)[1].max() / len(targets)
        passed = accuracy > (1 + commonest) / 2
        return {"passed": passed, "accuracy": accuracy, "seconds": report["seconds"]["fit"]}

    def repeat(self) -> Result:
        """Checks that a second fit with the same seed agrees."""
        task, train, validation, _ = split_parts(self._data, self._config.data)
        name, settings, seed = self._config.model_name, self._config.model, self._config.seed
        self._again = fit_model(name, settings, task, train, validation, seed)
        return self._as_the_first_fit(self._again)

    def load(self) -> Result:
        """Checks that a saved model predicts the same once it is loaded."""
        self._again.save(path := self._folder / "again.safetensors")
        return self._agreement(
            TrainedModel.load(path), self._again.predict_proba(self._data.inputs)
        )

    def resume(self) -> Result:
        """Checks that a run which is interrupted after its first epoch ends the same."""
        folder, record, steps = RunFolder(self._folder / "resumed"), RunTracker.record, []

        def watched(tracker: RunTracker, *arguments: Any, **options: Any) -> None:
            record(tracker, *arguments, **options)
            steps.append(len(tracker.history))
            if len(steps) == 1:  # the first step is always checkpointed
                raise InterruptedError

        with mock.patch.object(RunTracker, "record", watched):
            try:
                run(self._config, folder.path)
            except InterruptedError:
                run(self._config, folder.path)
        result = self._as_the_first_fit(TrainedModel.load(folder.model))
        return result | {"passed": result["passed"] and steps[:2] == [1, 2]}

    def stack(self) -> Result:
        """Checks the same run, in one program with another that has half its learning rate."""
        task, train, validation, _ = split_parts(self._data, self._config.data)
        name, settings, seed = self._config.model_name, self._config.model, self._config.seed
        configs = settings, dataclasses.replace(settings, learning_rate=settings.learning_rate / 2)
        fits = [partial(fit_model, name, one, task, train, validation, seed) for one in configs]
        outputs = tabtree.stacked(fits, 2)[0].predict_proba(self._data.inputs)
        return self._as_accurate(outputs, self._outputs)

    def predict_as_the_cpu(self, cpu_folder: Path) -> Result:
        """Checks that the model which the CPU trained predicts the same here."""
        model = TrainedModel.load(RunFolder(cpu_folder / "run").model)
        return self._agreement(model, np.load(cpu_folder / "outputs.npy"))

    def train_as_the_cpu(self, cpu_folder: Path) -> Result:
        """Checks that the model trained here is as accurate as the CPU's."""
        return self._as_accurate(self._outputs, np.load(cpu_folder / "outputs.npy"))

    def _as_the_first_fit(self, model: TrainedModel) -> Result:
        """Asks for the same bits, unless a GPU is free to add in any order.

        Training magnifies such rounding: on a CPU too, a learning rate that differs in its seventh
        digit moves half of the tiny DOFEN's rows by more than `TOLERANCE`.
        """
        outputs = model.predict_proba(self._data.inputs)
        result = self._as_accurate(outputs, self._outputs)
        if jax.default_backend() == "gpu" and DETERMINISTIC_FLAGS not in os.getenv("XLA_FLAGS", ""):
            return result
        return result | {"passed": np.array_equal(outputs, self._outputs)}

    def _as_accurate(self, ours: np.ndarray, theirs: np.ndarray) -> Result:
        here, there = (
            float(np.mean(self._model.classes_[outputs.argmax(axis=1)] == self._data.targets))
            for outputs in (ours, theirs)
        )
        return {
            "passed": abs(here - there) <= ACCURACY_TOLERANCE,
            "accuracy": here,
            "expected": there,
            "largest_difference": float(np.abs(ours - theirs).max()),
        }

    def _agreement(self, model: TrainedModel, expected: np.ndarray) -> Result:
        differences = np.abs(model.predict_proba(self._data.inputs) - expected).max(axis=1)
        within = float(np.mean(differences <= TOLERANCE))
        largest = float(differences.max())
        return {"passed": within >= SHARE_WITHIN, "largest_difference": largest, "within": within}


class _Clock(Tracker):
    def __init__(self) -> None:
        super().__init__()
        self.times = [time.perf_counter()]

    def record(self, record: Record, state: object, last: bool) -> None:
        self.times.append(time.perf_counter())


def time_a_step(case: Case) -> Result:
    """Times a step, as a warm epoch over its number of steps. For TREE-G, it times a tree."""
    config = config_of(case)
    task, train, validation, _ = split_parts(load_data(config.data), config.data)
    clock, needed = _Clock(), validation if config.model.needs_validation else None
    fit_model(config.model_name, config.model, task, train, needed, config.seed, clock)
    first, *later = np.diff(clock.times).tolist()
    n_rows = len(train.targets)
    n_steps = math.ceil(n_rows / getattr(config.model, "batch_size", n_rows))
    return {
        "passed": True,
        "step_ms": 1000 * statistics.median(later) / n_steps,
        "first_epoch_seconds": first,
        "config": case[0],
        "rows": n_rows,
    }
