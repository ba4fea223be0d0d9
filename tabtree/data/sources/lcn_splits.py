"""The features and splits that Lee and Jaakkola released with LCN."""

import gzip
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.pickles import read_array_pickle
from tabtree.data.splits import consecutive_split
from tabtree.data.storage import Download, verified

_URL = (
    "https://raw.githubusercontent.com/guanghelee/iclr20-lcn/"
    "78d2262207efb8f93c82dfe7d6e0a37754090f9e/data/"
)
# The task, the folder there, and who made the data.
_SETS: dict[str, tuple[TaskKind, str, str]] = {
    "bace": ("classification", "bace_split", "Subramanian et al."),
    "hiv": ("classification", "HIV_split", "NCI DTP"),
    "sider": ("multilabel", "sider_split", "Kuhn et al."),
    "tox21": ("multilabel", "tox21_split", "NIH NCATS"),
}
_WITH_CHECKSUMS = ("bace", "sider")


def _parse_fingerprints(task: TaskKind, *paths: Path) -> Dataset:
    # Whatever its header says, the first column is a string of bits.
    parts = [pd.read_csv(path, converters={0: str}) for path in paths]
    table = pd.concat(parts, ignore_index=True)
    digits = np.stack([np.frombuffer(text.encode(), np.uint8) for text in table.iloc[:, 0]])
    bits = digits - ord("0")
    if bits.max() > 1:
        raise ValueError("the first column is not a string of bits")
    targets = table.iloc[:, 1:] if task == "multilabel" else table.iloc[:, 1].to_numpy()
    protocols = {"authors": consecutive_split(*map(len, parts))}
    return Dataset(scipy.sparse.csr_array(bits), targets, task, protocols)


def _parse_pdbbind(path: Path) -> Dataset:
    """Reads six arrays: the features, then the targets, of each of the three parts."""
    with gzip.open(path) as file:
        arrays = read_array_pickle(file)
    features, targets = arrays[0::2], [np.ravel(part) for part in arrays[1::2]]
    protocols = {"authors": consecutive_split(*map(len, targets))}
    return Dataset(np.concatenate(features), np.concatenate(targets), "regression", protocols)


def entries() -> list[Entry]:
    """Returns the catalogue's entries for the sets released with LCN."""
    suffix = "; prepared by Wu et al., and by Lee and Jaakkola"
    pdbbind = Download("lcn_splits/PDBbind.pkl.gz", _URL + "PDBbind.pkl.gz")
    listed = [
        Entry(
            "lcn_splits/pdbbind", "regression", "Wang et al." + suffix, _parse_pdbbind, (pdbbind,)
        )
    ]
    for name, (task, folder, credit) in _SETS.items():
        download = verified if name in _WITH_CHECKSUMS else Download
        files = tuple(
            download(f"lcn_splits/{name}/{part}.csv.gz", f"{_URL}{folder}/{part}.csv")
            for part in ("train.fgp2048", "valid.fgp2048", "test.fgp2048")
        )
        parse = partial(_parse_fingerprints, task)
        listed.append(Entry(f"lcn_splits/{name}", task, credit + suffix, parse, files))
    return listed
