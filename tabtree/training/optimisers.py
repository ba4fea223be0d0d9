"""Optimisers and learning-rate schedules.

The rate reaches the compiled step as data, so changing it or its schedule compiles nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import optax

from tabtree.training.config import TrainConfig


@dataclass(frozen=True)
class Optimiser:
    name: str
    momentum: float
    beta2: float
    weight_decay: float

    @classmethod
    def of(cls, config: TrainConfig) -> Self:
        return cls(config.optimiser, config.momentum, config.beta2, config.weight_decay)

    def direction(self) -> optax.GradientTransformation:
        """The update before it is multiplied by minus the learning rate."""
        if self.name == "sgd":
            scale = optax.trace(self.momentum, nesterov=True)
        elif self.name == "amsgrad":
            # As in PyTorch, the running maximum is taken before the bias correction. optax takes
            # it after, which keeps the first steps' large estimates for good.
            scale = optax.chain(
                optax.scale_by_amsgrad(self.momentum, self.beta2, bias_correction_nu=False),
                optax.scale_by_schedule(lambda count: (1 - self.beta2 ** (count + 1)) ** 0.5),
            )
        else:
            scale = optax.scale_by_adam(self.momentum, self.beta2)
        if not self.weight_decay:
            return scale
        return optax.chain(scale, optax.add_decayed_weights(self.weight_decay))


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
