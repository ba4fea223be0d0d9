"""Finding where the table starts in a grid, and what its columns are called."""

import re
import warnings
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tabtree.data.columns import dates, numbers
from tabtree.data.columns.cells import TEXT, TYPED, matches
from tabtree.data.columns.names import loose
from tabtree.data.files.grid import Grid, is_filled
from tabtree.errors import InputError

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 60, 200


class TableStart(NamedTuple):
    """The place of a table in its grid.

    Attributes:
        names: The names of its columns. One that has none is called x0, x1 and so on.
        has_header: Whether a row names the columns.
        has_index: Whether the first column has no name, as pandas and R write their row names.
        line: The first line that may hold one of its rows.
        left: The number of empty columns before it.
    """

    names: list[str]
    has_header: bool
    has_index: bool
    line: int
    left: int


class _Sample:
    """The first rows of a grid that are not empty, as arrays [rows, columns]."""

    def __init__(self, grid: Grid) -> None:
        rows = np.flatnonzero(is_filled(grid.columns, len(grid.lines)))[:_SAMPLE_ROWS]
        columns, self.lines, self.n_fields = grid.take(rows)
        text = pa.concat_arrays(columns or [pa.array([], TEXT)]).fill_null("")
        self.cells = np.asarray(text, object).reshape(len(columns), len(rows)).T
        self.is_filled = self.cells != ""

    @cached_property
    def parsed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the columns at either edge: the numbers, which cells are values, and which words."""
        cells = _edges(self.cells)
        text = pa.array(cells.ravel(), TEXT, mask=cells.ravel() == "")
        readings = numbers.parse(text, numbers.ANY_UNIT)
        amounts = readings.in_any_form
        is_value = ~np.isnan(amounts)
        may_be_date = ~is_value & matches(text, r".*\d.*")
        is_value[may_be_date] = dates.is_date(text.filter(may_be_date))
        arrays = amounts, is_value, readings.is_present & ~is_value
        return tuple(array.reshape(cells.shape) for array in arrays)  # type: ignore[return-value]

    def holds_values(self, below: int) -> np.ndarray:
        """Returns bool [columns]: which hold numbers or dates below this row."""
        _, is_value, is_word = self.parsed
        return is_value[below + 1 :].sum(axis=0) > 2 * is_word[below + 1 :].sum(axis=0)

    def recurs(self, row: int) -> np.ndarray:
        """Returns bool [columns]: whether this row's cell comes again below, but for its digits."""
        shapes = np.vectorize(partial(re.sub, r"\d", "0"), [object])(_edges(self.cells[row:]))
        return (shapes[0] != "") & (shapes[1:] == shapes[0]).any(axis=0)

    def quote(self, row: int) -> str:
        """Returns a row's cells for a message."""
        return ", ".join(filter(None, self.cells[row])).replace(TYPED, "")


def _edges(array: np.ndarray) -> np.ndarray:
    return np.delete(array, np.s_[_SAMPLE_COLUMNS // 2 : -_SAMPLE_COLUMNS // 2], axis=-1)


def find_start(
    grid: Grid, path: Path, expected: set[str], has_header: bool | None, is_sheet: bool
) -> TableStart:
    """Returns where the table is, below any title.

    Args:
        grid: The file's first rows.
        path: The file, for messages.
        expected: Loose names that the header may hold, which help to find it.
        has_header: Whether there is a header, if the user said so.
        is_sheet: Whether the grid is a workbook's, where a table may lie anywhere.
    """
    sample = _Sample(grid)
    if not len(sample.lines):
        raise InputError(f"{path} is empty.")
    first = None if has_header is False else _row_with_names(sample, expected)
    if first is not None:
        has_header = True
    else:
        first = _row_below_title(sample)
        has_header = _is_header(sample, first, path) if has_header is None else has_header
    if first:
        above = f"{' / '.join(map(sample.quote, range(first))):.200}"
        message = f"Skipped what is above line {sample.lines[first]} of {path}: {above}"
        warnings.warn(message, stacklevel=2)

    header, n_fields = list(sample.cells[first]) if has_header else [], sample.n_fields[first]
    if has_header and first + 1 < len(sample.lines):
        _refuse_second_header(sample, first + 1, path)
        n_extra = set(sample.n_fields[first + 1 :] - n_fields)
        if n_extra == {1} and n_fields > 1 and sample.is_filled[first + 1 :, n_fields].any():
            header = ["", *header]  # R gives its row names no heading
        elif n_extra == {-1} and header[0] == "#":  # NumPy writes its header as a comment
            header = header[1:]

    # Columns at the edge with no name and no values are not part of the table.
    used = np.flatnonzero(sample.is_filled[first:].any(axis=0))
    left, right = (used[0] if is_sheet else 0), used[-1] + 1
    if has_header and not is_sheet:
        right = max(position for position, name in enumerate(header) if name) + 1
    elif not is_sheet and len(sample.lines) < _SAMPLE_ROWS // 2:
        right = n_fields  # too few rows to tell an empty column from missing values
    header = (header or [""] * right)[left:right]
    names = [name.replace(TYPED, "") or f"x{position}" for position, name in enumerate(header)]
    line = sample.lines[first] + has_header
    return TableStart(names, has_header, has_header and not header[0], line, left)


def _row_with_names(sample: _Sample, expected: set[str]) -> int | None:
    """Returns the row that holds most of the expected names, or None if none holds any."""
    rows = [set(cells) - {""} for cells in sample.cells[: max(8, 10**4 // sample.cells.shape[1])]]
    n_names = [len(expected.intersection(map(loose, row))) for row in rows]
    # A title, a heading over several columns or a value may equal a name too.
    usual = np.median([len(row) for row in rows])
    is_full = [len(row) > usual / 2 for row in rows]
    best = max(range(len(rows)), key=lambda row: (n_names[row], is_full[row]))
    # Where cells are merged down a header of two rows, the second has more names.
    if best + 1 < len(rows) and n_names[best + 1] == n_names[best]:
        is_merged = len(rows[best]) < sample.is_filled[best].sum()
        if is_merged and len(rows[best + 1]) > len(rows[best]):
            best += 1
    return best if n_names[best] else None


def _row_below_title(sample: _Sample) -> int:
    """Returns the first row that is not a short one with another length or with no value."""
    n_filled, (_, is_value, _) = sample.is_filled.sum(axis=1), sample.parsed
    has_value = is_value[:, sample.holds_values(below=0)].any(axis=1)
    is_data = has_value & (sample.n_fields == np.median(sample.n_fields))
    return int(np.argmax(is_data | (n_filled > min(2, np.median(n_filled) / 2))))


def _is_header(sample: _Sample, row: int, path: Path) -> bool:
    amounts, is_value, is_word = sample.parsed
    cells = [cell for cell in sample.cells[row] if cell]
    counts_up = len(cells) > 2 and cells == list(
        map(str, range(len(cells)))
    )  # as pandas names them
    recurs = sample.recurs(row)
    if counts_up or (is_word[row] & ~recurs & sample.holds_values(below=row)).any():
        return True
    if len(amounts) - row > 3 and _is_a_scale(amounts[row:, ~np.isnan(amounts[row])]):
        raise InputError(
            f"Line {sample.lines[row]} of {path} could be a header of numbers, such as years, or a "
            f"row: {sample.quote(row):.60}. Give --header or --no-header."
        )
    return not is_value[row].any() and not recurs.any()


def _is_a_scale(amounts: np.ndarray) -> bool:
    """Returns whether the first row goes up or down in even steps, far from the values below it."""
    first, below = amounts[0], amounts[1:]
    are_years = len(first) == 2 and set(first) <= set(range(1900, 2100))
    with np.errstate(all="ignore"):
        steps, low, high = np.diff(first), np.fmin.reduce(below), np.fmax.reduce(below)
        is_even = (len(first) > 2 or are_years) and steps[0] and np.allclose(steps, steps[0], 0.1)
        is_apart = np.abs(below - first) > (high - low) / 10
    return bool(is_even and is_apart.all(axis=0).mean() > 0.5)


def _refuse_second_header(sample: _Sample, row: int, path: Path) -> None:
    """Refuses a row with no value that is unlike the rows below it, as a row of units is."""
    _, is_value, is_word = sample.parsed
    below = _edges(sample.cells[row + 1 :])
    if len(below) < 2 or is_value[row].any():
        return
    holds_values = sample.holds_values(below=row)
    has_few_levels = np.array([len(set(cells)) <= len(cells) / 4 for cells in below.T])
    recurs = is_word[row] & sample.recurs(row)
    n_odd = np.count_nonzero(is_word[row] & has_few_levels & ~recurs) + holds_values.any()
    # Under a question that spans several columns stand its answers, which do come again below.
    names_columns = (sample.is_filled[row] & ~sample.is_filled[row - 1])[1:].any()
    is_unlike = n_odd >= 2 and (names_columns or not recurs.any())
    if is_unlike or is_word[row, holds_values].any() or set(sample.cells[row]) == {"", "-"}:
        line = sample.lines[row]
        raise InputError(
            f"Line {line} of {path} looks like units or a second header ({sample.quote(row):.60}). "
            f"Give --skip-lines {line}."
        )
