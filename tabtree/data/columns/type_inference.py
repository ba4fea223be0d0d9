"""Deciding what each column is, once and from all rows, before any split."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabtree.data.columns import dates, numbers, typed, values
from tabtree.data.columns.cells import Cells, distinct, matches
from tabtree.data.columns.column import GAPS_TO_PANDAS, Column, Kind
from tabtree.data.columns.frames import as_frame
from tabtree.data.columns.reader import ColumnReader
from tabtree.data.columns.readings import Readings
from tabtree.errors import InputError, listing

_MOSTLY = 0.8  # a column with this share of numbers is a numeric one with mistakes in it
_FEW_NUMBERS = 10  # but with fewer distinct ones, as in 1, 2, 3, "4+", it holds categories
# Text with this many distinct values, most of them seen once, is an identifier or free text.
_IDENTIFIER_MIN_DISTINCT, _IDENTIFIER_MIN_SHARE = 20, 0.6
_PLAIN = r"-?(0|[1-9]\d{0,14})([.,]\d+)?(e[-+]?\d+)?"
_WITH_A_UNIT = r"-?\d[\d.,]* [^\d\s]{1,5}|[^\d\s]{1,3} -?\d[\d.,]*"


def settled(inputs: Any) -> Any:
    """A table from Python, with its text read. What cannot be read one way is categories, with a
    warning: the user can convert it, and has no flags. Other inputs are returned as they are."""
    is_array = isinstance(inputs, np.ndarray) and inputs.ndim == 2 and inputs.dtype.kind in "OUST"
    if not (is_array or isinstance(inputs, pd.DataFrame | list)):
        return inputs
    frame, _ = as_frame(inputs)
    known = typed.decided(frame)
    if not (unread := [name for name, column in known.items() if column is None]):
        return inputs
    arrays, columns = settle(Cells.of(frame[unread].infer_objects(), unread), ColumnReader(), {})
    arrays = {name: arrays[name] if name in arrays else frame[name] for name in known}
    read = typed.typed_frame(arrays, frame.index, filter(None, (known | columns).values()))
    return read.set_axis(getattr(inputs, "columns", range(len(known))), axis="columns")


def settle(
    cells: Cells, reader: ColumnReader, chosen: Mapping[str, Kind], missing: Sequence[str] = ()
) -> tuple[dict[str, Any], dict[str, Column]]:
    """Each column's values, and what was decided. `chosen` are kinds that the user gave."""
    open_names = [name for name in cells.columns if chosen.get(name) in (None, "number")]
    texts = {name: text for name in open_names if (text := _text(cells, name, chosen)) is not None}
    found = dict(zip(texts, numbers.readings(list(texts.values())), strict=True))

    columns = {}
    for name, own in cells.columns.items():
        kind: Any = chosen.get(name)
        if kind is None:
            kind = (
                guess_kind(texts[name], found[name]) if name in texts else typed.kind_of(own.dtype)
            )
        columns[name] = Column(name, kind, missing=tuple(missing))
    arrays = _read(cells, reader, columns, found)

    forms, identifiers = reader.forms(), []
    for name, column in columns.items():
        if name in arrays:
            columns[name] = _as_written(column, texts[name], found[name], forms.get(name), reader)
            if found[name].is_padded and column.kind == "number" and name not in chosen:
                _warn_of_codes(cells, name, texts[name], reader)
        elif column.kind != "category":
            arrays[name] = cells.series(name)
        else:
            own = as_categories(cells, name, reader) if reader.file else cells.series(name)
            counts, _ = typed.category_counts(own)
            if name in texts:
                _warn_of_numbers(cells, name, texts[name], found[name], reader)
            is_distinct = len(counts) > _IDENTIFIER_MIN_SHARE * counts.sum()
            if name in texts and is_distinct and len(counts) >= _IDENTIFIER_MIN_DISTINCT:
                arrays[name], columns[name] = own, Column(name, "ignored")
                identifiers.append(name)
                continue
            arrays[name], lost = own.astype("category"), GAPS_TO_PANDAS.intersection(counts.index)
            if reader.file and len(lost) == 1 and counts.sum() == len(own):
                columns[name] = dataclasses.replace(column, read_as_gap=min(lost))
    if identifiers:
        remedy = "name it in --categorical" if reader.file else "give it the 'category' dtype"
        reader.warn(
            f"Left out as identifiers or free text: {listing(map(repr, identifiers))}. To keep "
            f"such a column, {remedy}."
        )
    return arrays, columns


def guess_kind(text: pa.Array, found: Readings) -> Kind:
    if found.n_readable == found.n_present:
        return "number"
    sample = text.take(np.flatnonzero(~found.gaps)[:: 1 + found.n_present // 5000])
    if dates.is_date(sample).mean() >= _MOSTLY:
        return "date"
    if found.n_readable < _MOSTLY * found.n_present:
        return "category"
    has_faults = matches(text, r"#[A-Z/0]+[!?]").any()  # such as #DIV/0!
    return "number" if has_faults or _has_quantities(found) else "category"


def as_categories(cells: Cells, name: str, reader: ColumnReader) -> pd.Series:
    """A file's categories keep their text, but for plain numbers: then 2 and 2.0 are one."""
    own, text = cells.series(name), cells.columns[name]
    if isinstance(text, pd.Series):
        if isinstance(own.dtype, pd.CategoricalDtype):
            return own
        return values.with_gaps_marked(own).set_axis(own.index).infer_objects()
    words, places = distinct(text)
    (found,), is_plain = numbers.readings([words]), matches(words, _PLAIN)
    if is_plain.any() and (is_plain | found.gaps).all():
        amounts = np.fmin(*found.values.values())[is_plain]
        if (amounts % 1 == 0).all() or len(set(amounts)) == len(amounts):  # but 1.1 is not 1.10
            return pd.Series(reader.read(cells, [Column(name, "number")])[name], own.index)
    names = words.to_pandas()
    by_word = pd.Categorical(names.where(~names.isin(values.MISSING_TEXTS)))
    return pd.Series(by_word.take(places), own.index)


def _text(cells: Cells, name: str, chosen: Mapping[str, Kind]) -> pa.Array | None:
    is_declared = isinstance(getattr(cells.columns[name], "dtype", None), pd.CategoricalDtype)
    return None if is_declared and name not in chosen else cells.text(name)


def _read(
    cells: Cells, reader: ColumnReader, columns: dict[str, Column], found: dict[str, Readings]
) -> dict[str, Any]:
    if reader.file:
        advice = ", or name the column in --categorical or --ignore"
        return reader.read(cells, list(columns.values()), advice, found)
    arrays: dict[str, Any] = {}
    faults = {}
    for _ in range(2):  # a later column may show how an earlier one is written
        for name in (name for name in found if name not in arrays):
            try:
                arrays |= reader.read(cells, [columns[name]], known=found)
            except InputError as error:
                faults[name] = error
    for name in (name for name in faults if name not in arrays):
        reader.warn(f"{faults[name]} Until then the column counts as text.")
        columns[name], found[name] = Column(name, "category"), found[name]._replace(n_readable=0)
    return arrays


def _as_written(
    column: Column, text: pa.Array, found: Readings, form: str | None, reader: ColumnReader
) -> Column:
    if column.kind == "number":
        unit = "%" if "%" in found.units else max(found.units, default=None)
        points_group = form == "," and found.differ and not found.n_faults["."]
        return dataclasses.replace(column, form=form, unit=unit, points_group=points_group)
    first_year = reader.first_year or dates.usual_first_year()
    if reader.first_year is None and dates.has_short_years(text.unique()):
        remedy = "give --first-year" if reader.file else "convert it with pd.to_datetime"
        reader.warn(
            f"Column {column.name!r} has two-digit years, which are taken to lie from "
            f"{first_year} to {first_year + 99}. If they do not, {remedy}."
        )
    return dataclasses.replace(column, form=form, first_year=first_year)


def _has_quantities(found: Readings) -> bool:
    amounts = np.fmin(*found.values.values())
    return len(pd.unique(amounts[~np.isnan(amounts)])) >= _FEW_NUMBERS


def _warn_of_codes(cells: Cells, name: str, text: pa.Array, reader: ColumnReader) -> None:
    remedy = "name it in --categorical" if reader.file else "give it the 'category' dtype"
    reader.warn(
        f"{reader.place(cells, name, matches(text, '0[0-9]+'))}, whose first zero suggests a code. "
        f"It is read as a quantity. If it is a code, {remedy}."
    )


def _warn_of_numbers(
    cells: Cells, name: str, text: pa.Array, found: Readings, reader: ColumnReader
) -> None:
    """Of a column that is taken for categories."""
    if found.n_readable > found.n_present / 10 and _has_quantities(found):
        words = np.isnan(np.fmin(*found.values.values())) & ~found.gaps
        if len(text.filter(words).unique()) >= _FEW_NUMBERS:
            return  # codes, of which some happen to be all digits
        remedy = "give that word to --missing" if reader.file else "replace it with NaN"
        reader.warn(
            f"{reader.place(cells, name, words)} among numbers, so the column counts as text. If "
            f"it marks a gap, {remedy}."
        )
    elif (
        len(own := text[:2000].unique()) >= _FEW_NUMBERS
        and matches(own, _WITH_A_UNIT).mean() >= _MOSTLY
    ):
        reader.warn(
            f"{reader.place(cells, name, matches(text, _WITH_A_UNIT))}, so the column counts as "
            "text. If it holds quantities, take their unit off."
        )
