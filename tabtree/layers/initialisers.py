"""Initialising a network, with PyTorch's defaults, which the papers' results rest on."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn.initializers import Initializer

from tabtree._utils.limits import require_fits
from tabtree.layers.noise import without_noise


def fan_in_uniform(fan_in: int) -> Initializer:
    """Uniform on ±1/√fan_in, for weights and biases alike."""

    def initialise(key: jax.Array, shape: tuple[int, ...], dtype: type = jnp.float32) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -(fan_in**-0.5), fan_in**-0.5)

    return initialise  # type: ignore[return-value]


def initialise(network: nn.Module, seed: int, *examples: Any, **arrays: Any) -> dict[str, Any]:
    """`network.init`, compiled. Of the keywords, booleans such as `train` stay Python's own."""
    flags = tuple((name, value) for name, value in arrays.items() if isinstance(value, bool))
    arrays = {name: value for name, value in arrays.items() if name not in dict(flags)}
    arguments = without_noise(network), flags, np.uint32(seed), examples, arrays
    n_values = sum(leaf.size for leaf in jax.tree.leaves(_initialise.eval_shape(*arguments)))
    require_fits(n_values, f"The variables of {type(network).__name__}", "Make it smaller.")
    return _initialise(*arguments)


# This program runs once per fit, so optimising it would take far longer than it saves.
@partial(jax.jit, static_argnums=(0, 1), compiler_options={"xla_backend_optimization_level": 0})
def _initialise(
    network: nn.Module, flags: tuple, seed: jax.Array, examples: tuple, arrays: dict
) -> dict[str, Any]:
    return dict(network.init(jax.random.key(seed), *examples, **dict(flags), **arrays))
