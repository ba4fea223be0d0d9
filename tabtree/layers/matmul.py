"""A matrix product whose forward and backward passes all reach XLA's fast CPU kernels.

XLA hands a product to its fast kernels only if the left operand is contracted over its last
axis. It also folds explicit transposes into products, which undoes any such arrangement; a
barrier stops that. With rows on the last axis the left operand is a small matrix of weights, so
copying its transpose costs little.
"""

import jax
import jax.numpy as jnp


@jax.custom_vjp
def matmul(weights: jax.Array, values: jax.Array) -> jax.Array:
    """Returns weights [..., outputs, inputs] @ values [..., inputs, rows]. Leading axes agree."""
    return _product(weights, values)


def _product(weights: jax.Array, values: jax.Array) -> jax.Array:
    return jax.lax.optimization_barrier(weights) @ values


def _forward(weights: jax.Array, values: jax.Array) -> tuple[jax.Array, tuple]:
    return _product(weights, values), (weights, values)


def _backward(saved: tuple, cotangent: jax.Array) -> tuple[jax.Array, jax.Array]:
    weights, values = saved
    cotangent = jax.lax.optimization_barrier(cotangent)
    return jnp.einsum("...or,...ir->...oi", cotangent, values), _product(weights.mT, cotangent)


matmul.defvjp(_forward, _backward)


@jax.custom_vjp
def quadratic_form(symmetric: jax.Array, values: jax.Array) -> jax.Array:
    """Returns vᵀSv for each row v of `values` [inputs, rows]. The gradient in v reuses S·v."""
    return _quadratic_forward(symmetric, values)[0]


def _quadratic_forward(symmetric: jax.Array, values: jax.Array) -> tuple[jax.Array, tuple]:
    product = _product(symmetric, values)
    return (values * product).sum(axis=0), (values, product)


def _quadratic_backward(saved: tuple, cotangent: jax.Array) -> tuple[jax.Array, jax.Array]:
    values, product = saved
    return jnp.einsum("ir,jr->ij", values * cotangent, values), 2 * product * cotangent


quadratic_form.defvjp(_quadratic_forward, _quadratic_backward)
