"""Encoding a table: scaled numeric columns, and a code per category."""

import dataclasses
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.encoding import values
from tabtree.data.encoding.layout import Arrays, Json, Layout, Scaling
from tabtree.data.encoding.scaling import Scaler
from tabtree.errors import InputError, listing

MAX_CATEGORIES = 1000  # per column; the rarest beyond these share the unknown slot
# Text with this many distinct values, most of them seen once, is an identifier or free text.
_IDENTIFIER_MIN_DISTINCT = 20
_IDENTIFIER_MIN_SHARE = 0.6


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "date", "category", "ignored"]
    categories: tuple[str, ...] = ()  # category i has the code i + 1
    numeric_categories: bool = False  # if so, the text "2.0" is the category 2

    @classmethod
    def infer(cls, column: pd.Series) -> Self:
        name = str(column.name)
        if values.holds_dates(column):
            return cls(name, "date")
        declared = isinstance(column.dtype, pd.CategoricalDtype)
        if not declared and not values.parse_numbers(column)[1].any():
            return cls(name, "number")

        codes, distinct = values.factorize(column)
        counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(distinct)))
        counts = counts.groupby(np.array([values.category_key(v) for v in distinct], object)).sum()
        mostly_distinct = len(counts) > _IDENTIFIER_MIN_SHARE * counts.sum()
        if not declared and mostly_distinct and len(counts) >= _IDENTIFIER_MIN_DISTINCT:
            return cls(name, "ignored")
        if len(counts) > MAX_CATEGORIES:
            warnings.warn(
                f"Column {name!r} has {len(counts)} categories. The {MAX_CATEGORIES} most "
                "frequent are kept, and the others count as unknown.",
                stacklevel=2,
            )
            counts = counts.nlargest(MAX_CATEGORIES).sort_index()
        numeric = not any(isinstance(value, str) for value in distinct)
        return cls(name, "category", tuple(counts.index), numeric)

    @classmethod
    def from_json(cls, fields: Json) -> Self:
        return cls(**{**fields, "categories": tuple(fields["categories"])})

    def numbers(self, column: pd.Series) -> np.ndarray:
        if self.kind == "date":
            return values.as_seconds(column)
        if values.holds_dates(column):
            raise InputError(f"Column {self.name!r} should hold numbers, but holds dates.")
        return values.as_numbers(column)

    def codes(self, column: pd.Series) -> np.ndarray:
        """0 for a gap or a category that training did not see."""
        positions, distinct = values.factorize(column)
        known = {key: code for code, key in enumerate(self.categories, start=1)}
        keys = [values.category_key(value) for value in distinct]
        if self.numeric_categories:
            parsed, _ = values.parse_numbers(pd.Series(distinct, dtype=object))
            pairs = zip(keys, parsed, strict=True)
            keys = [key if key in known else values.category_key(number) for key, number in pairs]
        # The extra last entry serves position -1, a gap.
        return np.array([*(known.get(key or "", 0) for key in keys), 0], np.int32)[positions]


@dataclass(frozen=True)
class TableEncoder:
    """Gives {"numeric": float32 [rows, numeric], "categorical": int32 [rows, categorical]}."""

    kind: ClassVar[str] = "table"

    columns: tuple[Column, ...]  # in the order of the training table
    named: bool  # whether training gave column names; if not, columns are matched by position
    scaler: Scaler

    @classmethod
    def fit(cls, inputs: Any, scaling: Scaling) -> Self:
        frame, named = as_frame(inputs)
        columns = infer_columns(frame, "To keep such a column, give it the 'category' dtype.")
        if all(column.kind == "ignored" for column in columns):
            raise InputError("The table has no usable feature column.")
        numeric = [column for column in columns if column.kind in ("number", "date")]
        names = [column.name for column in numeric]
        return cls(columns, named, Scaler.fit(_number_matrix(numeric, frame), scaling, names))

    @property
    def numeric(self) -> list[Column]:
        return [column for column in self.columns if column.kind in ("number", "date")]

    @property
    def categorical(self) -> list[Column]:
        return [column for column in self.columns if column.kind == "category"]

    @property
    def feature_names(self) -> list[str]:
        return [column.name for column in self.numeric + self.categorical]

    @property
    def layout(self) -> Layout:
        return Layout(len(self.numeric), tuple(len(c.categories) + 1 for c in self.categorical))

    def encode(self, inputs: Any) -> Arrays:
        frame = self._aligned(inputs)
        numbers = _number_matrix(self.numeric, frame)
        codes = np.empty((len(frame), len(self.categorical)), np.int32)
        for index, column in enumerate(self.categorical):
            codes[:, index] = column.codes(frame[column.name])
        return {"numeric": self.scaler.transform(numbers, self.feature_names), "categorical": codes}

    def _aligned(self, inputs: Any) -> pd.DataFrame:
        """Matches columns by name where both sides have names, and otherwise by position."""
        frame, named = as_frame(inputs)
        if named and self.named:
            absent = [name for name in self.feature_names if name not in frame.columns]
            if absent:
                raise InputError(f"The table lacks these columns: {listing(map(repr, absent))}.")
            return frame
        if frame.shape[1] != len(self.columns):
            raise InputError(
                f"The table has {frame.shape[1]} columns, but the model was fitted on "
                f"{len(self.columns)}."
            )
        return frame.set_axis([column.name for column in self.columns], axis="columns")

    def state(self) -> tuple[Json, Arrays]:
        description = {
            "columns": [dataclasses.asdict(column) for column in self.columns],
            "named": self.named,
            "scaling": self.scaler.scaling,
        }
        return description, {"medians": self.scaler.medians, "statistics": self.scaler.statistics}

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        columns = tuple(map(Column.from_json, description["columns"]))
        return cls(columns, description["named"], Scaler(description["scaling"], **arrays))


def infer_columns(frame: pd.DataFrame, advice: str) -> tuple[Column, ...]:
    """Warns of the columns that are left out, and ends that warning with `advice`."""
    columns = tuple(Column.infer(column) for _, column in frame.items())
    if ignored := [repr(column.name) for column in columns if column.kind == "ignored"]:
        message = f"Left out as identifiers or free text: {listing(ignored)}. {advice}"
        warnings.warn(message, stacklevel=2)
    return columns


def as_frame(inputs: Any) -> tuple[pd.DataFrame, bool]:
    """A frame whose column names are distinct strings, and whether the user named them."""
    if scipy.sparse.issparse(inputs):
        inputs = inputs.toarray()
    if not isinstance(inputs, pd.DataFrame):
        if np.ndim(inputs) != 2:
            raise InputError(
                f"Expected a table of rows and columns, but got the shape {np.shape(inputs)}."
            )
        inputs = pd.DataFrame(inputs)
    named = not inputs.columns.equals(pd.RangeIndex(inputs.shape[1]))
    names = pd.Index([str(name) if named else f"x{name}" for name in inputs.columns])
    if names.has_duplicates:
        repeated = listing(map(repr, names[names.duplicated()].unique()))
        raise InputError(f"More than one column has the name {repeated}.")
    return inputs.set_axis(names, axis="columns"), named


def _number_matrix(columns: list[Column], frame: pd.DataFrame) -> np.ndarray:
    matrix = np.empty((len(frame), len(columns)), order="F")
    for index, column in enumerate(columns):
        matrix[:, index] = column.numbers(frame[column.name])
    return matrix
