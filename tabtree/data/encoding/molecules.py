"""Molecules through RDKit: Morgan fingerprints, and the split by scaffold."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.columns import frames
from tabtree.data.dataset import Split
from tabtree.errors import import_optional, listing

N_BITS = 2048
RADIUS = 2
_BITS = re.compile(f"[01]{{{N_BITS}}}")  # a fingerprint in place of SMILES, as released with LCN


def _rdkit(module: str) -> ModuleType:
    return import_optional(f"rdkit.{module}", "chem", "Reading SMILES")


def _parsed(smiles: Sequence[Any]) -> Iterator[Any]:
    """One molecule at a time, since a list of them is large. None where RDKit cannot read one."""
    chem, base = _rdkit("Chem"), _rdkit("rdBase")
    for text in smiles:
        with base.BlockLogs():
            molecule = chem.MolFromSmiles(text.strip()) if isinstance(text, str) else None
        yield molecule if molecule is not None and molecule.GetNumAtoms() else None


def fingerprints(
    smiles: Sequence[Any], first_row: int = 0
) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """The bits of the molecules that can be read, and their row numbers. It warns of the rest."""
    if len(smiles) and all(isinstance(text, str) and _BITS.fullmatch(text) for text in smiles):
        ones = np.frombuffer("".join(smiles).encode(), np.uint8).reshape(-1, N_BITS) == ord("1")
        return scipy.sparse.csr_array(ones, dtype=np.float32), np.arange(len(smiles))
    generator = _rdkit("Chem.rdFingerprintGenerator").GetMorganGenerator(RADIUS, fpSize=N_BITS)
    with _rdkit("rdBase").BlockLogs():
        bits = [m and np.array(generator.GetFingerprint(m).GetOnBits()) for m in _parsed(smiles)]
    failed = [
        f"row {first_row + row} ({smiles[row]!r:.40})" for row, on in enumerate(bits) if on is None
    ]
    if failed:
        warnings.warn(
            f"RDKit cannot read {len(failed)} of {len(bits)} molecules, which are left out: "
            f"{listing(failed, limit=20)}.",
            stacklevel=2,
        )
    kept = np.flatnonzero([on is not None for on in bits])
    starts = np.cumsum([0, *(len(bits[row]) for row in kept)])
    columns = np.concatenate([np.zeros(0, int), *(bits[row] for row in kept)])
    matrix = (np.ones(len(columns), np.float32), columns, starts)
    return scipy.sparse.csr_array(matrix, shape=(len(kept), N_BITS)), kept


def fingerprints_in(inputs: Any, column: str) -> Any:
    """Of a frame with that column, or of SMILES alone. Other inputs are returned as they are.

    The row of a molecule that cannot be read holds one NaN.
    """
    if isinstance(inputs, pd.DataFrame) and inputs.shape[1] != N_BITS:
        smiles = frames.by_name(frames.as_frame(inputs)[0], [column])[column].tolist()
    elif not scipy.sparse.issparse(inputs) and np.shape(inputs)[1:] in ((), (1,)):
        smiles = np.ravel(np.array(inputs, object)).tolist()
    else:
        return inputs
    matrix, kept = fingerprints(smiles)
    unread = scipy.sparse.csr_array(([np.nan], ([0], [0])), shape=(1, N_BITS))
    places = np.full(len(smiles), len(kept))
    places[kept] = np.arange(len(kept))
    return scipy.sparse.vstack([matrix, unread], format="csr")[places]


def scaffold_split(smiles: Sequence[str]) -> Split:
    """MoleculeNet's 80/10/10: molecules with one Bemis–Murcko scaffold stay together.

    Groups are placed from the largest to the smallest, so the test set holds the rarest scaffolds.
    """
    scaffolds = _rdkit("Chem.Scaffolds.MurckoScaffold")
    groups = defaultdict(list)
    with _rdkit("rdBase").BlockLogs():
        for row, molecule in enumerate(_parsed(smiles)):
            groups[scaffolds.MurckoScaffoldSmiles(mol=molecule)].append(row)
    train: list[int] = []
    validation: list[int] = []
    test: list[int] = []
    for group in sorted(groups.values(), key=lambda rows: (len(rows), rows[0]), reverse=True):
        if len(train) + len(group) <= 0.8 * len(smiles):
            train += group
        elif len(train) + len(validation) + len(group) <= 0.9 * len(smiles):
            validation += group
        else:
            test += group
    return Split(*(np.array(part, int) for part in (train, validation, test)))
