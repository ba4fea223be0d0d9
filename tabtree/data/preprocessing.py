"""The one way in: choosing and fitting the encoder for a user's inputs."""

from collections.abc import Collection
from typing import Any

import scipy.sparse

from tabtree.data.edge_values import EdgeInput
from tabtree.data.encoding import Encoder, Scaling
from tabtree.data.graph_encoding import GraphEncoder
from tabtree.data.graph_sets import GraphSet, Vertices
from tabtree.data.graphs import Graph
from tabtree.data.images import ImageEncoder
from tabtree.data.sparse_rows import SparseEncoder
from tabtree.data.tables import TableEncoder
from tabtree.errors import InputError

ENCODERS: dict[str, type[Encoder]] = {
    cls.kind: cls for cls in (TableEncoder, SparseEncoder, ImageEncoder, GraphEncoder)
}


def fit_encoder(
    inputs: Any, scaling: Scaling, for_graphs: bool = False, edge_inputs: Collection[EdgeInput] = ()
) -> Encoder:
    if for_graphs:
        return GraphEncoder.fit(inputs, edge_inputs)
    first = inputs[0] if isinstance(inputs, list) else inputs
    if isinstance(first, Graph | GraphSet | Vertices):
        raise InputError("This model takes tables, and these inputs are graphs.")
    if scipy.sparse.issparse(inputs):
        return SparseEncoder.fit(inputs, scaling)
    if getattr(inputs, "ndim", 2) in (3, 4):
        return ImageEncoder.fit(inputs)
    return TableEncoder.fit(inputs, scaling)
