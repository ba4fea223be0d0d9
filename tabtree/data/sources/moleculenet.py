"""MoleculeNet (Wu et al., 2018), as Morgan fingerprints computed from its SMILES."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabtree.data.dataset import Dataset, Entry, Split, Splitter
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.splits import only_split
from tabtree.data.storage import Download

_URL = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets/"
_STRUCTURE_COLUMNS = ("smiles", "mol")


class _Set(NamedTuple):
    file: str
    upstream_file: str
    task: TaskKind
    target: str | None  # None: every column but the structure and the identifier
    protocol: str  # the one that MoleculeNet recommends
    credit: str


_SOLUBILITY = "measured log solubility in mols per litre"
_SETS = {
    "bace": _Set(
        "bace.csv.gz", "bace.csv", "classification", "Class", "scaffold", "Subramanian et al."
    ),
    "hiv": _Set("HIV.csv", "HIV.csv", "classification", "HIV_active", "scaffold", "NCI DTP"),
    "sider": _Set("sider.csv.gz", "sider.csv.gz", "multilabel", None, "random", "Kuhn et al."),
    "tox21": _Set("tox21.csv.gz", "tox21.csv.gz", "multilabel", None, "random", "NIH NCATS"),
    "esol": _Set(
        "delaney-processed.csv",
        "delaney-processed.csv",
        "regression",
        _SOLUBILITY,
        "random",
        "J. Delaney",
    ),
    "lipophilicity": _Set(
        "Lipophilicity.csv",
        "Lipophilicity.csv",
        "regression",
        "exp",
        "random",
        "AstraZeneca (ChEMBL)",
    ),
}


def _random_split(n_rows: int, number: int) -> Split:
    order = np.random.RandomState(number).permutation(n_rows)
    return Split(*np.split(order, [int(0.8 * n_rows), int(0.9 * n_rows)]))


def _parse(chosen: _Set, path: Path) -> Dataset:
    from tabtree.data.encoding.molecules import fingerprints, scaffold_split

    table = pd.read_csv(path)
    (structure,) = (column for column in _STRUCTURE_COLUMNS if column in table)
    bits, kept = fingerprints(table[structure].tolist())
    table = table.iloc[kept]
    if chosen.target is None:
        targets = table.drop(columns=[structure, "mol_id"], errors="ignore")
    else:
        targets = table[chosen.target].to_numpy()
    protocols: dict[str, Splitter] = {
        "scaffold": only_split(lambda: scaffold_split(table[structure].tolist())),
        "random": partial(_random_split, len(kept)),
    }
    return Dataset(
        bits, targets, chosen.task, {chosen.protocol: protocols[chosen.protocol]} | protocols
    )


def entries() -> list[Entry]:
    """Returns the catalogue's entries for MoleculeNet's sets."""
    return [
        Entry(
            f"moleculenet/{name}",
            chosen.task,
            f"{chosen.credit}; prepared by Wu et al.",
            partial(_parse, chosen),
            (Download(f"moleculenet/{chosen.file}", _URL + chosen.upstream_file),),
        )
        for name, chosen in _SETS.items()
    ]
