"""Two sets of the Open Graph Benchmark (Hu et al., 2020), read straight from their archives."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from tabtree.data.dataset import Dataset, Entry, Split, Splitter
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.splits import only_split
from tabtree.data.storage import Download

_URL = "https://snap.stanford.edu/ogb/data/"
_ATOM_FEATURES = (
    *("atomic_number", "chirality", "degree", "formal_charge", "hydrogens"),
    *("radical_electrons", "hybridisation", "aromatic", "in_ring"),
)


def _read(path: Path, member: str, dtype: type = np.int64) -> np.ndarray:
    with zipfile.ZipFile(path) as archive, archive.open(f"{path.stem}/{member}.csv.gz") as file:
        return pd.read_csv(file, header=None, compression="gzip", dtype=dtype).to_numpy()


def _official(path: Path, name: str) -> dict[str, Splitter]:
    split = Split(
        *(_read(path, f"split/{name}/{part}")[:, 0] for part in ("train", "valid", "test"))
    )
    return {name: only_split(lambda: split)}


def _parse_molhiv(path: Path) -> Dataset:
    sizes, edge_counts = (_read(path, f"raw/num-{part}-list")[:, 0] for part in ("node", "edge"))
    # Edges number the vertices within each graph.
    edges = _read(path, "raw/edge") + np.repeat(np.cumsum(sizes) - sizes, edge_counts)[:, None]
    features = _read(path, "raw/node-feat", np.float32)
    graphs = GraphSet.from_edges(edges, features, sizes, feature_names=_ATOM_FEATURES)
    return Dataset(
        graphs, _read(path, "raw/graph-label")[:, 0], "classification", _official(path, "scaffold")
    )


def _parse_arxiv(path: Path) -> Dataset:
    features = _read(path, "raw/node-feat", np.float32)
    graph = GraphSet.from_edges(_read(path, "raw/edge"), features, [len(features)], directed=True)
    labels = _read(path, "raw/node-label")[:, 0]
    return Dataset(Vertices.of(graph), labels, "classification", _official(path, "time"))


def entries() -> list[Entry]:
    """Returns the catalogue's entries for molhiv and arxiv."""
    molhiv = Download("graphs/ogb/hiv.zip", _URL + "graphproppred/csv_mol_download/hiv.zip")
    arxiv = Download("graphs/ogb/arxiv.zip", _URL + "nodeproppred/arxiv.zip")
    return [
        Entry(
            "ogb/molhiv",
            "classification",
            "NCI DTP; prepared by Wu et al. and Hu et al.",
            _parse_molhiv,
            (molhiv,),
        ),
        Entry(
            "ogb/arxiv",
            "classification",
            "Microsoft Academic Graph; prepared by Hu et al.",
            _parse_arxiv,
            (arxiv,),
        ),
    ]
