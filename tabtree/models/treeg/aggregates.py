"""The paper's AGG: the ways to turn the values at a graph's vertices into one number."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp

from tabtree._utils.names import find
from tabtree.errors import InputError

Elementwise = Callable[[jax.Array], jax.Array]


class VertexValues:
    """Reduces values at the vertices of many graphs, graph by graph, for several walks at once.

    Each reduction takes an optional function to apply first, and gives [graphs, walks, features].

    Attributes:
        size: The number of vertices that each reduction counts, [graphs, walks, features].
    """

    def __init__(
        self,
        values: list[jax.Array],
        masks: list[jax.Array],
        graph_of_chunk: jax.Array,
        n_graphs: int,
    ) -> None:
        """Takes vertices in the chunks of `layout/packing.py`.

        Args:
            values: For each walk, [chunks, chunk, features].
            masks: For each walk, the vertices that count: bool [chunks, chunk, features].
            graph_of_chunk: The graph that each chunk belongs to, int [chunks].
            n_graphs: The number of graphs.
        """
        self._values, self._masks = values, masks
        self._graph_of_chunk, self._n_graphs = graph_of_chunk, n_graphs
        # Walk by walk, so that XLA sees which masks are the same, and counts each once.
        by_chunk = [sum(jnp.unstack(mask.astype(jnp.float32), axis=1)) for mask in masks]
        by_graph = [jax.ops.segment_sum(sizes, graph_of_chunk, n_graphs) for sizes in by_chunk]
        self.size = jnp.stack(by_graph, axis=1)

    def sum(self, of: Elementwise = jnp.asarray) -> jax.Array:
        """Returns the sum of `of(value)` over each graph's vertices."""
        return self._reduce(of, jnp.add, jax.ops.segment_sum, 0)

    def min(self, of: Elementwise = jnp.asarray) -> jax.Array:
        """Returns the minimum of `of(value)` over each graph's vertices."""
        return self._reduce(of, jnp.minimum, jax.ops.segment_min, jnp.inf)

    def max(self, of: Elementwise = jnp.asarray) -> jax.Array:
        """Returns the maximum of `of(value)` over each graph's vertices."""
        return self._reduce(of, jnp.maximum, jax.ops.segment_max, -jnp.inf)

    def _reduce(
        self,
        of: Elementwise,
        combine: Callable[..., jax.Array],
        combine_segments: Callable[..., jax.Array],
        identity: float,
    ) -> jax.Array:
        """Reduces within each chunk, unrolled so that XLA fuses it, and then across chunks."""
        by_walk = []
        for values, mask in zip(self._values, self._masks, strict=True):
            terms = (
                jnp.where(mask[:, i], of(values[:, i]), identity) for i in range(mask.shape[1])
            )
            by_walk.append(reduce(combine, terms))
        by_chunk = jnp.concatenate(by_walk, axis=1)
        by_graph = combine_segments(by_chunk, self._graph_of_chunk, self._n_graphs)
        return by_graph.reshape(self._n_graphs, len(by_walk), -1)


class Aggregate(NamedTuple):
    """Defines a way to reduce the values at a graph's vertices to the number that a split tests.

    Attributes:
        of: A function of `v`, made of `v.size`, `v.sum()`, `v.min()` and `v.max()`. The last three
            may take a function to apply first, as in `v.sum(jnp.square)`.
        adds_up: Whether it grows with the number of vertices, as a sum does. A sum passes θ when
            its terms pass `θ / |S|` on average, so a split cuts its subset S there and not at θ.

    Example:
        >>> spread = Aggregate(lambda v: v.max() - v.min())
        >>> spread.adds_up
        False
    """

    of: Callable[[VertexValues], jax.Array]
    adds_up: bool = False

    def apply(self, values: VertexValues) -> jax.Array:
        """Returns [graphs, walks, features], with 0 over no vertices and where it is undefined."""
        result = self.of(values)
        return jnp.where((values.size > 0) & jnp.isfinite(result), result, 0)


AGGREGATES = {
    "sum": Aggregate(lambda v: v.sum(), adds_up=True),
    "mean": Aggregate(lambda v: v.sum() / v.size),
    "min": Aggregate(lambda v: v.min()),
    "max": Aggregate(lambda v: v.max()),
}


def find_aggregates(names: Sequence[str], may_import: bool = False) -> tuple[Aggregate, ...]:
    """Returns the aggregates of these names: built-in ones, or the user's by a dotted name."""
    aggregates = tuple(find("aggregate", name, AGGREGATES, may_import) for name in names)
    for name, aggregate in zip(names, aggregates, strict=True):
        if not isinstance(aggregate, Aggregate):
            raise InputError(f"The aggregate {name!r} is not a `treeg.Aggregate`.")
    return aggregates
