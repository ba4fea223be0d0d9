"""The twin of `walks.Matrix` for a CPU, in tasks on the vertices of one graph.

XLA adds scattered rows one at a time, and that is most of the cost of a sparse product. Here each
vertex's neighbours are cut into lists of one length. A list is summed by that many gathers, which
XLA fuses into one vectorised loop, and only the lists' sums are scattered.
"""

import ast
import inspect
import os
from functools import cache, reduce
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.digests import code_digest
from tabtree.data.graphs.sets import joined_ranges
from tabtree.training.shapes import bucket

MATRIX_DIGEST = "55399aebec8f"  # of `walks.Matrix`, when this twin was last tested equal to it
_LIST_LENGTHS = (4, 8, 16)  # the first that holds a vertex of mean degree is taken, or the last
_VECTOR_WIDTH = 8  # floats: a gathered row is padded to a multiple of it


def stands_in_for(matrix_class: type) -> bool:
    """Tells whether this is a CPU, `TABTREE_FAST` is not 0, and `walks.Matrix` is unedited."""
    if jax.default_backend() != "cpu" or os.getenv("TABTREE_FAST") == "0":
        return False
    return class_digest(matrix_class) == MATRIX_DIGEST


@cache
def class_digest(cls: type) -> str:
    """Returns a digest of a class's code, in which comments and layout do not count."""
    return code_digest(ast.parse(inspect.getsource(cls)))


class NeighbourLists(NamedTuple):
    """Holds a sparse square matrix as padded lists of the vertices that step to each vertex.

    Padding names the vertex after the last, whose values `step` makes zero.
    """

    sources: jax.Array  # int [list length, lists]
    targets: jax.Array  # int [lists], rising
    weights: jax.Array | None  # [list length, lists]; None if every step weighs 1

    @classmethod
    def of(
        cls, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_vertices: int
    ) -> Self:
        """Lays a matrix out on the device, from each step's two ends and weight, all [steps]."""
        (steps,) = weights.nonzero()
        steps = steps[np.argsort(targets[steps], kind="stable")]
        degrees = np.bincount(targets[steps], minlength=n_vertices)
        mean_degree = len(steps) / max(int(np.count_nonzero(degrees)), 1)
        length = next((n for n in _LIST_LENGTHS if n >= mean_degree), _LIST_LENGTHS[-1])
        n_lists_by_vertex = -(-degrees // length)
        n_lists = bucket(n_lists_by_vertex.sum())
        first_lists = np.cumsum(n_lists_by_vertex) - n_lists_by_vertex
        list_of_step, entry_of_step = divmod(joined_ranges(length * first_lists, degrees), length)

        list_sources = np.full((length, n_lists), n_vertices, np.int32)
        list_sources[entry_of_step, list_of_step] = sources[steps]
        list_targets = np.full(n_lists, n_vertices, np.int32)
        list_targets[list_of_step] = targets[steps]
        list_weights = None
        if (weights[steps] != 1).any():
            list_weights = np.zeros((length, n_lists), np.float32)
            list_weights[entry_of_step, list_of_step] = weights[steps]
        return cls(*jax.device_put((list_sources, list_targets, list_weights)))

    def step(self, values: jax.Array) -> jax.Array:
        """Returns A·values, for values [vertices, ...]."""
        columns = values.reshape(len(values), -1)
        width = columns.shape[1]
        padded = jnp.pad(columns, ((0, 1), (0, 0 if width == 1 else -width % _VECTOR_WIDTH)))
        # Left alone, XLA would compute the values anew within every gather.
        padded = jax.lax.optimization_barrier(padded)
        terms = [
            padded.at[sources].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for sources in self.sources
        ]
        if self.weights is not None:
            terms = [w[:, None] * term for w, term in zip(self.weights, terms, strict=True)]
        by_list = reduce(jnp.add, terms)
        by_vertex = jax.ops.segment_sum(by_list, self.targets, len(values), indices_are_sorted=True)
        return by_vertex[:, :width].reshape(values.shape)

    def only_from(self, vertices: jax.Array) -> Self:
        """Returns the steps that leave these vertices, bool [vertices]."""
        return self._keeping(jnp.append(vertices, False)[self.sources], len(vertices))

    def only_into(self, vertices: jax.Array) -> Self:
        """Returns the steps that reach these vertices, bool [vertices]."""
        return self._keeping(vertices[self.targets], len(vertices))

    def _keeping(self, is_kept: jax.Array, n_vertices: int) -> Self:
        """Turns the other steps into padding, whose row of zeros stays in the cache."""
        return self._replace(sources=jnp.where(is_kept, self.sources, n_vertices))
