"""What `TableEncoder` does to numbers, in JAX and float64, so that it can be translated."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy.special

from tabtree.data.encoding import calendar
from tabtree.data.encoding.scaling import TAILS, Scaler
from tabtree.data.encoding.tables import TableEncoder

_DEGREE = 22  # of the polynomial in `normal_quantile`, which is then right to 1e-9


def scaled_and_missing(encoder: TableEncoder, numbers: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Fills and scales numbers as the encoder does.

    Args:
        encoder: The model's encoder.
        numbers: float64 [rows, columns of `encoder.numeric`], with dates in seconds.

    Returns:
        The scaled values, and which were missing. Both are [rows, numeric features].
    """
    for place, column in enumerate(encoder.numeric):
        for marker in pd.to_numeric(pd.Series(column.missing), errors="coerce").dropna():
            is_marker = (numbers == marker) & (np.arange(len(encoder.numeric)) == place)
            numbers = jnp.where(is_marker, jnp.nan, numbers)
    names, scaler = [column.name for column in encoder.numeric], encoder.scaler
    numbers = calendar.with_parts(numbers, names, encoder.date_parts, jnp)
    is_missing = numbers != numbers
    filled = jnp.where(is_missing, scaler.medians, numbers)
    if scaler.scaling in TAILS:
        return normal_quantile(_ranks(filled, scaler), TAILS[scaler.scaling]), is_missing
    centre, spread = scaler.statistics.T
    return (filled - centre) / np.where(spread > 0, spread, np.inf), is_missing


def normal_quantile(ranks: jax.Array, tail: float) -> jax.Array:
    """Returns Φ⁻¹ of the ranks, clipped to [tail, 1 − tail], by plain arithmetic.

    The primitives of JAX's `ndtri` change between versions, and ONNX lacks some. Here |Φ⁻¹(p)| is a
    polynomial in t = √(−2 ln min(p, 1 − p)), in which it is nearly linear.
    """
    polynomial = np.polynomial.Chebyshev.interpolate(
        lambda t: -scipy.special.ndtri(np.exp(-(t**2) / 2)),
        _DEGREE,
        domain=np.sqrt(-2 * np.log([0.5, tail])),
    )
    offset, scale = polynomial.mapparms()
    t = jnp.sqrt(-2 * jnp.log(jnp.maximum(jnp.minimum(ranks, 1 - ranks), tail)))
    in_window, size = offset + scale * t, jnp.zeros(())
    for coefficient in np.polynomial.chebyshev.cheb2poly(polynomial.coef)[::-1]:
        size = size * in_window + coefficient
    return jnp.sign(ranks - 0.5) * size


def _ranks(values: jax.Array, scaler: Scaler) -> jax.Array:
    """A rank is linear between different quantiles, and at a repeated one is its run's middle."""
    quantiles = scaler.statistics
    n_columns, n_levels = quantiles.shape
    size = 2 ** n_levels.bit_length()
    # For each distinct quantile: its value, its rank, the rank just above it, and the slope there.
    knots, at, above, slopes = np.zeros((4, n_columns, size))
    knots[:] = np.inf
    for place, column in enumerate(quantiles):
        distinct, first, counts = np.unique(column, return_index=True, return_counts=True)
        lowest, highest = first / (n_levels - 1), (first + counts - 1) / (n_levels - 1)
        n = len(distinct)
        knots[place, :n] = distinct
        at[place, :n] = (lowest + highest) / 2
        above[place, :n] = highest
        slopes[place, : n - 1] = (lowest[1:] - highest[:-1]) / np.diff(distinct)
        if n > 1 and scaler.scaling == "quantile":
            at[place, [0, n - 1]] = 0, 1

    def read(table: np.ndarray, places: jax.Array) -> jax.Array:
        cells = jnp.asarray(table.ravel()).at[places]
        return cells.get(mode="promise_in_bounds", wrap_negative_indices=False)

    values = jnp.clip(values, quantiles[:, 0], quantiles[:, -1])
    places = jnp.asarray(np.arange(n_columns) * size)
    for step in size >> np.arange(1, size.bit_length()):  # a binary search for the knot below
        places = jnp.where(read(knots, places + step) <= values, places + step, places)
    beyond = values - read(knots, places)
    between = read(above, places) + beyond * read(slopes, places)
    return jnp.where(beyond > 0, between, read(at, places))
