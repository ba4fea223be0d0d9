"""A user's files as inputs to a saved model, whose columns decide how they are read."""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.columns import typed
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column
from tabtree.data.columns.names import find_any, find_columns
from tabtree.data.encoding.graphs import GraphEncoder
from tabtree.data.encoding.images import ImageEncoder
from tabtree.data.encoding.layout import Encoder
from tabtree.data.encoding.molecule_rows import smiles_column_of, table_encoder_of
from tabtree.data.encoding.molecules import N_BITS
from tabtree.data.files import libsvm, summary_rows
from tabtree.data.files.graph_tables import ID_NAMES, join_graphs, one_hot_features
from tabtree.data.files.source import Source
from tabtree.data.files.table_file import TableFile, code_pages_for
from tabtree.data.files.tu_files import read_tu
from tabtree.data.graphs.sets import Vertices
from tabtree.data.smiles import SMILES_NAMES, Molecules
from tabtree.errors import InputError, listing


class Part(NamedTuple):
    """Consecutive rows of a file.

    Attributes:
        inputs: The rows that can be predicted, as the model takes them.
        readable: bool [rows]: which those are. By default all are.
        names: The names of graphs, where a row of the file is not a row of the result.
    """

    inputs: Any
    readable: np.ndarray | None = None
    names: pd.Series | None = None


def read_for_predicting(source: Source, encoder: Encoder, notes: dict[str, Any]) -> Iterator[Part]:
    """Yields all rows of a file in order, a chunk at a time.

    Args:
        source: The file.
        encoder: The model's preprocessing, which holds its columns.
        notes: What `read_for_fitting` noted. They are empty for a model fitted in Python.
    """
    in_training = smiles_column_of(encoder, {"source": notes})
    smiles, table = source.smiles or in_training, table_encoder_of(encoder)
    if isinstance(encoder, GraphEncoder) and not smiles:
        yield _graphs(source, encoder, notes)
        return
    if source.is_tu or source.edges:
        raise InputError("This model takes a table, and not a folder or graphs.")
    if libsvm.is_libsvm(source.path):
        yield Part(_libsvm_rows(source, encoder, notes))
        return

    columns = table.numeric + table.categorical if table else []
    names = notes.get("columns") or [column.name for column in (table.columns if table else ())]
    targets = notes.get("target"), *notes.get("more_targets", ())
    layouts = [names, [name for name in names if name not in targets]]
    expected = names if encoder is table else [*names, *([smiles] if smiles else SMILES_NAMES)]
    file = TableFile(source.path, source.options, expected, code_pages_for(notes))
    if encoder is table:
        named = notes.get("header", table.named)
        yield from map(
            Part, _conformed(file, file.chunks(keep_empty_rows=True), columns, layouts, named)
        )
    elif not (smiles := smiles or find_any(SMILES_NAMES, file.names)):
        yield from map(Part, _matrices(file, encoder))
    elif in_training or encoder.layout.n_numeric == N_BITS or isinstance(encoder, GraphEncoder):
        yield from _molecules(file, file.column(smiles), columns, layouts)
    else:
        raise InputError("This model was not fitted on fingerprints, so it takes no SMILES.")


def _conformed(
    file: TableFile,
    chunks: Iterable[Cells],
    columns: list[Column],
    layouts: Sequence[Sequence[str]],
    named: bool,
) -> Iterator[pd.DataFrame]:
    """Yields chunks read as the model's saved columns. At the end it warns of new categories."""
    in_file = _match_columns(file, [column.name for column in columns], layouts, named)
    file.require_distinct(in_file.values())
    n_unseen: Counter[Column] = Counter()
    examples: dict[Column, object] = {}
    for cells, later in itertools.pairwise(itertools.chain(chunks, [None])):
        assert cells is not None
        if later is None:
            known = {category for column in columns for category in column.categories}
            summary_rows.refuse_labelled_total(cells, known)
        arrays = file.reader.conform(cells.renamed(in_file), columns)
        for column in (column for column in columns if column.kind == "category"):
            categories = pd.Series(arrays[column.name])
            _, is_new = column.codes(categories)
            if is_new.any():
                n_unseen[column] += is_new.sum()
                examples.setdefault(column, categories.iloc[is_new.argmax()])
        yield typed.typed_frame(arrays, cells.rows)
    for column, count in n_unseen.items():
        warnings.warn(column.unseen(examples[column], count), stacklevel=2)


def _match_columns(
    file: TableFile, needed: list[str], layouts: Sequence[Sequence[str]], named: bool
) -> dict[str, str]:
    """Returns the file's name for each needed column.

    Unless both the file and training (`named`) have names, one of training's `layouts` must fit.
    """
    in_file = {name: match for name, match in find_columns(needed, file.names).items() if match}
    absent = [name for name in needed if name not in in_file]
    if file.has_header and not absent:
        return in_file
    if file.has_header and named:
        raise InputError(f"{file.path} lacks these columns: {listing(map(repr, absent))}.")
    names = next((names for names in layouts if len(names) == len(file.names)), None)
    if names is None:
        counts = " or ".join(dict.fromkeys(str(len(names)) for names in layouts))
        raise InputError(
            f"The columns of {file.path} can only be matched by position, but there are "
            f"{len(file.names)} and the model needs {counts}."
        )
    if named:
        order = f"so its columns are taken to be, in order: {listing(names, 30)}"
        warnings.warn(f"{file.path} has no header, {order}.", stacklevel=2)
    by_position = dict(zip(names, file.names, strict=True))
    return {name: by_position[name] for name in needed}


def _matrices(file: TableFile, encoder: Encoder) -> Iterator[np.ndarray]:
    """Yields the rows of a model of images or of sparse rows, which has a column for each value."""
    columns = [Column(name, "number") for name in encoder.feature_names]
    chunks = file.chunks(keep_empty_rows=True)
    for frame in _conformed(file, chunks, columns, [encoder.feature_names], named=False):
        rows = np.column_stack([column.numbers(frame[column.name]) for column in columns])
        if isinstance(encoder, ImageEncoder):
            if encoder.in_bytes and not np.isin(rows, np.arange(256)).all():
                raise InputError("This model's pixels are whole numbers from 0 to 255.")
            rows = rows.astype(np.uint8 if encoder.in_bytes else float)
            rows = rows.reshape(-1, *encoder.image_shape)
        yield rows


def _libsvm_rows(source: Source, encoder: Encoder, notes: dict[str, Any]) -> scipy.sparse.csr_array:
    if getattr(encoder, "named", False) or isinstance(encoder, ImageEncoder):
        raise InputError(f"{source.path} is a libsvm file, and this model was not fitted on one.")
    rows, _, _ = libsvm.read_libsvm(source.path, notes.get("from_zero"))
    width = len(getattr(encoder, "columns", encoder.feature_names))
    if n_beyond := np.count_nonzero(rows.indices >= width):
        message = f"{n_beyond} values of {source.path} are of features that training did not see."
        warnings.warn(f"{message} They are left out.", stacklevel=2)
    rows.resize(rows.shape[0], width)
    return rows


def _molecules(
    file: TableFile, name: str, others: list[Column], layouts: Sequence[Sequence[str]]
) -> Iterator[Part]:
    """Yields the molecules in the column `name`, with the model's `others` beside them."""
    columns, chunks = [Column(name, "ignored"), *others], file.chunks(keep_empty_rows=True)
    layouts, n_before = layouts if others else [file.names], 0
    for frame in _conformed(file, chunks, columns, layouts, named=file.has_header):
        rows = Molecules.read(frame.pop(name).tolist(), frame, name, n_before)
        n_before += len(rows)
        yield Part(rows[np.flatnonzero(rows.readable)], rows.readable)


def _graphs(source: Source, encoder: GraphEncoder, notes: dict[str, Any]) -> Part:
    if source.is_tu:
        graphs, _, _ = read_tu(source.path)
        return Part(Vertices.of(graphs) if encoder.per_vertex else graphs)
    if source.edges is None:
        raise InputError("This model takes graphs: a TU folder or zip, or vertices with --edges.")

    columns = [Column(name, "number") for name in encoder.feature_names]
    if "features" in notes:
        columns = [Column.from_json(column) for column in notes["features"]]
    expected = [*(column.name for column in columns), *ID_NAMES]
    file = TableFile(source.path, source.options, expected, code_pages_for(notes))
    ids = source.id_column or notes.get("id", find_any(ID_NAMES, file.names))
    owner = source.graph_column or notes.get("graph")
    ids, owner = ids and file.column(ids), owner and file.column(owner)
    if bool(owner) == encoder.per_vertex:
        raise InputError("Give --graph for a model of whole graphs, and not for one of vertices.")
    cells = file.read()
    (frame,) = _conformed(file, [cells], columns, [notes.get("columns", [])], named=True)
    features, directed = one_hot_features(columns, frame), notes.get("directed", source.directed)
    graphs, numbers = join_graphs(features, cells, ids, owner, source, directed)
    if encoder.weighted and graphs.edge_values.weights is None:
        raise InputError(f"{source.edges} needs the column 'weight', as in training.")
    if not owner:
        return Part(Vertices.of(graphs))
    return Part(graphs, names=cells.series(owner).groupby(numbers).first())
