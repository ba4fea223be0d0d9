"""`python -m tests.training.on_devices FOLDER CASE...` fits on the devices that JAX sees."""

import json
import sys
from pathlib import Path

from tabtree.training import loop
from tests.helpers import fit_tiny

# Adam would turn the rounding of a gradient that should be zero into a whole step.
SHORT = {"epochs": 3, "optimiser": "sgd", "learning_rate": 0.05}
NORMALISED = {"backbone": "tests.models.dndf.nets.Normalised", "backbone_options": {"width": 6}}
CASES = {
    "dofen": SHORT | {"dropout": 0.1, "batch_size": 64},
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
        return programs[0](*arguments[2:])

    loop.run_steps = costed
    try:
        return fit_tiny(name, **CASES[name]), programs[0].cost_analysis()["flops"]
    finally:
        loop.run_steps = run_steps


if __name__ == "__main__":
    for name in sys.argv[2:]:
        model, flops = fit_case(name)
        model.save(Path(sys.argv[1], name))
        Path(sys.argv[1], f"{name}.json").write_text(json.dumps(flops))
