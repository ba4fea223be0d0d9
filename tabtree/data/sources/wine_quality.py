"""Tasters' grades of red and of white wines (Cortez et al., 2009)."""

from functools import partial
from pathlib import Path

import pandas as pd

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.splits import random_split
from tabtree.data.storage import Download

_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/wine-quality/"


def _parse(path: Path) -> Dataset:
    table = pd.read_csv(path, sep=";")
    protocols = {"random": partial(random_split, len(table))}
    return Dataset(
        table.drop(columns="quality"), table["quality"].to_numpy(), "regression", protocols
    )


def entries() -> list[Entry]:
    """Returns the catalogue's entries for the red and the white wines."""
    files = {colour: f"winequality-{colour}.csv" for colour in ("red", "white")}
    return [
        Entry(
            f"wine_quality/{colour}",
            "regression",
            "P. Cortez et al. (UCI)",
            _parse,
            (Download(f"raw/{file}", _URL + file),),
        )
        for colour, file in files.items()
    ]
