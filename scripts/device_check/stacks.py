"""The checks of a stack of runs."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax

import tabtree
from device_check.cases import Case, config_of
from tabtree.core.fitting import fit_model
from tabtree.runs.parts import split_parts
from tabtree.runs.run import load_data

MIN_GAIN = 20  # of a stack of 64, on an accelerator
_N_ALONE = 3


def runs_per_second(fits: list[Callable[[], Any]]) -> dict[str, float]:
    """Times fits alone and stacked, with preprocessing and validation but without compilation."""

    def per_second(some: list[Callable[[], Any]], size: int) -> float:
        tabtree.stacked(some, size)
        started = time.perf_counter()
        tabtree.stacked(some, size)
        return len(some) / (time.perf_counter() - started)

    alone, together = per_second(fits[:_N_ALONE], 1), per_second(fits, len(fits))
    return {"alone_per_second": alone, "stacked_per_second": together, "gain": together / alone}


def time_a_stack(case: Case) -> dict[str, Any]:
    """Checks a stack's gain. A CPU has none, so there a few short runs only show that it works."""
    is_cpu = jax.default_backend() == "cpu"
    config = config_of((case[0], {"epochs": 2} if is_cpu else {}, case[2]))
    task, train, validation, _ = split_parts(load_data(config.data), config.data)
    fit = partial(fit_model, config.model_name, config.model, task, train, validation)
    size = 4 if is_cpu else 64
    speeds = runs_per_second([partial(fit, seed) for seed in range(size)])
    return {"passed": is_cpu or speeds["gain"] >= MIN_GAIN, "size": size, **speeds}
