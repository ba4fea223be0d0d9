"""A user's files as inputs to a saved model, whose schema decides how they are read."""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabtree.data.columns import typed
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column
from tabtree.data.columns.names import find_any, find_columns
from tabtree.data.encoding import molecules
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.encoding.images import ImageEncoder
from tabtree.data.encoding.layout import Encoder
from tabtree.data.encoding.tables import TableEncoder
from tabtree.data.files import libsvm, schema, totals
from tabtree.data.files.graph_tables import ID_NAMES, join_graphs, one_hot_features
from tabtree.data.files.source import Source
from tabtree.data.files.table_file import TableFile
from tabtree.data.files.tu_files import read_tu
from tabtree.data.graphs.sets import Vertices
from tabtree.data.smiles import SMILES_NAMES, as_molecules
from tabtree.errors import InputError, listing


class Part(NamedTuple):
    """Consecutive rows of the file."""

    inputs: Any  # of the rows that can be predicted
    readable: np.ndarray | None = None  # bool [rows]; by default all are
    names: pd.Series | None = None  # of graphs, where a row of the file is not a row of the result
    smiles: list[str] | None = None  # of `inputs`, if they are molecules


def read_for_predicting(source: Source, encoder: Encoder, notes: dict[str, Any]) -> Iterator[Part]:
    """`notes` are those that `read_for_fitting` gave, and empty for any other model."""
    is_graphs = isinstance(encoder, GraphEncoder)
    if isinstance(encoder, GraphEncoder) and not (source.smiles or notes.get("smiles")):
        yield _graphs(source, encoder, notes)
        return
    if source.is_tu or source.edges:
        raise InputError("This model takes a table, and not a folder or graphs.")
    if libsvm.is_libsvm(source.path):
        yield Part(_libsvm_rows(source, encoder, notes))
        return
    if isinstance(encoder, TableEncoder):
        trained_on = notes.get("columns") or [column.name for column in encoder.columns]
        file = TableFile(source.path, source.options, trained_on)
        targets = notes.get("target"), *notes.get("more_targets", ())
        layouts = [trained_on, [name for name in trained_on if name not in targets]]
        columns, unnamed = (
            encoder.numeric + encoder.categorical,
            not notes.get("header", encoder.named),
        )
        yield from map(Part, _conformed(file, file.chunks(), columns, layouts, unnamed))
        return

    wanted = source.smiles or notes.get("smiles")
    file = TableFile(source.path, source.options, [wanted] if wanted else SMILES_NAMES)
    if name := wanted or find_any(SMILES_NAMES, file.names):
        if not is_graphs and encoder.layout.n_numeric != molecules.N_BITS:
            raise InputError("This model was not fitted on fingerprints, so it takes no SMILES.")
        yield from _molecules(file, schema.choose_column(file, name), is_graphs)
        return
    columns = [Column(name, "number") for name in encoder.feature_names]
    for frame in _conformed(file, file.chunks(), columns, [encoder.feature_names], True):
        matrix = np.column_stack([column.numbers(frame[column.name]) for column in columns])
        yield Part(_as_images(matrix, encoder) if isinstance(encoder, ImageEncoder) else matrix)


def _conformed(
    file: TableFile, chunks: Iterable[Cells], columns: list[Column], layouts: list, unnamed: bool
) -> Iterator[pd.DataFrame]:
    """Chunks read as the model's saved columns. At the end it warns of new categories."""
    places = _places(file, [column.name for column in columns], layouts, unnamed)
    file.require_distinct(places.values())
    known = {category for column in columns for category in column.categories}
    n_unseen: Counter[Column] = Counter()
    examples: dict[Column, Any] = {}
    for cells, later in itertools.pairwise(itertools.chain(chunks, [None])):
        assert cells is not None
        labels = totals.labelled_rows(cells, known)
        if later is None:
            totals.refuse_last_label(cells, labels, file.path)
        known.update(labels.values())
        own = cells._replace(columns={name: cells.columns[at] for name, at in places.items()})
        arrays = file.reader.conform(own, columns)
        for column in (column for column in columns if column.kind == "category"):
            if (unseen := arrays[column.name][column.codes(arrays[column.name])[1]]).size:
                n_unseen[column] += len(unseen)
                examples.setdefault(column, unseen.iloc[0])
        yield typed.typed_frame(arrays, cells.rows)
    for column, count in n_unseen.items():
        warnings.warn(column.unseen(examples[column], count), stacklevel=2)


def _places(
    file: TableFile, needed: list[str], layouts: list[Sequence[str]], unnamed: bool
) -> dict[str, str]:
    """The file's name for each needed column. Without names, one of `layouts` must fit."""
    found = find_columns(needed, file.names)
    absent = [name for name, own in found.items() if own is None]
    if file.has_header and not absent:
        return {name: str(own) for name, own in found.items()}
    if file.has_header and not unnamed:
        raise InputError(f"{file.path} lacks these columns: {listing(map(repr, absent))}.")
    for names in (names for names in layouts if len(names) == len(file.names)):
        if not unnamed:
            order = f"so its columns are taken to be, in order: {listing(names, 30)}"
            warnings.warn(f"{file.path} has no header, {order}.", stacklevel=2)
        own_names = dict(zip(names, file.names, strict=True))
        return {name: own_names[name] for name in needed}
    counts = " or ".join(dict.fromkeys(str(len(names)) for names in layouts))
    raise InputError(
        f"The columns of {file.path} can only be matched by position, but there are "
        f"{len(file.names)} and the model needs {counts}."
    )


def _libsvm_rows(source: Source, encoder: Encoder, notes: dict[str, Any]) -> Any:
    if getattr(encoder, "named", False) or isinstance(encoder, ImageEncoder):
        raise InputError(f"{source.path} is a libsvm file, and this model was not fitted on one.")
    rows, _, _ = libsvm.read_libsvm(source.path, notes.get("from_zero"))
    width = len(getattr(encoder, "columns", encoder.feature_names))
    if n_beyond := np.count_nonzero(rows.indices >= width):
        message = f"{n_beyond} values of {source.path} are of features that training did not see."
        warnings.warn(f"{message} They are left out.", stacklevel=2)
    rows.resize(rows.shape[0], width)
    return rows


def _molecules(file: TableFile, column: str, as_graphs: bool) -> Iterator[Part]:
    file.require_distinct([column])
    n_before = 0
    for chunk in file.chunks():
        rows, kept = as_molecules(smiles := chunk.series(column).tolist(), as_graphs, n_before)
        n_before += len(chunk.rows)
        readable = np.isin(np.arange(len(chunk.rows)), kept)
        yield Part(rows, readable, smiles=[smiles[row] for row in kept])


def _as_images(matrix: np.ndarray, encoder: ImageEncoder) -> np.ndarray:
    images = matrix.reshape(-1, *encoder.image_shape)
    if encoder.in_bytes and not np.isin(images, np.arange(256)).all():
        raise InputError("This model was fitted on pixels that are whole numbers from 0 to 255.")
    return images.astype(np.uint8) if encoder.in_bytes else images


def _graphs(source: Source, encoder: GraphEncoder, notes: dict[str, Any]) -> Part:
    if source.is_tu:
        graphs = read_tu(source.path)[0]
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
    cells = file.read()
    (frame,) = _conformed(file, [cells], columns, [notes.get("columns", [])], False)
    features, directed = one_hot_features(columns, frame), notes.get("directed", source.directed)
    graphs, numbers = join_graphs(features, cells, ids, owner, source, directed)
    if encoder.weighted and graphs.edge_values.weights is None:
        raise InputError(f"{source.edges} needs the column 'weight', as in training.")
    if not owner:
        return Part(Vertices.of(graphs))
    return Part(graphs, names=cells.series(owner).groupby(numbers).first())
