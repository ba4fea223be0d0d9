"""Counting closed walks, diag(A^d), on the host and without forming a power of A."""

from functools import reduce
from operator import matmul

import numpy as np
from scipy.sparse import csr_array, diags_array

_MAX_WALKS_AT_A_TIME = 2**23  # bounds the memory


def closed_walks(adjacency: csr_array, max_length: int) -> np.ndarray:
    """Returns diag(A^d) for d from 0 to `max_length`: [lengths, vertices]."""
    matrix = csr_array(adjacency, dtype=np.float64)
    counts = np.ones((max_length + 1, matrix.shape[0]), np.float32)
    for length in range(1, max_length + 1):
        counts[length] = _triangles(matrix) if length == 3 else _diagonal([matrix] * length)
    return counts


def _triangles(matrix: csr_array) -> np.ndarray:
    """Returns diag(A³) = Σ_jk A_ij A_jk A_ki, with no product that pairs up a hub's neighbours.

    Walks are joined at j if it is no hub; else at k if that is none; and else among the few hubs.
    """
    degrees = np.diff(matrix.indptr) + np.bincount(matrix.indices, minlength=matrix.shape[0])
    is_hub = degrees > 2 * np.sqrt(matrix.nnz)
    hubs, others = diags_array(is_hub.astype(float)), diags_array((~is_hub).astype(float))
    to_hubs = matrix @ hubs
    return (
        _diagonal([matrix @ others, matrix, matrix])
        + _diagonal([matrix.T @ others, matrix.T @ hubs, matrix.T])
        + _diagonal([to_hubs, to_hubs, matrix])
    )


def _diagonal(factors: list[csr_array]) -> np.ndarray:
    """Returns the diagonal of the factors' product.

    Entry i is row i of the first half's product times column i of the second half's. These stay
    sparse, and are built for a block of vertices at a time.
    """
    if len(factors) == 1:
        return factors[0].diagonal()
    middle, n_vertices = -(-len(factors) // 2), factors[0].shape[0]
    first_half = [factor.tocsr() for factor in factors[:middle]]
    second_half = [factor.T.tocsr() for factor in reversed(factors[middle:])]  # transposed

    sizes = _max_row_sizes(first_half) + _max_row_sizes(second_half)
    block_starts = np.flatnonzero(np.diff(np.cumsum(sizes) // _MAX_WALKS_AT_A_TIME, prepend=-1))
    diagonal = np.zeros(n_vertices)
    for start, stop in zip(block_starts, [*block_starts[1:], n_vertices], strict=True):
        rows = reduce(matmul, first_half[1:], first_half[0][start:stop])
        columns = reduce(matmul, second_half[1:], second_half[0][start:stop])
        diagonal[start:stop] = rows.multiply(columns).sum(axis=1)
    return diagonal


def _max_row_sizes(factors: list[csr_array]) -> np.ndarray:
    """Returns a bound on the non-zeros in each row of the product: the walks from that vertex."""
    n_walks = np.ones(factors[0].shape[0])
    for factor in reversed(factors):
        n_walks = (factor != 0) @ n_walks
    return np.minimum(n_walks, len(n_walks))
