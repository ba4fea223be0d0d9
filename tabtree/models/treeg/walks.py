"""The paper's walk types, and one step of a walk: the product A·X.

Only this file imports `jax.experimental.sparse`. A CPU takes the product from `fast_walks.py`,
unless `TABTREE_FAST` is 0.
"""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import sparse

from tabtree.models.treeg.fast_walks import FirstNeighbours, NeighbourLists

_CSR_MIN_WIDTH = 16  # on a CPU, BCSR is twice as fast on wide values, and ten times slower on one

Mask = TypeVar("Mask", jax.Array, np.ndarray)  # bool [vertices]
Endpoints = Callable[[Mask], Mask]  # from the subset S to where walks may start, or may end


def inside(subset: Mask) -> Mask:
    """Returns the vertices of the subset."""
    return subset


def anywhere(subset: Mask) -> Mask:
    """Returns all vertices."""
    return subset | True


class WalkType(NamedTuple):
    """Defines the paper's mask M_r(S): which of the walks that A^d counts are kept."""

    starts: Endpoints
    ends: Endpoints
    closed: bool | jax.Array  # whether a walk must end where it started
    words: str  # for `rules`, before the subset's name


# Model files hold indices into this table, so a new row goes at its end.
WALK_TYPES = {
    "source": WalkType(inside, anywhere, False, "from"),
    "cycle": WalkType(inside, inside, True, "closed in"),
    "target": WalkType(anywhere, inside, False, "into"),
    "target_source": WalkType(inside, inside, False, "from and into"),
}


def walk_type_at(index: int | jax.Array) -> WalkType:
    """Returns a row of `WALK_TYPES` by its index, which must not be traced."""
    return list(WALK_TYPES.values())[index]


class Matrix(NamedTuple):
    """Holds a sparse square matrix, sorted by rows. Row i lists the vertices that step to i."""

    data: jax.Array  # the steps' weights; 0 for padding
    rows: jax.Array
    columns: jax.Array
    indptr: jax.Array  # where each row starts

    def step(self, values: jax.Array) -> jax.Array:
        """Returns A·values, for values [vertices, ...]. A² is never formed: it can be dense."""
        if jax.default_backend() == "cpu" and values.size >= _CSR_MIN_WIDTH * len(values):
            arrays = self.data, self.columns, self.indptr
            return sparse.BCSR(arrays, shape=(len(values), len(values))) @ values
        # With no matrix product, which an accelerator would round before the split's threshold.
        weights = self.data.reshape(-1, *[1] * (values.ndim - 1))
        return jax.ops.segment_sum(weights * values[self.columns], self.rows, len(values))

    def highest(self, values: jax.Array) -> jax.Array:
        """Returns for each vertex the highest value among those that step to it, or −∞."""
        is_step = self.data.reshape(-1, *[1] * (values.ndim - 1)) > 0
        arriving = jnp.where(is_step, values[self.columns], -jnp.inf)
        return jax.ops.segment_max(arriving, self.rows, len(values))

    def only_into(self, vertices: jax.Array) -> Self:
        """Returns the steps that reach these vertices, bool [vertices]."""
        is_kept = vertices[self.rows]  # the others read vertex 0, which stays in the cache
        return self._replace(data=self.data * is_kept, columns=self.columns * is_kept)


VertexMatrix = Matrix | NeighbourLists  # in a task on vertices
GraphMatrix = Matrix | FirstNeighbours  # in a task on graphs
AnyMatrix = VertexMatrix | GraphMatrix
# By edge label; then along the edges and, if they are directed, against them.
Matrices = tuple[tuple[AnyMatrix, ...], ...]


class Carrier(NamedTuple):
    """Defines what arrives at a vertex from all the walks that end there.

    In the paper it is the sum of the values at their starts. Beyond it, a task on vertices may take
    the lowest or the highest of those values, whatever the edges' weights.
    """

    sign: int  # 0 for the sum. Otherwise the walks carry the highest of sign × value.

    def start(self, is_start: jax.Array, features: jax.Array) -> jax.Array:
        """Returns what the walks of length 0 carry."""
        if self.sign == 0:
            return jnp.where(is_start, features, 0)
        return jnp.where(is_start, self.sign * features, -jnp.inf)

    def step(self, matrix: AnyMatrix, values: jax.Array) -> jax.Array:
        """Returns what the walks carry after one more step, for values [vertices, ...]."""
        return matrix.step(values) if self.sign == 0 else cast(VertexMatrix, matrix).highest(values)

    def finish(self, values: jax.Array) -> jax.Array:
        """Returns what has arrived, which is 0 where no walk ends."""
        return values if self.sign == 0 else jnp.where(values > -jnp.inf, self.sign * values, 0)


# In a vertex task, a split's `aggregate` is an index into these two.
CARRIER_NAMES = "sum", "min", "max"
CARRIERS = Carrier(0), Carrier(-1), Carrier(1)
