"""LCN's two recursions over neurons, with rows on the last axis and gradients in closed form.

Both read  y_i = φ(b_i + Σ_{k<i} V_ik·y_k).  With g the gradient in y, the gradient in b is the same
recursion backwards,  t_k = φ′·(g_k + Σ_{i>k} V_ik·t_i),  and the gradient in V_ik is t_i·y_k.
Autodiff would store all of y at every neuron, in five times as many kernels.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.layers.precision import EXACT


class Activation(NamedTuple):
    """Gives σ and σ′ in closed form. Neither field gets a gradient."""

    hardness: jax.Array | float
    negative_slope: float

    def value(self, z: jax.Array) -> jax.Array:
        """Returns σ(z)."""
        value = self.hardness * nn.relu(z) + (1 - self.hardness) * nn.softplus(z)
        return self.negative_slope * z + (1 - self.negative_slope) * value

    def slope(self, z: jax.Array) -> jax.Array:
        """Returns σ′(z)."""
        slope = self.hardness * (z >= 0) + (1 - self.hardness) * nn.sigmoid(z)
        return self.negative_slope + (1 - self.negative_slope) * slope


def _recurse(
    entry: Callable[[jax.Array, jax.Array], jax.Array], like: jax.Array, reverse: bool = False
) -> jax.Array:
    """Returns y, shaped as `like`, where y_i = entry(i, y). Entries yet to come are zero."""

    def fill(step: jax.Array, y: jax.Array) -> jax.Array:
        i = jnp.uint32(len(like) - 1 - step if reverse else step)
        return jax.lax.dynamic_update_index_in_dim(y, entry(i, y), i, 0)

    return jax.lax.fori_loop(0, len(like), fill, jnp.zeros_like(like))


def pre_activations(from_inputs: jax.Array, lateral: jax.Array, a: jax.Array) -> jax.Array:
    """Returns z = (W·x + b) + V·a, for one neuron or for all."""
    return from_inputs + (lateral * a).sum(axis=-2)


@jax.custom_vjp
def activations(sigma: Activation, from_inputs: jax.Array, lateral: jax.Array) -> jax.Array:
    """Returns a, [neurons, rows], from W·x + b of that shape and each row's V, [to, from, rows]."""
    return _recurse(
        lambda i, a: sigma.value(pre_activations(from_inputs[i], lateral[i], a)), from_inputs
    )


def _activations_forward(sigma: Activation, from_inputs: jax.Array, lateral: jax.Array) -> tuple:
    a = activations(sigma, from_inputs, lateral)
    return a, (sigma.slope(pre_activations(from_inputs, lateral, a)), lateral, a)


def _activations_backward(residuals: tuple, g: jax.Array) -> tuple:
    slopes, lateral, a = residuals
    t = _recurse(lambda k, t: slopes[k] * (g[k] + (lateral[:, k] * t).sum(axis=0)), g, reverse=True)
    return None, t, t[:, None] * a


activations.defvjp(_activations_forward, _activations_backward)


def _dot(lateral: jax.Array, values: jax.Array) -> jax.Array:
    return jnp.tensordot(lateral, values, 1, precision=EXACT)


@jax.custom_vjp
def coefficients(slopes: jax.Array, lateral: jax.Array) -> jax.Array:
    """Returns C, [neurons, neurons, rows], from σ′, [neurons, rows], and V, [to, from].

    In the recursion above, b is the identity matrix and φ multiplies by σ′.
    """
    identity = jnp.eye(len(slopes), dtype=slopes.dtype)[..., None]
    return _recurse(lambda i, c: slopes[i] * (identity[i] + _dot(lateral[i], c)), identity * slopes)


def _coefficients_forward(slopes: jax.Array, lateral: jax.Array) -> tuple:
    c = coefficients(slopes, lateral)
    return c, (slopes, lateral, c)


def _coefficients_backward(residuals: tuple, g: jax.Array) -> tuple:
    slopes, lateral, c = residuals
    t = _recurse(lambda k, t: slopes[k] * (g[k] + _dot(lateral.T[k], t)), g, reverse=True)
    before_slope = jnp.eye(len(slopes), dtype=g.dtype)[..., None] + _dot(lateral, c)
    slopes_gradient = ((g + _dot(lateral.T, t)) * before_slope).sum(axis=1)
    return slopes_gradient, jnp.einsum("ijr,kjr->ik", t, c, precision=EXACT)


coefficients.defvjp(_coefficients_forward, _coefficients_backward)
