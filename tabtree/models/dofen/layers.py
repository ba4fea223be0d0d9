"""The parts that DOFEN's three sub-networks share."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.initialisers import fan_in_uniform
from tabtree.layers.noise import drop_mask

EPSILON = 1e-5


class Layer(NamedTuple):
    """A layer norm and then a linear map. Leading axes, if any, hold one layer per tree."""

    scale: jax.Array  # [..., inputs]
    shift: jax.Array  # [..., inputs]
    kernel: jax.Array  # [..., inputs, outputs]
    bias: jax.Array  # [..., outputs]

    def merged(self) -> tuple[jax.Array, jax.Array]:
        """The kernel and bias that act on normalised inputs, with the scale and shift inside."""
        bias = self.bias + (self.shift[..., None] * self.kernel).sum(axis=-2)
        return self.scale[..., None] * self.kernel, bias


def declare_layer(module: nn.Module, index: int, shape: tuple[int, ...]) -> Layer:
    """Adds a layer with a kernel of this shape to the module's parameters."""
    *groups, n_in, n_out = shape
    return Layer(
        module.param(f"scale_{index}", nn.initializers.ones, (*groups, n_in)),
        module.param(f"shift_{index}", nn.initializers.zeros, (*groups, n_in)),
        module.param(f"kernel_{index}", fan_in_uniform(n_in), shape),
        module.param(f"bias_{index}", fan_in_uniform(n_in), (*groups, n_out)),
    )


def normalise(values: jax.Array) -> jax.Array:
    """To zero mean and unit variance over the last axis."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.square(centred).mean(axis=-1, keepdims=True) + EPSILON)


def drop(values: jax.Array, rate: float, key: jax.Array) -> jax.Array:
    return values * drop_mask(key, values.shape, rate)
