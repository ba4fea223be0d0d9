"""Deciding what each column is, once and from all rows, before any split."""

import dataclasses
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabtree.data.columns import dates, numbers, typed, values
from tabtree.data.columns.cells import Cells, as_text, matches, sample, with_nulls
from tabtree.data.columns.column import MISSING_TO_PANDAS, Column, Kind
from tabtree.data.columns.frames import as_frame
from tabtree.data.columns.numbers import Readings
from tabtree.data.columns.reader import ColumnReader
from tabtree.errors import InputError, listing

# Fewer distinct values than this are few: 1, 2, 3 and "4+" are categories, and so many different
# words among numbers can be meant as missing values.
_FEW = 10
# A column is of numbers or dates if most cells are, or if some are and the rest are a few words.
_SOME, _MOST, _NEARLY_ALL = 0.1, 0.8, 0.89
_MAX_UNITS = 4  # more "units" than this in a column are the letters of codes, as in 12A and 12F
_MAX_CODES = 30  # with more distinct values than this, numbers such as 3.10 may well be measured
# Identifiers have so many values, and such a share of the rows holds one that occurs only there.
_MIN_IDENTIFIERS, _MIN_SINGLE_SHARE = 20, 0.6


def with_inferred_types(inputs: Any) -> Any:
    """Returns a table from Python with its text read, and any other inputs as they are."""
    is_array = isinstance(inputs, np.ndarray) and inputs.ndim == 2 and inputs.dtype.kind in "OUST"
    if not (is_array or isinstance(inputs, pd.DataFrame | list)):
        return inputs
    frame, _ = as_frame(inputs)
    known = typed.decided(frame)
    if not (unread := [name for name, column in known.items() if column is None]):
        return inputs
    arrays, columns = infer_columns(Cells.of(frame[unread].infer_objects(), unread), ColumnReader())
    arrays = {name: arrays[name] if name in arrays else frame[name] for name in known}
    read = typed.typed_frame(arrays, frame.index, filter(None, (known | columns).values()))
    return read.set_axis(getattr(inputs, "columns", range(len(known))), axis="columns")


def infer_columns(
    cells: Cells,
    reader: ColumnReader,
    kinds: Mapping[str, Kind] | None = None,
    missing: Sequence[str] = (),
    targets: Collection[str] = (),
) -> tuple[dict[str, np.ndarray | pd.Series], dict[str, Column]]:
    """Decides what each column is, and reads it.

    Args:
        cells: All rows of the table.
        reader: The reader of this table's numbers and dates.
        kinds: The kinds that the user chose for some of the columns.
        missing: The user's words for a missing value, which the columns keep for later tables.
        targets: The columns to predict, which are never left out as identifiers.

    Returns:
        By name, each column's values; and what was decided about it.
    """
    kinds, columns, parsed = kinds or {}, {}, {}
    for name, column in cells.columns.items():
        dtype = column.dtype if isinstance(column, pd.Series) else np.dtype(object)
        kind = kinds.get(name) or typed.kind_of(dtype)
        if kind is None:
            kind, parsed[name] = _infer_kind(cells, name)
        columns[name] = typed.new_column(name, kind, dtype, tuple(missing))
    remedy = "name the column in --categorical" if cells.file else "give it the 'category' dtype"
    advice = dict.fromkeys(columns, f", or {remedy}")
    advice |= dict.fromkeys(targets, ", or give --task classification")
    arrays, as_read = reader.read(cells, list(columns.values()), parsed, advice)

    identifiers = []
    for name in (name for name in columns if name not in arrays):
        if columns[name].kind != "category":
            arrays[name] = cells.series(name)
            continue
        categories = as_categories(cells, name) if cells.file else cells.series(name)
        counts, _ = typed.category_counts(categories)
        is_declared = name in kinds or name in targets or _is_categorical(cells.columns[name])
        are_single = np.sum(counts == 1) > _MIN_SINGLE_SHARE * counts.sum()
        if are_single and len(counts) >= _MIN_IDENTIFIERS and not is_declared:
            identifiers.append(name)
            arrays[name], columns[name] = categories, Column(name, "ignored")
            continue
        arrays[name] = categories.astype("category")
        lost = MISSING_TO_PANDAS.intersection(counts.index)
        if cells.file and len(lost) == 1 and not categories.hasnans:
            columns[name] = dataclasses.replace(columns[name], read_as_gap=min(lost))
    if identifiers:
        warnings.warn(
            f"Left out as identifiers or free text: {listing(map(repr, identifiers))}. To keep "
            f"one, {remedy}.",
            stacklevel=2,
        )
    return arrays, columns | as_read


def _is_categorical(column: pa.Array | pd.Series) -> bool:
    return isinstance(column, pd.Series) and column.dtype == "category"


def _infer_kind(cells: Cells, name: str) -> tuple[Kind, Readings | None]:
    """Returns the kind of a column of text and, if that is "number", its readings.

    A column of numbers or dates with some stray words keeps its kind, so that reading it names
    them, and it does not silently turn into categories.
    """
    text = cells.text(name)
    readings = numbers.parse_plain(text)
    if readings is None:
        text = with_nulls(text, numbers.MISSING_WORDS)
        some = sample(text, 100)
        has_digits = matches(some, r".*\pN.*|true|false")
        if has_digits.sum() < _SOME * len(some):
            return "category", None
        if dates.is_date(some.filter(has_digits)).sum() > _NEARLY_ALL * has_digits.sum():
            return "date" if _has_few_words(some, has_digits) else "category", None
        if np.sum(~np.isnan(numbers.parse(some).in_any_form)) < _SOME * len(some):
            return "category", None
        readings = numbers.parse(text)
    if forms := readings.fitting_forms():
        is_number = readings.unit or not _are_codes(cells, name, text, readings.values[forms[0]])
    else:
        is_number = _are_numbers_with_faults(text, readings)
    return ("number", readings) if is_number else ("category", None)


def _has_few_words(text: pa.Array, is_value: np.ndarray) -> bool:
    return is_value.mean() >= _MOST or len(text.filter(~is_value).unique()) < _FEW


def _are_numbers_with_faults(text: pa.Array, readings: Readings) -> bool:
    """Returns whether a column that is partly numbers was meant to hold nothing else."""
    if matches(text, r"#[A-Z/0]+[!?]").any():  # a spreadsheet's error, such as #DIV/0!
        return True
    text, is_readable = text.drop_null(), ~np.isnan(readings.in_any_form[readings.is_present])
    faults = text.filter(~is_readable).unique()
    if len(faults) > 1 and matches(faults, r"[a-z]{1,3}-?\d[\d.]*|\d+[a-e]").all():  # V57, 12a
        return False
    amounts = numbers.parse(text, numbers.ANY_UNIT).in_any_form
    if len(pd.unique(amounts[~np.isnan(amounts)])) < _FEW:
        return False
    has_few_units = len(readings.cell_units) <= _MAX_UNITS
    return _has_few_words(text, ~np.isnan(amounts) if has_few_units else is_readable)


def _are_codes(cells: Cells, name: str, text: pa.Array, amounts: np.ndarray) -> bool:
    """Returns whether reading these cells as numbers would lose what tells them apart."""
    some = amounts[:: len(amounts) // 1000 or 1]
    if len(np.unique(some[some < 0])) > 1:  # one may stand for a missing value
        return False
    if not np.nansum(some[np.isfinite(some)] % 1):
        if matches(text.filter(pc.starts_with(text, "0")), r"0\d+").any():
            return True
        if not (some > 2**53).any():
            return False
        if matches(text, r"\d{20,}").any():
            return True
    elif len(pd.unique(some)) > max(len(some) / 2, _FEW):  # plainly measured
        return False
    # 2 beside 2.0 is one number. But 3.1 beside 3.10 may be two versions, or two diagnoses.
    words = text.unique()
    words = words.filter(matches(words, r"\d+\.\d+|\d{16,}"))
    is_merged = pd.Series(words.cast(pa.float64())).duplicated(keep=False).to_numpy()
    if is_merged.any() and len(words) > _MAX_CODES and np.nanmax(amounts) < 2**53:
        merged = words.filter(is_merged).sort()
        remedy = "Name it in --numeric or --categorical" if cells.file else "Give it a dtype"
        raise InputError(
            f"{cells.describe(name, np.asarray(pc.is_in(text, merged[:1])))}, and elsewhere "
            f"{merged[1].as_py()!r}. They are one number, but two codes. {remedy}."
        )
    return bool(is_merged.any())


def as_categories(cells: Cells, name: str) -> pd.Series:
    """Returns a file's column as categories or labels, spelled as the file has them.

    Only whole numbers become numbers, which are written back the same. Among them, "NA" is missing.
    """
    column = cells.columns[name]
    if isinstance(column, pd.Series) and column.dtype.kind == "f":
        cells = cells._replace(columns={name: as_text(column)})
    elif isinstance(column, pd.Series) and not _is_categorical(column):
        return values.with_missing_as_none(cells.series(name)).infer_objects()
    categories = cells.series(name)
    if _is_categorical(column):
        return categories
    words = with_nulls(as_text(categories.cat.categories), numbers.MISSING_WORDS)
    is_whole = matches(words, r"0(\.0)?|-?[1-9]\d{0,14}(\.0)?")
    if not is_whole.any() or is_whole.sum() < len(words) - words.null_count:
        return categories
    amounts = pd.Categorical(np.asarray(words.cast(pa.float64())))
    if not matches(words.drop_null(), r".*\.0").all():
        amounts = amounts.rename_categories(int)
    return pd.Series(amounts.take(categories.cat.codes, allow_fill=True), cells.rows, name=name)
