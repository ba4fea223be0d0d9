"""Learning-rate schedules.

The rate reaches the compiled step as data, so changing it or its schedule compiles nothing.
"""

import numpy as np

from tabtree.training.config import TrainConfig


def learning_rates(config: TrainConfig, epoch: int, n_steps: int, plateaus: int) -> np.ndarray:
    """The rate at each step of an epoch, counted from 1, after `plateaus` cuts."""
    elapsed = epoch - 1 + np.arange(n_steps) / n_steps  # in epochs
    rates = np.full(n_steps, config.learning_rate)
    if config.schedule == "cosine":
        span = max(config.epochs - config.warmup_epochs, 1)
        phase = np.maximum(elapsed - config.warmup_epochs, 0) / span
        rates = rates * (1 + np.cos(np.pi * phase)) / 2
    elif config.schedule == "step":
        rates = rates * config.decay_factor ** (epoch // config.decay_epochs)
    elif config.schedule == "plateau":
        rates = rates * config.decay_factor**plateaus
    rates = np.maximum(rates, min(config.min_learning_rate, config.learning_rate))
    if epoch <= config.warmup_epochs:
        rates = rates * (elapsed + 1 / n_steps) / config.warmup_epochs
    return rates.astype(np.float32)
