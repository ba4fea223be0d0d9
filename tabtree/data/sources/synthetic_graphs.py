"""Generated tasks after the TREE-G paper's. It gives no generators, so the details are ours."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.graphs.graph import Graph
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.splits import random_split

N_GRAPHS = 1000


def _dataset(graphs: list[Graph], names: tuple[str, ...], labels: np.ndarray) -> Dataset:
    for graph in graphs:
        graph.feature_names = names
    protocols = {"random": partial(random_split, len(graphs))}
    return Dataset(GraphSet.of(graphs), labels, "classification", protocols)


def red_isolated_vertex() -> Dataset:
    """Generates graphs labelled by whether a red vertex has no edge, as in half of them one has.

    Graphs of both classes have red vertices with edges, and most have blue ones without.
    """
    generator, graphs = np.random.default_rng(0), []
    labels = np.arange(N_GRAPHS) % 2
    for label in labels:
        n_linked, n_isolated = generator.integers(10, 20), label + generator.integers(0, 3)
        tree = [(vertex, generator.integers(vertex)) for vertex in range(1, n_linked)]
        extra = [generator.choice(n_linked, 2, replace=False) for _ in range(n_linked // 3)]
        red = np.zeros(n_linked + n_isolated)
        red[generator.choice(n_linked, generator.integers(1, 4), replace=False)] = 1
        red[n_linked : n_linked + label] = 1
        order = generator.permutation(len(red))
        graphs.append(Graph(np.argsort(order)[np.array([*tree, *extra])], red[order]))
    return _dataset(graphs, ("red",), labels)


def walk_counts(walk_type: str) -> Dataset:
    """Generates graphs labelled by whether they have more two-step walks of a type than most.

    The type says which ends of a walk must be red, and a walk counts with the weight of the vertex
    where it starts. Without weights, the colour feature would count any type, with no subset.
    """
    generator, graphs, counts = np.random.default_rng(0), [], []
    for _ in range(N_GRAPHS):
        size = int(generator.integers(10, 17))
        adjacency = (generator.random((size, size)) < 0.2) & ~np.eye(size, dtype=bool)
        red = generator.random(size) < generator.uniform(0.1, 0.8)
        weight = generator.geometric(0.3, size) - 1
        walks = weight[:, None] * np.linalg.matrix_power(adjacency.astype(int), 2)  # [start, end]
        by_type = {
            "source": walks[red],
            "cycle": walks.diagonal()[red],
            "target": walks[:, red],
            "target_source": walks[red][:, red],
        }
        counts.append(by_type[walk_type].sum())
        graphs.append(
            Graph.from_adjacency(adjacency, np.column_stack([red, weight]), directed=True)
        )
    return _dataset(graphs, ("red", "weight"), (counts > np.median(counts)).astype(int))


def communities() -> Dataset:
    """Generates a graph of three communities, where a vertex's neighbours say more than it does."""
    generator, labels = np.random.default_rng(0), np.arange(600) % 3
    edge_probs = np.where(labels[:, None] == labels, 0.04, 0.003)
    edges = np.argwhere(np.triu(generator.random(edge_probs.shape) < edge_probs, 1))
    features = np.eye(3, 6)[labels] + generator.normal(size=(len(labels), 6))
    protocols = {"random": partial(random_split, len(labels))}
    return Dataset(Vertices.of(Graph(edges, features)), labels, "classification", protocols)


def entries() -> list[Entry]:
    """Returns the catalogue's entries for the generated sets."""
    makers: dict[str, Callable[[], Dataset]] = {
        f"{t}_walks": partial(walk_counts, t)
        for t in ("source", "cycle", "target", "target_source")
    }
    makers["red_isolated_vertex"] = red_isolated_vertex
    credit = "generated, after Bechler-Speicher et al."
    return [
        Entry("synthetic/communities", "classification", "generated", communities),
        *(Entry(f"synthetic/{n}", "classification", credit, make) for n, make in makers.items()),
    ]
