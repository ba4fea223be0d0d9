"""A table's columns: inferred once when fitting, and from then on decided by the saved model."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from tabtree.data.encoding import values
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.encoding.tables import Column
from tabtree.data.reading import numbers
from tabtree.data.reading.cells import guess_kind, is_text, tidy
from tabtree.data.reading.header import find_column
from tabtree.data.reading.table_file import TableFile
from tabtree.errors import InputError, listing, unknown

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|row|key)$|^unnamed)|[a-z]I[dD]$")
_MAX_COUNTED_CLASSES = 10  # whole numbers with more distinct values are a quantity


def choose_column(file: TableFile, wanted: str) -> str:
    """By name, or by position: from 0, from -1 backwards, or "first" and "last"."""
    if found := find_column(wanted, file.names):
        return found
    position = {"first": "0", "last": "-1"}.get(wanted, wanted)
    if re.fullmatch(r"-?\d+", position) and -len(file.names) <= int(position) < len(file.names):
        return file.names[int(position)]
    if file.has_header:
        raise unknown("column", wanted, file.names)
    raise InputError(
        f"{file.path} seems to have no header, so it has no column {wanted!r}. Give a position "
        f"from 0 to {len(file.names) - 1}, or 'last'; or give --header if it has one."
    )


def choose_columns(file: TableFile, wanted: Iterable[str]) -> list[str]:
    """Each of `wanted` is a column, or several with commas between them."""
    groups = ([text] if find_column(text, file.names) else text.split(",") for text in wanted)
    return [choose_column(file, name) for group in groups for name in group]


def infer_features(file: TableFile, table: pd.DataFrame, chosen: Mapping[str, str]) -> pd.DataFrame:
    """Typed columns, less those that only number the rows. `chosen` overrules their kinds."""
    kinds = {
        name: chosen.get(name) or (guess_kind(column) if is_text(column) else "typed")
        for name, column in table.items()
    }
    advice = ", or name the column in --categorical or --ignore"
    typed = file.cells.read(table, kinds, advice)
    _refuse_totals(file, typed)
    for name, kind in chosen.items():
        if kind == "number":
            typed[name] = values.as_numbers(typed[name])
        else:
            typed[name] = _as_given(file, typed[name]).astype("category")
    counters = [name for name in typed if name not in chosen and _numbers_the_rows(typed[name])]
    if counters:
        warnings.warn(
            f"Left out as identifiers: {listing(map(repr, counters))}. To keep such a column, "
            "name it in --numeric.",
            stacklevel=2,
        )
    return typed.drop(columns=counters)


def infer_target(
    file: TableFile, column: pd.Series, task: TaskKind | None
) -> tuple[TaskKind, pd.Series]:
    """The task, and the targets with NaN for gaps."""
    name = str(column.name)
    kind = guess_kind(column) if is_text(column) else Column.infer(column).kind
    if task is None and kind == "date":
        raise InputError(
            f"The target {name!r} holds dates. Give --task classification, or numbers."
        )
    if task != "classification" and (kind == "number" or task == "regression"):
        advice = ", or give --task classification"
        found = file.cells.read(column.to_frame(), {name: "number"}, advice)[name]
        quantities = pd.Series(values.as_numbers(found), column.index, name=name)
        if task == "regression" or not looks_like_classes(quantities):
            return "regression", quantities
    return "classification", _as_given(file, column)


def looks_like_classes(quantities: pd.Series) -> bool:
    distinct = quantities.dropna().unique()
    are_whole = np.array_equal(distinct, distinct.round())
    are_few = len(distinct) <= min(_MAX_COUNTED_CLASSES, quantities.count() / 2)
    return len(distinct) <= 2 or (are_whole and are_few)


def _as_given(file: TableFile, column: pd.Series) -> pd.Series:
    """Categories keep their text, unless they are plain numbers: then 2 and 2.0 are one."""
    if not is_text(column):
        return values.with_gaps_marked(column).set_axis(column.index).infer_objects()
    found = numbers.readings(column)
    is_plain = column.str.fullmatch(r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d+)?")
    if is_plain.any() and (is_plain | found["gap"]).all():
        return file.cells.read(column.to_frame(), {str(column.name): "number"})[column.name]
    return column.where(~column.isin(values.MISSING_TEXTS))


def _numbers_the_rows(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf" or len(column) < 20 or not column.is_unique:
        return False
    counts_up = column.iloc[0] in (0, 1) and (column.diff()[1:] == 1).all()
    is_named = bool(_ID_NAME.search(str(column.name))) and (column % 1 == 0).all()
    return is_named or (counts_up and column.name == "x0")


def _refuse_totals(file: TableFile, table: pd.DataFrame) -> None:
    quantities = table.select_dtypes("number").replace([np.inf, -np.inf], np.nan)
    last, sums = quantities.tail(1).sum(), quantities[:-1].sum()
    matches = np.isclose(last, sums, rtol=1e-6, atol=0) & (quantities[:-1].abs().gt(0).sum() > 5)
    if (matches & (last != 0)).sum() >= max(2, (last != 0).sum() / 2):
        raise InputError(f"Line {table.index[-1]} of {file.path} looks like totals. Delete it.")


def match_columns(
    file: TableFile, needed: Sequence[str], layouts: Iterable[Sequence[str]], by_position: bool
) -> dict[str, str]:
    """The file's name for each needed column. Without names, one of `layouts` must fit."""
    found = {name: find_column(name, file.names) for name in needed}
    absent = [name for name, own in found.items() if own is None]
    if file.has_header and not absent:
        return {name: str(own) for name, own in found.items()}
    if file.has_header and not by_position:
        raise InputError(f"{file.path} lacks these columns: {listing(map(repr, absent))}.")
    layouts = list(layouts)
    for names in layouts:
        if len(names) == len(file.names):
            if not by_position:
                warnings.warn(
                    f"{file.path} has no header, so its columns are taken to be, in order: "
                    f"{listing(names, 30)}.",
                    stacklevel=2,
                )
            return {name: file.names[list(names).index(name)] for name in needed}
    counts = " or ".join(dict.fromkeys(str(len(names)) for names in layouts))
    raise InputError(
        f"The columns of {file.path} can only be matched by position, but there are "
        f"{len(file.names)} and the model needs {counts}."
    )


class Conformer:
    """Reads chunks as the model's saved columns, and counts the categories it never saw."""

    def __init__(self, file: TableFile, columns: Sequence[Column], places: dict[str, str]) -> None:
        self._file, self._columns, self._places = file, columns, places
        self._n_unseen: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def conform(self, chunk: pd.DataFrame) -> pd.DataFrame:
        kinds = {self._places[column.name]: column.kind for column in self._columns}
        typed = self._file.cells.read(chunk, kinds).set_axis(
            [column.name for column in self._columns], axis="columns"
        )
        for column in self._columns:
            if column.kind == "category":
                typed[column.name] = self._categories(column, typed[column.name])
        return typed

    def _categories(self, column: Column, cells: pd.Series) -> pd.Series:
        if is_text(cells):
            saved = tidy(pd.Series(column.categories, dtype=object))
            known = cells.map(dict(zip(saved, column.categories, strict=True))).astype(object)
            if column.numeric_categories:  # also True for 1, and 2,5 for 2.5
                found = numbers.readings(cells)
                known = known.where(known.notna(), found["."].fillna(found[","]))
            cells = known.where(known.notna(), cells.astype(object))
        unseen = cells[(column.codes(cells) == 0) & values.with_gaps_marked(cells).notna().array]
        if len(unseen):
            self._n_unseen[column.name] += len(unseen)
            self._examples.setdefault(column.name, str(unseen.iloc[0]))
        return cells

    def warn_of_unseen(self) -> None:
        for name, count in self._n_unseen.items():
            warnings.warn(
                f"Column {name!r} holds categories that training did not see, such as "
                f"{self._examples[name]!r:.40}, in {count} rows. They count as unknown.",
                stacklevel=2,
            )
