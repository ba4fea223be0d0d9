"""A table before its columns are read. Text is in Arrow arrays, to be worked on whole."""

import datetime
import decimal
import numbers
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabtree.errors import InputTypeError

TEXT = pa.large_string()
_SPACE = " \t\r\n\0\xa0\u200b\ufeff"


class Cells(NamedTuple):
    columns: dict[str, Any]  # a file's tidy text, with "" for a gap; or a series, with its types
    rows: pd.Index  # where each row is, under the name "line" or "row"

    @classmethod
    def of(cls, frame: pd.DataFrame, names: Iterable[str]) -> Self:
        return cls({name: frame[name] for name in names}, pd.RangeIndex(len(frame), name="row"))

    def series(self, name: str) -> pd.Series:
        own = self.columns[name]
        series = own if isinstance(own, pd.Series) else own.to_pandas()
        return series.set_axis(self.rows).rename(name)

    def text(self, name: str) -> pa.Array | None:
        """None if the column is all of numbers or dates. Single typed cells keep their value."""
        own = self.columns[name]
        if not isinstance(own, pd.Series):
            return own
        if own.dtype.kind in "biufcmM" or isinstance(own.dtype, pd.PeriodDtype):
            return None
        if isinstance(own.dtype, pd.StringDtype):
            return tidy(whole(pa.table({"": own})[0]))
        return tidy(pa.array([_written(cell, name) for cell in own], TEXT))

    def without(self, missing: Sequence[str]) -> Self:
        """With these words as gaps. One that is a number also stands for that number."""
        if not missing:
            return self
        amounts = pd.to_numeric(pd.Series(missing), errors="coerce").dropna().tolist()
        return self._replace(
            columns={name: _blanked(own, missing, amounts) for name, own in self.columns.items()}
        )


def tidy(text: pa.Array) -> pa.Array:
    """With no space around it, and with accents in one form."""
    if text.type == TEXT and not text.null_count and _is_visible_ascii(text):
        return text
    text = pc.utf8_trim(text.cast(TEXT).fill_null(""), _SPACE)
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    words, places = distinct(text)
    return pa.array(map(tidy_word, words.to_pylist()), TEXT).take(places)


def _is_visible_ascii(text: pa.Array | pa.ChunkedArray) -> bool:
    """By its bytes, which takes next to no time. As int8, those beyond ASCII are negative."""
    letters = (chunk.buffers()[2] or b"!" for chunk in getattr(text, "chunks", [text]))
    return all(np.minimum.reduce(np.frombuffer(own, np.int8)) > ord(" ") for own in letters)


def tidy_word(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip(_SPACE))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Whether each whole cell does, in any case."""
    return np.asarray(pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True), bool)


def whole(text: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(text, pa.ChunkedArray):
        return text
    return text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()


def distinct(text: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The different cells, and each cell's place among them."""
    encoded = whole(text.dictionary_encode())
    return encoded.dictionary, encoded.indices.to_numpy()


def _blanked(own: Any, words: Sequence[str], amounts: list[float]) -> Any:
    spelled = [*words, *map(str, map(float, amounts))]
    if not isinstance(own, pd.Series):
        return pc.if_else(pc.is_in(own, pa.array(spelled, TEXT)), pa.scalar("", TEXT), own)
    if own.dtype.kind in "bmM":
        return own
    plain = own if own.dtype.kind in "iuf" else own.map(lambda v: tidy_word(str(v)))
    return own.mask(plain.isin(amounts if plain is own else spelled).to_numpy(bool))


def _written(cell: Any, name: str) -> str:
    if not isinstance(cell, Hashable):
        raise InputTypeError(
            f"Column {name!r} holds a {type(cell).__name__}. Each cell of this argument must be a "
            "string or a number."
        )
    if isinstance(cell, str):
        return cell.encode(errors="replace").decode()
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        cell = pd.Timedelta(cell).total_seconds()
    if isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, numbers.Integral):
        # With no decimal mark, so that it reads the same under either: 1.125 is 1125e-3.
        sign, digits, exponent = decimal.Decimal(repr(float(cell))).as_tuple()
        if isinstance(exponent, int):
            return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return str(cell)
