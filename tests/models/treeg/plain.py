"""TREE-G as the paper states it, on one graph's dense matrices."""

import numpy as np

from tabtree import Graph

SOURCE, CYCLE, TARGET, TARGET_SOURCE = range(4)


def random_graphs(seed, count, directed, n_features=2, sizes=(1, 12)):
    """Returns graphs with self-loops, isolated vertices, one vertex, or no edge."""
    generator = np.random.default_rng(seed)
    return [
        Graph(
            generator.integers(n, size=(generator.integers(2 * n), 2)),
            generator.normal(size=(n, n_features)),
            directed,
        )
        for n in generator.integers(*sizes, count)
    ]


def with_edge_values(graph):
    """Adds weights and labels that follow from each edge's ends, so that repeats agree."""
    first, second = (graph.edges if graph.directed else np.sort(graph.edges)).T
    weights, labels = 0.5 + (first + 2 * second) % 3 / 2, (first + second // 2) % 2
    return Graph(
        graph.edges, graph.features, graph.directed, edge_weights=weights, edge_labels=labels
    )


def renumbered(graph, order):
    """Vertex i of the result is vertex order[i]."""
    values = {"edge_weights": graph.edge_weights, "edge_labels": graph.edge_labels}
    return Graph(np.argsort(order)[graph.edges], graph.features[order], graph.directed, **values)


def matrix(graph, edge_label, normalise):
    """Entry (i, j) is the step from j to i. The labels are "0" and "1"."""
    adjacency = np.zeros((graph.n_vertices,) * 2)
    for edge, (source, target) in enumerate(graph.edges):
        if not edge_label or graph.edge_labels[edge] == str(edge_label - 1):
            adjacency[target, source] = (
                1 if graph.edge_weights is None else graph.edge_weights[edge]
            )
    if not graph.directed:
        adjacency = np.maximum(adjacency, adjacency.T)
    if normalise:
        adjacency += np.eye(graph.n_vertices)
        adjacency /= np.sqrt(np.outer(adjacency.sum(axis=1), adjacency.sum(axis=0)))
    return adjacency


def vector(graph, subset, feature, walk_type, length, reverse, edge_label, normalise=False):
    """Returns (A^d ∘ M_r(S))·f, where entry (i, j) of A^d counts the walks from j to i."""
    adjacency = matrix(graph, edge_label, normalise)
    power = np.linalg.matrix_power(adjacency.T if reverse else adjacency, length)
    mask = (subset[None, :], np.diag(subset), subset[:, None], np.outer(subset, subset))[walk_type]
    return (power * mask) @ np.column_stack([graph.features, np.ones(graph.n_vertices)])[:, feature]


def at_vertices(graph, subset, feature, walk_type, length, reverse, label, which, normalise=False):
    """Returns `vector`, or with `which` 1 or 2 the lowest or highest value at the walks' starts."""
    if which == 0:
        return vector(graph, subset, feature, walk_type, length, reverse, label, normalise)
    adjacency = matrix(graph, label, normalise)
    is_start = (np.linalg.matrix_power(adjacency.T if reverse else adjacency, length) > 0) & subset
    values = np.column_stack([graph.features, np.ones(graph.n_vertices)])[:, feature]
    return np.array([(min, max)[which - 1](values[row], default=0) for row in is_start])


def aggregate(values, subset, walk_type, which):
    values = values if walk_type == SOURCE else values[subset]
    return (np.sum, np.mean, np.min, np.max)[which](values) if len(values) else 0.0


def descend(graph, splits, vertex=None, normalise=False):
    """Returns the leaf, and each split on the way with the subset that it used."""
    node, subsets, path = 0, {0: np.ones(graph.n_vertices, bool)}, []
    while node in splits.node:
        number = list(splits.node).index(node)
        split = type(splits)(*(field[number] for field in splits))
        subset, limit = subsets[split.subset], split.threshold
        walk = split.walk_type, split.walk_length, split.reverse, split.edge_label
        which = 0 if vertex is None else split.aggregate
        values = at_vertices(graph, subset, split.feature, *walk, which, normalise)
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
