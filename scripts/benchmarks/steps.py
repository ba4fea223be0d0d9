"""The training loop's own epoch, as a function to time."""

import dataclasses
from collections.abc import Callable
from typing import Any

from tabtree.training.config import TrainConfig
from tabtree.training.loop import Stack
from tabtree.training.problem import Problem, Rows, Variables
from tabtree.training.state import RunState
from tabtree.training.tracking import Tracker


def training_step(
    objective: Any, variables: Variables, rows: Rows, config: TrainConfig
) -> Callable[[], object]:
    """Returns a function that trains one epoch without validation: one step, for one batch."""
    endless = {"epochs": 10**6, "patience": None, "restore_best": False, "schedule": "constant"}
    config = dataclasses.replace(config, **endless)  # type: ignore[arg-type]
    problem = Problem(objective.task, objective.layout, rows)
    run = RunState(objective, variables, problem, config, 0, Tracker())
    stack = Stack([run])

    def epoch() -> None:
        stack.report(stack.train_epoch())
        if run.error is not None:
            raise run.error

    return epoch
