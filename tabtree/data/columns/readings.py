"""A column of text, read in both of the forms that it may have."""

from typing import NamedTuple

import numpy as np


class Readings(NamedTuple):
    values: dict[str, np.ndarray]  # by form: float64, with NaN where a cell has no such reading
    gaps: np.ndarray
    n_faults: dict[str, int]  # by form: the cells that are neither gaps nor readable in it
    differ: bool  # whether some cell has two different readings
    n_present: int
    n_readable: int  # in either form
    units: frozenset[str] = frozenset()  # "" among them, if some number has none
    is_padded: bool = False  # whether a whole number begins with a zero, as codes do

    def take(self, places: np.ndarray) -> "Readings":
        """From those of a column's distinct cells, those of all its cells."""
        (first, one), (second, other) = self.values.items()
        if self.n_readable:
            is_same = np.array_equal(one, other, equal_nan=True)
            values = dict.fromkeys(self.values, one[places])
            values |= {} if is_same else {second: other[places]}
        else:
            values = dict.fromkeys(self.values, np.broadcast_to(np.nan, len(places)))
        counts, lacks = np.bincount(places, minlength=len(one)), np.isnan([one, other])
        faults = dict(zip((first, second), ((lacks & ~self.gaps) @ counts).tolist(), strict=True))
        totals = int(counts[~self.gaps].sum()), int(counts[~lacks.all(axis=0)].sum())
        return Readings(values, self.gaps[places], faults, self.differ, *totals, *self[-2:])


def by_column(values: dict[str, np.ndarray], gaps: np.ndarray) -> list[Readings]:
    """From arrays [columns, rows]."""
    (first, one), (second, other) = values.items()
    lacks_one, lacks_other = np.isnan(one), np.isnan(other)
    counts = zip(
        (lacks_one & ~gaps).sum(axis=1).tolist(),
        (lacks_other & ~gaps).sum(axis=1).tolist(),
        ((one != other) & ~lacks_one & ~lacks_other).any(axis=1).tolist(),
        (~gaps).sum(axis=1).tolist(),
        (~(lacks_one & lacks_other)).sum(axis=1).tolist(),
        strict=True,
    )
    return [
        Readings({first: one[c], second: other[c]}, gaps[c], {first: a, second: b}, *rest)
        for c, (a, b, *rest) in enumerate(counts)
    ]
