"""Every compiled program of a fit and a prediction lowers for GPUs and TPUs."""

import inspect
import re
import sys

import jax
import numpy as np
import pytest

from tabtree.models.contract import find_model, model_names
from tests.helpers import fit_tiny, tiny_data

ARRAYS = (jax.Array, np.ndarray, np.generic)
STEPS = {"treeg": {"fill_table", "best_split", "apply_split", "route"}}


def jitted_functions():
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("tabtree."):
            for name, value in list(vars(module).items()):
                if isinstance(value, jax.stages.Wrapped):
                    yield module, name, value


@pytest.mark.parametrize("name", [*model_names(), "mlp", "gcn", "gin"])
def test_it_lowers_for_cuda_and_tpu(name, monkeypatch):
    lowered = {}

    def exporting(step, function):
        def call(*arguments, **options):
            leaves = jax.tree.leaves((arguments, options))
            if step not in lowered and not any(isinstance(a, jax.core.Tracer) for a in leaves):
                lowered[step] = export(inspect.unwrap(function), arguments, options)
            return function(*arguments, **options)

        return call

    find_model(name)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")  # so the plain networks run
    for module, step, function in list(jitted_functions()):
        monkeypatch.setattr(module, step, exporting(step, function))
    model = fit_tiny(name, **{"n_rounds" if name == "treeg" else "epochs": 1})
    model.predict(tiny_data(name).test.inputs)

    assert STEPS.get(name, {"run_steps", "_on_chunk"}) <= lowered.keys()
    for step, exported in lowered.items():
        # The CPU's work-arounds, and any kernel of the CPU's own, have no place there.
        assert not re.search("optimization_barrier|lapack|callback", exported.mlir_module()), step


def export(function, arguments, options):
    """Arrays become the program's inputs, and all else is a constant of it."""
    leaves, structure = jax.tree.flatten((arguments, options))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, ARRAYS)]

    def of_arrays(*arrays):
        given = dict(zip(places, arrays, strict=True))
        own, named = jax.tree.unflatten(structure, [given.get(*pair) for pair in enumerate(leaves)])
        return function(*own, **named)

    exporter = jax.export.export(jax.jit(of_arrays), platforms=["cuda", "tpu"])
    return exporter(*(leaves[place] for place in places))
