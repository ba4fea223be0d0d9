"""Turning columns of text into numbers and dates, where the file itself settles how."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tabtree.data.reading import dates, numbers
from tabtree.data.reading.options import ReadOptions
from tabtree.errors import InputError

_MOSTLY = 0.8  # a column with this share of numbers is a numeric one with mistakes in it
_FEW_NUMBERS = 10  # but with fewer distinct ones, as in 1, 2, 3, "4+", it holds categories
_FLAGS = {"number": "--decimal . or --decimal ,", "date": "--dates day-first or month-first"}


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def tidy(column: pd.Series) -> pd.Series:
    """Text with no space around it, and with accents in one form."""
    column = column.fillna("").astype(pd.StringDtype("pyarrow", float("nan")))
    column = column.str.strip(" \t\r\n\0\xa0\u200b\ufeff")
    return column.str.normalize("NFC") if column.str.contains("[^ -~]").any() else column


def guess_kind(cells: pd.Series) -> str:
    """ "number", "date" or "category"."""
    found = numbers.readings(cells)
    present, is_number = cells[~found["gap"]], numbers.is_number(found)
    if is_number.sum() == len(present):
        return "number"
    if dates.is_date(present).mean() >= _MOSTLY:
        return "date"
    has_quantities = cells[is_number].nunique() >= _FEW_NUMBERS
    has_faults = present.str.fullmatch(r"#[A-Z/0]+[!?]").any()  # such as #DIV/0!
    is_mostly = is_number.sum() >= _MOSTLY * len(present)
    return "number" if is_mostly and (has_quantities or has_faults) else "category"


class CellReader:
    """Reads one file's columns, a chunk at a time, and remembers what earlier chunks settled."""

    def __init__(self, path: Path, options: ReadOptions, separator: str | None) -> None:
        self._path, self._separator = path, separator
        self._given = {"number": options.decimal, "date": options.dates}
        # By kind and column: the forms, such as "." or "day-first", that fit every cell so far.
        self._possible: dict[str, dict[Any, list[str]]] = {"number": {}, "date": {}}

    def read(self, frame: pd.DataFrame, kinds: Mapping[str, str], advice: str = "") -> pd.DataFrame:
        """The columns that `kinds` names, with the text of numbers and dates converted."""
        found = {
            name: self._readings(frame[name], kind, advice)
            for name, kind in kinds.items()
            if kind in self._possible and is_text(frame[name])
        }
        chosen = {name: self._choose(frame[name], kinds[name], found[name]) for name in found}
        return pd.DataFrame({name: chosen.get(name, frame[name]) for name in kinds}, frame.index)

    def _readings(self, cells: pd.Series, kind: str, advice: str) -> pd.DataFrame:
        if kind == "number":
            found = numbers.readings(cells)
            gaps = found.pop("gap")
        else:
            found, gaps = dates.readings(cells), cells.str.lower().isin(numbers.GAPS)
        given = self._given[kind]
        forms = self._possible[kind].get(cells.name, [given] if given else list(found))
        faults = found[forms].isna()[~gaps]
        if faults.any().all():
            wrong = faults[faults.sum().idxmin()]
            raise InputError(
                f"{self._place(cells, wrong)}, which is not a {kind} written like the others. "
                f"Values like it: {wrong.sum()}. Correct them or leave them blank{advice}."
            )
        self._possible[kind][cells.name] = [form for form in forms if not faults[form].any()]
        return found

    def _choose(self, cells: pd.Series, kind: str, found: pd.DataFrame) -> pd.Series:
        forms = self._possible[kind][cells.name]
        differs = found[forms[0]].ne(found[forms[-1]]) & found[forms[0]].notna()
        if differs.any():  # the other columns may tell
            told = {own[0] for own in self._possible[kind].values() if len(own) == 1}
            has_commas = cells[differs].str.contains(",").any()
            if kind == "number" and not (told or has_commas or self._separator == ";"):
                told = {"."}  # nothing hints that 1.234 is not what it seems
            if len(told) != 1:
                raise InputError(
                    f"{self._place(cells, differs)}, which can be read in two ways. "
                    f"Give {_FLAGS[kind]}."
                )
            forms = self._possible[kind][cells.name] = list(told)
        return found[forms[0]]

    def _place(self, cells: pd.Series, marked: pd.Series) -> str:
        line = marked.idxmax()
        return (
            f"In {cells.index.name} {line} of {self._path}, column {cells.name!r} holds "
            f"{cells[line]!r:.60}"
        )
