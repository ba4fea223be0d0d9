"""Unemployment in 2016 on the graph of neighbouring US counties (Jia and Benson, 2020)."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.splits import random_split
from tabtree.data.storage import verified

_URL = "https://raw.githubusercontent.com/000Justin000/gnn-residual-correlation/master/datasets/election/"
_COLUMNS = {
    "election.csv": ["dem_2016", "gop_2016"],
    "income.csv": ["MedianIncome2016"],
    "population.csv": ["R_NET_MIG_2016", "R_birth_2016", "R_death_2016"],
    "education.csv": ["BachelorRate2016"],
    "unemployment.csv": ["Unemployment_rate_2016"],  # the target
}


def _parse(adjacency_path: Path, *table_paths: Path) -> Dataset:
    # A line with blank first fields belongs to the county above. Each county borders itself.
    borders = (
        pd.read_csv(adjacency_path, sep="\t", header=None, encoding="latin1")[[1, 3]]
        .ffill()
        .astype(int)
    )
    counties = np.unique(borders)
    tables = [
        pd.read_csv(path, index_col=0, thousands=",", encoding="latin1")[columns].reindex(counties)
        for path, columns in zip(table_paths, _COLUMNS.values(), strict=True)
    ]
    table = pd.concat(tables, axis=1).dropna(subset=_COLUMNS["unemployment.csv"])
    edges = table.index.get_indexer(borders.to_numpy().ravel()).reshape(-1, 2)
    features, targets = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    graph = GraphSet.from_edges(
        edges[(edges >= 0).all(axis=1)],
        features.to_numpy(float),
        [len(table)],
        feature_names=features.columns,
    )
    return Dataset(
        Vertices.of(graph), targets, "regression", {"random": partial(random_split, len(table))}
    )


def entries() -> list[Entry]:
    """Returns the catalogue's entries for the graph of counties."""
    files = tuple(
        verified(f"graphs/county/election/{name}", _URL + name)
        for name in ("adjacency.txt", *_COLUMNS)
    )
    credit = "US Census Bureau, USDA ERS and T. McGovern; prepared by Jia and Benson"
    return [Entry("county/unemployment", "regression", credit, _parse, files)]
