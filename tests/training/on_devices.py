"""`python -m tests.training.on_devices FOLDER CASE...` fits on the devices that JAX sees."""

import json
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import jax

import tabtree
from tabtree.training import loop
from tabtree.training.stacking import batched_runs
from tests.helpers import fit_tiny

# Adam would turn the rounding of a gradient that should be zero into a whole step.
SHORT = {"epochs": 3, "optimiser": "sgd", "learning_rate": 0.05}
NORMALISED = {"backbone": "tests.models.dndf.nets.Normalised", "backbone_options": {"width": 6}}
CASES = {
    # On 16 rows XLA computes Δ1 several times over, which would hide the sharing of a narrow Δ3.
    "dofen": SHORT | {"dropout": 0.1, "batch_size": 64, "hidden_size": 64},
    "lcn": SHORT | {"batch_size": 64},
    "sbn": SHORT | {"batch_size": 30},  # which four does not divide
    "dndf": SHORT | NORMALISED | {"batch_size": 64},
    "gin": SHORT | {"batch_size": 128, "epochs": 1, "learning_rate": 0.005},
}


def fit_case(name):
    """The model, and the arithmetic that one device does in a step."""
    run_steps, programs = loop.run_steps, []

    def costed(*arguments):
        if not programs:
            programs.append(run_steps.lower(*arguments).compile())
        return programs[0](*arguments[1:])

    loop.run_steps = costed
    try:
        return fit_tiny(name, **CASES[name]), programs[0].cost_analysis()["flops"]
    finally:
        loop.run_steps = run_steps


def fit_in_a_stack(name):
    """The last of five runs, which lies on the third device."""
    vmap_over_runs, spreads = batched_runs.vmap_over_runs, set()

    def watched(*arguments):
        results = vmap_over_runs(*arguments)
        spreads.add(jax.tree.leaves(results)[0].addressable_shards[0].data.shape[0])
        return results

    with mock.patch.object(batched_runs, "vmap_over_runs", watched):
        seeds = [0] * 5 if name == "gin" else range(4, -1, -1)  # its packs follow the seed
        models = tabtree.stacked([partial(fit_tiny, name, s, **CASES[name]) for s in seeds], 5)
    assert spreads == {2}, spreads
    return models[-1]


if __name__ == "__main__":
    for name in sys.argv[2:]:
        model, flops = fit_case(name)
        fit_in_a_stack(name).save(Path(sys.argv[1], f"{name}-stacked"))
        model.save(Path(sys.argv[1], name))
        Path(sys.argv[1], f"{name}.json").write_text(json.dumps(flops))
