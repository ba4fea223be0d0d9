"""The matrices A that walks multiply by: one for all edges, and one for the edges of each label.

With `normalise`, A becomes  D_in^−½ (A + I) D_out^−½,  where the degrees are those of A + I.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from tabtree.data.graphs.sets import GraphSet


class Adjacency(NamedTuple):
    """Holds those matrices on the host, as weights on one list of steps from source to target."""

    sources: np.ndarray  # int [steps]
    targets: np.ndarray  # int [steps]
    weights: np.ndarray  # [1 + labels, steps]; 0 where an edge has another label
    n_vertices: int

    @classmethod
    def of(cls, graphs: GraphSet, normalise: bool) -> Self:
        """Returns the matrices of a set of graphs, whose vertices are numbered through them all."""
        n_vertices = len(graphs.features)
        sources = np.repeat(np.arange(n_vertices), np.diff(graphs.adjacency.indptr))
        targets = graphs.adjacency.indices
        edge_weights, edge_labels = graphs.edge_values
        has_label = [edge_labels == name for name in graphs.edge_label_names]
        weights = np.stack([np.ones(len(sources), bool), *has_label]).astype(np.float32)
        if edge_weights is not None:
            weights *= edge_weights
        if normalise:
            loops = np.arange(n_vertices)
            sources, targets = np.append(sources, loops), np.append(targets, loops)
            weights = np.pad(weights, ((0, 0), (0, n_vertices)), constant_values=1)
            for of_label in weights:
                out_degrees = np.bincount(sources, of_label)
                in_degrees = np.bincount(targets, of_label)
                of_label /= np.sqrt(out_degrees[sources] * in_degrees[targets])
        return cls(sources, targets, weights, n_vertices)

    def matrices(self) -> list[scipy.sparse.csr_array]:
        """Returns A for all edges, then for each label. Entry (i, j) is the step from i to j."""
        matrices, shape = [], (self.n_vertices, self.n_vertices)
        for weights in self.weights:
            matrices.append(scipy.sparse.csr_array((weights, (self.sources, self.targets)), shape))
            matrices[-1].eliminate_zeros()
        return matrices
