"""What `TableEncoder` does to numbers, in JAX and float64, so that it can be converted."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import ndtri

from tabtree.data.encoding import calendar
from tabtree.data.encoding.scaling import TAILS, Scaler
from tabtree.data.encoding.tables import TableEncoder


def scaled_and_gaps(encoder: TableEncoder, numbers: jax.Array) -> tuple[jax.Array, jax.Array]:
    """From [rows, `encoder.numeric`]. Both are [rows, numeric features]."""
    for place, column in enumerate(encoder.numeric):
        for marker in pd.to_numeric(pd.Series(column.missing), errors="coerce").dropna():
            is_marker = (numbers == marker) & (np.arange(len(encoder.numeric)) == place)
            numbers = jnp.where(is_marker, jnp.nan, numbers)
    names, scaler = [column.name for column in encoder.numeric], encoder.scaler
    numbers = calendar.with_parts(numbers, names, encoder.date_parts, jnp)
    gaps = numbers != numbers
    filled = jnp.where(gaps, scaler.medians, numbers)
    if scaler.scaling in TAILS:
        return _normal_scores(filled, scaler), gaps
    centre, spread = scaler.statistics.T
    return (filled - centre) / np.where(spread > 0, spread, np.inf), gaps


def _normal_scores(values: jax.Array, scaler: Scaler) -> jax.Array:
    """A rank is linear between different quantiles, and at a repeated one is its run's middle."""
    quantiles, tail = scaler.statistics, TAILS[scaler.scaling]
    n_columns, n_levels = quantiles.shape
    size = 2 ** n_levels.bit_length()
    knots, at, above, slopes = tables = np.zeros((4, n_columns, size))
    knots[:] = np.inf
    for place, own in enumerate(quantiles):
        distinct, first, counts = np.unique(own, return_index=True, return_counts=True)
        lowest, highest, n = (
            first / (n_levels - 1),
            (first + counts - 1) / (n_levels - 1),
            len(first),
        )
        knots[place, :n], at[place, :n], above[place, :n] = (
            distinct,
            (lowest + highest) / 2,
            highest,
        )
        slopes[place, : n - 1] = (lowest[1:] - highest[:-1]) / np.diff(distinct)
        if n > 1 and scaler.scaling == "quantile":
            at[place, [0, n - 1]] = 0, 1

    def read(table: int, places: Any) -> jax.Array:
        return (
            jnp.asarray(tables[table].ravel())
            .at[places]
            .get(mode="promise_in_bounds", wrap_negative_indices=False)
        )

    values = jnp.clip(values, quantiles[:, 0], quantiles[:, -1])
    places: Any = np.arange(n_columns) * size
    for step in size >> np.arange(1, size.bit_length()):  # a binary search for the knot below
        places = jnp.where(read(0, places + step) <= values, places + step, places)
    beyond = values - read(0, places)
    ranks = jnp.where(beyond > 0, read(2, places) + beyond * read(3, places), read(1, places))
    return ndtri(jnp.clip(ranks, tail, 1 - tail))
