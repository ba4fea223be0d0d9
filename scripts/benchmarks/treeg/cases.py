"""One least-squares tree of 10 leaves, with d = a = 2 and all walk types."""

import numpy as np

from tabtree.data.catalogue import load_dataset
from tabtree.data.graphs.sets import Vertices

_SETS = {"mutag": "tu/MUTAG", "proteins": "tu/PROTEINS", "county": "county/unemployment"}
CASES = tuple(f"{name}_tree" for name in _SETS)
OURS_ONLY = ("mutag_exact_tree", "proteins_exact_tree")


def data(case: str) -> dict[str, np.ndarray]:
    dataset = load_dataset(_SETS[case.partition("_")[0]])
    per_vertex = isinstance(dataset.inputs, Vertices)
    graphs = dataset.inputs.graph if per_vertex else dataset.inputs
    return {
        "edges": np.column_stack(graphs.adjacency.nonzero()),
        "features": np.nan_to_num(graphs.features).astype(np.float32),
        "sizes": graphs.sizes,
        "targets": np.asarray(dataset.targets, np.float32),
        "per_vertex": np.array(per_vertex),
    }
