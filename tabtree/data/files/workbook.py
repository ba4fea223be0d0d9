"""The rows of a workbook's sheet, with the cells' own types."""

import contextlib
import itertools
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tabtree.data.files.options import ReadOptions, Row
from tabtree.data.files.text_file import FAULTS
from tabtree.errors import InputError, listing, unknown

Sheets = dict[str, Callable[[], Iterator[Any]]]


def workbook_kind(path: Path, start: bytes) -> str | None:
    if start == b"\xd0\xcf\x11\xe0":
        return "xls"
    with contextlib.suppress(*FAULTS), zipfile.ZipFile(path) as archive:
        marks = {"[Content_Types].xml": "xlsx", "META-INF/manifest.xml": "ods"}
        return next(filter(None, map(marks.get, archive.namelist())), None)
    return None


class Workbook:
    separator = None

    def __init__(
        self, path: Path, kind: str, options: ReadOptions, is_known: Callable[[str], bool]
    ) -> None:
        """Of several sheets, it takes the only one that holds a column which `is_known`."""
        self._path, self._kind, self._skipped = path, kind, set(options.skip_lines)
        with self._sheets() as sheets:
            if options.sheet is not None and options.sheet not in sheets:
                raise unknown("sheet", options.sheet, sheets)
            starts = {
                name: [str(c) for row in itertools.islice(rows(), 50) for c in row if c is not None]
                for name, rows in sheets.items()
            }
        filled = [name for name, cells in starts.items() if any(cells)] or list(starts)[:1]
        choices = [name for name in filled if any(map(is_known, starts[name]))] or filled
        if options.sheet is None and len(choices) != 1:
            raise InputError(
                f"Choose one of the sheets of {path} with --sheet: {listing(choices)}."
            )
        self._sheet = options.sheet or choices[0]
        self.form = f"sheet {self._sheet!r}"

    def rows(self) -> Iterator[Row]:
        has_results, unsaved = False, None
        with self._sheets() as sheets, self._sheets(results=False) as written:
            pairs = zip(sheets[self._sheet](), written[self._sheet](), strict=True)
            for line, (cells, formulas) in enumerate(pairs, start=1):
                for cell, formula in zip(cells, formulas, strict=False):
                    if cell != formula and str(formula).startswith("="):
                        has_results, unsaved = has_results or cell is not None, unsaved or line
                if line not in self._skipped:
                    yield line, list(map(_plain, cells))
        if unsaved and not has_results:
            raise InputError(
                f"{self._path} has formulas with no saved results, as in row {unsaved}. Open it in "
                "a spreadsheet program and save it."
            )

    @contextlib.contextmanager
    def _sheets(self, results: bool = True) -> Iterator[Sheets]:
        """calamine takes errors and unsaved formulas for blanks, so .xlsx goes through openpyxl."""
        import openpyxl
        import python_calamine

        def of_xlsx(sheet: Any) -> Iterator[Any]:
            sheet.reset_dimensions()  # some writers state them wrongly, which would cut the table
            return sheet.iter_rows(values_only=True)

        with self._path.open("rb") as file:  # by its name, both would insist on the suffix
            try:
                if self._kind != "xlsx":
                    other = python_calamine.load_workbook(file)
                    yield {
                        name: lambda n=name: iter(other.get_sheet_by_name(n).to_python(False))  # type: ignore[misc]
                        for name in other.sheet_names
                    }
                    return
                with warnings.catch_warnings(action="ignore"):  # of styles, which do not matter
                    book = openpyxl.load_workbook(file, read_only=True, data_only=results)
                with contextlib.closing(book):
                    yield {s.title: lambda s=s: of_xlsx(s) for s in book.worksheets}  # type: ignore[misc]
            except InputError:
                raise
            except Exception as error:  # from zipfile, the XML parser or the library
                cause = f"It may be damaged or encrypted: {error}"
                raise InputError(f"{self._path} is not a readable workbook. {cause}") from error


def _plain(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    # Only a fraction has text that could be read in two ways.
    return "" if cell is None else str(cell).removesuffix(" 00:00:00")
