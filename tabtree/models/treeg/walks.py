"""The walk types, and counting walks. Only this file imports `jax.experimental.sparse`."""

from collections.abc import Callable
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
    """diag(A^d) for d from 0 to `max_length`: [lengths, vertices].

    diag(A^d)_i is row i of A^⌈d/2⌉ times column i of A^⌊d/2⌋. These are built for a block of
    vertices at a time, sized by how many walks leave and reach them, and stay sparse.
    """
    forward = scipy.sparse.csr_array(adjacency, dtype=np.float64)
    backward, n_vertices = forward.T.tocsr(), forward.shape[0]
    half = -(-max_length // 2)
    reach = np.zeros(n_vertices)
    for pattern in (forward != 0, backward != 0):
        walks = np.ones(n_vertices)
        for _ in range(half):
            walks = pattern @ walks
            reach += np.minimum(walks, n_vertices)
    blocks = np.flatnonzero(np.diff(np.cumsum(reach) // _WALKS_AT_A_TIME, prepend=-1))

    counts = np.ones((max_length + 1, n_vertices), np.float32)
    if max_length:
        counts[1] = forward.diagonal()
    for start, stop in zip(blocks, [*blocks[1:], n_vertices], strict=True):
        rows, columns = forward[start:stop], backward[start:stop]
        for length in range(2, max_length + 1):
            if length % 2:
                rows = rows @ forward
            elif length > 2:
                columns = columns @ backward
            counts[length, start:stop] = rows.multiply(columns).sum(axis=1)
    return counts
