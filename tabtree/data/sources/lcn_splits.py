"""The features and splits that Lee and Jaakkola released with LCN."""

import gzip
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.encoding import TaskKind
from tabtree.data.pickles import read_array_pickle
from tabtree.data.splits import consecutive_split
from tabtree.data.storage import Download

_URL = (
    "https://raw.githubusercontent.com/guanghelee/iclr20-lcn/"
    "78d2262207efb8f93c82dfe7d6e0a37754090f9e/data/"
)
_SHA256 = {
    "bace": {
        "train": "b7427ee89d7d6bbe1cace9a4a13f0dffc1bb69a7df1caa19e22c99f305f41c74",
        "valid": "cff541803acb6cb0986f5929f178193c89253aadfb160343f28faf729ce83325",
        "test": "ed5aae76ae497a891c8511399a526ebd663585dac4d1b6e95166b741f4e6c5ef",
    },
    "sider": {
        "train": "818c02ca29556f4de486f5b118e7bf62889c0ca2aa390b2169180b06d9de5656",
        "valid": "551d50d9190107ed44d643dc0afbe8a4391888639a7ddbc4bb0f4e2b7bc8ec9d",
        "test": "e4814a10f571b569386ca2f5cbf48eda62d177d0b462e5471281a7a74ef234ef",
    },
}
_SETS: dict[str, tuple[TaskKind, str]] = {
    "bace": ("classification", "Subramanian et al."),
    "sider": ("multilabel", "Kuhn et al."),
}


def _parse_fingerprints(task: TaskKind, *paths: Path) -> Dataset:
    # Whatever its header says, the first column is a string of bits.
    parts = [pd.read_csv(path, converters={0: str}) for path in paths]
    table = pd.concat(parts, ignore_index=True)
    bits = np.stack([np.frombuffer(text.encode(), np.uint8) for text in table.iloc[:, 0]]) - ord(
        "0"
    )
    if bits.max() > 1:
        raise ValueError("the first column is not a string of bits")
    targets = table.iloc[:, 1:] if task == "multilabel" else table.iloc[:, 1].to_numpy()
    protocols = {"authors": consecutive_split(*map(len, parts))}
    return Dataset(scipy.sparse.csr_array(bits), targets, task, protocols)


def _parse_pdbbind(path: Path) -> Dataset:
    """Six arrays: the features, then the targets, of each of the three parts."""
    with gzip.open(path) as file:
        arrays = read_array_pickle(file)
    features, targets = arrays[0::2], [np.ravel(part) for part in arrays[1::2]]
    protocols = {"authors": consecutive_split(*map(len, targets))}
    return Dataset(np.concatenate(features), np.concatenate(targets), "regression", protocols)


def entries() -> list[Entry]:
    suffix = "; prepared by Wu et al., and by Lee and Jaakkola"
    pdbbind = Download("lcn_splits/PDBbind.pkl.gz", _URL + "PDBbind.pkl.gz")
    found = [
        Entry(
            "lcn_splits/pdbbind", "regression", "Wang et al." + suffix, _parse_pdbbind, (pdbbind,)
        )
    ]
    for name, (task, credit) in _SETS.items():
        files = tuple(
            Download(
                f"lcn_splits/{name}/{part}.fgp2048.csv.gz",
                f"{_URL}{name}_split/{part}.fgp2048.csv",
                f"sha256:{checksum}",
            )
            for part, checksum in _SHA256[name].items()
        )
        parse = partial(_parse_fingerprints, task)
        found.append(Entry(f"lcn_splits/{name}", task, credit + suffix, parse, files))
    return found
