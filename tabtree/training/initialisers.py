"""PyTorch's default initialisation, which the papers' results rest on."""

import jax
import jax.numpy as jnp
from jax.nn.initializers import Initializer


def fan_in_uniform(fan_in: int) -> Initializer:
    """Uniform on ±1/√fan_in, for weights and biases alike."""

    def initialise(key: jax.Array, shape: tuple[int, ...], dtype: type = jnp.float32) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -(fan_in**-0.5), fan_in**-0.5)

    return initialise  # type: ignore[return-value]
