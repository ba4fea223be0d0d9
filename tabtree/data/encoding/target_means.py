"""Categories' mean targets, taken out of fold, and the pairs of columns for which they pay."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tabtree.data.encoding.category_pairs import MIN_PAIR_ROWS, combined

N_FOLDS = 10
PRIOR_ROWS = 10  # a category's mean target is shrunk as if by so many rows of the overall mean
MAX_FLAGS = 8  # of one column; with more categories than this it gets statistics too
_MAX_PAIRED_COLUMNS, _MAX_SEARCHED_ROWS = 16, 50_000
_MIN_Z_SCORE = 3.0


class FoldedTargets(NamedTuple):
    """Holds the training rows' targets, weights and folds.

    Attributes:
        axes: The centred targets along their first two principal axes, as [rows, 1 or 2].
        weights: The rows' weights, as [rows], with a mean of about 1.
        folds: Each row's fold, as [rows].
    """

    axes: np.ndarray
    weights: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(
        cls,
        targets: np.ndarray,
        weights: np.ndarray,
        generator: np.random.Generator,
        blocks: np.ndarray | None = None,
    ) -> Self:
        """Deals the rows into folds, and sums up several outputs (Coppersmith et al., 1999).

        Args:
            targets: The centred targets, as [rows, outputs]. Classes are one-hot.
            weights: The rows' weights, as [rows].
            generator: The source of the folds.
            blocks: A number [rows] that the rows of one group or period share. Those stay in one
                fold, since a new row will not have its own group's targets to learn from.
        """
        if blocks is None or (blocks == blocks[0]).all():
            blocks = np.arange(len(targets))
        distinct, block_numbers = np.unique(blocks, return_inverse=True)
        folds = generator.permutation(len(distinct))[block_numbers] % N_FOLDS
        directions = np.linalg.eigh(targets.T @ targets)[1][:, ::-1][:, :2]
        return cls(targets @ directions, weights, folds)

    def sums(
        self, codes: np.ndarray, n_codes: int, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the sums of values by code [n_codes], and for each row over the other folds."""
        cells = codes.astype(np.int64) * N_FOLDS + self.folds
        by_fold = np.bincount(cells, values, n_codes * N_FOLDS).reshape(n_codes, N_FOLDS)
        totals = by_fold.sum(axis=1)
        return totals, totals[codes] - by_fold[codes, self.folds]

    def log_counts(self, codes: np.ndarray, n_codes: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns ln(1 + rows) by code, and for each row as the other folds estimate it.

        A row does not count itself, as a new row cannot.
        """
        counts, outside = self.sums(codes, n_codes, self.weights > 0)
        share_outside = 1 - np.bincount(self.folds)[self.folds] / len(codes)
        return np.log1p(counts), np.log1p(outside / np.maximum(share_outside, 1e-12))

    def means(
        self, codes: np.ndarray, n_codes: int, axis: int = 0, is_pair: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the shrunk mean targets by code, and for each row from the other folds.

        Args:
            codes: The rows' categories in one column, as [rows].
            n_codes: The number of codes that the column has.
            axis: The principal axis of the targets.
            is_pair: Whether the codes are those of a pair of columns. Its code 0, and any that has
                too few rows, then have the overall mean, which is 0.
        """
        weights = np.where(codes > 0, self.weights, 0) if is_pair else self.weights
        min_rows = MIN_PAIR_ROWS if is_pair else 1
        by_code, by_row = (
            np.where(counts >= min_rows, sums / (sizes + PRIOR_ROWS), 0)
            for counts, sums, sizes in zip(
                self.sums(codes, n_codes, weights > 0),
                self.sums(codes, n_codes, weights * self.axes[:, axis]),
                self.sums(codes, n_codes, weights),
                strict=True,
            )
        )
        return by_code, by_row


def useful_pairs(
    codes: np.ndarray,
    cardinalities: Sequence[int],
    targets: FoldedTargets,
    generator: np.random.Generator,
) -> list[tuple[int, int]]:
    """Returns the pairs of columns whose mean targets tell what no single column's do, best first.

    The targets and a pair's out-of-fold means are both regressed on the single columns' means. The
    pair is useful if the two residuals have a covariance of three standard errors or more. One of
    its columns must have more categories than flags, since a model can combine flags by itself.

    Args:
        codes: The training rows' categories, as [rows, columns].
        cardinalities: The number of codes in each column.
        targets: Their targets, of which the first axis is used.
        generator: The source of the sample that is searched, if there are many rows.
    """
    rows = generator.permutation(len(codes))[:_MAX_SEARCHED_ROWS]
    codes, targets = codes[rows], FoldedTargets(*(array[rows] for array in targets))
    root_weights = np.sqrt(targets.weights, dtype=np.float64)
    weighted_targets = root_weights * targets.axes[:, 0]

    n_categories = [np.count_nonzero(np.bincount(column)) for column in codes.T]
    if max(n_categories) <= MAX_FLAGS:
        return []

    singles = {
        column: root_weights * targets.means(codes[:, column], n_codes)[1]
        for column, n_codes in enumerate(cardinalities)
        if n_categories[column] > 1
    }
    by_strength = sorted(singles, key=lambda column: -_z_score(singles[column], weighted_targets))
    columns = sorted(by_strength[:_MAX_PAIRED_COLUMNS])
    basis = np.linalg.qr(np.column_stack([root_weights, *(singles[c] for c in columns)]))[0]

    def unexplained(values: np.ndarray) -> np.ndarray:
        return values - basis @ (values @ basis)

    residuals, scores = unexplained(weighted_targets), {}
    for first, second in itertools.combinations(columns, 2):
        if max(n_categories[first], n_categories[second]) <= MAX_FLAGS:
            continue
        keys = combined(codes, first, second, cardinalities[second])
        distinct, numbers = np.unique(keys, return_inverse=True)
        _, means = targets.means(numbers + 1, len(distinct) + 1, is_pair=True)
        scores[first, second] = _z_score(unexplained(root_weights * means), residuals)
    useful = [pair for pair, score in scores.items() if score >= _MIN_Z_SCORE]
    return sorted(useful, key=lambda pair: -scores[pair])


def _z_score(first: np.ndarray, second: np.ndarray) -> float:
    """Returns the covariance of two centred arrays, over its standard error."""
    products = first * second
    return float(products.sum() / np.sqrt(products @ products + 1e-12))
