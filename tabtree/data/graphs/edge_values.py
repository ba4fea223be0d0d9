"""The weights and labels of edges."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tabtree.data.columns.values import category_key
from tabtree.errors import InputError

EdgeInput = Literal["weights", "labels"]
NO_LABEL = ""
MAX_EDGE_LABELS = 16  # each one multiplies the candidate splits


class EdgeValues(NamedTuple):
    """The weights and labels of some edges.

    Attributes:
        weights: Positive float64 [edges], or None.
        labels: Text [edges], so that 2 and 2.0 and "2" are one label; or None.
    """

    weights: np.ndarray | None = None
    labels: np.ndarray | None = None

    @classmethod
    def of(
        cls, n_edges: int, weights: ArrayLike | None = None, labels: ArrayLike | None = None
    ) -> "EdgeValues":
        """Checks the weights and labels of so many edges."""
        for name, values in (("weights", weights), ("labels", labels)):
            if values is not None and np.shape(values) != (n_edges,):
                raise InputError(
                    f"There are {n_edges} edges, but their {name} have the shape "
                    f"{np.shape(values)}."
                )
        if weights is not None:
            try:
                weights = np.asarray(weights, np.float64)
            except (TypeError, ValueError) as error:
                raise InputError(f"Edge weights must be numbers: {error}") from None
            if (bad := weights[~(np.isfinite(weights) & (weights > 0))]).size:
                raise InputError(f"Edge weights must be finite and above 0, but one is {bad[0]}.")
        if labels is not None:
            codes, distinct = pd.factorize(np.asarray(labels, object))  # a missing one is −1
            labels = np.array([category_key(v) or NO_LABEL for v in distinct] + [NO_LABEL])[codes]
        return cls(weights, labels)

    @classmethod
    def joined(cls, parts: Sequence["EdgeValues"], counts: Sequence[int]) -> "EdgeValues":
        """Concatenates the values of several lists of edges, of these `counts`.

        Where only some parts have values, the others' edges weigh 1 and have no label.
        """

        def join(arrays: Sequence[np.ndarray | None], filler: float | str) -> np.ndarray | None:
            if all(array is None for array in arrays):
                return None
            pairs = zip(arrays, counts, strict=True)
            return np.concatenate([np.full(n, filler) if a is None else a for a, n in pairs])

        weights, labels = zip(*parts, strict=True)
        return cls(join(weights, 1.0), join(labels, NO_LABEL))

    @property
    def is_empty(self) -> bool:
        """Whether there are neither weights nor labels."""
        return self.weights is None and self.labels is None

    def take(self, edges: np.ndarray) -> "EdgeValues":
        """Returns the values of the edges at these positions."""
        return EdgeValues(*(None if values is None else values[edges] for values in self))

    def differs(self, other: "EdgeValues") -> np.ndarray:
        """Returns which edges have other values in `other`: bool [edges], or False if empty."""
        return np.logical_or(self.weights != other.weights, self.labels != other.labels)


def in_matrix_order(edges: np.ndarray, values: EdgeValues, sizes: np.ndarray) -> EdgeValues:
    """Returns one value for each distinct edge, sorted by source and target as CSR stores them.

    Args:
        edges: int [edges, 2], numbered across a set of graphs. An edge may be repeated.
        values: Their values, which must agree wherever an edge is repeated.
        sizes: Each graph's number of vertices, for the message if they do not.
    """
    keys = edges[:, 0].astype(np.int64) * sizes.sum() + edges[:, 1]
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    merged = values.take(first)
    if (clashes := np.flatnonzero(merged.take(places).differs(values))).size:
        graph = np.searchsorted(np.cumsum(sizes), edges[clashes[0], 0], side="right")
        source, target = edges[clashes[0]] - sizes[:graph].sum()
        raise InputError(
            f"In graph {graph}, the edge between the vertices {source} and {target} (all counted "
            "from 0) is listed with two different weights or labels. Merge them or, if they are "
            "its two directions, make the graph directed."
        )
    return merged
