import contextlib
import functools
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from tabtree.core.contract import baseline_names, find_model, model_names
from tabtree.core.fitting import fit_model
from tabtree.runs.config import resolve
from tabtree.runs.config_files import read_config
from tabtree.runs.parts import split_parts
from tabtree.runs.run import load_data, run
from tabtree.runs.tracker import RunTracker

ROOT = Path(__file__).parent.parent
FIXTURES = Path(__file__).parent / "fixtures"
TABLE_MODELS = [name for name in model_names() if not find_model(name).Config.takes_graphs]
COMMAND = [sys.executable, "-m", "tabtree"]


def slow_cases(*cases):
    """Returns cases for `parametrize` that run only with --slow."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def tiny_config(model_name, **settings):
    """The run config `<model>/tiny`, which every model has, or `baselines/<model>`."""
    name = f"baselines/{model_name}" if model_name in baseline_names() else f"{model_name}/tiny"
    overrides = {f"model.{key}": value for key, value in settings.items()}
    return resolve(read_config(name, overrides))


@functools.cache
def tiny_data(model_name):
    """The task, then the training, validation and test examples."""
    data = tiny_config(model_name).data
    return split_parts(load_data(data), data)


def fit_tiny(model_name, seed=0, tracker=None, data=None, **settings):
    task, train, validation, _ = data or tiny_data(model_name)
    config = tiny_config(model_name, **settings).model
    return fit_model(model_name, config, task, train, validation, seed, tracker)


trained_tiny = functools.cache(fit_tiny)


def interrupt_run(config, folder, n_steps):
    """Leaves an unfinished run, with a checkpoint after its first step."""
    record = RunTracker.record

    def interrupted(tracker, *arguments, **options):
        record(tracker, *arguments, **options)
        if len(tracker.history) == n_steps:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunTracker, "record", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(config, folder)


def tabtree(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def assert_trees_close(actual, expected, **tolerances):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, **tolerances), actual, expected)


def assert_trees_equal(actual, expected):
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


def jittered(params, seed, scale=0.3):
    """Parameters moved off their initial values, so that ones and zeros hide no mistake."""
    generator = np.random.default_rng(seed)
    return jax.tree.map(
        lambda p: (np.asarray(p) + scale * generator.normal(size=p.shape)).astype(np.float32),
        params,
    )


def assert_gradient_matches(plain_loss, params, gradient, seed=0, rtol=2e-3, atol=2e-5):
    """Checks each array's gradient against central differences of a float64 NumPy loss."""
    generator = np.random.default_rng(seed)
    leaves, structure = jax.tree.flatten(jax.tree.map(lambda p: np.asarray(p, np.float64), params))
    for place, (path, actual) in enumerate(jax.tree.leaves_with_path(gradient)):
        direction = generator.normal(size=actual.shape)
        ends = []
        for step in (1e-7, -1e-7):
            moved = [
                leaf + step * direction if i == place else leaf for i, leaf in enumerate(leaves)
            ]
            ends.append(plain_loss(jax.tree.unflatten(structure, moved)))
        expected = (ends[0] - ends[1]) / 2e-7
        np.testing.assert_allclose(
            np.vdot(actual, direction), expected, rtol, atol, err_msg=str(path)
        )


@contextlib.contextmanager
def compilations():
    """Yields a list that gains an entry for each program that JAX compiles."""
    compiled = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            compiled.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield compiled
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
