"""Cheap random masks for dropout and DropConnect."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


def dropout(module: nn.Module, values: jax.Array, rate: float, train: bool) -> jax.Array:
    """As `nn.Dropout`, from the module's random stream "dropout"."""
    if not (train and rate):
        return values
    return values * drop_mask(module.make_rng("dropout"), values.shape, rate).astype(values.dtype)


def drop_mask(
    key: jax.Array, shape: tuple[int, ...], rate: float, first: jax.Array | int = 0
) -> jax.Array:
    """Zero with the chance `rate`, and otherwise 1 / (1 − rate).

    `jax.random.bernoulli` would take longer on a CPU than the rest of a small model's step. This
    hashes each element's position with the key instead, in one vectorised loop. The key must be
    a hashed one, as `make_rng`, `split` and `fold_in` give. Positions count from `first`, so a
    large mask can be drawn in parts.
    """
    words = jax.random.key_data(key)
    positions = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) + jnp.uint32(first)
    bits = _scramble(_scramble(positions + words[0]) ^ words[-1])
    return jnp.where(bits >= np.uint32(rate * 2**32), np.float32(1 / (1 - rate)), np.float32(0))


def _scramble(bits: jax.Array) -> jax.Array:
    """A bijection on 32 bits with good avalanche, using the constants of MurmurHash3."""
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(multiplier)
    return bits ^ (bits >> 16)
