"""Pairs of categorical columns, each coded as one more categorical column."""

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np

MIN_PAIR_ROWS = 2  # a combination that a single row has would give that row away
_MAX_COMBINATIONS = 2**17  # of all pairs together, which bounds the size of a model file
_END = np.iinfo(np.int32).max  # above every key, so that a search always lands on an entry


class CategoryPairs(NamedTuple):
    """Numbers the combinations of categories that several training rows share.

    In a pair of columns, the codes a and b have the key offset + a × stride + b. No two pairs share
    a key, so one sorted list serves them all.

    Attributes:
        columns: The two categorical columns of each pair, as [pairs, 2].
        strides: The number of codes in each pair's second column, as [pairs].
        offsets: The lowest key that each pair can have, as [pairs].
        keys: The keys of the known combinations, rising, and then one above them all.
    """

    columns: np.ndarray
    strides: np.ndarray
    offsets: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(
        cls, codes: np.ndarray, cardinalities: Sequence[int], wanted: Sequence[tuple[int, int]]
    ) -> Self | None:
        """Lists the combinations of the wanted pairs, and leaves out a pair that has no room.

        Args:
            codes: The training rows' categories, as [rows, columns].
            cardinalities: The number of codes in each column.
            wanted: Pairs of columns, starting with the most useful.

        Returns:
            The pairs, or None if none has room.
        """
        keys: list[np.ndarray] = []
        described, offset = [], 0
        for first, second in wanted:
            stride = cardinalities[second]
            distinct, counts = np.unique(combined(codes, first, second, stride), return_counts=True)
            known = offset + distinct[counts >= MIN_PAIR_ROWS]
            end = offset + cardinalities[first] * stride
            if end <= _END and sum(map(len, keys)) + len(known) <= _MAX_COMBINATIONS:
                described.append((first, second, stride, offset))
                keys.append(known)
                offset = end
        if not described:
            return None
        table = np.array(described, np.int32)
        all_keys = np.concatenate([*keys, [_END]]).astype(np.int32)
        return cls(table[:, :2], table[:, 2], table[:, 3], all_keys)

    @property
    def cardinalities(self) -> np.ndarray:
        """The number of codes of each pair, counting 0 for an unknown combination."""
        return 1 + np.diff(np.searchsorted(self.keys, [*self.offsets, _END]))

    def codes(self, codes: np.ndarray, xp: ModuleType = np) -> np.ndarray:
        """Maps the columns' codes [rows, columns] to the pairs' codes [rows, pairs].

        Args:
            codes: The rows' categories.
            xp: `numpy`, or `jax.numpy` for codes that are traced.
        """
        first, second = codes[:, self.columns[:, 0]], codes[:, self.columns[:, 1]]
        keys = self.offsets + first * self.strides + second
        places = self.keys.searchsorted(keys) if xp is np else self._bisect(keys, xp)
        is_known = xp.asarray(self.keys)[places] == keys
        return xp.where(is_known, 1 + places - self.keys.searchsorted(self.offsets), 0)

    def _bisect(self, keys: np.ndarray, xp: ModuleType) -> np.ndarray:
        """Does what `searchsorted` does, in a fixed number of steps that ONNX can express."""
        places, n_left = xp.zeros_like(keys), len(self.keys)
        while n_left > 1:
            half = n_left // 2
            below = xp.asarray(self.keys).at[places + (half - 1)]
            is_above = below.get(mode="promise_in_bounds", wrap_negative_indices=False) < keys
            places, n_left = xp.where(is_above, places + half, places), n_left - half
        return places


def combined(codes: np.ndarray, first: int, second: int, stride: int) -> np.ndarray:
    """Returns a number [rows] for each row's combination of categories in two columns."""
    return codes[:, first].astype(np.int64) * stride + codes[:, second]
