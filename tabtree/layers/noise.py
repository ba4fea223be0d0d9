"""Cheap random masks for dropout and DropConnect."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.modules import declared_fields, is_stock


def is_on(rate: float | jax.Array) -> bool:
    """Returns whether a dropout rate may be above zero.

    When several runs train in one program, the rate may be traced. A rate of zero then gives a mask
    of ones.
    """
    return isinstance(rate, jax.Array) or rate > 0


def without_noise(network: Any) -> Any:
    """Returns a built-in network with its dropout rates at zero, and anything else as it is.

    Outside training the result computes the same, so networks that differ only in those rates can
    share a compilation.
    """
    if not is_stock(network):
        return network
    changed = {}
    for field in declared_fields(type(network)):
        value = getattr(network, field.name)
        if field.name in ("dropout", "dropconnect") and value:
            changed[field.name] = 0.0
        elif (part := without_noise(value)) is not value:
            changed[field.name] = part
    return network.clone(**changed) if changed else network


def dropout(module: nn.Module, values: jax.Array, rate: float, train: bool) -> jax.Array:
    """Applies dropout as `nn.Dropout` does, from the module's random stream "dropout"."""
    if not (train and is_on(rate)):
        return values
    return values * drop_mask(module.make_rng("dropout"), values.shape, rate).astype(values.dtype)


def drop_mask(
    key: jax.Array, shape: tuple[int, ...], rate: float, first: jax.Array | int = 0
) -> jax.Array:
    """Returns a mask that is zero with probability `rate`, and otherwise 1 / (1 − rate).

    `jax.random.bernoulli` would take longer on a CPU than the rest of a small model's step. This
    hashes each element's position with the key instead, in one vectorised loop. The key must be
    a hashed one, as `make_rng`, `split` and `fold_in` give. Positions count from `first`, so a
    large mask can be drawn in parts.
    """
    words = jax.random.key_data(key)
    positions = jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) + jnp.uint32(first)
    bits = _scramble(_scramble(positions + words[0]) ^ words[-1])
    p: Any = rate if isinstance(rate, jax.Array) else np.float32(min(rate, 1 - 2**-24))
    return jnp.where(bits >= (p * 2.0**32).astype(np.uint32), 1 / (1 - p), np.float32(0))


def _scramble(bits: jax.Array) -> jax.Array:
    """Hashes 32 bits one to one, with the constants of MurmurHash3."""
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(multiplier)
    return bits ^ (bits >> 16)
