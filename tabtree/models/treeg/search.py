"""Finding a node's best split in the table of candidates.

`statistics` is [rows, channels]: the gradients (one or more), the Hessian, and a count of 1.
A set of rows is worth  Σ_k G_k² / (H + λ),  and a split gains its two sides' worth less the node's.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

# Values closer than this, relative to their size, may differ by rounding alone. A split between
# them would depend on how the vertices are numbered.
_RESOLUTION = 1e-5
# Just off the middle of the gap, where round values of unseen graphs would land exactly.
_THRESHOLD_PLACE = 0.50003


class Limits(NamedTuple):
    min_leaf_size: float
    l2: float


class Found(NamedTuple):
    gain: jax.Array  # −∞ if no split is allowed
    part: jax.Array  # slot × feature blocks + feature block
    column: jax.Array
    threshold: jax.Array


@partial(jax.jit, static_argnums=0)
def best_split(
    n_bins: int | None,
    table: jax.Array,
    allowed: jax.Array,
    n_slots: jax.Array,
    nodes: jax.Array,
    node: jax.Array,
    statistics: jax.Array,
    limits: Limits,
    draws: jax.Array | None = None,
) -> Found:
    """The best among the first `n_slots` slots. `allowed` is bool [columns].

    With `draws`, uniform [2, columns], each column offers one cut, placed within its range by the
    first. The second breaks the ties that small nodes have, which would all go to short walks.
    """
    inside = nodes == node
    parts = table.reshape(-1, *table.shape[2:])
    total = jnp.where(inside[:, None], statistics, 0).sum(axis=0)
    (members,) = jnp.nonzero(inside, size=len(inside))

    def try_part(part: jax.Array, best: Found) -> Found:
        rows = _NodeRows(parts, part, members, inside.sum(), statistics)
        if draws is not None:
            left, cuts = _random_cut(rows, draws[0])
        elif n_bins is None:
            left, cuts = _exact(rows, inside)
        else:
            left, cuts = _histogram(rows, n_bins)
        right = total - left
        fit = (jnp.minimum(left[..., -1], right[..., -1]) >= limits.min_leaf_size) & allowed
        gains = _worth(left, limits.l2) + _worth(right, limits.l2) - _worth(total, limits.l2)
        gains = jnp.where(fit & jnp.isfinite(cuts), gains, -jnp.inf)  # [cuts, columns]
        if draws is not None:
            gains *= 1 + _RESOLUTION * draws[1]
        column = gains.max(axis=0).argmax()
        cut = gains[:, column].argmax()
        found = Found(gains[cut, column], part, column, cuts[cut, column])
        return jax.tree.map(partial(jnp.where, found.gain > best.gain), found, best)

    nothing = Found(jnp.float32(-jnp.inf), jnp.int32(0), jnp.int32(0), jnp.float32(0))
    best = jax.lax.fori_loop(0, n_slots * table.shape[1], try_part, nothing)
    if draws is not None:
        return best

    # Moves the cut to the middle of the gap between the rows on either side of it.
    values = parts[best.part, :, best.column]
    below = jnp.where(inside & (values <= best.threshold), values, -jnp.inf).max()
    above = jnp.where(inside & (values > best.threshold), values, jnp.inf).min()
    threshold = below + _THRESHOLD_PLACE * (above - below)
    gain = jnp.where(jnp.isfinite(threshold), best.gain, -jnp.inf)
    return best._replace(gain=gain, threshold=threshold)


def _worth(sums: jax.Array, l2: float) -> jax.Array:
    squares = sum(jnp.square(sums[..., k]) for k in range(sums.shape[-1] - 2))
    return squares / jnp.maximum(sums[..., -2] + l2, 1e-6)


def _differ(low: jax.Array, high: jax.Array) -> jax.Array:
    return high - low > _RESOLUTION * jnp.maximum(jnp.abs(low), jnp.abs(high))


class _NodeRows(NamedTuple):
    """One part of the table, of which only the node's own rows are read, a tile at a time."""

    parts: jax.Array
    part: jax.Array
    members: jax.Array
    n_members: jax.Array
    statistics: jax.Array

    def fold(self, visit: Callable[[Any, jax.Array, jax.Array], Any], start: Any) -> Any:
        """`visit` gets the result so far, and a tile's values and statistics."""
        n_rows, n_columns = self.parts.shape[1:]
        lines = self.parts.reshape(-1, n_columns)
        # A CPU wants tiles that fit its cache, and an accelerator few launches.
        size = min(n_rows, 2**15)
        if jax.default_backend() == "cpu":
            size = min(max(16, n_rows // 16), 128) if n_rows < 2**15 else 1024

        def one_tile(index: jax.Array, so_far: Any) -> Any:
            places = index * size + jnp.arange(size)
            # The last row repeats, with no weight.
            rows = self.members[jnp.minimum(places, self.n_members - 1)]
            values = lines.at[self.part * n_rows + rows].get(mode="promise_in_bounds")
            weights = jnp.where((places < self.n_members)[:, None], self.statistics[rows], 0)
            return visit(so_far, values, weights)

        return jax.lax.fori_loop(0, -(-self.n_members // size), one_tile, start)

    def histogram(self, bins_of: Callable[[jax.Array], jax.Array], n_bins: int) -> jax.Array:
        """The statistics' sums: [bins, columns, channels]."""
        n_columns = self.parts.shape[2]

        def add(sums: jax.Array, values: jax.Array, weights: jax.Array) -> jax.Array:
            cells = bins_of(values) * n_columns + jnp.arange(n_columns)
            return sums.at[cells].add(
                weights[:, None], mode="promise_in_bounds", wrap_negative_indices=False
            )

        empty = jnp.zeros((n_bins * n_columns, self.statistics.shape[1]))
        return self.fold(add, empty).reshape(n_bins, n_columns, -1)

    def ranges(self) -> tuple[jax.Array, jax.Array]:
        """Each column's lowest value and span. A constant one has the span ∞, and so no cut."""

        def widen(bounds: tuple, values: jax.Array, _: jax.Array) -> tuple[jax.Array, jax.Array]:
            low, high = bounds
            return jnp.minimum(low, values.min(axis=0)), jnp.maximum(high, values.max(axis=0))

        infinite = jnp.full(self.parts.shape[2], jnp.inf)
        low, high = self.fold(widen, (infinite, -infinite))
        return low, jnp.where(_differ(low, high), high - low, jnp.inf)


def _exact(rows: _NodeRows, inside: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The sums left of a cut after each row, [cuts, columns, channels], and the cuts or NaN.

    It is a histogram with a bin for each value, since on a CPU sorting whole numbers alone takes an
    eighth of the time of `argsort`.
    """

    def in_order(bits: jax.Array) -> jax.Array:
        """A float's bits, as a whole number that sorts as the float does; and back."""
        return jnp.where(bits < 0, bits ^ 0x7FFFFFFF, bits)

    own = jnp.where(inside[:, None], rows.parts[rows.part], jnp.inf)
    keys = jnp.sort(in_order(own.view(jnp.int32)).T, stable=False)  # [columns, rows]

    def bins_of(values: jax.Array) -> jax.Array:
        return jax.vmap(jnp.searchsorted, (0, 1), 1)(keys, in_order(values.view(jnp.int32)))

    left = _running_sums(rows.histogram(bins_of, len(inside)))
    values = in_order(keys.T).view(jnp.float32)
    return left[:-1], jnp.where(_differ(values[:-1], values[1:]), values[:-1], jnp.nan)


def _running_sums(values: jax.Array) -> jax.Array:
    if jax.default_backend() != "cpu":
        return jnp.cumsum(values, axis=0)
    # There a plain loop is ten times as fast.
    return jax.lax.scan(lambda total, own: (total + own,) * 2, jnp.zeros_like(values[0]), values)[1]


def _random_cut(rows: _NodeRows, places: jax.Array) -> tuple[jax.Array, jax.Array]:
    """As `_exact`, for one cut in each column."""
    low, span = rows.ranges()
    cuts = low + span * places

    def add(sums: jax.Array, values: jax.Array, weights: jax.Array) -> jax.Array:
        return sums + jnp.matmul((values <= cuts).T, weights, precision="highest")

    return rows.fold(add, jnp.zeros((len(cuts), rows.statistics.shape[1])))[None], cuts[None]


def _histogram(rows: _NodeRows, n_bins: int) -> tuple[jax.Array, jax.Array]:
    """As `_exact`, for cuts between bins.

    Bins span the node's range of each column, so they get finer as the tree deepens. Their edges
    are spaced as squares, because walk counts crowd at the low end.
    """
    low, span = rows.ranges()
    n_columns = len(low)
    # Not a whole number, so that no edge falls on a round value.
    scale = n_bins - 0.0137

    def bins_of(values: jax.Array) -> jax.Array:
        return (scale * jnp.sqrt((values - low) / span)).astype(jnp.int32)

    sums = rows.histogram(bins_of, n_bins)
    running = jnp.matmul(jnp.tri(n_bins - 1, n_bins), sums.reshape(n_bins, -1), precision="highest")
    cuts = low + span * jnp.square(jnp.arange(1, n_bins) / scale)[:, None]
    return running.reshape(n_bins - 1, n_columns, -1), cuts
