"""TREE-G as the paper states it, on one graph's dense matrices."""

import numpy as np

from tabtree import Graph

SOURCE, CYCLE, TARGET, TARGET_SOURCE = range(4)


def random_graphs(seed, count, directed, n_features=2, sizes=(1, 12)):
    """With self-loops, isolated vertices, single vertices and graphs with no edge."""
    generator = np.random.default_rng(seed)
    return [
        Graph(
            generator.integers(n, size=(generator.integers(2 * n), 2)),
            generator.normal(size=(n, n_features)),
            directed,
        )
        for n in generator.integers(*sizes, count)
    ]


def renumbered(graph, order):
    """Vertex i of the result is vertex order[i]."""
    return Graph(np.argsort(order)[graph.edges], graph.features[order], graph.directed)


def vector(graph, subset, feature, walk_type, length, reverse):
    """(A^d ∘ M_r(S))·f, where entry (i, j) of A^d counts the walks from j to i."""
    adjacency = np.zeros((graph.n_vertices,) * 2)
    adjacency[graph.edges[:, 1], graph.edges[:, 0]] = 1
    if not graph.directed:
        adjacency = np.maximum(adjacency, adjacency.T)
    power = np.linalg.matrix_power(adjacency.T if reverse else adjacency, length)
    mask = (subset[None, :], np.diag(subset), subset[:, None], np.outer(subset, subset))[walk_type]
    return (power * mask) @ np.column_stack([graph.features, np.ones(graph.n_vertices)])[:, feature]


def aggregate(values, subset, walk_type, which):
    values = values if walk_type == SOURCE else values[subset]
    return (np.sum, np.mean, np.min, np.max)[which](values) if len(values) else 0.0


def descend(graph, splits, vertex=None):
    """The leaf, and each split on the way with the subset that it used."""
    node, subsets, path = 0, {0: np.ones(graph.n_vertices, bool)}, []
    while node in splits.node:
        number = list(splits.node).index(node)
        split = type(splits)(*(field[number] for field in splits))
        subset, limit = subsets[split.subset], split.threshold
        values = vector(
            graph, subset, split.feature, split.walk_type, split.walk_length, split.reverse
        )
        if vertex is None:
            value = aggregate(values, subset, split.walk_type, split.aggregate)
            limit = limit / max(subset.sum(), 1) if split.aggregate == 0 else limit
        else:
            value = values[vertex]
        subsets[2 * number + 1], subsets[2 * number + 2] = (
            subset & (values <= limit),
            subset & (values > limit),
        )
        node = 2 * number + 1 + (value > split.threshold)
        path.append((split, subset))
    return node, path
