"""Filling missing values and scaling numeric columns, in float64 to keep timestamps apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from tabtree.data.encoding.layout import Scaling
from tabtree.errors import InputError

N_QUANTILES = 1000
# Where the normal quantiles are cut off: about ±5.2, and ±3.7. Under "quantile" a column's ends lie
# there however many rows they hold, as in scikit-learn. Under "ranks" they are ties like any other.
TAILS = {"quantile": 1e-7, "ranks": 1e-4}
# Networks square their inputs, and float32 ends at 3e38.
MAX_SCALED_VALUE = 1e15
_MAX_UNSORTED_ROWS = 1000
_MAX_VALUE = 1e150  # its square is still a float64


@dataclass(frozen=True)
class Scaler:
    """Fills the missing values of numeric columns, and scales them.

    Attributes:
        scaling: "quantile", "ranks", "standard" or "raw".
        medians: What fills each column's missing values: [columns].
        statistics: Under "quantile" and "ranks", each column's quantiles: [columns, quantiles].
            Otherwise its centre and spread: [columns, 2].
    """

    scaling: Scaling
    medians: np.ndarray
    statistics: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, scaling: Scaling, names: Sequence[str]) -> Self:
        """Fits the scaler to training rows.

        Args:
            values: float64 [rows, columns], with NaN for missing values.
            scaling: How to scale them.
            names: The columns' names, for messages.
        """
        refuse_extremes(values, _MAX_VALUE, names)
        levels = np.linspace(0, 1, min(N_QUANTILES, max(len(values), 2)))
        medians = np.zeros(values.shape[1])
        statistics = np.zeros((values.shape[1], len(levels) if scaling in TAILS else 2))
        for index, column in enumerate(values.T):
            present, medians[index] = column[~np.isnan(column)], fill_value(column)
            if not present.size or not np.ptp(present):  # only missing values can make it vary
                present = np.where(np.isnan(column), medians[index], column)
            if scaling in TAILS:
                statistics[index] = np.maximum.accumulate(np.quantile(present, levels))
            elif scaling == "standard":
                # A constant column has a spread of exactly zero, whatever the rounding.
                statistics[index] = present.mean(), present.std() * (np.ptp(present) > 0)
            else:
                statistics[index] = 0, 1
        return cls(scaling, medians, statistics)

    def transform(self, values: np.ndarray, names: Sequence[str]) -> np.ndarray:
        """Returns float32 [rows, columns]. A column that was constant in training becomes zero."""
        refuse_extremes(values, _MAX_VALUE, names)
        scaled = np.where(np.isnan(values), self.medians, values)
        if self.scaling in TAILS:
            scaled = self._normal_scores(scaled)
        else:
            centre, spread = self.statistics.T
            scaled -= centre
            scaled /= np.where(spread > 0, spread, np.inf)
            refuse_extremes(scaled, MAX_SCALED_VALUE, names)
        return scaled.astype(np.float32, order="C")

    def _normal_scores(self, values: np.ndarray) -> np.ndarray:
        """Applies scikit-learn's quantile transform to a normal distribution, in place.

        It leaves out the absolute tolerance of 1e-7 at the two ends, which flattens any column
        whose values are all tiny.
        """
        lowest, highest = self.statistics[:, 0], self.statistics[:, -1]
        values.clip(lowest, highest, out=values)
        at_lowest, at_highest = values <= lowest, values >= highest
        for index, column in enumerate(values.T):
            # `np.interp` finds sorted values several times as fast.
            order = column.argsort() if len(column) > _MAX_UNSORTED_ROWS else slice(None)
            column[order] = self._ranks(index, column[order])
        if self.scaling == "quantile":
            values[at_lowest], values[at_highest] = 0, 1
        values[:, lowest == highest] = 0.5
        tail = TAILS[self.scaling]
        return ndtri(values.clip(tail, 1 - tail, out=values), out=values)

    def _ranks(self, column: int, values: np.ndarray) -> np.ndarray:
        """Interpolates from both sides, which puts a tied value at the middle of its quantiles."""
        mirrored_quantiles, mirrored_levels = self._mirrored
        upward = np.interp(values, self.statistics[column], self._levels)
        return (upward - np.interp(-values, mirrored_quantiles[column], mirrored_levels)) / 2

    @cached_property
    def _mirrored(self) -> tuple[np.ndarray, np.ndarray]:
        return -self.statistics[:, ::-1], -self._levels[::-1]

    @cached_property
    def _levels(self) -> np.ndarray:
        return np.linspace(0, 1, self.statistics.shape[1])

    def in_units(self, column: int, scaled: float) -> float:
        """Returns the value of a column that `transform` would turn into `scaled`."""
        if self.scaling in TAILS:
            quantiles = self.statistics[column]
            return float(np.interp(ndtr(scaled), self._levels, quantiles))
        centre, spread = self.statistics[column]
        return float(centre + spread * scaled)


def fill_value(column: np.ndarray) -> float:
    """Returns the number that stands in for a column's missing values: as a rule, its median.

    Being missing may be the signal. So if several values are missing and several equal the median,
    the result lies halfway from the median to the nearest other value.
    """
    present = column[np.isfinite(column)]
    median = float(np.median(present)) if present.size else 0.0
    if len(column) - len(present) < 2 or (present == median).sum() < 2:
        return median
    others = present[present != median]
    if not others.size:  # as in a column of 1 or blank
        return 0.0 if median else -1.0
    return (median + float(others[np.abs(others - median).argmin()])) / 2


def refuse_extremes(values: np.ndarray, limit: float, names: Sequence[str]) -> None:
    """Raises an error that names the first column of [rows, columns] with values beyond ±limit."""
    extreme = ((values > limit) | (values < -limit)).sum(axis=0)
    if extreme.any():
        column = int(np.flatnonzero(extreme)[0])
        raise InputError(
            f"Column {names[column]!r} holds infinity or values too large to compute with, in "
            f"{extreme[column]} of its rows. Replace them, or leave them blank."
        )
