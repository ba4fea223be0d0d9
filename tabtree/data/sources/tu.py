"""Graph classification sets from TUDataset (Morris et al., 2020)."""

import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.graphs import GraphSet
from tabtree.data.splits import fold_split
from tabtree.data.storage import Download

_CREDITS = {
    "DD": "Dobson and Doig",
    "ENZYMES": "Borgwardt et al.",
    "IMDB-BINARY": "Yanardag and Vishwanathan",
    "IMDB-MULTI": "Yanardag and Vishwanathan",
    "MUTAG": "Debnath et al.",
    "Mutagenicity": "Kazius et al.; Riesen and Bunke",
    "NCI1": "Wale et al.",
    "PROTEINS": "Borgwardt et al.",
    "PROTEINS_full": "Borgwardt et al.",
    "PTC_MR": "Helma et al.",
}


def read_tu(path: Path) -> Dataset:
    """Vertex labels become one-hot features, followed by any attributes. Edge labels are unused."""
    with zipfile.ZipFile(path) as archive:

        def read(suffix: str) -> np.ndarray | None:
            # Matched by their ending, since archives differ in the folder before it.
            names = [name for name in archive.namelist() if name.endswith(f"_{suffix}.txt")]
            if not names:
                return None
            with archive.open(min(names, key=len)) as file:
                return pd.read_csv(file, header=None).to_numpy()

        suffixes = ("A", "graph_indicator", "graph_labels", "node_labels", "node_attributes")
        edges, owners, targets, labels, attributes = map(read, suffixes)
    if edges is None or owners is None or targets is None or (np.diff(owners[:, 0]) < 0).any():
        raise ValueError("it needs edges, graph labels, and a graph indicator in order")

    columns, names = [np.zeros((len(owners), 0), np.float32)], []
    if labels is not None:
        values = np.unique(labels[:, 0])
        columns.append(labels[:, :1] == values)
        names += [f"label={value}" for value in values]
    if attributes is not None:
        columns.append(attributes.astype(np.float32))
        names += [f"attribute_{place}" for place in range(attributes.shape[1])]
    sizes = np.bincount(owners[:, 0] - 1)
    graphs = GraphSet.from_edges(edges - 1, np.hstack(columns), sizes, feature_names=names)
    return Dataset(
        graphs, targets[:, 0], "classification", {"ten_folds": partial(fold_split, targets[:, 0])}
    )


def entries() -> list[Entry]:
    return [
        Entry(
            f"tu/{name}",
            "classification",
            f"{credit}; prepared by Morris et al.",
            read_tu,
            (
                Download(
                    f"graphs/tu/{name}.zip",
                    f"https://www.chrsmrrs.com/graphkerneldatasets/{name}.zip",
                ),
            ),
        )
        for name, credit in _CREDITS.items()
    ]
