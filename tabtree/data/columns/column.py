"""All that is decided about one column, as the model file keeps it."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tabtree.data.columns import units, values
from tabtree.data.columns.cells import tidy_word
from tabtree.data.columns.names import loose
from tabtree.errors import InputError

Kind = Literal["number", "date", "category", "ignored"]
MISSING_TO_PANDAS = frozenset(
    {"#N/A", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)


@dataclass(frozen=True)
class Column:
    """One column of a training table, and how to read it in later tables.

    Attributes:
        name: The column's name.
        kind: What it holds, or "ignored" if it was left out.
        categories: Its categories. The one at position i has the code i + 1.
        numeric_categories: Whether those were numbers, and not text.
        form: Its decimal mark, or "day-first" or "month-first". None if training did not show it.
        unit: The unit of its numbers, or "" for none. None if training did not show it.
        converts_units: Whether another unit is converted or refused. Model files of formats 1
            and 2 take each cell at its face value instead.
        first_year: The first of the hundred years that a two-digit year may mean.
        missing: Further words that stand for a missing value.
        points_group: Whether its 1.100 meant 1100, which `pd.read_csv` takes for 1.1.
        read_as_gap: Its category, such as "NA", that `pd.read_csv` takes for a missing value.
    """

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    numeric_categories: bool = False
    form: str | None = None
    unit: str | None = None
    converts_units: bool = False
    first_year: int | None = None
    missing: tuple[str, ...] = ()
    points_group: bool = False
    read_as_gap: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Returns the fields that are not at their defaults."""
        fields, state = self.__dataclass_fields__, vars(self)
        return {name: state[name] for name in fields if state[name] != fields[name].default}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Returns the column that `to_json` described."""
        lists: Any = {name: tuple(v) for name, v in fields.items() if isinstance(v, list)}
        return cls(**fields | lists)

    def numbers(self, column: pd.Series) -> np.ndarray:
        """Returns float64 [rows] for a column whose text has been read. Dates are in seconds."""
        if column.dtype.kind == "m" and self.converts_units and self.unit:
            return values.as_numbers(column) * np.nan_to_num(units.ratio("s", self.unit), nan=1)
        if (self.kind == "date") == values.holds_dates(column):
            return values.as_seconds(column) if self.kind == "date" else values.as_numbers(column)
        if column.isna().all():
            return np.full(len(column), np.nan)
        held = "numbers" if self.kind == "date" else "dates"
        raise InputError(f"Column {self.name!r} should hold {self.kind}s, but holds {held}.")

    def codes(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Looks up each cell among the categories.

        A cell that matches none exactly is matched by its value, whatever its case or its way of
        writing a number, unless training told such spellings apart.

        Returns:
            The codes, int32 [rows], with 0 for a missing value or a category that training did not
            see; and bool [rows], which marks the latter.
        """
        positions, distinct = values.factorize(column)
        keys = [values.category_key(value) for value in distinct]
        codes = [0 if key is None else self.code(key) for key in keys]
        is_new = [key is not None and not code for key, code in zip(keys, codes, strict=True)]
        # A missing value has the position -1, which the extra last entries serve.
        codes.append(self._exact.get(self.read_as_gap or "", 0))
        return np.array(codes, np.int32)[positions], np.array([*is_new, False])[positions]

    def unseen(self, example: object, n_rows: int) -> str:
        """Returns the warning that `n_rows` hold categories which training did not see."""
        return (
            f"Column {self.name!r} holds categories that training did not see, such as "
            f"{str(example)!r:.40}, in {n_rows} rows. They count as unknown."
        )

    def code(self, key: str) -> int:
        """Returns the code of a `category_key`, or 0 if training did not see it."""
        return self._exact.get(key) or self._by_value.get(_value(key), 0)

    @cached_property
    def categories_missing_to_pandas(self) -> frozenset[str]:
        """Its categories, such as "NA", that `pd.read_csv` would turn into NaN."""
        return MISSING_TO_PANDAS.intersection(self.categories)

    @cached_property
    def _exact(self) -> dict[str, int]:
        exact = {key: code for code, key in enumerate(self.categories, start=1)}
        return {tidy_word(key): code for key, code in exact.items()} | exact

    @cached_property
    def _by_value(self) -> dict[float | str, int]:
        """The codes, less those of values that several categories share, as "007" and "7" do."""
        by_code = list(map(_value, self.categories))
        counts = Counter(by_code)
        return {value: code for code, value in enumerate(by_code, start=1) if counts[value] == 1}


def _value(key: str) -> float | str:
    word = loose(key)
    is_grouped = re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", word)
    with contextlib.suppress(ValueError):
        number = float(word.replace(",", "" if is_grouped else "."))
        return number if abs(number) < 2**53 else word
    return {"true": 1.0, "false": 0.0}.get(word, word)
