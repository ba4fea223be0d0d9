"""Encoding a table: scaled numeric columns, and a code per category."""

import contextlib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from tabtree.data.columns import frames, plain_cells, typed
from tabtree.data.columns.column import Column
from tabtree.data.columns.names import loose
from tabtree.data.columns.type_inference import with_inferred_types
from tabtree.data.encoding import calendar
from tabtree.data.encoding.layout import Arrays, Inputs, Json, Layout, Scaling
from tabtree.data.encoding.scaling import Scaler
from tabtree.errors import InputError

_MAX_UNWARNED_ROWS = 2  # so few may all hold new categories by chance
_MIN_MISSING_FOR_FLAG = 5
_MAX_PLAIN_ROWS = 16  # that are read cell by cell


@dataclass(frozen=True)
class TableEncoder:
    """Encodes a table as scaled numbers and a code for each category.

    Attributes:
        columns: How each column is read, in the training table's order, with those left out.
        named: Whether training gave column names. If not, columns are matched by position.
        scaler: Fills and scales the numeric columns, and the parts of dates after them.
        from_file: Whether training read a file. If so, the model takes the columns in the order of
            their names, so that the file's order changes nothing.
        date_parts: A pair (column, part) for each part of a date that varied in training.
        gap_columns: The places of the numeric columns whose missing values are flagged.
    """

    kind: ClassVar[str] = "table"

    columns: tuple[Column, ...]
    named: bool
    scaler: Scaler
    from_file: bool = False
    date_parts: tuple[tuple[str, str], ...] = ()
    gap_columns: tuple[int, ...] = ()

    @classmethod
    def fit(cls, inputs: Inputs, scaling: Scaling, flag_missing: bool = False) -> Self:
        """Fits the encoder to training rows.

        Args:
            inputs: A frame or an array [rows, columns].
            scaling: How numeric columns are scaled.
            flag_missing: Whether to flag the missing values of numeric columns that have several.
        """
        frame, named = frames.as_frame(with_inferred_types(inputs))
        columns, from_file = typed.columns_of(frame), typed.is_from_file(frame)
        if all(column.kind == "ignored" for column in columns):
            raise InputError("The table has no usable feature column.")
        numeric = _of_kinds(columns, ("number", "date"), from_file)
        numbers, names = _number_matrix(numeric, frame), [c.name for c in numeric]
        dates = {c.name: numbers[:, place] for place, c in enumerate(numeric) if c.kind == "date"}
        parts = calendar.varying_parts(dates)
        n_missing = np.isnan(numbers).sum(axis=0)
        flagged = np.flatnonzero(flag_missing & (n_missing >= _MIN_MISSING_FOR_FLAG)).tolist()
        numbers = calendar.with_parts(numbers, names, parts)
        scaler = Scaler.fit(numbers, scaling, names + calendar.names_of(parts))
        return cls(columns, named, scaler, from_file, parts, tuple(flagged))

    @staticmethod
    def has_varying_column(frame: pd.DataFrame) -> bool:
        """Returns whether a frame has a column that is not left out, and takes several values."""
        if not frame.shape[1]:
            return False
        frame = with_inferred_types(frame)
        used = [column.name for column in typed.columns_of(frame) if column.kind != "ignored"]
        return any(frame[name].nunique(dropna=False) > 1 for name in used)

    @cached_property
    def numeric(self) -> list[Column]:
        """The columns of numbers and dates, in the model's order."""
        return _of_kinds(self.columns, ("number", "date"), self.from_file)

    @cached_property
    def categorical(self) -> list[Column]:
        """The columns of categories, in the model's order."""
        return _of_kinds(self.columns, ("category",), self.from_file)

    @property
    def feature_names(self) -> list[str]:
        """The name of each encoded column: numbers and dates, parts of dates, then categories."""
        return _names(self.numeric) + calendar.names_of(self.date_parts) + _names(self.categorical)

    @property
    def one_hot_names(self) -> list[str]:
        """`feature_names`, with a name for each category in the place of its column's."""
        return self.feature_names[: self.layout.n_numeric] + [
            f"[{column.name} is {category}]"
            for column in self.categorical
            for category in ("unknown", *column.categories)
        ]

    @property
    def source_names(self) -> list[str]:
        """For each of `feature_names`, the user's column that it comes from."""
        dates = [name for name, _ in self.date_parts]
        return _names(self.numeric) + dates + _names(self.categorical)

    @property
    def input_names(self) -> list[str]:
        """The columns that training was given, in its order: not those that a reader left out."""
        return [c.name for c in self.columns if not (self.from_file and c.kind == "ignored")]

    @cached_property
    def layout(self) -> Layout:
        """The shape of the encoded rows."""
        cardinalities = tuple(len(c.categories) + 1 for c in self.categorical)
        return Layout(
            len(self.numeric) + len(self.date_parts), cardinalities, None, self.gap_columns
        )

    def read(self, inputs: Inputs) -> pd.DataFrame:
        """Returns the columns that the model uses, under its names and with their text read."""
        return self._conformed(self._aligned(inputs))

    def _conformed(self, aligned: pd.DataFrame) -> pd.DataFrame:
        return frames.conformed(aligned, self.numeric + self.categorical, self.from_file)

    def encode(self, inputs: Inputs) -> Arrays:
        """Encodes a frame or an array [rows, columns].

        Returns:
            "numeric": float32 [rows, numeric features]; "categorical": int32 [rows, categorical
            columns], where 0 is missing or unknown; and with `gap_columns`, "gaps": bool [rows,
            those columns].
        """
        numbers, codes = self._read_plain_cells(inputs) or self._read_columns(inputs)
        numbers = calendar.with_parts(numbers, _names(self.numeric), self.date_parts)
        scaled = self.scaler.transform(numbers, self.feature_names)
        encoded = {"numeric": scaled, "categorical": codes}
        if self.gap_columns:
            encoded["gaps"] = np.isnan(numbers[:, list(self.gap_columns)])
        return encoded

    def _read_columns(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Returns the float64 values of the `numeric` columns, and the `categorical` codes."""
        aligned = self._aligned(inputs)
        frame = self._conformed(aligned)
        is_from_reader = typed.is_typed(aligned)  # which has warned of new categories itself
        numbers = _number_matrix(self.numeric, frame)
        codes = np.empty((len(frame), len(self.categorical)), np.int32)
        for index, column in enumerate(self.categorical):
            codes[:, index], is_new = column.codes(frame[column.name])
            if is_new.sum() > max(len(frame) / 2, _MAX_UNWARNED_ROWS) and not is_from_reader:
                example = frame[column.name][is_new].iloc[0]
                warnings.warn(column.unseen(example, is_new.sum()), stacklevel=3)
        return numbers, codes

    def _read_plain_cells(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray] | None:
        """Returns what `_read_columns` does, sooner, if the rows are few and plain; or None."""
        names = self._plain_names(inputs)
        if names is None or any(column.missing for column in self.columns):
            return None
        cells = inputs.to_numpy(object) if isinstance(inputs, pd.DataFrame) else inputs
        rows = [dict(zip(names, row, strict=True)) for row in cells.tolist()]
        with contextlib.suppress(KeyError, OverflowError, ValueError):  # the other path says why
            numbers = np.array([plain_cells.numbers(self.numeric, row) for row in rows], float)
            codes = np.array([plain_cells.codes(self.categorical, row) for row in rows], np.int32)
            if len(rows) <= _MAX_UNWARNED_ROWS or codes.all():
                return numbers, codes
        return None

    def _plain_names(self, inputs: Inputs) -> list[str] | None:
        """Returns the name of each column of a short table, or None if that needs `_aligned`."""
        if type(inputs) not in (pd.DataFrame, np.ndarray) or inputs.ndim != 2:
            return None
        if not 0 < len(inputs) <= _MAX_PLAIN_ROWS:
            return None
        if isinstance(inputs, np.ndarray):
            is_plain = inputs.dtype.kind in "biufO" and inputs.shape[1] == len(self.columns)
            return _names(self.columns) if is_plain else None
        names = inputs.columns.tolist()
        are_distinct = all(isinstance(name, str) for name in names) and len({*names}) == len(names)
        return names if self.named and are_distinct else None

    def _aligned(self, inputs: Inputs) -> pd.DataFrame:
        """Matches columns by name where both sides have names, and otherwise by position."""
        frame, named = frames.as_frame(inputs)
        needed = [column.name for column in self.numeric + self.categorical]
        if (typed.is_typed(frame) and set(needed) <= set(frame.columns)) or (named and self.named):
            return frames.by_name(frame, needed)
        layouts = {len(names): names for names in (_names(self.columns), self.input_names)}
        if frame.shape[1] in layouts:
            return frame.set_axis(layouts[frame.shape[1]], axis="columns")
        is_headless_file = self.from_file and {c.name for c in self.columns} < set(frame.columns)
        if is_headless_file and frame.shape[1] == len(self.columns) + 1:  # with its target
            return frame
        raise InputError(
            f"The table has {frame.shape[1]} columns, but the model was fitted on "
            f"{' or, less those left out, '.join(map(str, layouts))}."
        )

    def state(self) -> tuple[Json, Arrays]:
        """Returns what the model file keeps."""
        description = {
            "columns": [column.to_json() for column in self.columns],
            "named": self.named,
            "from_file": self.from_file,
            "scaling": self.scaler.scaling,
            "date_parts": self.date_parts,
            "gap_columns": self.gap_columns,
        }
        return description, {"medians": self.scaler.medians, "statistics": self.scaler.statistics}

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        """Rebuilds the encoder from what `state` returned."""
        columns = tuple(map(Column.from_json, description["columns"]))
        scaler = Scaler(description["scaling"], **arrays)
        parts = tuple(map(tuple, description.get("date_parts", ())))
        flagged = tuple(description.get("gap_columns", ()))
        from_file = description.get("from_file", False)
        return cls(columns, description["named"], scaler, from_file, parts, flagged)


def _names(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def _of_kinds(columns: tuple[Column, ...], kinds: tuple[str, ...], by_name: bool) -> list[Column]:
    chosen = [column for column in columns if column.kind in kinds]
    if by_name:
        chosen.sort(key=lambda column: (loose(column.name), column.name))
    return chosen


def _number_matrix(columns: list[Column], frame: pd.DataFrame) -> np.ndarray:
    """Returns float64 [rows, columns], with dates in seconds and NaN for missing values."""
    cells = frame[_names(columns)]
    has_dates = any(column.kind == "date" for column in columns)
    if not has_dates and all(dtype.kind in "biuf" for dtype in cells.dtypes):
        return np.asfortranarray(cells.to_numpy(np.float64, na_value=np.nan))  # quick, however wide
    matrix = np.empty((len(frame), len(columns)), order="F")
    for index, column in enumerate(columns):
        matrix[:, index] = column.numbers(frame[column.name])
    return matrix
