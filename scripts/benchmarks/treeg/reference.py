"""The authors' trees on their dense matrices: mayabechlerspeicher/TREE-G."""

import importlib
from collections.abc import Callable

import numpy as np
import scipy.sparse

vars(np)["NAN"] = np.nan  # their code predates NumPy 2


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Returns the work to time."""
    features, targets = data["features"].astype(float), data["targets"].astype(float)
    cells = np.ones(len(data["edges"])), tuple(data["edges"].T)
    adjacency = scipy.sparse.csr_matrix(cells, shape=(len(features), len(features)))
    level = "node" if data["per_vertex"] else "graph"
    module = importlib.import_module(f"treeg.{level}_treeg.{level}_level_treeg")
    ends = np.cumsum(data["sizes"])
    blocks = [
        (adjacency[start:end, start:end].toarray(), features[start:end])
        for start, end in zip(ends - data["sizes"], ends, strict=True)
    ]

    def grow() -> None:
        # Fresh graph objects, since they cache results that only this very tree could reuse.
        graphs = [module.GraphData(*block, 0) for block in blocks]
        if data["per_vertex"]:
            tree = module.NodeTreeG(graphs[0], attention_type_sample_probability=1)
            tree.fit(np.arange(len(targets)), targets)
        else:
            tree = module.GraphTreeG(attention_type_sample_probability=1).fit(graphs, targets)
        assert tree.node_count == 18

    return grow
