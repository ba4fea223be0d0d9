"""Rows of text as a file lays them out, before it is known where the table is."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa


class Grid(NamedTuple):
    """Consecutive rows of a delimited file or of a sheet.

    Attributes:
        columns: Tidy text, which is null where a cell is blank or lies beyond the end of its row.
        lines: int [rows]: the line on which each row starts, from 1.
        n_fields: int [rows]: how many fields each row has.
    """

    columns: list[pa.Array]
    lines: np.ndarray
    n_fields: np.ndarray

    def take(self, rows: np.ndarray) -> "Grid":
        """Returns the rows at these positions, which must be in order."""
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1:  # a slice copies nothing
            columns = [column.slice(rows[0], len(rows)) for column in self.columns]
        else:
            columns = [column.take(rows) for column in self.columns]
        return Grid(columns, self.lines[rows], self.n_fields[rows])


def is_filled(columns: list[pa.Array], n_rows: int) -> np.ndarray:
    """Returns bool [rows]: whether any of these columns of text has a value there."""
    filled = np.zeros(n_rows, bool)
    for column in columns:
        if not column.null_count:
            return np.ones(n_rows, bool)
        filled |= np.asarray(column.is_valid())
    return filled
