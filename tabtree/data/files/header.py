"""Finding where a table starts, and what its columns are called."""

import itertools
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tabtree.data.columns import dates, numbers
from tabtree.data.columns.cells import TEXT, tidy, tidy_word
from tabtree.data.columns.names import loose
from tabtree.data.files.options import Row
from tabtree.errors import InputError

_SAMPLE_ROWS, _SAMPLE_CELLS = 60, 10_000


class Start(NamedTuple):
    names: list[str]
    has_header: bool
    has_index: bool
    line: int  # the first after the header
    left: int  # empty columns before the table
    n_fields: int  # of a usual row, with any empty ones after the table


def find_start(source: Any, path: Path, known: set[str], header: bool | None) -> Start:
    """`known` are loose names that the header may hold."""
    sample: list[Row] = []
    texts = ((line, list(map(str, cells))) for line, cells in source.rows())
    for row in itertools.islice((row for row in texts if "".join(row[1]).strip()), _SAMPLE_ROWS):
        sample.append(row)
        if len(sample) >= 8 and len(sample) * len(row[1]) > _SAMPLE_CELLS:
            break
    if not sample:
        raise InputError(f"{path} is empty.")
    start, has_header = _first_row(sample, path, known, header)
    if start:
        above = " / ".join(" ".join(filter(None, cells)) for _, cells in sample[:start])
        message = f"Skipped what is above line {sample[start][0]} of {path}: {above:.200}"
        warnings.warn(message, stacklevel=2)
    (line, first), body = sample[start], sample[start + has_header :]
    if has_header and body:
        _refuse_second_header(body, path)
        if source.separator and all(len(cells) == len(first) + 1 for _, cells in body):
            first = ["", *first] if any(cells[-1].strip() for _, cells in body) else first  # as R's

    # Columns at either edge with no name and no values are not part of the table.
    counted = [first] + [cells for _, cells in body if source.separator is None or not has_header]
    used = [place for cells in counted for place, cell in enumerate(cells) if cell.strip()]
    left, right = min(used) if source.separator is None else 0, max(used) + 1
    if not has_header and source.separator is not None and len(body) < _SAMPLE_ROWS // 2:
        right = len(first)  # too few rows to tell an empty column from gaps
    given = [*map(tidy_word, first if has_header else ()), *[""] * right][left:right]
    names = [name or f"x{place}" for place, name in enumerate(given)]
    line += (1 + "".join(first).count("\n") * bool(source.separator)) * has_header
    n_fields = max(len(body[0][1]) if body else 0, len(names))
    return Start(names, has_header, has_header and not given[0], line, left, n_fields)


def _first_row(
    sample: list[Row], path: Path, known: set[str], header: bool | None
) -> tuple[int, bool]:
    """The place in `sample` of the table's first row, and whether that row is a header."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in sample]
    if header is not False:
        # A title or a value may equal a name too, so this is the first full row with most names.
        counts = [len(known.intersection(map(loose, set(cells)))) for _, cells in sample]
        is_full = np.array(filled) > np.median(filled) / 2
        place = max(range(len(sample)), key=lambda place: (counts[place], is_full[place]))
        if counts[place]:
            return place, True

    # A title is a short row that has another length than the table's, or text in its first cell.
    usual_length = Counter(len(cells) for _, cells in sample[::-1]).most_common(1)[0][0]
    quantities, is_quantity, _, _ = _quantities(sample)
    start = 0
    while start < len(sample) - 1 and filled[start] <= min(2, np.median(filled) / 2):
        if len(sample[start][1]) == usual_length and is_quantity[start, quantities].any():
            break
        start += 1
    return start, _looks_like_a_header(sample[start:], path) if header is None else header


def _refuse_second_header(body: list[Row], path: Path) -> None:
    (line, cells), (quantities, is_quantity, is_word, _) = body[0], _quantities(body)
    is_dashes = {cell.strip() for cell in cells} == {"", "-"}  # units, with none to give
    if len(body) > 2 and (is_dashes or is_word[0, quantities].any()) and not is_quantity[0].any():
        raise InputError(
            f"Line {line} of {path} looks like units or a second header "
            f"({', '.join(filter(None, cells)):.60}). Give --skip-lines {line}."
        )


def _looks_like_a_header(rows: list[Row], path: Path) -> bool:
    first = [cell.strip() for cell in rows[0][1]]
    quantities, is_quantity, is_word, amounts = _quantities(rows)
    counting = [str(place) for place in range(len(first))]  # what pandas writes for an array
    if is_word[0, quantities].any() or (
        len(first) > 2 and first in (counting, ["", *counting[:-1]])
    ):
        return True
    if len(rows) > 3 and _is_a_scale(amounts[:, ~np.isnan(amounts[0])]):
        raise InputError(
            f"Line {rows[0][0]} of {path} could be a header of numbers, such as years, or a row: "
            f"{', '.join(first):.60}. Give --header or --no-header."
        )
    if is_quantity[0].any():
        return False
    below = [
        {cells[i].strip() for _, cells in rows[1:] if i < len(cells)} for i in range(len(first))
    ]
    return not any(cell and cell in column for cell, column in zip(first, below, strict=True))


def _is_a_scale(amounts: np.ndarray) -> bool:
    """Whether the first row goes up or down in even steps, far from the values below it."""
    first, below = amounts[0], amounts[1:]
    are_years = len(first) == 2 and set(first) <= set(range(1900, 2100))
    with np.errstate(all="ignore"):
        steps, low, high = np.diff(first), np.fmin.reduce(below), np.fmax.reduce(below)
        is_even = (len(first) > 2 or are_years) and steps[0] and np.allclose(steps, steps[0], 0.1)
        is_apart = np.abs(below - first) > (high - low) / 10
    return bool(is_even and is_apart.all(axis=0).mean() > 0.5)


def _quantities(rows: list[Row]) -> tuple[np.ndarray, ...]:
    """The columns of numbers or dates below the first row; such cells; words; and the numbers."""
    shape = len(rows), max(len(cells) for _, cells in rows)
    grid = [cell for _, cells in rows for cell in cells + [""] * (shape[1] - len(cells))]
    (found,) = numbers.readings([text := tidy(pa.array(grid, TEXT))])
    amounts = np.fmin(*found.values.values()).reshape(shape)
    is_quantity = ~np.isnan(amounts) | dates.is_date(text).reshape(shape)
    is_word = ~is_quantity & ~found.gaps.reshape(shape)
    return is_quantity[1:].sum(axis=0) > 2 * is_word[1:].sum(axis=0), is_quantity, is_word, amounts
