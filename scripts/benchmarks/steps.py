"""The training loop's own compiled step, as a function to time."""

import itertools
from collections.abc import Callable

import jax
import numpy as np

from tabtree.training.batches import Batches
from tabtree.training.config import TrainConfig
from tabtree.training.loop import Learner, run_steps
from tabtree.training.objective import Objective
from tabtree.training.optimisers import Optimiser
from tabtree.training.problem import Rows, Variables
from tabtree.training.schedules import learning_rates


def training_step(
    objective: Objective, variables: Variables, rows: Rows, config: TrainConfig
) -> Callable[[], object]:
    """Each call trains one epoch, with no validation: one step, if the rows are one batch."""
    optimiser, batches = Optimiser.of(config), Batches(rows, config, seed=0)
    learner = Learner.start(objective, optimiser, variables)
    rates = learning_rates(config, 1, batches.n_steps, plateaus=0)
    epochs = itertools.count(1)

    def step() -> object:
        nonlocal learner
        for data, steps in batches.epoch(next(epochs), rates):
            learner, _, _ = run_steps(
                objective, optimiser, learner, data, steps, np.uint32(0), np.float32(1)
            )
        return jax.block_until_ready(learner)

    return step
