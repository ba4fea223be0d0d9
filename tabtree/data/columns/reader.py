"""Reading columns of text as numbers and dates, in the one form that each was written in."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from tabtree.data.columns import dates, numbers
from tabtree.data.columns.cells import Cells
from tabtree.data.columns.column import Column
from tabtree.data.columns.numbers import Readings
from tabtree.errors import InputError, listing

_FORMS = {"number": numbers.MARKS, "date": dates.ORDERS}
_FLAGS = {"number": "--decimal . or --decimal ,", "date": "--dates day-first or month-first"}


@dataclass
class ColumnReader:
    """Reads the columns of one table, a chunk at a time. What a chunk settles holds for the rest.

    A form is a decimal mark, or an order of day and month. Of the forms that fit every cell of a
    column, it takes the user's, or else training's, or else that of the table's other columns.

    Attributes:
        forms: The form that the user gave for "number" and for "date", if any.
        first_year: The user's first year of the century.
        has_semicolons: Whether those separate the file's fields, which hints at decimal commas.
    """

    forms: Mapping[str, str | None] = field(default_factory=dict)
    first_year: int | None = None
    has_semicolons: bool = False

    def __post_init__(self) -> None:
        self._fitting: dict[str, list[str]] = {}  # by column: the forms that fit all cells so far
        self._as_read: dict[str, Column] = {}

    def conform(self, cells: Cells, columns: Sequence[Column]) -> dict[str, np.ndarray | pd.Series]:
        """Returns the values of a model's saved columns, by name."""
        cells = cells.without(sorted({word for column in columns for word in column.missing}))
        arrays, _ = self.read(cells, columns)
        return {
            c.name: arrays[c.name] if c.name in arrays else cells.series(c.name) for c in columns
        }

    def read(
        self,
        cells: Cells,
        columns: Sequence[Column],
        parsed: Mapping[str, Readings | None] | None = None,
        advice: Mapping[str, str] | None = None,
    ) -> tuple[dict[str, np.ndarray], dict[str, Column]]:
        """Reads those of the columns that should be numbers or dates, and hold text.

        Args:
            cells: The table, or its next chunk.
            columns: What is known of each column.
            parsed: The readings of columns that have been parsed already.
            advice: By column, a further way out that the refusal of one of its cells names.

        Returns:
            By name, the values; and the columns with the form, unit and century that were used.
        """
        readings = {}
        for column in columns:
            name = column.name
            if column.kind in _FORMS and cells.holds_text(name):
                self._as_read.setdefault(name, column)
                readings[name] = (parsed or {}).get(name) or self._parse(cells.text(name), name)
                self._narrow(cells, name, readings[name], (advice or {}).get(name, ""))

        # What the table's columns show; and the kinds that it writes otherwise than training did.
        shown: dict[str, set[str]] = {kind: set() for kind in _FORMS}
        changed = set()
        for column in columns:
            if len(fitting := self._fitting.get(column.name, ())) == 1:
                shown[column.kind].update(fitting)
                if column.form not in (None, *fitting):
                    changed.add(column.kind)

        arrays = {}
        for name, reading in readings.items():
            column = self._as_read[name]
            usual = min(shown[column.kind]) if len(shown[column.kind]) == 1 else None
            saved = None if column.kind in changed else column.form
            form = self._choose_form(cells, column, reading, saved, usual)
            values = reading.values[form or _FORMS[column.kind][0]]
            arrays[name] = dates.as_dates(values) if column.kind == "date" else values
            self._as_read[name] = _as_written(column, reading, form)
        return arrays, {name: self._as_read[name] for name in arrays}

    def _parse(self, text: pa.Array, name: str) -> Readings:
        column = self._as_read[name]
        if column.kind == "date":
            first_year = self.first_year or column.first_year or dates.choose_first_year(text)
            if first_year is None:
                raise InputError(
                    f"Column {name!r} has two-digit years from all over a century, so it can be "
                    "read in several ways. Give --first-year."
                )
            self._as_read[name] = dataclasses.replace(column, first_year=first_year)
            return dates.parse(text, first_year)
        if column.converts_units:
            return numbers.parse(text, column.unit)
        readings = numbers.parse(text, numbers.UNCONVERTED)
        units = readings.cell_units | ({column.unit} if column.unit is not None else set())
        if len(units) > 1 and ("%" in units or len(readings.cell_units - {""}) > 1):
            warnings.warn(
                f"Column {name!r} has the units {listing(map(repr, sorted(units)))}, counting "
                "training's. This older model converts none, and reads 12% as 0.12. Fit it again.",
                stacklevel=2,
            )
        return readings

    def _narrow(self, cells: Cells, name: str, readings: Readings, advice: str) -> None:
        """Keeps the column's forms that fit these cells too. If none does, it names a cell."""
        column = self._as_read[name]
        chosen = self.forms.get(column.kind)
        possible = self._fitting.get(name, [chosen] if chosen else _FORMS[column.kind])
        self._fitting[name] = [form for form in readings.fitting_forms() if form in possible]
        if self._fitting[name]:
            return
        if len(readings.values) == 1:  # a quick reading leaves out the form that does not fit
            readings = numbers.parse_shapes(cells.text(name))
        is_wrong = min(map(readings.faults, possible), key=np.count_nonzero)
        wanted = f" in {readings.unit!r}" if readings.unit and column.converts_units else ""
        if column.kind == "date":
            wanted = ", with a known time zone if any,"
        if not cells.file:
            raise InputError(
                f"Column {name!r} should hold {column.kind}s{wanted}, but {is_wrong.sum()} of its "
                f"values are not written like the others, such as "
                f"{cells.series(name)[is_wrong].iloc[0]!r:.60}. Replace them with NaN{advice}."
            )
        raise InputError(
            f"{cells.describe(name, is_wrong)}, which is not a {column.kind}{wanted} written like "
            f"the others. Values like it: {is_wrong.sum()}. Correct them or leave them blank, give "
            f"the word to --missing or the line to --skip-lines{advice}."
        )

    def _choose_form(
        self, cells: Cells, column: Column, readings: Readings, saved: str | None, usual: str | None
    ) -> str | None:
        """Returns the form to read a column in, or None if any will do and none is shown."""
        name, kind = column.name, column.kind
        if len(self._fitting[name]) == 1:
            return self._fitting[name][0]
        one, other = readings.values.values()
        if not (differs := (one != other) & readings.is_present).any():
            return saved or usual
        if saved or kind == "date":
            form = saved or usual
        else:
            form = numbers.likely_mark(cells.text(name), readings.unit, usual, self.has_semicolons)
        if form is None:
            remedy = f"Give {_FLAGS[kind]}" if cells.file else f"Convert the column to {kind}s"
            raise InputError(
                f"{cells.describe(name, differs)}, which can be read in two ways. {remedy}."
            )
        self._fitting[name] = [form]
        return form


def _as_written(column: Column, readings: Readings, form: str | None) -> Column:
    """Returns a column with what training left open filled in from its text."""
    column = dataclasses.replace(column, form=column.form or form)
    if column.kind == "date" or column.unit is not None or not column.converts_units:
        return column
    unit = readings.unit if readings.is_present.any() else None
    points_group = form == "," and not unit and "." in readings.fitting_forms()
    points_group = points_group and bool((readings.values["."] < readings.values[","]).any())
    return dataclasses.replace(column, unit=unit, points_group=points_group)
