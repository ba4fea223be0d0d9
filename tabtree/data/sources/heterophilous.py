"""Two graphs with tabular vertex features (Platonov et al., 2023), with their ten splits."""

from pathlib import Path

import numpy as np

from tabtree.data.dataset import Dataset, Entry, Split
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.splits import given_splits
from tabtree.data.storage import verified

_URL = (
    "https://raw.githubusercontent.com/yandex-research/heterophilous-graphs/"
    "a431395582e929d88271309716bea4fe24ce6318/data/"
)


def _parse(path: Path) -> Dataset:
    with np.load(path) as arrays:
        features, labels = arrays["node_features"], arrays["node_labels"]
        graph = GraphSet.from_edges(arrays["edges"], features, [len(features)])
        masks = [arrays[f"{part}_masks"] for part in ("train", "val", "test")]  # [splits, vertices]
    splits = [Split(*map(np.flatnonzero, parts)) for parts in zip(*masks, strict=True)]
    return Dataset(Vertices.of(graph), labels, "classification", {"given": given_splits(splits)})


def entries() -> list[Entry]:
    """Returns the catalogue's entries for minesweeper and tolokers."""
    return [
        Entry(
            f"heterophilous/{name}",
            "classification",
            "Platonov et al.",
            _parse,
            (verified(f"graphs/heterophilous/{name}.npz", f"{_URL}{name}.npz"),),
        )
        for name in ("minesweeper", "tolokers")
    ]
