"""The walk types, and counting walks. Only this file imports `jax.experimental.sparse`."""

from collections.abc import Callable
from functools import reduce
from operator import matmul
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse
from jax.experimental import sparse

_CSR_MIN_WIDTH = 16  # on a CPU, BCSR is twice as fast on wide values, and ten times slower on one
_WALKS_AT_A_TIME = 2**23  # bounds the memory of counting closed walks


Ends = Callable[
    [Any], Any
]  # from the subset S, a mask of vertices, to where walks may start or end


def inside(subset: Any) -> Any:
    return subset


def anywhere(subset: Any) -> Any:
    return subset | True


class WalkType(NamedTuple):
    """The paper's mask M_r(S): which of the walks that A^d counts are kept."""

    starts: Ends
    ends: Ends
    closed: Any  # whether a walk must end where it started
    words: str  # for `rules`, before the subset's name


# Model files hold places in this table, so a new row goes at its end.
WALK_TYPES = {
    "source": WalkType(inside, anywhere, False, "from"),
    "cycle": WalkType(inside, inside, True, "closed in"),
    "target": WalkType(anywhere, inside, False, "into"),
    "target_source": WalkType(inside, inside, False, "from and into"),
}


def walk_type_at(place: int) -> WalkType:
    return list(WALK_TYPES.values())[place]


class Matrix(NamedTuple):
    """A square matrix sorted by rows, whose row i lists the vertices that have a step to i."""

    data: jax.Array  # the steps' weights; 0 for padding
    rows: jax.Array
    columns: jax.Array
    indptr: jax.Array  # where each row starts

    def keeping(self, kept: jax.Array) -> "Matrix":
        """The other steps get no weight, and all read vertex 0, which is then in the cache."""
        return self._replace(data=self.data * kept, columns=self.columns * kept)


# By edge label; then along the edges and, if they are directed, against them.
Matrices = tuple[tuple[Matrix, ...], ...]


def step(matrix: Matrix, values: jax.Array) -> jax.Array:
    """A·values, for values [vertices, ...]. A² is never formed: it can be dense where A is not."""
    if jax.default_backend() == "cpu" and values.size >= _CSR_MIN_WIDTH * len(values):
        arrays = matrix.data, matrix.columns, matrix.indptr
        return sparse.BCSR(arrays, shape=(len(values), len(values))) @ values
    # With no matrix product, which an accelerator would round before the split's threshold.
    weights = matrix.data.reshape(-1, *[1] * (values.ndim - 1))
    return jax.ops.segment_sum(weights * values[matrix.columns], matrix.rows, len(values))


def closed_walks(adjacency: scipy.sparse.csr_array, max_length: int) -> np.ndarray:
    """diag(A^d) for d from 0 to `max_length`: [lengths, vertices]."""
    matrix = scipy.sparse.csr_array(adjacency, dtype=np.float64)
    counts = np.ones((max_length + 1, matrix.shape[0]), np.float32)
    for length in range(1, max_length + 1):
        counts[length] = _triangles(matrix) if length == 3 else _diagonal([matrix] * length)
    return counts


def _triangles(matrix: scipy.sparse.csr_array) -> np.ndarray:
    """diag(A³) = Σ_jk A_ij A_jk A_ki, with no product that pairs up all the neighbours of a hub.

    Walks are joined at j if it is no hub; else at k if that is none; and else among the few hubs.
    """
    degrees = np.diff(matrix.indptr) + np.bincount(matrix.indices, minlength=matrix.shape[0])
    is_hub = degrees > 2 * np.sqrt(matrix.nnz)
    hubs, rest = (scipy.sparse.diags_array(own.astype(float)) for own in (is_hub, ~is_hub))
    to_hubs = matrix @ hubs
    return (
        _diagonal([matrix @ rest, matrix, matrix])
        + _diagonal([matrix.T @ rest, matrix.T @ hubs, matrix.T])
        + _diagonal([to_hubs, to_hubs, matrix])
    )


def _diagonal(factors: list[scipy.sparse.csr_array]) -> np.ndarray:
    """Of their product: row i of the first half's times column i of the second half's.

    These are built for a block of vertices at a time, sized by how many walks leave and reach
    them, and stay sparse.
    """
    if len(factors) == 1:
        return factors[0].diagonal()
    middle, n_vertices = -(-len(factors) // 2), factors[0].shape[0]
    halves = (
        [own.tocsr() for own in factors[:middle]],
        [f.T.tocsr() for f in factors[middle:][::-1]],
    )
    reach = np.zeros(n_vertices)
    for half in halves:
        walks = np.ones(n_vertices)
        for factor in half[::-1]:
            walks = (factor != 0) @ walks
        reach += np.minimum(walks, n_vertices)
    blocks = np.flatnonzero(np.diff(np.cumsum(reach) // _WALKS_AT_A_TIME, prepend=-1))
    found = np.zeros(n_vertices)
    for start, stop in zip(blocks, [*blocks[1:], n_vertices], strict=True):
        rows, columns = (reduce(matmul, rest, first[start:stop]) for first, *rest in halves)
        found[start:stop] = rows.multiply(columns).sum(axis=1)
    return found
