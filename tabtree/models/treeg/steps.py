"""The matrices that walks multiply by: one for all edges, and one for the edges of each label.

With `normalise`, A becomes  D_in^−½ (A + I) D_out^−½,  where the degrees are those of A + I.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from tabtree.data.graphs.sets import GraphSet


class Steps(NamedTuple):
    """All matrices share these cells. A step goes from its source to its target."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray  # [1 + labels, steps]; 0 where an edge has another label
    n_vertices: int

    def matrix(self, edge_label: int) -> scipy.sparse.csr_array:
        cells = self.weights[edge_label], (self.sources, self.targets)
        matrix = scipy.sparse.csr_array(cells, shape=(self.n_vertices,) * 2)
        matrix.eliminate_zeros()
        return matrix


def steps_of(graphs: GraphSet, normalise: bool) -> Steps:
    n_vertices, (weights, labels) = len(graphs.features), graphs.edge_values
    sources = np.repeat(np.arange(n_vertices), np.diff(graphs.adjacency.indptr))
    targets = graphs.adjacency.indices
    kept = [np.ones(len(sources), bool), *(labels == name for name in graphs.edge_label_names)]
    by_label = (np.stack(kept) * (np.float32(1) if weights is None else weights)).astype(np.float32)
    if normalise:
        sources, targets = (np.append(ends, np.arange(n_vertices)) for ends in (sources, targets))
        by_label = np.pad(by_label, ((0, 0), (0, n_vertices)), constant_values=1)
        for own in by_label:
            own /= np.sqrt(np.bincount(sources, own)[sources] * np.bincount(targets, own)[targets])
    return Steps(sources, targets, by_label, n_vertices)
