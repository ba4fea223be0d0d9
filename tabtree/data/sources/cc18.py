"""The multiclass sets of OpenML-CC18 that the SBN paper uses. MNIST is in `ndf.py`."""

import dataclasses
from functools import partial
from pathlib import Path

import pandas as pd

from tabtree.data.dataset import Dataset, Entry
from tabtree.data.files.arff import read_arff
from tabtree.data.splits import random_split
from tabtree.data.storage import openml

_SETS = {
    "analcatdata_authorship": (458, "J. Simonoff (StatLib)"),
    "balance-scale": (11, "R. Siegler (UCI)"),
    "car": (40975, "M. Bohanec (UCI)"),
    "cmc": (23, "T.-S. Lim (UCI)"),
    "cnae-9": (1468, "P. Ciarelli, E. Oliveira (UCI)"),
    "connect-4": (40668, "J. Tromp (UCI)"),
    "dna": (40670, "Statlog (UCI)"),
    "eucalyptus": (188, "B. Bulloch (Waikato)"),
    "first-order-theorem-proving": (1475, "J. Bridge et al. (UCI)"),
    "GesturePhaseSegmentationProcessed": (4538, "R. Madeo et al. (UCI)"),
    "jungle_chess_2pcs_raw_endgame_complete": (41027, "J. van Rijn, J. Vis"),
    "letter": (6, "D. Slate (UCI)"),
    "mfeat-factors": (12, "R. Duin (UCI)"),
    "mfeat-karhunen": (16, "R. Duin (UCI)"),
    "mfeat-morphological": (18, "R. Duin (UCI)"),
    "mfeat-pixel": (40979, "R. Duin (UCI)"),
    "mfeat-zernike": (22, "R. Duin (UCI)"),
    "MiceProtein": (40966, "C. Higuera et al. (UCI)"),
    "optdigits": (28, "E. Alpaydin, C. Kaynak (UCI)"),
    "pendigits": (32, "E. Alpaydin, F. Alimoglu (UCI)"),
    "segment": (40984, "UMass Vision Group (UCI)"),
    "semeion": (1501, "Semeion (UCI)"),
    "splice": (46, "G. Towell, M. Noordewier, J. Shavlik (UCI)"),
    "steel-plates-fault": (40982, "Semeion (UCI)"),
    "texture": (40499, "ELENA project"),
    "vehicle": (54, "Turing Institute (UCI)"),
    "vowel": (307, "D. Deterding (UCI)"),
    "wall-robot-navigation": (1497, "A. Freire et al. (UCI)"),
}
# A download follows OpenML's own flags and types. A local copy needs these to match it.
_UNUSED_COLUMNS = {
    "MiceProtein": ["MouseID", "Genotype", "Treatment", "Behavior"],  # they give the class away
    "segment": ["region.centroid.col", "region.centroid.row", "region.pixel.count"],
    "splice": ["Instance_name"],
}
_FEATURE_TYPES = {"dna": "category", "mfeat-pixel": "float"}


def _parse(name: str, path: Path) -> Dataset:
    if path.suffix == ".parquet":
        table = pd.read_parquet(path)
    elif path.name.endswith(".arff.gz"):
        table = read_arff(path)
    else:
        table = pd.read_csv(path, na_values="?").replace(r"^'(.*)'$", r"\1", regex=True)
    features = table.iloc[:, :-1].drop(columns=_UNUSED_COLUMNS.get(name, []), errors="ignore")
    if name in _FEATURE_TYPES:
        features = features.astype(_FEATURE_TYPES[name])
    protocols = {"random": partial(random_split, len(table))}
    return Dataset(features, table.iloc[:, -1].to_numpy(), "classification", protocols)


def entries() -> list[Entry]:
    """Returns the catalogue's entries for the sets of CC18."""
    listed = []
    for name, (data_id, credit) in _SETS.items():
        copies = (f"cc18/{name}.arff.gz", f"cc18/{name}.csv.gz")
        file = dataclasses.replace(openml(f"cc18/{name}.parquet", data_id), other_paths=copies)
        listed.append(
            Entry(f"cc18/{name}", "classification", credit, partial(_parse, name), (file,))
        )
    return listed
