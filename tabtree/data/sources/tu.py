"""Graph classification sets from TUDataset (Morris et al., 2020)."""

import dataclasses
import json
from functools import partial
from pathlib import Path

import numpy as np

from tabtree.data.dataset import Dataset, Entry, Split
from tabtree.data.files.tu_files import read_tu
from tabtree.data.splits import fold_split, given_splits
from tabtree.data.storage import Download, verified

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
# The fixed folds of Errica et al. (2020). PROTEINS_full has the graphs of PROTEINS.
_ERRICA_URL = "https://raw.githubusercontent.com/diningphil/gnn-comparison/master/data_splits/"
_ERRICA = {
    **{name: f"CHEMICAL/{name}" for name in ("DD", "ENZYMES", "NCI1")},
    **{name: f"COLLABORATIVE_DEGREE/{name}" for name in ("IMDB-BINARY", "IMDB-MULTI")},
    "PROTEINS": "CHEMICAL/PROTEINS_full",
}


def _parse(path: Path) -> Dataset:
    graphs, labels, _ = read_tu(path)
    if labels is None:
        raise ValueError("it has no graph labels")
    return Dataset(graphs, labels, "classification", {"ten_folds": partial(fold_split, labels)})


def _parse_errica(path: Path, folds: Path) -> Dataset:
    splits = [
        Split(*map(np.array, (inner["train"], inner["validation"], fold["test"])))
        for fold in json.loads(folds.read_text("utf-8"))
        for inner in fold["model_selection"][:1]
    ]
    return dataclasses.replace(_parse(path), protocols={"errica": given_splits(splits)})


def entries() -> list[Entry]:
    """Returns the catalogue's entries for the TU sets, and for those with Errica's folds."""
    listed = []
    for name, makers in _CREDITS.items():
        url = f"https://www.chrsmrrs.com/graphkerneldatasets/{name}.zip"
        graphs = Download(f"graphs/tu/{name}.zip", url)
        credit = f"{makers}; prepared by Morris et al."
        listed.append(Entry(f"tu/{name}", "classification", credit, _parse, (graphs,)))
        if name in _ERRICA:
            file = f"{_ERRICA[name]}_splits.json"
            folds = verified(f"graphs/errica_splits/{file.partition('/')[2]}", _ERRICA_URL + file)
            credit += ", with the folds of Errica et al."
            listed.append(
                Entry(f"errica/{name}", "classification", credit, _parse_errica, (graphs, folds))
            )
    return listed
