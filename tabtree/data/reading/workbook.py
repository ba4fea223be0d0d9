"""The rows of an .xlsx sheet, as text."""

import contextlib
import datetime
import itertools
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tabtree.data.reading.options import ReadOptions, Row
from tabtree.errors import InputError, listing, unknown


class Workbook:
    def __init__(self, path: Path, options: ReadOptions, is_known: Callable[[str], bool]) -> None:
        """Of several sheets, it takes the only one that holds a column which `is_known`."""
        self.path, self._decimal = path, options.decimal or "."
        with self._opened() as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if options.sheet is not None and options.sheet not in sheets:
                raise unknown("sheet", options.sheet, sheets)
            starts = {
                name: [cell for _, row in itertools.islice(self._rows(sheet), 50) for cell in row]
                for name, sheet in sheets.items()
            }
        filled = [name for name, cells in starts.items() if any(cells)] or list(starts)[:1]
        choices = [name for name in filled if any(map(is_known, starts[name]))] or filled
        if options.sheet is None and len(choices) > 1:
            raise InputError(
                f"Choose one of the sheets of {path} with --sheet: {listing(choices)}."
            )
        self.sheet = options.sheet or choices[0]

    def rows(self) -> Iterator[Row]:
        with self._opened() as book, self._opened(values=False) as written:
            pairs = zip(self._rows(book[self.sheet]), self._rows(written[self.sheet]), strict=True)
            has_formula_values = False
            unsaved = None
            for (line, cells), (_, formulas) in pairs:
                for cell, formula in zip(cells, formulas, strict=False):
                    if formula.startswith("=") and cell != formula:
                        has_formula_values |= bool(cell)
                        unsaved = unsaved or line
                yield line, cells
        if unsaved and not has_formula_values:
            raise InputError(
                f"{self.path} has formulas with no saved results, as in row {unsaved}. Open it in "
                "a spreadsheet program and save it."
            )

    @contextlib.contextmanager
    def _opened(self, values: bool = True) -> Iterator[Any]:
        import openpyxl

        with self.path.open("rb") as file:  # by its name, openpyxl would insist on the suffix
            try:
                with warnings.catch_warnings(action="ignore"):  # of styles, which do not matter
                    book = openpyxl.load_workbook(file, read_only=True, data_only=values)
                with contextlib.closing(book):
                    yield book
            except InputError:
                raise
            except Exception as error:  # from zipfile, the XML parser or openpyxl
                raise InputError(f"{self.path} is not a readable .xlsx file: {error}") from error

    def _rows(self, sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some writers state them wrongly, which would cut the table
        for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            yield line, [self._text(value) for value in values]

    def _text(self, value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", self._decimal)
        if isinstance(value, datetime.datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        return "" if value is None else str(value)
