"""Learning-rate schedules.

The learning rate reaches the compiled step as data, so changing its schedule compiles nothing.
"""

import numpy as np

from tabtree.training.config import TrainConfig


def learning_rates(config: TrainConfig, epoch: int, n_steps: int, n_plateaus: int) -> np.ndarray:
    """Returns the learning rate at each step of an epoch, float32 [n_steps].

    Args:
        config: The schedule and its settings.
        epoch: The epoch's number, counting from 1.
        n_steps: The number of steps in an epoch.
        n_plateaus: How often the "plateau" schedule has cut the learning rate so far.
    """
    elapsed = epoch - 1 + np.arange(n_steps) / n_steps  # in epochs
    values = np.full(n_steps, config.learning_rate)
    if config.schedule == "cosine":
        span = max(config.epochs - config.warmup_epochs, 1)
        phase = np.maximum(elapsed - config.warmup_epochs, 0) / span
        values = values * (1 + np.cos(np.pi * phase)) / 2
    elif config.schedule == "step":
        values = values * config.decay_factor ** (epoch // config.decay_epochs)
    elif config.schedule == "plateau":
        values = values * config.decay_factor**n_plateaus
    values = np.maximum(values, min(config.min_learning_rate, config.learning_rate))
    if epoch <= config.warmup_epochs:
        values = values * (elapsed + 1 / n_steps) / config.warmup_epochs
    return values.astype(np.float32)
