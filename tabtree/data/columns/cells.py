"""A table before its columns are typed. Text is held in Arrow arrays, and is null where blank."""

import datetime
import decimal
import numbers
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabtree.errors import InputTypeError

TEXT = pa.large_string()
# The exponent that ends a number which its source had typed, such as a workbook's. It shows that
# the point is a decimal one, whatever the text beside it uses.
TYPED = "e-0000"
_SPACES = " \t\r\n\0\x1a\xa0\u200b\ufeff"


class Cells(NamedTuple):
    """Some rows of a table.

    Attributes:
        columns: Each column by name: a file's text, or a series whose source had typed it.
        rows: Where each row is in its source. The index is named "line" or "row".
        file: The file's path. It is empty for a table from Python, which has no flags to name.
    """

    columns: dict[str, pa.Array | pa.ChunkedArray | pd.Series]
    rows: pd.Index
    file: str = ""

    @classmethod
    def of(cls, frame: pd.DataFrame, names: Iterable[str]) -> Self:
        """Returns these columns of a table from Python."""
        return cls({name: frame[name] for name in names}, pd.RangeIndex(len(frame), name="row"))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Returns only the columns that are the values of `names`, called by its keys."""
        return self._replace(columns={new: self.columns[old] for new, old in names.items()})

    def series(self, name: str) -> pd.Series:
        """Returns a column unparsed. A file's text comes as categories, spelled as it has them."""
        column = self.columns[name]
        if not isinstance(column, pd.Series):
            words, positions = distinct(self.text(name))
            words = pc.replace_substring(with_nulls(words, ["?"]), TYPED, "")
            column = words.dictionary_encode().to_pandas().take(positions)
        return column.set_axis(self.rows).rename(name)

    def holds_text(self, name: str) -> bool:
        """Returns whether a column is still to be parsed, having no dtype of numbers or dates."""
        dtype = getattr(self.columns[name], "dtype", np.dtype(object))
        return dtype.kind not in "biufcmM" and not isinstance(dtype, pd.PeriodDtype)

    def text(self, name: str) -> pa.Array:
        """Returns a column's cells as tidy text."""
        column = self.columns[name]
        if not isinstance(column, pd.Series):
            return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if isinstance(column.dtype, pd.StringDtype):
            return tidy(pa.table({name: column})[name].combine_chunks())
        if not all(isinstance(cell, Hashable) for cell in column):
            raise InputTypeError(
                f"Column {name!r} holds lists or the like. Each cell of this argument must be a "
                "string or a number."
            )
        return as_text(column)

    def without(self, missing: Sequence[str]) -> Self:
        """Returns the table with these words as missing values. "-999" also stands for -999.0."""
        if not missing:
            return self
        amounts = pd.to_numeric(pd.Series(missing), errors="coerce").dropna().astype(float)
        words = [*missing, *map(str, amounts), *map(_spelled, amounts)]
        columns = dict(self.columns)
        for name, column in columns.items():
            if not isinstance(column, pd.Series):
                columns[name] = with_nulls(self.text(name), words)
            elif column.dtype.kind not in "bmM":
                is_missing = column.isin(amounts) | column.astype(str).str.strip().isin(words)
                columns[name] = column.mask(is_missing.to_numpy(bool))
        return self._replace(columns=columns)

    def describe(self, name: str, is_marked: np.ndarray) -> str:
        """Returns the start of a message, which quotes the first marked cell of a column."""
        row = int(is_marked.argmax())
        place = f"{self.rows.name} {self.rows[row]}" + (f" of {self.file}" if self.file else "")
        return f"In {place}, column {name!r} holds {self.series(name).iloc[row]!r:.60}"


def as_text(cells: Iterable[object]) -> pa.Array:
    """Returns cells of any types as tidy text, from which each value is read back as it was."""
    return tidy(pa.array(map(_spelled, cells), TEXT))


def _spelled(cell: object) -> str | None:
    if isinstance(cell, str):
        return cell.encode(errors="replace").decode()
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return str(pd.Timedelta(cell))
    if isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, numbers.Integral):
        number = float(cell)
        is_plain = np.isinf(number) or (number.is_integer() and abs(number) < 2**53)
        return np.format_float_positional(number, trim="-") + ("" if is_plain else TYPED)
    return str(cell).removesuffix(" 00:00:00")


def tidy(text: pa.Array) -> pa.Array:
    """Returns text with no space around it, its accents in one form, and null where it is blank."""
    text = text.cast(TEXT)
    letters = np.frombuffer(text.buffers()[2] or b"!", np.int8)  # negative beyond ASCII
    if (lowest := letters.min()) <= ord(" "):
        text = pc.utf8_trim(text, _SPACES)
    if lowest < 0:
        encoded = text.dictionary_encode()
        text = pa.array(map(tidy_word, encoded.dictionary.to_pylist()), TEXT).take(encoded.indices)
    return with_nulls(text, [""]) if pc.min(pc.binary_length(text)).as_py() == 0 else text


def tidy_word(word: str) -> str:
    """Returns one cell as `tidy` would leave it."""
    return unicodedata.normalize("NFC", word.strip(_SPACES))


def with_nulls(text: pa.Array, words: Iterable[str] | pa.Array) -> pa.Array:
    """Returns text with null in the place of these words."""
    is_listed = pc.is_in(text, words if isinstance(words, pa.Array) else pa.array(words, TEXT))
    return pc.if_else(is_listed, None, text) if is_listed.true_count else text


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Returns bool [cells]: whether the whole of each cell matches, in any case."""
    is_match = pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)
    return np.asarray(is_match.fill_null(False))


def distinct(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Returns the different cells, null among them, and each cell's position in those."""
    encoded = text.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def sample(text: pa.Array, size: int) -> pa.Array:
    """Returns at least `size` of the cells that are not null, or all, taken at even steps."""
    text = text.drop_null()
    return text.take(np.arange(0, len(text), len(text) // size)) if len(text) > size else text
