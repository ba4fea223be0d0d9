"""All that is decided about one column, as the model file keeps it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tabtree.data.columns import numbers, values
from tabtree.data.columns.cells import tidy_word
from tabtree.errors import InputError

Kind = Literal["number", "date", "category", "ignored"]
GAPS_TO_PANDAS = frozenset(
    {"#N/A", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    categories: tuple[str, ...] = ()  # category i has the code i + 1
    numeric_categories: bool = False  # they were numbers, and not text

    # How its text was written. None where training did not show it.
    form: str | None = None  # the decimal mark; or "day-first" or "month-first"
    unit: str | None = None  # "%", a currency, or "" for none
    first_year: int | None = None  # of the hundred that a two-digit year may mean
    missing: tuple[str, ...] = ()  # further words for a gap

    # What `pd.read_csv` makes of that text.
    points_group: bool = False  # it takes 1.100 for 1.1, though 1100 is meant
    read_as_gap: str | None = None  # it takes this category, such as "NA", for a gap

    def to_json(self) -> dict[str, Any]:
        """Less the fields that are at their defaults."""
        fields, own = self.__dataclass_fields__, vars(self)
        return {name: own[name] for name in fields if own[name] != fields[name].default}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        own: Any = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
        return cls(**own)

    def numbers(self, column: pd.Series) -> np.ndarray:
        """Of a column whose text has been read. Dates and durations are seconds."""
        if (self.kind == "date") == values.holds_dates(column):
            return values.as_seconds(column) if self.kind == "date" else values.as_numbers(column)
        if column.isna().all():
            return np.full(len(column), np.nan)
        wanted, found = ("dates", "numbers")[:: 1 if self.kind == "date" else -1]
        raise InputError(f"Column {self.name!r} should hold {wanted}, but holds {found}.")

    def codes(self, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """0 for a gap or a category that training did not see; and which rows are of the latter."""
        positions, distinct = values.factorize(column)
        keys = [values.category_key(value) for value in distinct]
        codes = [0 if key is None else self._code(key) for key in keys]
        is_new = [key is not None and not code for key, code in zip(keys, codes, strict=True)]
        # The extra last entry serves position -1, a gap.
        gap = self._exact.get(self.read_as_gap or "", 0)
        return np.array([*codes, gap], np.int32)[positions], np.array([*is_new, False])[positions]

    def unseen(self, example: Any, n_rows: int) -> str:
        return (
            f"Column {self.name!r} holds categories that training did not see, such as "
            f"{str(example)!r:.40}, in {n_rows} rows. They count as unknown."
        )

    def _code(self, key: str) -> int:
        """Failing its own spelling, by its value: a later file may have been typed another way."""
        return self._exact.get(key) or self._by_value.get(self._value(key), 0)

    @cached_property
    def _exact(self) -> dict[str, int]:
        exact = {key: code for code, key in enumerate(self.categories, start=1)}
        return {tidy_word(key): code for key, code in exact.items()} | exact

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        """Less the values that several categories share, as "007" and "7" do."""
        own = list(map(self._value, self.categories))
        counts = Counter(own)
        return {value: code for code, value in enumerate(own, start=1) if counts[value] == 1}

    def _value(self, key: str) -> Any:
        point, comma, _, unit = numbers.read_one(word := tidy_word(key))
        number = comma if np.isnan(point) else point
        return number if abs(number) < 2**53 and not unit else " ".join(word.split())
