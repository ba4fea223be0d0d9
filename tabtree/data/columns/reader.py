"""Reading columns of text as numbers and dates, in the form that is given, saved or shown."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tabtree.data.columns import dates, numbers
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column
from tabtree.data.columns.readings import Readings
from tabtree.errors import InputError, listing

_FLAGS = {"number": "--decimal . or --decimal ,", "date": "--dates day-first or month-first"}


@dataclass
class ColumnReader:
    """Of one table, a chunk at a time. It remembers what earlier chunks settled."""

    file: str = ""  # empty for a table in Python, where there are no flags to name
    given: Mapping[str, str | None] = field(default_factory=dict)  # the user's form, by kind
    first_year: int | None = None
    has_semicolons: bool = False  # between its fields, which hints at decimal commas

    def __post_init__(self) -> None:
        # By kind and column: the forms, such as "." or "day-first", that fit every cell so far.
        self._possible: dict[str, dict[str, list[str]]] = {"number": {}, "date": {}}
        self._is_unlike_training: set[str] = set()  # kinds
        self._told: set[str] = set()
        self.advice: dict[str, str] = {}  # by column, in place of the usual advice on a fault

    def conform(self, cells: Cells, columns: Sequence[Column]) -> dict[str, Any]:
        """The values of a model's saved columns."""
        cells = cells.without(sorted({word for column in columns for word in column.missing}))
        read = self.read(cells, columns)
        return {c.name: read[c.name] if c.name in read else cells.series(c.name) for c in columns}

    def read(
        self,
        cells: Cells,
        columns: Sequence[Column],
        advice: str = "",
        known: Mapping[str, Readings] | None = None,
    ) -> dict[str, np.ndarray]:
        """Those of the columns that are numbers or dates, and hold text. `known` are as numbers."""
        quantities = {own.name: own for own in columns if own.kind in self._possible}
        texts = {name: text for name in quantities if (text := cells.text(name)) is not None}
        wanted = [n for n in texts if quantities[n].kind == "number" and n not in (known or ())]
        found = dict(zip(wanted, numbers.readings([texts[name] for name in wanted]), strict=True))
        for name in (name for name in texts if name not in found):
            if quantities[name].kind == "date":
                found[name] = dates.readings(texts[name], self._first_year(quantities[name]))
            elif known is not None:
                found[name] = known[name]
        for name, own in found.items():
            self._narrow(cells, quantities[name], own, self.advice.get(name, advice))
        shown = {kind: self._forms_shown(kind) for kind in self._possible}
        return {name: self._values(cells, quantities[name], found[name], shown) for name in found}

    def forms(self) -> dict[str, str]:
        """By column: the form that it was read in or, if any would do, that of the others."""
        found = {}
        for kind, possible in self._possible.items():
            shown = self._forms_shown(kind)
            for name, forms in possible.items():
                if len(forms) == 1 or len(shown) == 1:
                    found[name] = forms[0] if len(forms) == 1 else min(shown)
        return found

    def place(self, cells: Cells, name: str, marked: np.ndarray) -> str:
        row = int(marked.argmax())
        where = f"{cells.rows.name} {cells.rows[row]}" + f" of {self.file}" * bool(self.file)
        return f"In {where}, column {name!r} holds {cells.series(name).iloc[row]!r:.60}"

    def warn(self, message: str) -> None:
        """Once, however many chunks give cause."""
        if message not in self._told:
            self._told.add(message)
            warnings.warn(message, stacklevel=2)

    def _first_year(self, column: Column) -> int:
        return self.first_year or column.first_year or dates.usual_first_year()

    def _forms_shown(self, kind: str) -> set[str]:
        return {forms[0] for forms in self._possible[kind].values() if len(forms) == 1}

    def _narrow(self, cells: Cells, column: Column, found: Readings, advice: str) -> None:
        kind, name, given = column.kind, column.name, self.given.get(column.kind)
        forms = self._possible[kind].get(name, [given] if given else list(found.values))
        if not (fitting := [form for form in forms if not found.n_faults[form]]):
            found = numbers.in_full([cells.text(name)])[0] if kind == "number" else found
            nearest = min(forms, key=found.n_faults.__getitem__)
            wrong = np.isnan(found.values[nearest]) & ~found.gaps
            if not self.file:
                raise InputError(
                    f"Column {name!r} should hold {kind}s, but {wrong.sum()} of its values are not "
                    f"written like the others, such as {cells.series(name)[wrong].iloc[0]!r:.60}."
                )
            raise InputError(
                f"{self.place(cells, name, wrong)}, which is not a {kind} written like the others. "
                f"Values like it: {wrong.sum()}. Correct them or leave them blank, or give the "
                f"word to --missing{advice}."
            )
        self._possible[kind][name] = fitting
        if column.form and column.form not in fitting and not given:
            self._is_unlike_training.add(kind)
            self.warn(
                f"Column {name!r} cannot be read with {column.form!r}, as in training, so this "
                f"table's {kind}s are read with {fitting[0]!r}."
            )
        units = found.units | ({column.unit} if column.unit is not None else set())
        if len(units) > 1 and ("%" in units or len(units - {""}) > 1):
            named = listing(repr(unit) if unit else "none" for unit in sorted(units))
            also = ", counting training's" * (units != found.units)
            self.warn(
                f"Column {name!r} has more than one unit{also}: {named}. 12% is read as 0.12 and "
                "12 as 12, and no currency is converted."
            )

    def _values(
        self, cells: Cells, column: Column, found: Readings, shown: dict[str, set[str]]
    ) -> np.ndarray:
        kind, name = column.kind, column.name
        forms = self._possible[kind][name]
        if len(forms) > 1 and found.differ:
            is_saved = column.form and kind not in self._is_unlike_training
            told: Any = {column.form} if is_saved else shown[kind]  # the other columns may tell
            if kind == "number" and not (told or self.has_semicolons):
                has_commas = cells.series(name).astype(str).str.contains(",").any()
                told = set() if has_commas else {"."}  # nothing hints that 1.234 is not as it seems
            if len(told) != 1:
                one, other = found.values.values()
                remedy = f"Give {_FLAGS[kind]}" if self.file else f"Convert the column to {kind}s"
                raise InputError(
                    f"{self.place(cells, name, (one != other) & ~found.gaps)}, which can be read "
                    f"in two ways. {remedy}."
                )
            forms = self._possible[kind][name] = list(told)
        values = found.values[forms[0]]
        return dates.as_dates(values) if kind == "date" else values
