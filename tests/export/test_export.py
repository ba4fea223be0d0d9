"""Every compiled program of a fit and a prediction lowers for GPUs and TPUs."""

import inspect
import re
import sys

import jax
import numpy as np
import pytest

from tabtree.core.contract import find_model, model_names
from tabtree.models.dndf import explain
from tests.helpers import fit_tiny, tiny_data

ARRAYS = (jax.Array, np.ndarray, np.generic)
STEPS = {"blend": {"_boost", "_cost", "apply_to_chunk"}, "treeg": {"grow_tree", "route"}}


def jitted_functions():
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("tabtree."):
            for name, value in list(vars(module).items()):
                if isinstance(value, jax.stages.Wrapped):
                    yield module, name, value


def lowered_programs(name, monkeypatch):
    lowered = {}

    def exporting(step, function):
        def call(*arguments, **options):
            leaves = jax.tree.leaves((arguments, options))
            if step not in lowered and not any(isinstance(a, jax.core.Tracer) for a in leaves):
                lowered[step] = export(inspect.unwrap(function), arguments, options)
            return function(*arguments, **options)

        call.eval_shape = function.eval_shape
        return call

    find_model(name).Config()  # imports the model, and a blend's members
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")  # so the plain networks run
    for module, step, function in list(jitted_functions()):
        monkeypatch.setattr(module, step, exporting(step, function))
    model = fit_tiny(name, **{"treeg": {"n_rounds": 1}, "blend": {}}.get(name, {"epochs": 1}))
    model.predict(tiny_data(name).test.inputs)
    return lowered


@pytest.mark.parametrize("name", [*model_names(), "mlp", "gcn", "gin"])
def test_it_lowers_for_cuda_and_tpu(name, monkeypatch):
    with jax.default_matmul_precision("default"):  # and not the setting of the other tests
        lowered = lowered_programs(name, monkeypatch)
    assert STEPS.get(name, {"run_steps", "apply_to_chunk"}) <= lowered.keys()
    for step, exported in lowered.items():
        # The CPU's work-arounds, and any kernel of the CPU's own, have no place there.
        assert not re.search("optimization_barrier|lapack|callback", exported.mlir_module()), step

    # Every product before a threshold or a variance asks for full precision. A last, linear layer
    # need not. The other models have neither.
    if name in ("dofen", "grove", "lcn", "sbn", "treeg", "gin"):
        products = products_in(lowered["grow_tree" if name == "treeg" else "apply_to_chunk"])
        coarse = [line for line in products if "HIGHEST" not in line]
        assert len(products) > len(coarse) == (name == "gin")
        n_classes = len(set(tiny_data(name).train.targets))
        assert all(f"x{n_classes}xf32" in line.rpartition("->")[2] for line in coarse)


def test_hard_routing_asks_for_full_precision_in_the_backbone_too():
    model = fit_tiny("dndf", backbone="mlp", backbone_options={"widths": (8,)}, epochs=1)
    inputs = model.encoder.encode(tiny_data("dndf").test.inputs)
    with jax.default_matmul_precision("default"):
        arguments = explain._objective(model), model.variables, inputs
        products = products_in(export(explain._hard, arguments, {}))
    assert len(products) > 1
    assert all("HIGHEST" in line for line in products)


def products_in(exported):
    return set(re.findall(r"stablehlo\.(?:dot_general|convolution).*", exported.mlir_module()))


def export(function, arguments, options):
    """Arrays become the program's inputs, and all else is a constant of it."""
    leaves, structure = jax.tree.flatten((arguments, options))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, ARRAYS)]

    def of_arrays(*arrays):
        by_place = dict(zip(places, arrays, strict=True))
        positional, named = jax.tree.unflatten(
            structure, [by_place.get(*pair) for pair in enumerate(leaves)]
        )
        return function(*positional, **named)

    exporter = jax.export.export(jax.jit(of_arrays), platforms=["cuda", "tpu"])
    return exporter(*(leaves[place] for place in places))
