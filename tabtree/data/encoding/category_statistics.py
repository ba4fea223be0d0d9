"""A table's categories and missing values as numeric columns, which a threshold can cut.

After the numeric columns comes a flag for each that has missing values. Then each categorical
column gives a flag for each common category and, if it has more categories than flags, their
frequency and their mean target. Last come the mean targets of pairs of categorical columns. Each of
those is looked up in a table by the code of the category, or of the combination.
"""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np

from tabtree.data.encoding.category_pairs import CategoryPairs
from tabtree.data.encoding.layout import Arrays, Layout
from tabtree.data.encoding.target_means import MAX_FLAGS, FoldedTargets

FLAG, FREQUENCY, MEAN_TARGET = range(3)
_MIN_FLAG_ROWS = 3  # of a category that gets a flag
_PAIRS = "pair_"  # begins the stored name of each array of the pairs


class CategoryStatistics(NamedTuple):
    """Describes the columns that are made from categories. A model file stores its `arrays`.

    Attributes:
        sources: For each made column, the categorical column that it comes from. The pairs are
            numbered on from the last of those.
        kinds: For each, `FLAG`, `FREQUENCY` or `MEAN_TARGET`.
        which: For each, the code that it flags, or the principal axis of its mean target.
        starts: For each, where its table starts in `tables`.
        tables: The tables from code to value, one after another.
        pairs: The pairs of columns, if there are any.
    """

    sources: np.ndarray
    kinds: np.ndarray
    which: np.ndarray
    starts: np.ndarray
    tables: np.ndarray
    pairs: CategoryPairs | None = None

    @classmethod
    def of(
        cls,
        inputs: Arrays,
        layout: Layout,
        n_outputs: int,
        wanted_pairs: Sequence[tuple[int, int]] = (),
    ) -> Self:
        """Lays out the columns, with their frequencies and means still zero.

        Args:
            inputs: The encoded training rows.
            layout: Their columns.
            n_outputs: The number of classes or targets.
            wanted_pairs: Pairs of categorical columns, starting with the most useful.
        """
        made: list[tuple[int, int, int]] = []
        tables = [np.zeros(0)]

        def add_means(source: int, n_codes: int) -> None:
            for axis in range(1 if n_outputs <= 2 else 2):
                made.append((source, MEAN_TARGET, axis))
                tables.append(np.zeros(n_codes))

        for source, n_codes in enumerate(layout.cardinalities):
            counts = np.bincount(inputs["categorical"][:, source], minlength=n_codes)
            by_count = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            flagged = by_count[1:] if len(by_count) == 2 else by_count[:MAX_FLAGS]
            for code in flagged:
                if counts[code] >= _MIN_FLAG_ROWS or code == flagged[0]:
                    made.append((source, FLAG, code))
                    tables.append(np.arange(n_codes) == code)
            if len(by_count) > MAX_FLAGS:
                made.append((source, FREQUENCY, 0))
                tables.append(np.zeros(n_codes))
                add_means(source, n_codes)

        pairs = None
        if wanted_pairs:
            pairs = CategoryPairs.of(inputs["categorical"], layout.cardinalities, wanted_pairs)
        if pairs is not None:
            for source, n_codes in enumerate(pairs.cardinalities, len(layout.cardinalities)):
                add_means(source, n_codes)

        sources, kinds, which = np.array(made, np.int32).reshape(-1, 3).T
        starts = np.cumsum([len(table) for table in tables], dtype=np.int32)[:-1]
        return cls(sources, kinds, which, starts, np.concatenate(tables, dtype=np.float32), pairs)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuilds the statistics from what `arrays` returned."""
        pairs = None
        if f"{_PAIRS}keys" in arrays:
            pairs = CategoryPairs(*(arrays[_PAIRS + name] for name in CategoryPairs._fields))
        sources, kinds, which, starts, tables = (arrays[name] for name in cls._fields[:-1])
        return cls(sources, kinds, which, starts, tables, pairs)

    def arrays(self) -> Arrays:
        """Returns the arrays by name, for a model to keep among its variables."""
        arrays = self._asdict()
        if (pairs := arrays.pop("pairs")) is not None:
            arrays |= {_PAIRS + name: array for name, array in pairs._asdict().items()}
        return arrays

    def both_origins(self, layout: Layout) -> np.ndarray:
        """Returns the encoded columns that each expanded column comes from, as [columns, 2].

        The two are the same unless it comes from a pair.
        """
        by_source = np.arange(len(layout.cardinalities)).repeat(2).reshape(-1, 2)
        if self.pairs is not None:
            by_source = np.concatenate([by_source, self.pairs.columns])
        numeric = np.array([*range(layout.n_numeric), *layout.gap_columns], int)
        made = layout.n_numeric + by_source[self.sources]
        return np.concatenate([numeric.repeat(2).reshape(-1, 2), made])

    def origins(self, layout: Layout) -> np.ndarray:
        """Returns the encoded column that each expanded column comes from: of a pair, the first."""
        return self.both_origins(layout)[:, 0]

    def apply(self, inputs: Arrays) -> Arrays:
        """Returns encoded rows with all their columns, old and new, as numeric ones.

        The rows may be NumPy's arrays, or traced ones, as when a model is exported.
        """
        numeric = inputs["numeric"]
        xp = np if isinstance(numeric, np.ndarray) else numeric.__array_namespace__()
        parts = [numeric]
        if "gaps" in inputs:
            parts.append(inputs["gaps"].astype(np.float32))
        if len(self.sources):
            places = self._codes(inputs, xp)[:, self.sources] + self.starts
            parts.append(xp.asarray(self.tables)[places])
        return {"numeric": xp.concatenate(parts, axis=1)}

    def learn(self, inputs: Arrays, targets: FoldedTargets) -> tuple[Self, Arrays]:
        """Learns the frequencies and the mean targets from the training rows.

        Args:
            inputs: The encoded training rows.
            targets: Their targets, weights and folds.

        Returns:
            The statistics with those tables, and the expanded training rows. In those, a row's
            values come from the other folds, or they would give its label away.
        """
        values, tables = self.apply(inputs)["numeric"], self.tables.copy()
        if (self.kinds == FLAG).all():
            return self, {"numeric": values}

        codes, n_singles = self._codes(inputs, np), inputs["categorical"].shape[1]
        ends, first_made = [*self.starts[1:], len(tables)], values.shape[1] - len(self.sources)
        for place in np.flatnonzero(self.kinds != FLAG):
            source, start, end = self.sources[place], self.starts[place], ends[place]
            if self.kinds[place] == FREQUENCY:
                by_code, by_row = targets.log_counts(codes[:, source], end - start)
            else:
                axis, is_pair = self.which[place], source >= n_singles
                by_code, by_row = targets.means(codes[:, source], end - start, axis, is_pair)
            # If no category reaches beyond its fold, training cannot learn what the table means.
            tables[start:end] = by_code if by_row.any() else 0
            values[:, first_made + place] = by_row
        return self._replace(tables=tables), {"numeric": values}

    def _codes(self, inputs: Arrays, xp: ModuleType) -> np.ndarray:
        """Returns the codes of the categorical columns and then of the pairs, [rows, sources]."""
        codes = inputs["categorical"]
        if self.pairs is None:
            return codes
        return xp.concatenate([codes, self.pairs.codes(codes, xp)], axis=1)
