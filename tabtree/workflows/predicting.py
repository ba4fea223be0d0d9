"""Predicting a user's file a chunk at a time, and writing the result as CSV, Parquet or .xlsx."""

import contextlib
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from tabtree._utils.escaping import for_csv, for_xml
from tabtree._utils.files import OutputKind, replacing, require_replaceable
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows
from tabtree.data.files.for_predicting import Part, read_for_predicting
from tabtree.data.files.options import ReadOptions
from tabtree.data.files.source import Source
from tabtree.data.files.table_file import TableFile
from tabtree.errors import InputError
from tabtree.explain import shapley

_COLUMN_NAME = re.compile(
    r"graph|(prediction|proba|lower|upper|base_value|attribution)(_.*)?", re.S
)
_MAX_SHEET_ROWS = 2**20 - 1  # below the header


class PredictionOptions(NamedTuple):
    """What to write beside each prediction.

    Attributes:
        proba: Whether to add each class's probability.
        interval: The share of targets that the ends of an interval should hold, if any are wanted.
        attributions: Whether to add each column's Shapley value.
    """

    proba: bool = False
    interval: float | None = None
    attributions: bool = False


def parts_of(model: TrainedModel, source: Source) -> Iterator[Part]:
    """Yields all rows of a file in order, a chunk at a time, as the model takes them."""
    return read_for_predicting(source, model.encoder, model.notes.get("source", {}))


def predictions(
    model: TrainedModel, source: Source, options: PredictionOptions
) -> Iterator[pd.DataFrame]:
    """Yields a row for each of a file's, in order. An unreadable molecule gets an empty one."""
    gives_probabilities = model.fitted.task.gives_probabilities
    if options.proba and not gives_probabilities:
        raise InputError("A regression model gives no probabilities, so leave out --proba.")
    if options.interval is not None and gives_probabilities:
        raise InputError("--interval is for regression. For a classifier, give --proba.")
    names = _column_names(model, options)
    for part in parts_of(model, source):
        frame = pd.DataFrame(columns=names)
        if count_rows(part.inputs):
            frame = _predict(model, part.inputs, options).set_axis(names, axis="columns")
        if part.readable is not None:
            frame.index = np.flatnonzero(part.readable)
            frame = frame.reindex(range(len(part.readable)))
        if part.names is not None:
            frame.insert(0, "graph", part.names.to_numpy(object))
        yield frame


def _column_names(model: TrainedModel, options: PredictionOptions) -> list[str]:
    kind, labels = model.target_encoder.kind, model.classes_.tolist()
    by_label = [f"_{label}" for label in labels]
    by_target = by_label if kind == "multioutput" else [""]
    names = [f"prediction{suffix}" for suffix in by_target]
    if options.proba:
        names += [f"proba{suffix}" for suffix in by_label]
    if options.interval is not None:
        names += [f"{end}{suffix}" for suffix in by_target for end in ("lower", "upper")]
    if options.attributions:
        has_one_output = not labels or (kind == "classification" and len(labels) == 2)
        for suffix in [""] if has_one_output else by_label:
            names += [f"base_value{suffix}"]
            names += [f"attribution{suffix}_{name}" for name in model.input_names]
    return names


def _predict(model: TrainedModel, inputs: Any, options: PredictionOptions) -> pd.DataFrame:
    """Returns the columns of `_column_names`, by position. Labels are objects, to stay exact."""
    targets, task, outputs = model.target_encoder, model.fitted.task, model.outputs(inputs)
    if not task.gives_probabilities:
        predicted = targets.decode(outputs)
    elif task.has_labels:
        predicted = np.array(["|".join(targets.labels[row > 0.5]) for row in outputs], object)
    else:
        predicted = targets.labels.astype(object)[outputs.argmax(axis=1)]
    blocks = [predicted, outputs] if options.proba else [predicted]
    if options.interval is not None:
        blocks.append(model.predict_interval(inputs, options.interval))
    if options.attributions:
        parts = shapley.attributions(model, inputs)
        blocks.append(np.moveaxis(np.hstack([parts.base_values[:, None], parts.values]), 1, -1))
    frames = [pd.DataFrame(block.reshape(len(outputs), -1), dtype=block.dtype) for block in blocks]
    return pd.concat(frames, axis="columns")


def require_replaceable_by_predictions(path: Path, inputs: Iterable[Path | None]) -> None:
    """Raises an `InputError` unless `path` is free, or holds nothing but earlier predictions."""
    holds_predictions = False
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
        names = TableFile(path, ReadOptions(separator=",", header=True)).names
        holds_predictions = names != ["graph"] and all(map(_COLUMN_NAME.fullmatch, names))
    # The first bytes of a workbook or a Parquet file do not tell whose it is.
    kind = OutputKind("a file of predictions", b"" if holds_predictions else b"(?!)")
    require_replaceable(path, kind, inputs)


def write_file(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Writes predictions in the format of the path's suffix: .parquet, .xlsx, or else CSV."""
    with replacing(path) as partial:
        if path.suffix.lower() == ".parquet":
            _write_parquet(frames, partial)
        elif path.suffix.lower() == ".xlsx":
            _write_workbook(frames, partial)
        else:
            with partial.open("w", encoding="utf-8", newline="") as file:
                write_csv(frames, file)


def write_csv(frames: Iterable[pd.DataFrame], file: TextIO) -> None:
    """Writes predictions as CSV. It warns if a label needs a leading ' to be safe there."""
    guarded: dict[str, str] = {}
    for number, frame in enumerate(frames):
        for name in (name for name in ("graph", "prediction") if name in frame):
            if frame[name].dtype != float:
                unsafe = {w: for_csv(w) for w in frame[name].dropna().unique() if for_csv(w) != w}
                frame, guarded = frame.replace({name: unsafe}), guarded | unsafe
        frame.to_csv(file, header=number == 0, index=False, lineterminator="\n")
    if guarded:
        label = min(guarded)
        warnings.warn(
            f"A spreadsheet would run {label} as a formula, so it is written as {guarded[label]}. "
            "For exact labels, give --out a name that ends in .parquet or .xlsx.",
            stacklevel=2,
        )


def _write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    with contextlib.ExitStack() as stack:
        writer, waiting = None, []
        for frame in frames:
            waiting.append(pa.Table.from_pandas(frame, preserve_index=False))
            if writer is None and frame.notna().any(axis=None):  # empty rows show no types
                writer = pyarrow.parquet.ParquetWriter(path, waiting[-1].schema)
                stack.enter_context(writer)
            while writer and waiting:
                writer.write_table(waiting.pop(0).cast(writer.schema))
        if waiting:
            pyarrow.parquet.write_table(pa.concat_tables(waiting), path)


def _write_workbook(frames: Iterable[pd.DataFrame], path: Path) -> None:
    import openpyxl

    def as_cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        cell = openpyxl.cell.WriteOnlyCell(sheet, for_xml(value))
        cell.data_type = "s"  # text, even if it begins with =
        return cell

    parts, n_rows = [], 0
    for frame in frames:
        parts.append(frame)
        n_rows += len(frame)
        if n_rows > _MAX_SHEET_ROWS:
            raise InputError(f"A sheet holds {_MAX_SHEET_ROWS:,} rows. Write .parquet or CSV.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    sheet.append(list(map(as_cell, parts[0].columns)))
    for row in (row for frame in parts for row in frame.itertuples(index=False)):
        sheet.append(list(map(as_cell, row)))
    book.save(path)
