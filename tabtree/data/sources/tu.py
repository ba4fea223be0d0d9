"""Graph classification sets from TUDataset (Morris et al., 2020)."""

from functools import partial
from pathlib import Path

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.reading.tu_files import read_tu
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


def _parse(path: Path) -> Dataset:
    graphs, labels, _ = read_tu(path)
    if labels is None:
        raise ValueError("it has no graph labels")
    return Dataset(graphs, labels, "classification", {"ten_folds": partial(fold_split, labels)})


def entries() -> list[Entry]:
    return [
        Entry(
            f"tu/{name}",
            "classification",
            f"{credit}; prepared by Morris et al.",
            _parse,
            (
                Download(
                    f"graphs/tu/{name}.zip",
                    f"https://www.chrsmrrs.com/graphkerneldatasets/{name}.zip",
                ),
            ),
        )
        for name, credit in _CREDITS.items()
    ]
