"""The one way in: choosing and fitting the encoder for a user's inputs."""

from collections.abc import Collection

import scipy.sparse

from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.encoding.images import ImageEncoder
from tabtree.data.encoding.layout import Encoder, Inputs, Scaling
from tabtree.data.encoding.molecule_rows import FingerprintEncoder, MoleculeGraphEncoder
from tabtree.data.encoding.sparse_rows import SparseEncoder
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.graphs.edge_values import EdgeInput
from tabtree.data.graphs.graph import Graph
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.smiles import Molecules
from tabtree.errors import InputError

ENCODERS: dict[str, type[Encoder]] = {
    TableEncoder.kind: TableEncoder,
    SparseEncoder.kind: SparseEncoder,
    ImageEncoder.kind: ImageEncoder,
    GraphEncoder.kind: GraphEncoder,
    FingerprintEncoder.kind: FingerprintEncoder,
    MoleculeGraphEncoder.kind: MoleculeGraphEncoder,
}


def fit_encoder(
    inputs: Inputs,
    scaling: Scaling,
    for_graphs: bool = False,
    edge_inputs: Collection[EdgeInput] = (),
    flag_missing: bool = False,
) -> Encoder:
    """Fits the encoder that suits these training rows.

    Args:
        inputs: The training rows.
        scaling: How numeric columns are scaled.
        for_graphs: Whether the model takes graphs.
        edge_inputs: Which of the edges' weights and labels the model uses.
        flag_missing: Whether the model wants a flag for each numeric column's missing values.
    """
    if isinstance(inputs, Molecules):
        if for_graphs:
            return MoleculeGraphEncoder.fit(inputs, edge_inputs)
        return FingerprintEncoder.fit(inputs, scaling)
    if for_graphs:
        return GraphEncoder.fit(inputs, edge_inputs)
    first = inputs[0] if isinstance(inputs, list) else inputs
    if isinstance(first, Graph | GraphSet | Vertices):
        raise InputError("This model takes tables, and these inputs are graphs.")
    if scipy.sparse.issparse(inputs):
        return SparseEncoder.fit(inputs, scaling)
    if getattr(inputs, "ndim", 2) in (3, 4):
        return ImageEncoder.fit(inputs)
    return TableEncoder.fit(inputs, scaling, flag_missing)


def gives_sparse_rows(inputs: Inputs) -> bool:
    """Returns whether a model of tables gets these inputs as sparse rows, as it does molecules."""
    return isinstance(inputs, Molecules) or scipy.sparse.issparse(inputs)
