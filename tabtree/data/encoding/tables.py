"""Encoding a table: scaled numeric columns, and a code per category."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from tabtree.data.columns import frames, typed
from tabtree.data.columns.column import Column
from tabtree.data.columns.names import loose
from tabtree.data.columns.type_inference import settled
from tabtree.data.encoding import calendar
from tabtree.data.encoding.layout import Arrays, Json, Layout, Scaling
from tabtree.data.encoding.scaling import Scaler
from tabtree.errors import InputError

_FEW_ROWS = 2  # so few may all hold new categories by chance
_FEWEST_GAPS = 5  # that earn a column a flag


@dataclass(frozen=True)
class TableEncoder:
    """Gives {"numeric": float32 [rows, numeric], "categorical": int32 [rows, categorical]}.

    With `gap_columns`, it adds "gaps": bool [rows, those columns].
    """

    kind: ClassVar[str] = "table"

    columns: tuple[Column, ...]  # in the order of the training table, with those left out
    named: bool  # whether training gave column names; if not, columns are matched by position
    scaler: Scaler
    # If so, the model takes the columns in the order of their names, so the file's changes nothing.
    from_file: bool = False
    # (column, part) for each part of a date that varied in training. They follow the numbers.
    date_parts: tuple[tuple[str, str], ...] = ()
    gap_columns: tuple[int, ...] = ()  # places among the numeric columns

    @classmethod
    def fit(cls, inputs: Any, scaling: Scaling, flag_gaps: bool = False) -> Self:
        frame, named = frames.as_frame(settled(inputs))
        columns, from_file = typed.columns_of(frame), typed.is_from_file(frame)
        if all(column.kind == "ignored" for column in columns):
            raise InputError("The table has no usable feature column.")
        numeric = _of_kinds(columns, ("number", "date"), from_file)
        numbers, names = _number_matrix(numeric, frame), [c.name for c in numeric]
        dates = {c.name: numbers[:, place] for place, c in enumerate(numeric) if c.kind == "date"}
        parts = calendar.varying_parts(dates)
        gaps = np.flatnonzero(flag_gaps & (np.isnan(numbers).sum(axis=0) >= _FEWEST_GAPS))
        numbers = calendar.with_parts(numbers, names, parts)
        scaler = Scaler.fit(numbers, scaling, names + calendar.names_of(parts))
        return cls(columns, named, scaler, from_file, parts, tuple(gaps.tolist()))

    @cached_property
    def numeric(self) -> list[Column]:
        return _of_kinds(self.columns, ("number", "date"), self.from_file)

    @cached_property
    def categorical(self) -> list[Column]:
        return _of_kinds(self.columns, ("category",), self.from_file)

    @property
    def feature_names(self) -> list[str]:
        numeric, categorical = ([c.name for c in own] for own in (self.numeric, self.categorical))
        return numeric + calendar.names_of(self.date_parts) + categorical

    @property
    def source_names(self) -> list[str]:
        """For each of `feature_names`, the user's column that it comes from."""
        numeric, categorical = ([c.name for c in own] for own in (self.numeric, self.categorical))
        return numeric + [name for name, _ in self.date_parts] + categorical

    @property
    def input_names(self) -> list[str]:
        """In the user's order. What a file's reader left out never reached training."""
        return [c.name for c in self.columns if not (self.from_file and c.kind == "ignored")]

    @property
    def layout(self) -> Layout:
        cardinalities = tuple(len(c.categories) + 1 for c in self.categorical)
        return Layout(
            len(self.numeric) + len(self.date_parts), cardinalities, None, self.gap_columns
        )

    def read(self, inputs: Any) -> pd.DataFrame:
        """The columns that the model uses, under its names and with their text read."""
        return self._conformed(self._aligned(inputs))

    def _conformed(self, aligned: pd.DataFrame) -> pd.DataFrame:
        return frames.conformed(aligned, self.numeric + self.categorical, self.from_file)

    def encode(self, inputs: Any) -> Arrays:
        frame = self._conformed(given := self._aligned(inputs))
        names = [column.name for column in self.numeric]
        numbers = calendar.with_parts(_number_matrix(self.numeric, frame), names, self.date_parts)
        codes = np.empty((len(frame), len(self.categorical)), np.int32)
        for index, column in enumerate(self.categorical):
            codes[:, index], is_new = column.codes(frame[column.name])
            if is_new.sum() > max(len(frame) / 2, _FEW_ROWS) and not typed.is_typed(given):
                example = frame[column.name][is_new].iloc[0]
                warnings.warn(column.unseen(example, is_new.sum()), stacklevel=2)
        scaled = self.scaler.transform(numbers, self.feature_names)
        gaps = {"gaps": np.isnan(numbers[:, list(self.gap_columns)])} if self.gap_columns else {}
        return {"numeric": scaled, "categorical": codes, **gaps}

    def _aligned(self, inputs: Any) -> pd.DataFrame:
        """Matches columns by name where both sides have names, and otherwise by position."""
        frame, named = frames.as_frame(inputs)
        needed = [column.name for column in self.numeric + self.categorical]
        if (typed.is_typed(frame) and set(needed) <= set(frame.columns)) or (named and self.named):
            return frames.by_name(frame, needed)
        layouts = {len(own): own for own in ([c.name for c in self.columns], self.input_names)}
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
        columns = tuple(map(Column.from_json, description["columns"]))
        scaler = Scaler(description["scaling"], **arrays)
        parts = tuple(map(tuple, description.get("date_parts", ())))
        from_file, gaps = description.get("from_file", False), description.get("gap_columns", ())
        return cls(columns, description["named"], scaler, from_file, parts, tuple(gaps))


def _of_kinds(columns: tuple[Column, ...], kinds: tuple[str, ...], by_name: bool) -> list[Column]:
    found = [column for column in columns if column.kind in kinds]
    return sorted(found, key=lambda column: (loose(column.name), column.name)) if by_name else found


def _number_matrix(columns: list[Column], frame: pd.DataFrame) -> np.ndarray:
    own = frame[[column.name for column in columns]]
    if all(
        c.kind == "number" and d.kind in "biuf" for c, d in zip(columns, own.dtypes, strict=True)
    ):
        return np.asfortranarray(own.to_numpy(np.float64, na_value=np.nan))  # quick, however wide
    matrix = np.empty((len(frame), len(columns)), order="F")
    for index, column in enumerate(columns):
        matrix[:, index] = column.numbers(frame[column.name])
    return matrix
