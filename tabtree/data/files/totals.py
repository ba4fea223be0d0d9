"""Noticing a row of totals, which must not be trained on."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tabtree.data.columns.cells import Cells, matches
from tabtree.errors import InputError

_LABEL = r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|合计|合計):?"
_N_LABEL_COLUMNS, _N_LAST_ROWS = 3, 5  # in which a label, and a row with none, is looked for


def labelled_rows(cells: Cells, known: Collection[str] = ()) -> dict[int, str]:
    """By place: the labels such as "Total" that begin rows, less those that are `known` values."""
    found: dict[int, str] = {}
    is_open = np.ones(len(cells.rows), bool)
    for text in list(cells.columns.values())[:_N_LABEL_COLUMNS]:
        if not is_open.any() or isinstance(text, pd.Series):
            break
        if (
            pc.max(text).as_py() >= "A" and matches(text.unique(), _LABEL).any()
        ):  # quick to rule out
            places = np.flatnonzero(matches(text, _LABEL) & is_open)
            found |= zip(places.tolist(), text.take(places).to_pylist(), strict=True)
        is_open &= pc.binary_length(text).to_numpy() == 0
    return {place: label for place, label in sorted(found.items()) if label not in known}


def refuse_last_label(cells: Cells, labels: dict[int, str], path: object) -> None:
    last = len(cells.rows) - 1
    if last and list(labels.values()).count(labels.get(last, "")) == 1:
        _refuse(cells, [last], path)


def refuse_sums(
    cells: Cells, labels: dict[int, str], columns: list[np.ndarray], path: object
) -> None:
    """A row that adds up all above it, or all below; with a label, also those since the last."""
    n_rows = len(cells.rows)
    if not columns or n_rows < 3:
        return
    sums = np.array([own.sum(where=np.isfinite(own)) for own in columns])
    ends = np.array([[own[0], *own[-_N_LAST_ROWS:][::-1]] for own in columns])
    ends[~np.isfinite(ends)] = 0
    taken = np.column_stack([ends[:, 0], ends[:, 1:].cumsum(axis=1)])
    if not (labels or (np.isclose(ends, sums[:, None] - taken, 1e-6, 0) & (ends != 0)).any()):
        return  # as for most tables, which are then not copied
    table = np.stack(columns)  # [columns, rows]
    table[~np.isfinite(table)] = 0
    counts = np.count_nonzero(table, axis=1)

    def are_equal(row: int, others: np.ndarray, least: int) -> np.ndarray:
        own = table[:, row]
        return np.isclose(own, others, 1e-6, 0) & (own != 0) & (counts > least)

    found = []
    for previous, row in zip([-1, *labels], list(labels)[:1000], strict=False):
        since = table[:, previous + 1 : row].sum(axis=1) * (row - previous > 2)
        below = (sums - table[:, 0]) * (row == 0)
        if max(are_equal(row, since, 2).mean(), are_equal(row, below, 2).mean()) >= 0.5:
            found.append(row)
    if len(found) < min(len(labels), 1000) / 2:  # then "Total" is a name, and these are chance
        found = []
    largest = np.maximum(table.max(axis=1), -table.min(axis=1))
    for row in {0, *range(max(n_rows - _N_LAST_ROWS, 0), n_rows)} - {*found}:
        own, others = table[:, row], sums - (table[:, row:].sum(axis=1) if row else table[:, 0])
        is_telling = (own % 0.5 != 0) | ((np.abs(own) >= largest) & (largest > 6))  # unlike ±1
        if (are_equal(row, others, 6) & is_telling).sum() >= max(2, np.count_nonzero(own) / 2):
            found.append(row)
    if found:
        _refuse(cells, sorted(found), path)


def _refuse(cells: Cells, places: Iterable[int], path: object) -> None:
    lines = [str(cells.rows[place]) for place in places]
    raise InputError(
        f"Line {lines[0]} of {path} looks like totals. Delete it, or give --skip-lines "
        f"{' '.join(lines[:50])}."
    )
