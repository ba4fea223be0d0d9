"""Cheap random masks for dropout and DropConnect."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree.layers.modules import declared_fields, is_stock


def is_on(rate: Any) -> bool:
    """In a stack of runs a rate may be traced. Where it is zero, its mask is all ones."""
    return isinstance(rate, jax.Array) or rate > 0


def without_noise(network: Any) -> Any:
    """One of tabtree's own networks with its rates at zero. Outside training it is the same."""
    if not is_stock(network):
        return network
    values = {field.name: getattr(network, field.name) for field in declared_fields(type(network))}
    changed = {name: 0.0 for name in ("dropout", "dropconnect") if values.get(name)}
    changed |= {name: new for name, own in values.items() if (new := without_noise(own)) is not own}
    return network.clone(**changed) if changed else network


def dropout(module: nn.Module, values: jax.Array, rate: float, train: bool) -> jax.Array:
    """As `nn.Dropout`, from the module's random stream "dropout"."""
    if not (train and is_on(rate)):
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
    chance: Any = rate if isinstance(rate, jax.Array) else np.float32(min(rate, 1 - 2**-24))
    return jnp.where(bits >= (chance * 2.0**32).astype(np.uint32), 1 / (1 - chance), np.float32(0))


def _scramble(bits: jax.Array) -> jax.Array:
    """A bijection on 32 bits with good avalanche, using the constants of MurmurHash3."""
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(multiplier)
    return bits ^ (bits >> 16)
