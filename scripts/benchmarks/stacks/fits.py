"""Each network at its paper's settings, on generated rows, as fits that differ in their seed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from device_check.cases import TIMED, config_of
from tabtree.core.fitting import fit_model
from tabtree.runs.parts import split_parts
from tabtree.runs.run import load_data

_TABLE = TIMED["dndf"][2]
_AS_THE_PAPER = {"epochs": 3, "trees_per_step": "one", "leaf_iterations": 20}
CASES = TIMED | {
    "dndf": ("dndf/letter", _AS_THE_PAPER, _TABLE),
    "dndf-all-trees": TIMED["dndf"],
    "mlp": ("baselines/mlp", {"epochs": 5}, _TABLE),
}


def fits(name: str, count: int) -> list[Callable[..., Any]]:
    """Returns so many fits of one case, each with another seed."""
    config = config_of(CASES[name])
    task, train, validation, _ = split_parts(load_data(config.data), config.data)
    fit = partial(fit_model, config.model_name, config.model, task, train, validation)
    return [partial(fit, seed) for seed in range(count)]
