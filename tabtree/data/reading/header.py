"""Finding where a table starts, and what its columns are called."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from tabtree.data.reading import dates, numbers
from tabtree.data.reading.cells import tidy
from tabtree.data.reading.options import Row
from tabtree.errors import InputError


def loose(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(name: str, names: Iterable[str]) -> str | None:
    """The name itself, or else the only one that differs just in case or spacing."""
    near = [other for other in names if loose(other) == loose(name)]
    return name if name in near else near[0] if len(near) == 1 else None


def find_any(usual: Iterable[str], names: list[str]) -> str | None:
    return next(filter(None, (find_column(name, names) for name in usual)), None)


def find_start(
    sample: list[Row], is_known: Callable[[str], bool], header: bool | None
) -> tuple[int, bool]:
    """The place in `sample` of the table's first row, and whether that row is a header."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in sample]
    if header is not False:
        # A title or a value may equal a name too, so this is the first full row with most names.
        known = [len(set(filter(is_known, cells))) for _, cells in sample]
        is_full = np.array(filled) > np.median(filled) / 2
        place = max(range(len(sample)), key=lambda place: (known[place], is_full[place]))
        if known[place]:
            return place, True

    # A title is a short row that has another length than the table's, or text in its first cell.
    usual_length = Counter(len(cells) for _, cells in sample[::-1]).most_common(1)[0][0]
    quantities, is_quantity, _ = _quantities(sample)
    start = 0
    while start < len(sample) - 1 and filled[start] <= min(2, np.median(filled) / 2):
        if len(sample[start][1]) == usual_length and is_quantity[start, quantities].any():
            break
        start += 1
    return start, _looks_like_a_header(sample[start:]) if header is None else header


def refuse_second_header(sample: list[Row], place: str) -> None:
    """`sample` is what follows the header."""
    quantities, is_quantity, is_word = _quantities(sample)
    is_dashes = {cell.strip() for cell in sample[0][1]} == {"", "-"}  # units, with none to give
    has_units = is_dashes or is_word[0, quantities].any()
    if len(sample) > 2 and has_units and not is_quantity[0].any():
        raise InputError(
            f"Line {sample[0][0]} of {place} looks like units or a second header "
            f"({', '.join(filter(None, sample[0][1])):.60}). Delete that line."
        )


def _looks_like_a_header(rows: list[Row]) -> bool:
    first = [cell.strip() for cell in rows[0][1]]
    quantities, is_quantity, is_word = _quantities(rows)
    counting = [str(place) for place in range(len(first))]  # what pandas writes for an array
    if is_word[0, quantities].any() or (
        len(first) > 2 and first in (counting, ["", *counting[:-1]])
    ):
        return True
    if is_quantity[0].any():
        return False
    below = [
        {cells[i].strip() for _, cells in rows[1:] if i < len(cells)} for i in range(len(first))
    ]
    return not any(cell and cell in column for cell, column in zip(first, below, strict=True))


def _quantities(rows: list[Row]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns of numbers or dates below the first row; such cells; and cells of words."""
    width = max(len(cells) for _, cells in rows)
    grid = np.array([cells + [""] * (width - len(cells)) for _, cells in rows], object)
    cells = tidy(pd.Series(grid.ravel()))
    found = numbers.readings(cells)
    is_quantity = (numbers.is_number(found) | dates.is_date(cells)).to_numpy().reshape(grid.shape)
    is_word = ~is_quantity & ~found["gap"].to_numpy().reshape(grid.shape)
    return is_quantity[1:].sum(axis=0) > 2 * is_word[1:].sum(axis=0), is_quantity, is_word
