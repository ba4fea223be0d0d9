"""Molecules among a user's inputs: finding their SMILES, and keeping the other columns too."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.columns import frames
from tabtree.data.columns.names import find_any, find_column
from tabtree.data.columns.type_inference import with_inferred_types
from tabtree.data.encoding import molecules
from tabtree.data.encoding.layout import Inputs
from tabtree.data.graphs.graph import Graph
from tabtree.data.graphs.sets import GraphSet
from tabtree.errors import InputError

SMILES_NAMES = ("smiles", "mol")
MIN_DISTINCT_MOLECULES = 10  # an unnamed column with fewer, such as a solvent, is a category
_MIN_READABLE_SHARE = 0.8
_MIN_ATOMS = 4  # of a typical molecule. Ratings and states, such as "BBB" and "CO", are SMILES too.
_MAX_SAMPLED = 100
_ATOM = re.compile(r"\[[^\]]+\]|Br|Cl|[BCNOPSFIbcnops*]")
_BETWEEN_ATOMS = re.compile(r"[-=#$:/\\().%\d]*")


@dataclass(frozen=True, eq=False)
class Molecules:
    """Rows that each hold a molecule, and the values of a table's other columns.

    They are counted with `len` and indexed like an array, by a slice or an array of rows.

    Attributes:
        column: The name of the column that held the SMILES.
        smiles: Each row's SMILES, as objects [rows].
        table: The other columns, of which there may be none.
        bits: The fingerprints, with their bits for stereochemistry: [rows, 2048].
        readable: Whether each row's SMILES could be read: bool [rows].
    """

    column: str
    smiles: np.ndarray
    table: pd.DataFrame
    bits: scipy.sparse.csr_array
    readable: np.ndarray
    # By SMILES. All selections of these rows share it, so that each graph is built once.
    _graphs: dict[str, Graph] = field(default_factory=dict, repr=False)

    @classmethod
    def read(
        cls,
        smiles: Sequence[object],
        table: pd.DataFrame | None = None,
        column: str = SMILES_NAMES[0],
        first_row: int = 0,
    ) -> Self:
        """Reads SMILES, and names those that cannot be read in a warning. Every row is kept.

        Args:
            smiles: One SMILES for each row.
            table: The rows' other columns.
            column: The name of the column of SMILES.
            first_row: The number by which the warning calls the first row.
        """
        texts = np.fromiter(smiles, object, len(smiles))
        bits, readable = molecules.bit_matrix(texts.tolist(), stereo=True)
        molecules.warn_of_unreadable(texts.tolist(), readable, first_row)
        table = pd.DataFrame(index=range(len(texts))) if table is None else table
        return cls(column, texts, table, bits, readable)

    def __len__(self) -> int:
        return len(self.smiles)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(
            self,
            smiles=self.smiles[rows],
            table=self.table.iloc[rows],
            bits=self.bits[rows],
            readable=self.readable[rows],
        )

    def readable_rows(self) -> np.ndarray:
        """Returns the numbers of the rows that can be trained on, and refuses if there are none."""
        if not self.readable.any():
            raise InputError(
                f"{self.column!r} is read as SMILES, as a list of texts is too, and RDKit can read "
                "none of these."
            )
        return np.flatnonzero(self.readable)

    def graphs(self) -> GraphSet:
        """Returns a graph for each row. Methane stands in for a molecule that cannot be read."""
        texts = np.where(self.readable, self.smiles, "C")
        for text in set(texts) - self._graphs.keys():
            self._graphs[text] = Graph.from_smiles(text)
        return GraphSet.of([self._graphs[text] for text in texts])


def smiles_column(inputs: Inputs) -> str | None:
    """Returns the name of the SMILES among inputs from Python, or None if there are none.

    A list of texts is SMILES. In a frame, a column of the `category` dtype is not.
    """
    if isinstance(inputs, Molecules):
        return inputs.column
    if isinstance(inputs, pd.DataFrame):
        if inputs.shape[1] == 1 and (name := find_any(SMILES_NAMES, list(map(str, inputs)))):
            return name
        is_text = [dtype.kind in "OU" and dtype != "category" for dtype in inputs.dtypes]
        texts = frames.as_frame(inputs)[0].loc[:, is_text]
        return find_smiles_column(dict(texts.items()))
    if not _is_list_of_texts(inputs):
        return None
    name = getattr(inputs, "name", None)
    return name if isinstance(name, str) else SMILES_NAMES[0]


def find_smiles_column(columns: Mapping[str, pd.Series]) -> str | None:
    """Returns the name of a table's column of molecules, or None if it has none.

    That is the column named "smiles" if it holds any. Otherwise it is known by its content: of the
    columns with ten or more molecules and little else, the one with the most.

    Args:
        columns: The cells of each column that may be it.
    """
    named = find_column(SMILES_NAMES[0], columns)
    if named and any(
        _count_atoms(text) or molecules.BIT_STRING.fullmatch(text)
        for text in _sample_of_texts(columns[named])
    ):
        return named
    candidates = [name for name, cells in columns.items() if _holds_smiles(cells)]
    return max(candidates, key=lambda name: columns[name].nunique(), default=None)


def molecules_in(inputs: Inputs, column: str) -> Molecules | None:
    """Reads the molecules of a frame that has this column, or of SMILES alone.

    Returns:
        All the rows; or None if the inputs are fingerprints or graphs already.
    """
    if isinstance(inputs, Molecules):
        return inputs
    if isinstance(inputs, pd.DataFrame):
        frame, _ = frames.as_frame(inputs)
        name = find_column(column, frame.columns)
        if name is None and frame.shape[1] == molecules.N_BITS:
            return None
        smiles = frames.by_name(frame, [column])[column].tolist()
        return Molecules.read(smiles, frame.drop(columns=name or []), column)
    if isinstance(inputs, np.ndarray) and inputs.shape[1:] == (1,):
        inputs = inputs[:, 0]
    return Molecules.read(list(inputs), None, column) if _is_list_of_texts(inputs) else None


def molecules_to_fit(inputs: Inputs, column: str, is_validation: bool = False) -> Molecules:
    """Reads molecules for `fit`, and decides from all rows what the other columns are.

    Args:
        inputs: A frame that has the column, or SMILES alone.
        column: The name of the column of SMILES.
        is_validation: Whether these are validation rows, which are read as training's were.
    """
    rows = molecules_in(inputs, column)
    if rows is None:
        raise InputError(f"'smiles' is {column!r}, but the rows hold no SMILES.")
    if is_validation or not rows.table.shape[1]:
        return rows
    return replace(rows, table=with_inferred_types(rows.table))


def _is_list_of_texts(inputs: Inputs) -> bool:
    is_list = isinstance(inputs, list | tuple | pd.Series | pd.api.extensions.ExtensionArray)
    if not (is_list or (isinstance(inputs, np.ndarray) and inputs.ndim == 1)):
        return False
    return any(isinstance(value, str) for value in inputs)


def _sample_of_texts(cells: pd.Series) -> list[str]:
    """Returns distinct texts from all over a column."""
    spread_out = cells.dropna().iloc[:: 1 + cells.count() // (20 * _MAX_SAMPLED)]
    texts = sorted({cell.strip() for cell in spread_out if isinstance(cell, str)} - {"", "?"})
    return texts[:: 1 + len(texts) // _MAX_SAMPLED]


def _holds_smiles(cells: pd.Series) -> bool:
    texts = _sample_of_texts(cells)
    if len(texts) < MIN_DISTINCT_MOLECULES:
        return False
    # The grammar is checked first, so that an ordinary table needs no RDKit.
    sizes = np.array([_count_atoms(text) for text in texts])
    if np.mean(sizes > 0) < _MIN_READABLE_SHARE or np.median(sizes) < _MIN_ATOMS:
        return False
    if not any(re.search(r"[(=#\[\d]|Cl|Br|CCC", text) for text in texts):
        return False  # codes in capitals, such as "SNNS"
    n_readable = sum(molecules.parse(text) is not None for text in texts)
    return n_readable >= _MIN_READABLE_SHARE * len(texts)


def _count_atoms(text: str) -> int:
    """Returns the number of atoms, or 0 if the text is not written as a SMILES is."""
    rest, n_atoms = _ATOM.subn("", text.partition(" |")[0])
    are_rings_closed = not any(n % 2 for mark, n in Counter(rest).items() if mark.isdigit())
    return n_atoms if _BETWEEN_ATOMS.fullmatch(rest) and are_rings_closed else 0
