"""AGG: the ways to turn the values at a graph's vertices into one number."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tabtree._utils.names import find
from tabtree.errors import InputError

Elementwise = Callable[[jax.Array], jax.Array]


class VertexValues:
    """Of several walks on many graphs. Each reduction is over one graph's counted vertices."""

    def __init__(
        self, values: list[jax.Array], counted: list[jax.Array], owners: jax.Array, n_graphs: int
    ) -> None:
        """For each walk, values [chunks, chunk, block] and a mask [chunks, chunk]."""
        self._pairs = list(zip(values, counted, strict=True))
        self._owners, self._n_graphs = owners, n_graphs
        in_chunks = jnp.stack(counted, axis=1).sum(axis=2, dtype=jnp.float32)
        self.size = jax.ops.segment_sum(in_chunks, owners, n_graphs)[..., None]

    def sum(self, of: Elementwise = jnp.asarray) -> jax.Array:
        return self._reduce(of, jnp.add, jax.ops.segment_sum, 0)

    def min(self, of: Elementwise = jnp.asarray) -> jax.Array:
        return self._reduce(of, jnp.minimum, jax.ops.segment_min, jnp.inf)

    def max(self, of: Elementwise = jnp.asarray) -> jax.Array:
        return self._reduce(of, jnp.maximum, jax.ops.segment_max, -jnp.inf)

    def _reduce(self, of: Elementwise, combine: Any, segment: Any, neutral: float) -> jax.Array:
        """[graphs, walks, block]: within chunks, unrolled so that it fuses; then across them."""
        by_chunk = []
        for values, counted in self._pairs:
            places = range(counted.shape[1])
            terms = (jnp.where(counted[:, i, None], of(values[:, i]), neutral) for i in places)
            by_chunk.append(reduce(combine, terms))
        joined = segment(jnp.concatenate(by_chunk, axis=1), self._owners, self._n_graphs)
        return joined.reshape(self._n_graphs, len(by_chunk), -1)


class Aggregate(NamedTuple):
    of: Callable[[VertexValues], jax.Array]
    # A sum passes θ when its terms pass θ / |S| on average, so that is where S is cut.
    adds_up: bool = False

    def apply(self, values: VertexValues) -> jax.Array:
        """[graphs, walks, block]. It is 0 over no vertices, and wherever it is undefined."""
        found = self.of(values)
        return jnp.where((values.size > 0) & jnp.isfinite(found), found, 0)


AGGREGATES = {
    "sum": Aggregate(lambda v: v.sum(), adds_up=True),
    "mean": Aggregate(lambda v: v.sum() / v.size),
    "min": Aggregate(lambda v: v.min()),
    "max": Aggregate(lambda v: v.max()),
}


def find_aggregates(names: Sequence[str], may_import: bool = False) -> tuple[Aggregate, ...]:
    found = tuple(find("aggregate", name, AGGREGATES, may_import) for name in names)
    for name, one in zip(names, found, strict=True):
        if not isinstance(one, Aggregate):
            raise InputError(f"The aggregate {name!r} is not a `treeg.Aggregate`.")
    return found
