"""LCN's two recursions over neurons, with rows on the last axis and gradients in closed form.

Both read  y_i = φ(b_i + Σ_{k<i} V_ik·y_k).  With g the gradient in y, the gradient in b is the same
recursion backwards,  t_k = φ′·(g_k + Σ_{i>k} V_ik·t_i),  and the gradient in V_ik is t_i·y_k.
Autodiff would store all of y at every neuron, in five times as many kernels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.precision import EXACT


class Gate(NamedTuple):
    """σ and σ′. Neither field gets a gradient."""

    hardness: Any
    leak: Any

    def value(self, z: jax.Array) -> jax.Array:
        value = self.hardness * nn.relu(z) + (1 - self.hardness) * nn.softplus(z)
        return self.leak * z + (1 - self.leak) * value

    def slope(self, z: jax.Array) -> jax.Array:
        slope = self.hardness * (z >= 0) + (1 - self.hardness) * nn.sigmoid(z)
        return self.leak + (1 - self.leak) * slope


def _in_turn(row: Callable, like: jax.Array, reverse: bool = False) -> jax.Array:
    """y, where y_i is `row(i, y)`. The rows that are yet to come are zero."""

    def put(step: jax.Array, found: jax.Array) -> jax.Array:
        i = jnp.uint32(len(like) - 1 - step if reverse else step)
        return jax.lax.dynamic_update_index_in_dim(found, row(i, found), i, 0)

    return jax.lax.fori_loop(0, len(like), put, jnp.zeros_like(like))


def pre_activations(inputs: jax.Array, lateral: jax.Array, earlier: jax.Array) -> jax.Array:
    return inputs + (lateral * earlier).sum(axis=-2)


@jax.custom_vjp
def activations(gate: Gate, inputs: jax.Array, lateral: jax.Array) -> jax.Array:
    """a: [neurons, rows], from W·x + b of that shape and each row's V: [to, from, rows]."""
    return _in_turn(lambda i, a: gate.value(pre_activations(inputs[i], lateral[i], a)), inputs)


def _activations_forward(gate: Gate, inputs: jax.Array, lateral: jax.Array) -> tuple:
    found = activations(gate, inputs, lateral)
    return found, (gate.slope(pre_activations(inputs, lateral, found)), lateral, found)


def _activations_backward(saved: tuple, g: jax.Array) -> tuple:
    slopes, lateral, found = saved
    t = _in_turn(lambda k, t: slopes[k] * (g[k] + (lateral[:, k] * t).sum(axis=0)), g, True)
    return None, t, t[:, None] * found


activations.defvjp(_activations_forward, _activations_backward)


def _mixed(lateral: jax.Array, values: jax.Array) -> jax.Array:
    return jnp.tensordot(lateral, values, 1, precision=EXACT)


@jax.custom_vjp
def coefficients(slopes: jax.Array, lateral: jax.Array) -> jax.Array:
    """C: [neurons, neurons, rows], from σ′ [neurons, rows] and V [to, from]. Here b is I."""
    own = jnp.eye(len(slopes), dtype=slopes.dtype)[..., None]
    return _in_turn(lambda i, c: slopes[i] * (own[i] + _mixed(lateral[i], c)), own * slopes)


def _coefficients_forward(slopes: jax.Array, lateral: jax.Array) -> tuple:
    found = coefficients(slopes, lateral)
    return found, (slopes, lateral, found)


def _coefficients_backward(saved: tuple, g: jax.Array) -> tuple:
    slopes, lateral, found = saved
    t = _in_turn(lambda k, t: slopes[k] * (g[k] + _mixed(lateral.T[k], t)), g, True)
    before_slope = jnp.eye(len(slopes), dtype=g.dtype)[..., None] + _mixed(lateral, found)
    in_slopes = ((g + _mixed(lateral.T, t)) * before_slope).sum(axis=1)
    return in_slopes, jnp.einsum("ijr,kjr->ik", t, found, precision=EXACT)


coefficients.defvjp(_coefficients_forward, _coefficients_backward)
