"""A table's categories and missing values as numeric columns, which a threshold can cut.

After the numeric columns comes a flag for each that has missing values. Then each categorical
column gives a flag for each common category and, if it has more categories than flags, their
frequency and their mean target. Each of those is looked up in a table by the category's code.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from tabtree.data.encoding.layout import Arrays, Layout

FLAG, FREQUENCY, MEAN_TARGET = range(3)
_MAX_FLAGS = 8  # of one column
_MIN_FLAG_ROWS = 3  # of a category that gets a flag
_PRIOR_ROWS = 10  # a category's mean target is shrunk as if by so many rows of the overall mean
_N_FOLDS = 10


class Expansion(NamedTuple):
    """Describes the columns that are made from categories. It is stored in the model file.

    Attributes:
        sources: For each made column, the categorical column that it comes from.
        kinds: For each, `FLAG`, `FREQUENCY` or `MEAN_TARGET`.
        which: For each, the code that it flags, or the principal axis of its mean target.
        starts: For each, where its table starts in `tables`.
        tables: The tables from code to value, one after another.
    """

    sources: np.ndarray
    kinds: np.ndarray
    which: np.ndarray
    starts: np.ndarray
    tables: np.ndarray

    @classmethod
    def of(cls, inputs: Arrays, layout: Layout, n_outputs: int) -> Self:
        """Chooses the columns from encoded rows. It sees no target, so the means are still zero."""
        made: list[tuple[int, int, int]] = []
        tables = [np.zeros(0)]
        for source, n_codes in enumerate(layout.cardinalities):
            counts = np.bincount(inputs["categorical"][:, source], minlength=n_codes)
            by_count = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            flagged = by_count[1:] if len(by_count) == 2 else by_count[:_MAX_FLAGS]
            for code in flagged:
                if counts[code] >= _MIN_FLAG_ROWS or code == flagged[0]:
                    made.append((source, FLAG, code))
                    tables.append(np.arange(n_codes) == code)
            if len(by_count) > _MAX_FLAGS:
                made.append((source, FREQUENCY, 0))
                tables.append(np.log(np.maximum(counts, 1)))
                for axis in range(1 if n_outputs <= 2 else 2):
                    made.append((source, MEAN_TARGET, axis))
                    tables.append(np.zeros(n_codes))
        sources, kinds, which = np.array(made, np.int32).reshape(-1, 3).T
        starts = np.cumsum([len(table) for table in tables], dtype=np.int32)[:-1]
        return cls(sources, kinds, which, starts, np.concatenate(tables, dtype=np.float32))

    def origins(self, layout: Layout) -> np.ndarray:
        """Returns, for each expanded column, the encoded column that it comes from."""
        numeric = [*range(layout.n_numeric), *layout.gap_columns]
        return np.concatenate([np.array(numeric, int), layout.n_numeric + self.sources])

    def apply(self, inputs: Arrays) -> Arrays:
        """Returns encoded rows with all their columns, old and new, as numeric ones."""
        xp: Any = np if isinstance(inputs["numeric"], np.ndarray) else jnp  # traced when exporting
        parts = [inputs["numeric"]]
        if "gaps" in inputs:
            parts.append(inputs["gaps"].astype(np.float32))
        if len(self.sources):
            places = inputs["categorical"][:, self.sources] + self.starts
            parts.append(xp.asarray(self.tables)[places])
        return {"numeric": xp.concatenate(parts, axis=1)}

    def learn(
        self,
        inputs: Arrays,
        targets: np.ndarray,
        weights: np.ndarray,
        generator: np.random.Generator,
    ) -> tuple[Self, Arrays]:
        """Learns the categories' mean targets from the training rows.

        Args:
            inputs: The encoded training rows.
            targets: Their centred targets, as [rows, outputs].
            weights: Their weights, as [rows].
            generator: The source of the folds.

        Returns:
            The expansion with those means, and the expanded training rows. In those, a row's mean
            targets come from the other folds, or they would give its label away.
        """
        values, tables = self.apply(inputs)["numeric"], self.tables.copy()
        mean_columns = np.flatnonzero(self.kinds == MEAN_TARGET)
        if not len(mean_columns):
            return self, {"numeric": values}

        # Several outputs are summed up by their principal axes (Coppersmith et al., 1999).
        projected = targets @ np.linalg.eigh(targets.T @ targets)[1][:, ::-1][:, :2]
        folds = generator.permutation(len(values)) % _N_FOLDS
        ends, first_made = [*self.starts[1:], len(tables)], values.shape[1] - len(self.sources)
        for place in mean_columns:
            start, end = self.starts[place], ends[place]
            cells = inputs["categorical"][:, self.sources[place]], folds
            fold_sums, fold_sizes = np.zeros((2, end - start, _N_FOLDS))
            np.add.at(fold_sums, cells, weights * projected[:, self.which[place]])
            np.add.at(fold_sizes, cells, weights)
            sums, sizes = fold_sums.sum(axis=1), fold_sizes.sum(axis=1) + _PRIOR_ROWS
            tables[start:end] = sums / sizes
            out_of_fold = (sums[:, None] - fold_sums) / (sizes[:, None] - fold_sizes)
            values[:, first_made + place] = out_of_fold[cells]
        return self._replace(tables=tables), {"numeric": values}
