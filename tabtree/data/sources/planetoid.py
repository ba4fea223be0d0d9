"""The citation graphs with the public splits of Yang, Cohen and Salakhutdinov (2016)."""

from pathlib import Path

import numpy as np

from tabtree.data.dataset import Dataset, Entry, Split
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.pickles import read_array_pickle
from tabtree.data.splits import only_split
from tabtree.data.storage import verified

_URL = "https://github.com/kimiyoung/planetoid/raw/master/data/"
_PARTS = ("test.index", "y", "allx", "ally", "tx", "ty", "graph")
_CREDITS = {"cora": "Sen et al.", "citeseer": "Sen et al.", "pubmed": "Namata et al."}
_N_VALIDATION = 500


def _parse(test_index: Path, *pickles: Path) -> Dataset:
    contents = []
    for path in pickles:
        with path.open("rb") as file:
            contents.append(read_array_pickle(file))
    train_labels, early_features, early_labels, test_features, test_labels, neighbours = contents
    test, early = np.loadtxt(test_index, int), np.arange(len(early_labels))

    # Citeseer has 15 vertices with edges but no features or label; no split holds them.
    n_vertices = max(test.max() + 1, len(neighbours))
    features, labels = (
        np.zeros((n_vertices, test_features.shape[1]), np.float32),
        np.full(n_vertices, -1),
    )
    features[early], features[test] = early_features.toarray(), test_features.toarray()
    labels[early], labels[test] = early_labels.argmax(axis=1), test_labels.argmax(axis=1)
    edges = np.array([(a, b) for a, others in neighbours.items() for b in others if a != b])

    n_train = len(train_labels)
    split = Split(early[:n_train], early[n_train : n_train + _N_VALIDATION], np.sort(test))
    graph = GraphSet.from_edges(edges, features, [n_vertices])
    return Dataset(
        Vertices.of(graph), labels, "classification", {"public": only_split(lambda: split)}
    )


def entries() -> list[Entry]:
    """Returns the catalogue's entries for Cora, Citeseer and Pubmed."""
    return [
        Entry(
            f"planetoid/{name}",
            "classification",
            f"{credit}; prepared by Yang et al.",
            _parse,
            tuple(
                verified(f"graphs/planetoid/ind.{name}.{part}", f"{_URL}ind.{name}.{part}")
                for part in _PARTS
            ),
        )
        for name, credit in _CREDITS.items()
    ]
