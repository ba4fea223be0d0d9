"""Initialises networks. The papers' results rest on PyTorch's default initialiser."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn.initializers import Initializer

from tabtree._utils.limits import require_fits
from tabtree._utils.types import PyTree
from tabtree.layers.noise import without_noise
from tabtree.layers.sowing import without_sown


def fan_in_uniform(fan_in: int) -> Initializer:
    """Returns PyTorch's initialiser for weights and biases alike: uniform on ±1/√fan_in."""

    def initialise(key: jax.Array, shape: tuple[int, ...], dtype: type = jnp.float32) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -(fan_in**-0.5), fan_in**-0.5)

    return initialise  # type: ignore[return-value]


def initialise(
    network: nn.Module, seed: int, *examples: PyTree, **keywords: PyTree
) -> dict[str, Any]:
    """Returns a network's first variables, as `network.init` does, but compiled.

    Args:
        network: The Flax module.
        seed: The seed of its random initialisers.
        *examples: Arguments for the module's `__call__`. One row is enough.
        **keywords: Keyword arguments for it. Booleans, such as `train`, are not traced.

    Returns:
        The variables by collection, such as "params" and "batch_stats".

    Raises:
        InputError: If they would be too large. This is known before their memory is taken.
    """
    flags = tuple((name, value) for name, value in keywords.items() if isinstance(value, bool))
    arrays = {name: value for name, value in keywords.items() if not isinstance(value, bool)}
    arguments = without_noise(network), flags, np.uint32(seed), examples, arrays
    n_values = sum(leaf.size for leaf in jax.tree.leaves(_initialise.eval_shape(*arguments)))
    require_fits(n_values, f"The variables of {type(network).__name__}", "Make it smaller.")
    return _initialise(*arguments)


# This program runs once per fit, so optimising it would take far longer than it saves.
@partial(jax.jit, static_argnums=(0, 1), compiler_options={"xla_backend_optimization_level": 0})
def _initialise(
    network: nn.Module, flags: tuple, seed: jax.Array, examples: tuple, arrays: dict
) -> dict[str, Any]:
    return without_sown(network.init(jax.random.key(seed), *examples, **dict(flags), **arrays))
