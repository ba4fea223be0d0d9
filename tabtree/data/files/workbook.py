"""From a sheet of an .xlsx, .xls or .ods workbook to a grid. An error cell is a blank in all."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import python_calamine

from tabtree.data.columns.cells import as_text, with_nulls
from tabtree.data.columns.names import loose
from tabtree.data.files.grid import Grid
from tabtree.data.files.options import ReadOptions
from tabtree.data.files.text_file import zip_members
from tabtree.errors import InputError, listing, unknown

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first and last cell
_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")  # kept as text
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_UNSAVED_FORMULA = re.compile(rb'<c r="[A-Z]+(\d+)"( s="\d+")?><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')


def is_workbook(path: Path, first_bytes: bytes) -> bool:
    """Returns whether a file is a workbook, by its content."""
    marks = {"[Content_Types].xml", "META-INF/manifest.xml"}
    return first_bytes.startswith(b"\xd0\xcf\x11\xe0") or not marks.isdisjoint(zip_members(path))


def read_sheet(path: Path, options: ReadOptions, expected: set[str]) -> tuple[str, Grid]:
    """Returns the name and the cells of a sheet.

    Args:
        path: The workbook.
        options: They may name the sheet, and lines to skip.
        expected: Loose names of columns. By default the sheet is the only one that holds any.
    """
    try:
        with path.open("rb") as file:  # given its name, calamine would insist on the suffix
            book = python_calamine.load_workbook(file)
        name = options.sheet or _choose_sheet(path, book, expected)
        if name not in book.sheet_names:
            raise unknown("sheet", name, book.sheet_names)
        sheet, position = book.get_sheet_by_name(name), book.sheet_names.index(name)
        _refuse_unsaved_formulas(path, f"xl/worksheets/sheet{position + 1}.xml")
        cells = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
        merged = sheet.merged_cell_ranges or list(_merged_in_ods(path, position))
    except InputError:
        raise
    except Exception as error:  # from zipfile, the XML parser or calamine
        cause = f"It may be damaged or encrypted: {error}"
        raise InputError(f"{path} is not a readable workbook. {cause}") from error

    for (top, left), (bottom, right) in merged:
        row = cells[top : top + 1]
        is_title_or_note = top == bottom and np.count_nonzero(row != "") <= 1
        if not is_title_or_note and row[:, left:].size:
            cells[top : bottom + 1, left : right + 1] = cells[top, left]
    columns = [with_nulls(as_text(column), _ERRORS) for column in cells.T]
    lines = np.arange(1, len(cells) + 1)
    grid = Grid(columns, lines, np.full(len(cells), cells.shape[1]))
    return name, grid.take(np.flatnonzero(~np.isin(lines, options.skip_lines)))


def _choose_sheet(path: Path, book: python_calamine.CalamineWorkbook, expected: set[str]) -> str:
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    words = {}
    for name in book.sheet_names:
        rows = book.get_sheet_by_name(name).to_python(nrows=50)
        words[name] = {loose(str(cell)) for row in rows for cell in row}
    filled = [name for name in words if any(words[name])] or book.sheet_names[:1]
    choices = [name for name in filled if words[name] & expected] or filled
    if len(choices) > 1:
        raise InputError(f"Choose one of the sheets of {path} with --sheet: {listing(choices)}.")
    return choices[0]


def _refuse_unsaved_formulas(path: Path, member: str) -> None:
    """Refuses formulas that a library wrote and no program worked out, which would be blanks."""
    if member in zip_members(path):
        with zipfile.ZipFile(path) as archive:
            unsaved = _UNSAVED_FORMULA.search(archive.read(member))
        if unsaved:
            raise InputError(
                f"{path} has formulas with no saved results, as in row {int(unsaved[1])}. Open it "
                "in a spreadsheet program and save it."
            )


def _merged_in_ods(path: Path, position: int) -> Iterator[Range]:
    """Yields the merged ranges of an .ods file's sheet, which calamine does not report."""
    if "content.xml" not in zip_members(path):
        return
    with zipfile.ZipFile(path) as archive:
        sheets = list(ElementTree.fromstring(archive.read("content.xml")).iter(_ODS + "table"))
    top = 0
    for row in sheets[position].iter(_ODS + "table-row"):
        left = 0
        for cell in row:
            height, width, n_repeats = (
                int(cell.get(f"{_ODS}number-{count}", 1))
                for count in ("rows-spanned", "columns-spanned", "columns-repeated")
            )
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += n_repeats
        top += int(row.get(_ODS + "number-rows-repeated", 1))
