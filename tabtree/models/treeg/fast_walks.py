"""The twins of `walks.Matrix` for a CPU: one for tasks on vertices, and one for tasks on graphs.

XLA adds scattered rows one at a time, and that is most of the cost of a sparse product. Here each
vertex's neighbours lie in lists of one length. A list is summed by that many gathers, which XLA
fuses into one vectorised loop, and little is left to scatter.
"""

import ast
import inspect
import math
from collections.abc import Callable
from functools import cache, reduce
from typing import NamedTuple, Self, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse

from tabtree._utils.digests import code_digest
from tabtree.data.graphs.sets import joined_ranges
from tabtree.layers.twins import twins_may_run
from tabtree.models.treeg.layout.places import true_places
from tabtree.training.shapes import bucket

MATRIX_DIGEST = "f2e41be2740f"  # of `walks.Matrix`, when this twin was last tested equal to it
_LIST_LENGTHS = (4, 8, 16)
_SCATTER_COST = 8  # of adding a row at an index, in gathers
_N_RANGES = 8  # of the vertices, which the lists are sorted by
# A batch of lists is the next power of two above the lesser of these, and stays in the cache.
_MAX_BATCH_SUMS, _MAX_BATCH_LISTS = 20_000, 4000


class _Indexing(TypedDict):
    mode: str
    wrap_negative_indices: bool


_IN_BOUNDS = _Indexing(mode="promise_in_bounds", wrap_negative_indices=False)


def stands_in_for(matrix_class: type) -> bool:
    """Tells whether twins may run, as on a CPU they do, and `walks.Matrix` is unedited."""
    return twins_may_run() and class_digest(matrix_class) == MATRIX_DIGEST


@cache
def class_digest(cls: type) -> str:
    """Returns a digest of a class's code, in which comments and layout do not count."""
    return code_digest(ast.parse(inspect.getsource(cls)))


class NeighbourLists(NamedTuple):
    """Holds a sparse square matrix as padded lists of the vertices that step to each vertex.

    The last vertex must be a spare one, with no edges and with a value that changes no result: 0
    for `step`, and −∞ for `highest`. Padding names it. The last list is all padding.
    """

    sources: jax.Array  # int [lists, list length]
    targets: jax.Array  # int [lists]
    weights: jax.Array | None  # [lists, list length]; None if every step weighs 1
    n_lists: jax.Array  # how many of them are used
    chosen: jax.Array | None = None  # which ones, int [lists]. By default the first.

    @classmethod
    def of(
        cls, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_vertices: int
    ) -> Self:
        """Lays a matrix out on the device, from each step's two ends and weight, all [steps]."""
        matrix = scipy.sparse.csr_array((weights, (targets, sources)), (n_vertices, n_vertices))
        matrix.eliminate_zeros()
        degrees = np.diff(matrix.indptr)
        mean_degree = matrix.nnz / max(int(np.count_nonzero(degrees)), 1)
        length = next((n for n in _LIST_LENGTHS if n >= mean_degree), _LIST_LENGTHS[-1])
        n_lists_by_vertex = -(-degrees // length)
        list_targets = np.repeat(np.arange(n_vertices), n_lists_by_vertex)
        first_lists = np.cumsum(n_lists_by_vertex) - n_lists_by_vertex
        places = joined_ranges(length * first_lists, degrees)

        # A vertex's neighbours are sorted, so the lists at one share of the way through them name
        # nearly the same range of vertices. Visited together, they find it in the cache.
        n_lists = len(list_targets)
        shares = (np.arange(n_lists) - first_lists[list_targets]) / n_lists_by_vertex[list_targets]
        order = np.argsort((_N_RANGES * shares).astype(np.int8), kind="stable")
        size = bucket(n_lists + 1)

        def padded(by_list: np.ndarray, filler: float) -> np.ndarray:
            fillers = np.full((size - n_lists, *by_list.shape[1:]), filler, by_list.dtype)
            return np.concatenate([by_list[order], fillers])

        def in_lists(by_step: np.ndarray, filler: float) -> np.ndarray:
            by_list = np.full(n_lists * length, filler, by_step.dtype)
            by_list[places] = by_step
            return padded(by_list.reshape(n_lists, length), filler)

        spare = n_vertices - 1
        arrays = (
            in_lists(matrix.indices.astype(np.int32), spare),
            padded(list_targets.astype(np.int32), spare),
            in_lists(matrix.data, 0) if (matrix.data != 1).any() else None,
            np.int32(n_lists),
        )
        return cls(*jax.device_put(arrays))

    def step(self, values: jax.Array) -> jax.Array:
        """Returns A·values, for values [vertices, ...]."""
        columns = values.reshape(len(values), -1)

        def add_batch(sums: jax.Array, lists: NeighbourLists) -> jax.Array:
            terms = lists._gathered(columns)
            if lists.weights is not None:
                terms = [lists.weights[:, i, None] * term for i, term in enumerate(terms)]
            return sums.at[lists.targets].add(reduce(jnp.add, terms), **_IN_BOUNDS)

        return self._fold(add_batch, jnp.zeros_like(columns)).reshape(values.shape)

    def highest(self, values: jax.Array) -> jax.Array:
        """Returns for each vertex the highest value among those that step to it, or −∞."""
        columns = values.reshape(len(values), -1)

        def add_batch(highest: jax.Array, lists: NeighbourLists) -> jax.Array:
            by_list = reduce(jnp.maximum, lists._gathered(columns))
            return highest.at[lists.targets].max(by_list, **_IN_BOUNDS)

        return self._fold(add_batch, jnp.full_like(columns, -jnp.inf)).reshape(values.shape)

    def only_into(self, vertices: jax.Array) -> Self:
        """Returns the steps that reach these vertices, bool [vertices]."""
        is_kept, size = vertices[self.targets], len(self.targets)
        return self._replace(n_lists=is_kept.sum(), chosen=true_places(is_kept, size, size - 1))

    def _gathered(self, columns: jax.Array) -> list[jax.Array]:
        """Returns the values of the lists' first vertices, then of their second, and so on."""
        places = range(self.sources.shape[1])
        return [columns.at[self.sources[:, i]].get(**_IN_BOUNDS) for i in places]

    def _fold(self, visit: Callable[[jax.Array, Self], jax.Array], result: jax.Array) -> jax.Array:
        """Runs `result = visit(result, lists)` over batches of the lists that are used."""
        max_size = min(_MAX_BATCH_SUMS // result.shape[1], _MAX_BATCH_LISTS)
        batch_size = math.gcd(len(self.targets), 2 ** max_size.bit_length())

        def visit_batch(index: jax.Array, result: jax.Array) -> jax.Array:
            def take(array: jax.Array) -> jax.Array:
                if self.chosen is None:
                    return array.reshape(-1, batch_size, *array.shape[1:])[index]
                return array.at[self.chosen.reshape(-1, batch_size)[index]].get(**_IN_BOUNDS)

            sources, targets, weights = jax.tree.map(take, self[:3])
            return visit(result, self._replace(sources=sources, targets=targets, weights=weights))

        return jax.lax.fori_loop(0, -(-self.n_lists // batch_size), visit_batch, result)


class FirstNeighbours(NamedTuple):
    """Holds a sparse square matrix as one padded list for each vertex, and the steps left over.

    A list names vertices by their distance from its own, so it stays right when its graph is copied
    into a tile. Padding has the weight 0.
    """

    offsets: jax.Array  # int [vertices, list length]
    other_sources: jax.Array  # int [other steps]
    other_targets: jax.Array  # int [other steps]
    weights: jax.Array  # [vertices, list length]
    other_weights: jax.Array  # [other steps]

    @staticmethod
    def list_length(degrees: np.ndarray) -> int:
        """Returns the length at which a step is fastest, for vertices of these degrees."""

        def cost(length: int) -> int:
            return length * len(degrees) + _SCATTER_COST * np.maximum(degrees - length, 0).sum()

        return min(_LIST_LENGTHS, key=cost)

    def step(self, values: jax.Array) -> jax.Array:
        """Returns A·values, for values [vertices, ...]."""
        columns = values.reshape(len(values), -1)
        sources = jnp.arange(len(values))[:, None] + self.offsets
        terms = [
            self.weights[:, i, None] * columns.at[sources[:, i]].get(**_IN_BOUNDS)
            for i in range(sources.shape[1])
        ]
        others = self.other_weights[:, None] * columns[self.other_sources]
        return reduce(jnp.add, terms).at[self.other_targets].add(others).reshape(values.shape)
