"""Chemistry through RDKit: reading SMILES, Morgan fingerprints, substructures and scaffolds."""

import contextlib
import functools
import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from tabtree.data.dataset import Split
from tabtree.errors import import_optional, listing

Molecule = Any  # an `rdkit.Chem.Mol`; RDKit is optional

N_BITS = 2048
RADIUS = 2
BIT_STRING = re.compile(f"[01]{{{N_BITS}}}")  # a fingerprint in place of SMILES, as in LCN's files
# RDKit stops at a space or a foreign character, and would return the part before it. Only the
# extension of CXSMILES may follow a space.
_ONE_SMILES = re.compile(r"[!-~]+( \|[^|]*\|)?")
_ATOM_MAP = re.compile(r":\d+(?=\])")
_STEREO_MARK = re.compile(r"[@/\\]")
_MAX_CIP_COMPARISONS = 1_250_000  # about a second


class Substructure(NamedTuple):
    """A part of a molecule that sets a bit of its fingerprint.

    Attributes:
        name: Its SMILES, written from the central atom, after that atom's stereo label if the bit
            depends on it.
        atoms: The numbers of its atoms in the molecule.
    """

    name: str
    atoms: list[int]


def rdkit(module: str) -> ModuleType:
    """Imports one of RDKit's modules, or says which extra installs it."""
    return import_optional(f"rdkit.{module}", "chem", "Reading SMILES")


def parse(smiles: object) -> Molecule | None:
    """Returns the molecule without its atom-map numbers, or None unless all the text is read."""
    if not (isinstance(smiles, str) and _ONE_SMILES.fullmatch(smiles.strip())):
        return None
    with rdkit("rdBase").BlockLogs():
        molecule = rdkit("Chem").MolFromSmiles(_ATOM_MAP.sub("", smiles.strip()))
    return molecule if molecule is not None and molecule.GetNumAtoms() else None


def stereo_labels(smiles: str) -> dict[int, str]:
    """Returns the Cahn–Ingold–Prelog label, such as "R" or "E", of each atom that has one.

    Both ends of a double bond get its label. The r and s of a ring's cis and trans forms are given
    in capitals too.
    """
    if not _STEREO_MARK.search(smiles) or (molecule := parse(smiles)) is None:
        return {}
    # In a large symmetric cage the search is cut off, and the labels found by then serve.
    with contextlib.suppress(RuntimeError):
        rdkit("Chem.rdCIPLabeler").AssignCIPLabels(
            molecule, maxRecursiveIterations=_MAX_CIP_COMPARISONS
        )
    labels: dict[int, str] = {}
    for bond in molecule.GetBonds():
        if bond.HasProp("_CIPCode"):
            ends = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
            labels |= dict.fromkeys(ends, bond.GetProp("_CIPCode").upper())
    for atom in molecule.GetAtoms():
        if atom.HasProp("_CIPCode"):
            labels[atom.GetIdx()] = atom.GetProp("_CIPCode").upper()
    return labels


def bit_matrix(smiles: Sequence[object], stereo: bool) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Computes Morgan fingerprints of radius 2 and 2,048 bits.

    Args:
        smiles: One SMILES for each row, or for all rows a string of 2,048 bits.
        stereo: Whether each substructure around an atom with a stereo label sets a second bit,
            which depends on that label. Stereoisomers then differ, and still share all the plain
            bits. Without it, these are the fingerprints of the papers.

    Returns:
        The bits, float32 [rows, 2048]; and which rows could be read, bool [rows]. The others have
        no bits.
    """
    if len(smiles) and all(isinstance(text, str) and BIT_STRING.fullmatch(text) for text in smiles):
        digits = np.frombuffer("".join(map(str, smiles)).encode(), np.uint8).reshape(-1, N_BITS)
        matrix = scipy.sparse.csr_array(digits == ord("1"), dtype=np.float32)
        return matrix, np.ones(len(smiles), bool)
    rows = [np.array(sorted(_bit_sources(text, stereo)), int) for text in smiles]
    counts = np.array([len(row) for row in rows], int)
    columns = np.concatenate([np.zeros(0, int), *rows])
    cells = np.ones(len(columns), np.float32), columns, np.r_[0, np.cumsum(counts)]
    return scipy.sparse.csr_array(cells, shape=(len(rows), N_BITS)), counts > 0


def fingerprints(smiles: Sequence[object]) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Returns the papers' fingerprints of the readable molecules, and their row numbers.

    The other molecules are named in a warning.
    """
    bits, readable = bit_matrix(smiles, stereo=False)
    warn_of_unreadable(smiles, readable)
    return bits[readable], np.flatnonzero(readable)


def warn_of_unreadable(smiles: Sequence[object], readable: np.ndarray, first_row: int = 0) -> None:
    """Names the SMILES that are not `readable` in a warning, counting rows from `first_row`."""
    rows = np.flatnonzero(~readable).tolist()
    failed = [f"row {first_row + row} ({smiles[row]!r:.40})" for row in rows]
    if failed:
        warnings.warn(
            f"RDKit cannot read {len(failed)} of {len(smiles)} molecules, which are left out: "
            f"{listing(failed, limit=20)}.",
            stacklevel=2,
        )


def substructures(smiles: str, stereo: bool) -> dict[int, list[Substructure]]:
    """Returns, for each bit that `bit_matrix` sets, the parts of the molecule that set it."""
    chem, molecule = rdkit("Chem"), parse(smiles)
    if molecule is None:
        return {}

    def around(centre: int, radius: int, label: str) -> Substructure:
        bonds = list(chem.FindAtomEnvironmentOfRadiusN(molecule, radius, centre))
        atoms = {centre}
        for bond in map(molecule.GetBondWithIdx, bonds):
            atoms |= {bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()}
        name = chem.MolFragmentToSmiles(
            molecule,
            sorted(atoms),
            bonds or None,
            rootedAtAtom=centre,
            allHsExplicit=not radius,
            isomericSmiles=False,
        )
        return Substructure(f"({label})-{name}" if label else name, sorted(atoms))

    sources = _bit_sources(smiles, stereo)
    return {bit: [around(*source) for source in sources[bit]] for bit in sources}


def _bit_sources(smiles: object, stereo: bool) -> dict[int, list[tuple[int, int, str]]]:
    """Returns the central atom, radius and stereo label of whatever sets each bit."""
    molecule = parse(smiles)
    if molecule is None:
        return {}
    output = rdkit("Chem.rdFingerprintGenerator").AdditionalOutput()
    output.AllocateBitInfoMap()
    _generator().GetFingerprint(molecule, additionalOutput=output)
    # RDKit's own `includeChirality` misses a centre whose branches differ only beyond the radius.
    labels = stereo_labels(str(smiles)) if stereo else {}
    sources = defaultdict(list)
    for bit, environments in output.GetBitInfoMap().items():
        for centre, radius in environments:
            sources[bit].append((centre, radius, ""))
            if centre in labels:
                stereo_bit = zlib.crc32(f"{labels[centre]}{bit}".encode()) % N_BITS
                sources[stereo_bit].append((centre, radius, labels[centre]))
    return sources


@functools.cache
def _generator() -> Any:
    return rdkit("Chem.rdFingerprintGenerator").GetMorganGenerator(RADIUS, fpSize=N_BITS)


def scaffolds(smiles: Sequence[str]) -> list[str]:
    """Returns each molecule's Bemis–Murcko scaffold: its rings and the chains between them.

    The scaffold of a molecule with no ring is "".
    """
    murcko = rdkit("Chem.Scaffolds.MurckoScaffold")
    with rdkit("rdBase").BlockLogs():
        return [murcko.MurckoScaffoldSmiles(mol=parse(text)) for text in smiles]


def scaffold_split(smiles: Sequence[str]) -> Split:
    """Returns MoleculeNet's 80/10/10 split, in which molecules of one scaffold stay together.

    Groups are placed from the largest to the smallest, so the test set holds the rarest scaffolds.
    """
    groups = defaultdict(list)
    for row, scaffold in enumerate(scaffolds(smiles)):
        groups[scaffold].append(row)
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
