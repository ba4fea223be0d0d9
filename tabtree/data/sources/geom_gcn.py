"""The directed, heterophilous graphs of Pei et al. (2020), with their ten splits."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tabtree.data.dataset import Dataset, Entry, Split
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.splits import given_splits
from tabtree.data.storage import verified

_COMMIT = "1124af17444d7fd09686504ec46caa3f39f4f632"  # Cornell's files were wrong before it
_URL = f"https://raw.githubusercontent.com/bingzhewei/geom-gcn/{_COMMIT}/"
_SETS = {"cornell": ("cornell", "Craven et al. (WebKB)"), "actor": ("film", "Tang et al.")}


def _parse(lists_indices: bool, edge_path: Path, vertex_path: Path, *split_paths: Path) -> Dataset:
    table = pd.read_csv(
        vertex_path, sep="\t", header=0, names=["id", "features", "label"], dtype={"features": str}
    )
    table = table.sort_values("id")
    cells = [np.array(text.split(","), int) for text in table["features"]]
    if lists_indices:
        features = np.zeros((len(cells), max(map(np.max, cells)) + 1), np.float32)
        features[np.repeat(np.arange(len(cells)), list(map(len, cells))), np.concatenate(cells)] = 1
    else:
        features = np.array(cells, np.float32)
    edges = pd.read_csv(edge_path, sep="\t").to_numpy()

    splits = []
    for path in split_paths:
        with np.load(path) as masks:
            splits.append(
                Split(*(np.flatnonzero(masks[f"{p}_mask"]) for p in ("train", "val", "test")))
            )

    graph = GraphSet.from_edges(edges, features, [len(features)], directed=True)
    return Dataset(
        Vertices.of(graph),
        table["label"].to_numpy(),
        "classification",
        {"given": given_splits(splits)},
    )


def entries() -> list[Entry]:
    """Returns the catalogue's entries for Cornell and Actor."""
    listed = []
    for name, (upstream, credit) in _SETS.items():
        paths = [
            f"new_data/{upstream}/out1_{part}.txt" for part in ("graph_edges", "node_feature_label")
        ]
        paths += [f"splits/{upstream}_split_0.6_0.2_{number}.npz" for number in range(10)]
        files = tuple(verified(f"graphs/geom_gcn/{path}", _URL + path) for path in paths)
        parse = partial(_parse, upstream == "film")
        listed.append(
            Entry(
                f"geom_gcn/{name}",
                "classification",
                f"{credit}; prepared by Pei et al.",
                parse,
                files,
            )
        )
    return listed
