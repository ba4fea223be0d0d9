"""Encoding molecules as fingerprints or as graphs, with the table's other columns beside them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import scipy.sparse

from tabtree._utils.limits import require_fits
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.encoding.layout import Arrays, Encoder, Inputs, Json, Scaling
from tabtree.data.encoding.molecules import N_BITS, bit_matrix
from tabtree.data.encoding.sparse_rows import SparseEncoder, as_sparse_matrix
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.graphs.edge_values import EdgeInput
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.smiles import Molecules, molecules_in
from tabtree.errors import InputError, listing

_BIT_NAMES = tuple(f"bit_{bit}" for bit in range(N_BITS))


@dataclass(frozen=True, kw_only=True)
class FingerprintEncoder(SparseEncoder):
    """Encodes a molecule as a sparse row: its bits, then the other columns, scaled and one-hot.

    Attributes:
        column: The name of the column of SMILES.
        table: The encoder of the other columns, or None if none of them varied in training.
    """

    kind: ClassVar[str] = "fingerprints"

    column: str
    table: TableEncoder | None

    @classmethod
    def fit(cls, inputs: Molecules, scaling: Scaling) -> Self:
        """Fits the encoder to training rows. `scaling` is that of the other columns."""
        table = _fit_table(inputs, scaling)
        unscaled = SparseEncoder.fit(_bits_and_table(inputs, table), "raw")
        return cls(**vars(unscaled), column=inputs.column, table=table)

    @cached_property
    def feature_names(self) -> list[str]:
        """The name of each encoded column."""
        return [*_BIT_NAMES, *(self.table.one_hot_names if self.table else ())]

    @property
    def source_names(self) -> list[str]:
        """For each of `feature_names`, the bit or the user's column that it comes from."""
        if self.table is None:
            return self.feature_names
        names = self.table.source_names
        return [*_BIT_NAMES, *(names[source] for source in self.table.layout.one_hot_sources)]

    @property
    def input_names(self) -> list[str]:
        """The bits, then the other columns in the user's order."""
        return [*_BIT_NAMES, *(self.table.input_names if self.table else ())]

    def encode(self, inputs: Inputs) -> Arrays:
        """Encodes molecules, or a matrix that has the encoded columns already."""
        molecules = molecules_in(inputs, self.column)
        if molecules is not None:
            inputs = _bits_and_table(molecules, self.table)
        return super().encode(inputs)

    def state(self) -> tuple[Json, Arrays]:
        """Returns what the model file keeps."""
        return _with_table_state(*super().state(), self.column, self.table)

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        """Rebuilds the encoder from what `state` returned."""
        fields = vars(SparseEncoder.from_state(description, arrays))
        return cls(**fields, column=description["column"], table=_table_from(description, arrays))


@dataclass(frozen=True, kw_only=True)
class MoleculeGraphEncoder(GraphEncoder):
    """Encodes a molecule as a graph of atoms, each of which also has the row's other columns.

    Attributes:
        column: The name of the column of SMILES.
        table: The encoder of the other columns, or None if none of them varied in training.
    """

    kind: ClassVar[str] = "molecule_graphs"

    column: str
    table: TableEncoder | None

    @classmethod
    def fit(cls, inputs: Molecules, edge_inputs: Collection[EdgeInput] = ()) -> Self:
        """Fits the encoder to training rows. With "labels" in `edge_inputs`, bonds have types."""
        table = _fit_table(inputs, "raw")
        of_graphs = GraphEncoder.fit(_graphs_with_table(inputs, table), edge_inputs)
        return cls(**vars(of_graphs), column=inputs.column, table=table)

    def rows(self, inputs: Inputs) -> GraphSet | Vertices:
        """Returns `Molecules`, or any list of graphs, as a set of graphs."""
        if isinstance(inputs, Molecules):
            return _graphs_with_table(inputs, self.table)
        return super().rows(inputs)

    def state(self) -> tuple[Json, Arrays]:
        """Returns what the model file keeps."""
        return _with_table_state(*super().state(), self.column, self.table)

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        """Rebuilds the encoder from what `state` returned."""
        fields = vars(GraphEncoder.from_state(description, arrays))
        return cls(**fields, column=description["column"], table=_table_from(description, arrays))


def table_encoder_of(encoder: Encoder) -> TableEncoder | None:
    """Returns the encoder of a model's named columns: a table's, or those beside its molecules."""
    if isinstance(encoder, FingerprintEncoder | MoleculeGraphEncoder):
        return encoder.table
    return encoder if isinstance(encoder, TableEncoder) else None


def smiles_column_of(encoder: Encoder, notes: Json) -> str | None:
    """Returns the name of a model's column of SMILES, or None if it was not fitted on any.

    Files before format 3 have it only in the model's `notes`.
    """
    return getattr(encoder, "column", None) or notes.get("source", {}).get("smiles")


def molecules_for(encoder: Encoder, inputs: Inputs, notes: Json) -> Molecules | None:
    """Reads the inputs as molecules, if they are SMILES and the model with these takes SMILES."""
    if isinstance(inputs, Molecules):
        return inputs
    column = smiles_column_of(encoder, notes)
    return molecules_in(inputs, column) if column else None


def rows_for(encoder: Encoder, inputs: Inputs, notes: Json) -> tuple[Inputs, np.ndarray | None]:
    """Puts inputs in a form that can be counted, indexed and given to `encoder.encode`.

    Args:
        encoder: The model's encoder.
        inputs: Whatever the model is asked to predict.
        notes: The model's notes.

    Returns:
        The rows; and for molecules, which of them could be read: bool [rows]. A blank molecule
        stands in for each of the others.
    """
    molecules = molecules_for(encoder, inputs, notes)
    if molecules is None:
        return encoder.rows(inputs) if isinstance(encoder, GraphEncoder) else inputs, None
    rows: Inputs
    if isinstance(encoder, FingerprintEncoder):
        rows = molecules
    elif isinstance(encoder, MoleculeGraphEncoder):
        rows = encoder.rows(molecules)
    elif isinstance(encoder, GraphEncoder):
        rows = encoder.rows(molecules.graphs())
    else:  # fitted on the papers' fingerprints: a catalogue set, or a file before format 3
        rows, _ = bit_matrix(molecules.smiles.tolist(), stereo=False)
    return rows, molecules.readable


def _fit_table(rows: Molecules, scaling: Scaling) -> TableEncoder | None:
    if not TableEncoder.has_varying_column(rows.table):
        return None
    return TableEncoder.fit(rows.table, scaling)


def _table_matrix(rows: Molecules, table: TableEncoder) -> scipy.sparse.csr_array:
    if not rows.table.shape[1]:
        names = listing(repr(column.name) for column in table.numeric + table.categorical)
        raise InputError(
            f"The model was fitted on molecules and other columns, so it needs a frame with "
            f"{rows.column!r} and {names}."
        )
    return as_sparse_matrix(table.encode(rows.table), table.layout)


def _bits_and_table(rows: Molecules, table: TableEncoder | None) -> scipy.sparse.csr_array:
    if table is None:
        return rows.bits
    return scipy.sparse.hstack([rows.bits, _table_matrix(rows, table)], format="csr")


def _graphs_with_table(rows: Molecules, table: TableEncoder | None) -> GraphSet:
    graphs = rows.graphs()
    if table is None:
        return graphs
    require_fits(
        len(graphs.features) * table.layout.n_dense,
        "The other columns, one-hot at every atom,",
        "Use a model of fingerprints, or leave out the column with most categories.",
    )
    by_atom = _table_matrix(rows, table).toarray().repeat(graphs.sizes, axis=0)
    # The prefix keeps a column such as "charge" apart from the atoms' feature of that name.
    names = *graphs.feature_names, *(f"molecule.{name}" for name in table.one_hot_names)
    return replace(graphs, features=np.hstack([graphs.features, by_atom]), feature_names=names)


def _with_table_state(
    description: Json, arrays: Arrays, column: str, table: TableEncoder | None
) -> tuple[Json, Arrays]:
    table_description, table_arrays = table.state() if table else (None, {})
    return (
        description | {"column": column, "table": table_description},
        arrays | {f"table.{name}": array for name, array in table_arrays.items()},
    )


def _table_from(description: Json, arrays: Arrays) -> TableEncoder | None:
    if description["table"] is None:
        return None
    prefixed = (name for name in arrays if name.startswith("table."))
    table_arrays = {name.removeprefix("table."): arrays[name] for name in prefixed}
    return TableEncoder.from_state(description["table"], table_arrays)
