"""One least-squares tree of 10 leaves, with d = a = 2 and all walk types; and whole default fits.

A `_fit` case is a classifier with its defaults, on the training rows of a real set's first split.
A `_short_fit` case is the same with 5 rounds in place of 100.
"""

import numpy as np

from tabtree.data.catalogue import load_dataset
from tabtree.data.graphs.sets import Vertices

_SETS = {"mutag": "tu/MUTAG", "proteins": "tu/PROTEINS", "county": "county/unemployment"}
CASES = (*(f"{name}_tree" for name in _SETS), "mutag_exact_tree", "proteins_exact_tree")
_FITTED_SETS = {"tolokers": "heterophilous/tolokers", "nci1": "tu/NCI1", "dd": "tu/DD"}
OURS_ONLY = (
    "arxiv_size_tree",
    "one_large_graph_tree",
    *(f"{name}_{length}" for name in _FITTED_SETS for length in ("fit", "short_fit")),
)


def data(case: str) -> dict[str, np.ndarray]:
    """Returns the arrays that both sides get for this case."""
    if case == "arxiv_size_tree":
        return _random_graphs(np.array([169_343]), 1_166_243, 128)
    if case == "one_large_graph_tree":
        return _random_graphs(np.array([100_000] + [20] * 5000), 400_000, 8)
    dataset = load_dataset((_SETS | _FITTED_SETS)[case.partition("_")[0]])
    per_vertex = isinstance(dataset.inputs, Vertices)
    graphs = dataset.inputs.graph if per_vertex else dataset.inputs
    return {
        "edges": np.column_stack(graphs.adjacency.nonzero()),
        "features": np.nan_to_num(graphs.features).astype(np.float32),
        "sizes": graphs.sizes,
        "targets": np.asarray(dataset.targets, np.float32),
        "per_vertex": np.array(per_vertex),
        "train": dataset.split(0).train,
    }


def _random_graphs(sizes: np.ndarray, n_edges: int, n_features: int) -> dict[str, np.ndarray]:
    """A lone graph gives a task on all its vertices. Targets follow the neighbours' features."""
    generator, starts = np.random.default_rng(0), np.cumsum(sizes) - sizes
    owners = generator.choice(len(sizes), n_edges, p=sizes / sizes.sum())[:, None]
    edges = starts[owners] + generator.integers(sizes[owners], size=(n_edges, 2))
    edges = edges[edges[:, 0] != edges[:, 1]]
    features = generator.standard_normal((sizes.sum(), n_features), np.float32)
    targets = np.bincount(edges[:, 0], features[edges[:, 1], 0], len(features)) + features[:, 1]
    if len(sizes) > 1:
        targets = np.add.reduceat(targets, starts) / sizes
    graphs = {"edges": edges, "features": features, "sizes": sizes}
    return graphs | {"targets": targets.astype(np.float32), "per_vertex": np.array(len(sizes) == 1)}
