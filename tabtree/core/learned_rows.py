"""Which rows a fitted model has learned, so that a continued fit holds out none of them.

Its score on a row that it has learned says neither when to stop nor how sure it may be. Rows are
known by digests, which a model file does not keep: they would show who was among the training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import jax
import numpy as np
import pandas as pd

from tabtree.data.encoding.images import LazyImages
from tabtree.data.encoding.layout import Encoded
from tabtree.data.holdout import Fold


@dataclass(frozen=True)
class LearnedRows:
    """Holds the rows of all fits so far, and which of them each model of a bag has trained on.

    Attributes:
        digests: uint64 [rows], from `digests_of`.
        is_learned: bool [models, rows].
    """

    digests: np.ndarray
    is_learned: np.ndarray

    @classmethod
    def after_fit(
        cls, digests: np.ndarray, trained_rows: Sequence[np.ndarray], earlier: Self | None
    ) -> Self:
        """Returns what is learned once each model has trained on its `trained_rows` of `digests`.

        Args:
            digests: Those of the fit's rows.
            trained_rows: For each model, the numbers of the rows that it trained on.
            earlier: What the models had learned before, if the fit continued from them.
        """
        is_learned = np.zeros((len(trained_rows), len(digests)), bool)
        for of_model, rows in zip(is_learned, trained_rows, strict=True):
            of_model[rows] = True
        if earlier is None:
            return cls(digests, is_learned)
        is_learned |= earlier._of_rows(digests)
        is_absent = ~np.isin(earlier.digests, digests)
        return cls(
            np.concatenate([digests, earlier.digests[is_absent]]),
            np.hstack([is_learned, earlier.is_learned[:, is_absent]]),
        )

    def continued_folds(
        self, folds: Sequence[Fold], digests: np.ndarray, min_rows: int
    ) -> list[Fold]:
        """Returns the folds, changed so that the rows of earlier fits keep the places they had.

        Args:
            folds: The rows that each model would train on and hold out, if all were new.
            digests: Those of the rows.
            min_rows: If some model is left with fewer to hold out, all models train on all rows.
        """
        is_old, continued = np.isin(digests, self.digests), []
        for (train, held), is_learned in zip(folds, self._of_rows(digests), strict=True):
            train = np.union1d(train[~is_old[train]], np.flatnonzero(is_learned))
            held = np.union1d(held[~is_old[held]], np.flatnonzero(is_old & ~is_learned))
            continued.append((train, held))
        if min(min(len(train), len(held)) for train, held in continued) < min_rows:
            return [(np.arange(len(digests)), np.arange(0))] * len(folds)
        return continued

    def _of_rows(self, digests: np.ndarray) -> np.ndarray:
        """Returns bool [models, rows]: whether each model has learned each of these rows."""
        is_learned = [np.isin(digests, self.digests[of_model]) for of_model in self.is_learned]
        return np.stack(is_learned)


def digests_of(inputs: Encoded) -> np.ndarray:
    """Returns uint64 [rows] for an encoded table, sparse rows or images.

    A digest is the sum of the row's bits times fixed random numbers, so the zeros that pad sparse
    rows do not count. Equal rows are told apart by their order. Images that stay on disk are known
    by their row numbers there.
    """
    by_array = []
    for number, leaf in enumerate(jax.tree.leaves(inputs)):
        array = leaf.rows if isinstance(leaf, LazyImages) else leaf
        bits = array.reshape(len(array), -1).view(f"u{array.itemsize}")
        factors = np.random.default_rng(number).integers(2**64, size=bits.shape[1], dtype=np.uint64)
        by_array.append(np.einsum("rc,c->r", bits, factors))
    digests = np.sum(by_array, axis=0)
    return digests + pd.Series(digests).groupby(digests).cumcount().to_numpy(np.uint64)
