"""Finding a node's best split in the table of candidates, by second-order gain as in XGBoost.

`statistics` is [rows, channels]: the gradients (one or more), the Hessian, and a count of 1.
A set of rows scores  Σ_k G_k² / (H + λ),  and a split gains its two sides' scores less the node's.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp

from tabtree.layers.precision import EXACT
from tabtree.models.treeg.layout.places import true_places

# Values closer than this, relative to their size, may differ by rounding alone. A split between
# them would depend on how the vertices are numbered.
_RESOLUTION = 1e-5
# Just off the middle between two values, where round values of unseen graphs would land exactly.
_THRESHOLD_FRACTION = 0.50003

FORBIDDEN = 2**31 - 1  # the rank of a candidate that may not be chosen
_CPU_BATCH_CELLS = 2**14  # of the table, read at a time

Carry = TypeVar("Carry")


class Limits(NamedTuple):
    """Holds the settings of the search that reach the program as data."""

    min_leaf_size: float
    l2: float


class BestSplit(NamedTuple):
    """Holds where in the table the best candidate is, and its threshold."""

    gain: jax.Array  # −∞ if no split is allowed
    part: jax.Array  # slot × feature blocks + feature block
    column: jax.Array
    rank: jax.Array
    threshold: jax.Array


@partial(jax.jit, static_argnums=0)
def best_split(
    n_bins: int | None,
    table: jax.Array,
    ranks: jax.Array,
    n_slots: jax.Array,
    in_node: jax.Array,
    statistics: jax.Array,
    limits: Limits,
    draws: jax.Array | None = None,
    is_present: jax.Array | None = None,
) -> BestSplit:
    """Searches the table for the split of one node with the highest gain.

    Args:
        n_bins: The number of histogram bins, or None to try every threshold.
        table: The table of candidates, [slots, feature blocks, rows, columns].
        ranks: Of two candidates with the same gain, that of lower rank is taken, and none of rank
            `FORBIDDEN` is: int [slots, feature blocks, columns].
        n_slots: How many slots to search, from the first.
        in_node: The node's rows, bool [rows].
        statistics: Each row's gradients, Hessian and count, [rows, channels].
        limits: The smallest leaf, and λ.
        draws: For a randomised tree, uniform numbers [2, columns]. Each column then offers one
            threshold, which the first number places within its range. The second breaks the ties
            that small nodes have, which would all go to short walks.
        is_present: The rows whose values are not all 0, bool [slots, feature blocks, rows]. The
            others are then searched as one row.

    Returns:
        The best split.
    """
    parts = table.reshape(-1, *table.shape[2:])
    total = jnp.where(in_node[:, None], statistics, 0).sum(axis=0)

    def search_rows(rows: _NodeRows, best: BestSplit) -> BestSplit:
        column_ranks = ranks.reshape(len(parts), -1)[rows.part]
        if draws is not None:
            left, cuts = _random_cuts(rows, draws[0])
        elif n_bins is None:
            left, cuts = _exact_cuts(rows)
        else:
            left, cuts = _histogram_cuts(rows, n_bins)
        right = total - left
        is_valid = jnp.minimum(left[..., -1], right[..., -1]) >= limits.min_leaf_size
        is_valid &= jnp.isfinite(cuts) & (column_ranks != FORBIDDEN)
        gains = _score(left, limits.l2) + _score(right, limits.l2) - _score(total, limits.l2)
        gains = jnp.where(is_valid, gains, -jnp.inf)  # [cuts, columns]
        if draws is not None:
            gains *= 1 + _RESOLUTION * draws[1]
        by_column = gains.max(axis=0)
        column = jnp.where(by_column == by_column.max(), column_ranks, FORBIDDEN).argmin()
        cut = gains[:, column].argmax()
        here = BestSplit(
            by_column[column], rows.part, column, column_ranks[column], cuts[cut, column]
        )
        is_better = (here.gain > best.gain) | ((here.gain == best.gain) & (here.rank < best.rank))
        return jax.tree.map(partial(jnp.where, is_better), here, best)

    zero = jnp.int32(0)
    all_rows = _NodeRows.of(parts, zero, in_node, statistics)

    def search_part(part: jax.Array, best: BestSplit) -> BestSplit:
        if is_present is None:
            return search_rows(all_rows._replace(part=part), best)
        in_part = is_present.reshape(len(parts), -1)[part]

        def search_present(best: BestSplit) -> BestSplit:
            merged = _merging(in_node & ~in_part, in_node, statistics)
            return search_rows(_NodeRows.of(parts, part, *merged), best)

        # The rows of zeros stay together, so the other side of any cut has only present ones.
        may_split = (in_node & in_part).sum() >= limits.min_leaf_size
        return jax.lax.cond(may_split, search_present, lambda best: best, best)

    no_split = BestSplit(jnp.float32(-jnp.inf), zero, zero, zero, jnp.float32(0))
    best = jax.lax.fori_loop(0, n_slots * table.shape[1], search_part, no_split)
    if draws is not None:
        return best

    # The threshold moves to the middle between the nearest values on either side of the cut.
    values = parts[best.part, :, best.column]
    below = jnp.where(in_node & (values <= best.threshold), values, -jnp.inf).max()
    above = jnp.where(in_node & (values > best.threshold), values, jnp.inf).min()
    threshold = below + _THRESHOLD_FRACTION * (above - below)
    gain = jnp.where(jnp.isfinite(threshold), best.gain, -jnp.inf)
    return best._replace(gain=gain, threshold=threshold)


def _merging(
    is_merged: jax.Array, in_node: jax.Array, statistics: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the node's rows and their statistics, with some summed into the first of them."""
    is_first = is_merged & (jnp.arange(len(is_merged)) == is_merged.argmax())
    merged = jnp.matmul(is_merged, statistics, precision=EXACT)
    return (in_node & ~is_merged) | is_first, jnp.where(is_first[:, None], merged, statistics)


def _score(sums: jax.Array, l2: float) -> jax.Array:
    """Returns Σ_k G_k² / (H + λ) from sums of the statistics, [..., channels]."""
    squares = sum(jnp.square(sums[..., k]) for k in range(sums.shape[-1] - 2))
    return squares / jnp.maximum(sums[..., -2] + l2, 1e-6)


def _are_distinct(low: jax.Array, high: jax.Array) -> jax.Array:
    return high - low > _RESOLUTION * jnp.maximum(jnp.abs(low), jnp.abs(high))


class _NodeRows(NamedTuple):
    """One part of the table, of which only the node's rows are read, a batch at a time."""

    parts: jax.Array  # [parts, rows, columns]
    part: jax.Array
    is_member: jax.Array  # bool [rows]
    members: jax.Array  # the numbers of the node's rows, then padding
    n_members: jax.Array
    statistics: jax.Array  # padded with zeros: a CPU adds four floats at once, but not three
    n_channels: int  # without that padding

    @classmethod
    def of(
        cls, parts: jax.Array, part: jax.Array, is_member: jax.Array, statistics: jax.Array
    ) -> Self:
        members, n_channels = true_places(is_member, len(is_member), 0), statistics.shape[1]
        padded = jnp.pad(statistics, ((0, 0), (0, -n_channels % 4)))
        return cls(parts, part, is_member, members, is_member.sum(), padded, n_channels)

    @property
    def batch_size(self) -> int:
        """A CPU wants batches that fit its cache, and an accelerator few launches."""
        n_rows, n_columns = self.parts.shape[1:]
        if jax.default_backend() == "cpu":
            return max(16, min(n_rows // 16, _CPU_BATCH_CELLS // n_columns))
        return min(n_rows, 2**15)

    def for_each_cell(self, by_column: jax.Array) -> jax.Array:
        """Repeats [columns] for a flat batch. XLA vectorises a flat loop whatever the width."""
        return jnp.tile(by_column, self.batch_size)

    def fold(self, visit: Callable[[Carry, jax.Array, jax.Array], Carry], carry: Carry) -> Carry:
        """Runs `carry = visit(carry, values, statistics)` over batches of the node's rows."""
        (n_rows, n_columns), batch_size = self.parts.shape[1:], self.batch_size
        all_values = self.parts.reshape(-1, n_columns)

        def visit_batch(index: jax.Array, carry: Carry) -> Carry:
            positions = index * batch_size + jnp.arange(batch_size)
            # The last row repeats, with statistics of zero.
            rows = self.members[jnp.minimum(positions, self.n_members - 1)]
            values = all_values.at[self.part * n_rows + rows].get(mode="promise_in_bounds")
            statistics = jnp.where((positions < self.n_members)[:, None], self.statistics[rows], 0)
            return visit(carry, values, statistics)

        return jax.lax.fori_loop(0, -(-self.n_members // batch_size), visit_batch, carry)

    def histogram(self, bins_of: Callable[[jax.Array], jax.Array], n_bins: int) -> jax.Array:
        """Returns the sums of the statistics in each bin: [bins, columns, channels]."""
        n_columns = self.parts.shape[2]
        columns = self.for_each_cell(jnp.arange(n_columns))

        def add(sums: jax.Array, values: jax.Array, statistics: jax.Array) -> jax.Array:
            cells = (bins_of(values).ravel() * n_columns + columns).reshape(values.shape)
            return sums.at[cells].add(
                statistics[:, None], mode="promise_in_bounds", wrap_negative_indices=False
            )

        zeros = jnp.zeros((n_bins * n_columns, self.statistics.shape[1]))
        return self.fold(add, zeros)[:, : self.n_channels].reshape(n_bins, n_columns, -1)

    def ranges(self) -> tuple[jax.Array, jax.Array]:
        """Returns each column's lowest value and span. A constant one has the span ∞: no cut."""

        def widen(bounds: tuple, values: jax.Array, _: jax.Array) -> tuple[jax.Array, jax.Array]:
            low, high = bounds
            return jnp.minimum(low, values.min(axis=0)), jnp.maximum(high, values.max(axis=0))

        infinite = jnp.full(self.parts.shape[2], jnp.inf)
        low, high = self.fold(widen, (infinite, -infinite))
        return low, jnp.where(_are_distinct(low, high), high - low, jnp.inf)


# Each of the three functions below returns the sums of the statistics left of each cut,
# [cuts, columns, channels], and the cuts, [cuts, columns]. A cut that is not finite is not tried.


def _histogram_cuts(rows: _NodeRows, n_bins: int) -> tuple[jax.Array, jax.Array]:
    """Cuts between bins.

    Bins span the node's range of each column, so they get finer as the tree deepens. Their edges
    are spaced as squares, because walk counts crowd at the low end.
    """
    low, span = rows.ranges()
    scale = n_bins - 0.0137  # not an integer, so that no edge falls on a round value
    lows, spans = rows.for_each_cell(low), rows.for_each_cell(span)

    def bins_of(values: jax.Array) -> jax.Array:
        return (scale * jnp.sqrt((values.ravel() - lows) / spans)).astype(jnp.int32)

    sums = rows.histogram(bins_of, n_bins)
    left = jnp.matmul(jnp.tri(n_bins - 1, n_bins), sums.reshape(n_bins, -1), precision=EXACT)
    cuts = low + span * jnp.square(jnp.arange(1, n_bins) / scale)[:, None]
    return left.reshape(n_bins - 1, len(low), -1), cuts


def _random_cuts(rows: _NodeRows, fractions: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Cuts each column once, at a fraction of its range."""
    low, span = rows.ranges()
    cuts = low + span * fractions

    def add(sums: jax.Array, values: jax.Array, statistics: jax.Array) -> jax.Array:
        return sums + jnp.matmul((values <= cuts).T, statistics, precision=EXACT)

    left = rows.fold(add, jnp.zeros((len(cuts), rows.statistics.shape[1])))
    return left[None, :, : rows.n_channels], cuts[None]


def _exact_cuts(rows: _NodeRows) -> tuple[jax.Array, jax.Array]:
    """Cuts after each row.

    It is a histogram with a bin for each value, since on a CPU sorting integers alone takes an
    eighth of the time of `argsort`.
    """

    def in_order(bits: jax.Array) -> jax.Array:
        """Turns a float's bits into an integer that sorts as the float does, and back."""
        return jnp.where(bits < 0, bits ^ 0x7FFFFFFF, bits)

    node_values = jnp.where(rows.is_member[:, None], rows.parts[rows.part], jnp.inf)
    keys = jnp.sort(in_order(node_values.view(jnp.int32)).T, stable=False)  # [columns, rows]

    def bins_of(values: jax.Array) -> jax.Array:
        return jax.vmap(jnp.searchsorted, (0, 1), 1)(keys, in_order(values.view(jnp.int32)))

    left = _cumulative_sum(rows.histogram(bins_of, len(rows.members)))
    rising = in_order(keys.T).view(jnp.float32)
    return left[:-1], jnp.where(_are_distinct(rising[:-1], rising[1:]), rising[:-1], jnp.nan)


def _cumulative_sum(values: jax.Array) -> jax.Array:
    if jax.default_backend() != "cpu":
        return jnp.cumsum(values, axis=0)

    def add(total: jax.Array, value: jax.Array) -> tuple[jax.Array, jax.Array]:
        total += value
        return total, total

    # On a CPU a plain loop is ten times as fast.
    _, sums = jax.lax.scan(add, jnp.zeros_like(values[0]), values)
    return sums
