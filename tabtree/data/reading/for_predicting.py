"""A user's files as inputs to a saved model, whose schema decides how they are read."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.encoding import molecules, values
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.encoding.images import ImageEncoder
from tabtree.data.encoding.layout import Encoder
from tabtree.data.encoding.tables import Column, TableEncoder
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.data.reading import schema
from tabtree.data.reading.cells import is_text
from tabtree.data.reading.graph_tables import ID_NAMES, join_graphs, one_hot_features
from tabtree.data.reading.header import find_any
from tabtree.data.reading.source import Source
from tabtree.data.reading.table_file import TableFile
from tabtree.data.reading.tu_files import read_tu
from tabtree.errors import InputError, listing

SMILES_NAMES = ("smiles", "mol")


class Part(NamedTuple):
    """Consecutive rows of the file."""

    inputs: Any  # of the rows that can be predicted
    readable: np.ndarray | None = None  # bool [rows]; by default all are
    names: pd.Series | None = None  # of graphs, where a row of the file is not a row of the result


def read_for_predicting(source: Source, encoder: Encoder, notes: dict[str, Any]) -> Iterator[Part]:
    """`notes` are those that `read_for_fitting` gave, and empty for any other model."""
    if isinstance(encoder, GraphEncoder):
        yield _graphs(source, encoder, notes)
        return
    if source.is_tu or source.edges:
        raise InputError("This model takes a table, and not a folder or graphs.")
    if isinstance(encoder, TableEncoder):
        columns = [column for column in encoder.columns if column.kind != "ignored"]
        trained_on = notes.get("columns") or [column.name for column in encoder.columns]
        file = TableFile(source.path, source.options, trained_on)
        layouts = [trained_on, [name for name in trained_on if name != notes.get("target")]]
        unnamed = not notes.get("header", encoder.named)
        for frame in _conformed(file, file.chunks(), columns, layouts, unnamed):
            # Without names, the encoder counts the columns, so those left out must be there.
            yield Part(frame.reindex(columns=[column.name for column in encoder.columns]))
        return

    wanted = source.smiles or notes.get("smiles")
    file = TableFile(source.path, source.options, [wanted] if wanted else SMILES_NAMES)
    usual = find_any(SMILES_NAMES, file.names)
    if wanted or usual:
        if encoder.layout.n_numeric != molecules.N_BITS:
            raise InputError("This model was not fitted on fingerprints, so it takes no SMILES.")
        yield from _molecules(file, schema.choose_column(file, str(wanted or usual)))
        return
    columns = [Column(name, "number") for name in encoder.feature_names]
    for frame in _conformed(file, file.chunks(), columns, [encoder.feature_names], True):
        matrix = np.column_stack([values.as_numbers(column) for _, column in frame.items()])
        yield Part(_as_images(matrix, encoder) if isinstance(encoder, ImageEncoder) else matrix)


def _conformed(
    file: TableFile, chunks: Any, columns: Sequence[Column], layouts: list, by_position: bool
) -> Iterator[pd.DataFrame]:
    places = schema.match_columns(file, [column.name for column in columns], layouts, by_position)
    conformer = schema.Conformer(file, columns, places)
    yield from map(conformer.conform, chunks)
    conformer.warn_of_unseen()


def _molecules(file: TableFile, column: str) -> Iterator[Part]:
    n_before = 0
    for chunk in file.chunks():
        cells = chunk[column]
        is_wide = is_text(cells) and cells.str.len().eq(molecules.N_BITS).all()
        if is_wide and cells.str.fullmatch("[01]+").all():  # fingerprints, as released with LCN
            bits = np.frombuffer("".join(cells).encode(), np.uint8) == ord("1")
            yield Part(scipy.sparse.csr_array(bits.reshape(len(cells), -1)))
            continue
        matrix, kept = molecules.fingerprints(cells.tolist(), first_row=n_before)
        n_before += len(cells)
        yield Part(matrix, np.isin(np.arange(len(cells)), kept))


def _as_images(matrix: np.ndarray, encoder: ImageEncoder) -> np.ndarray:
    images = matrix.reshape(-1, *encoder.image_shape)
    if encoder.in_bytes and not np.isin(images, np.arange(256)).all():
        raise InputError("This model was fitted on pixels that are whole numbers from 0 to 255.")
    return images.astype(np.uint8) if encoder.in_bytes else images


def _graphs(source: Source, encoder: GraphEncoder, notes: dict[str, Any]) -> Part:
    if source.is_tu:
        graphs = _with_every_label(read_tu(source.path)[0], encoder.names)
        return Part(Vertices.of(graphs) if encoder.per_vertex else graphs)
    if source.edges is None:
        raise InputError("This model takes graphs: a TU folder or zip, or vertices with --edges.")

    columns = [Column(name, "number") for name in encoder.feature_names]
    if "features" in notes:
        columns = [Column.from_json(column) for column in notes["features"]]
    file = TableFile(source.path, source.options, [*(c.name for c in columns), *ID_NAMES])
    usual = find_any(ID_NAMES, file.names)
    ids, owner = (
        name and schema.choose_column(file, name)
        for name in (
            source.id_column or notes.get("id", usual),
            source.graph_column or notes.get("graph"),
        )
    )
    if bool(owner) == encoder.per_vertex:
        raise InputError("Give --graph for a model of whole graphs, and not for one of vertices.")
    table = file.read()
    (frame,) = _conformed(file, [table], columns, [notes.get("columns", [])], False)
    graphs, numbers = join_graphs(
        one_hot_features(columns, frame),
        table.get(ids),
        table.get(owner),
        source.edges,
        source.options,
        notes.get("directed", source.directed),
    )
    if encoder.weighted and graphs.edge_values.weights is None:
        raise InputError(f"{source.edges} needs the column 'weight', as in training.")
    if encoder.per_vertex:
        return Part(Vertices.of(graphs))
    return Part(graphs, names=table[owner].groupby(numbers).first())


def _with_every_label(graphs: GraphSet, names: tuple[str, ...]) -> GraphSet:
    """A label that none of these vertices has is a column of zeros."""
    own = [name for name in graphs.feature_names if name.startswith("label=")]
    if not (own and any(name.startswith("label=") for name in names)):
        return graphs
    if unseen := [name for name in own if name not in names]:
        warnings.warn(f"Training saw no vertex with {listing(unseen)}.", stacklevel=2)
    absent = tuple(name for name in names if name.startswith("label=") and name not in own)
    features = np.pad(graphs.features, ((0, 0), (0, len(absent))))
    return dataclasses.replace(
        graphs, features=features, feature_names=graphs.feature_names + absent
    )
