"""How a model's output moves with one column, the others staying as some rows have them."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree._utils.escaping import plain_number
from tabtree.data.columns import values
from tabtree.data.columns.column import Column
from tabtree.data.encoding.layout import Inputs
from tabtree.data.encoding.molecule_rows import table_encoder_of
from tabtree.data.smiles import Molecules

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel

MISSING = "(missing)"
_N_QUANTILES = 20
_MAX_ROWS, _MIN_ROWS = 100, 5  # that are averaged over; fewer where there are many categories
_MAX_PREDICTIONS = 100_000  # for one column, and at a time


class Trend(NamedTuple):
    """The partial dependence (Friedman, 2001) of a model's outputs on one column.

    Attributes:
        column: The column's name.
        grid: The values that were tried: rising quantiles, or the names of all categories.
        outputs: The mean outputs when every row is given such a value: [grid, outputs].
        is_ordered: Whether the grid holds quantiles.
    """

    column: str
    grid: pd.Series
    outputs: pd.DataFrame
    is_ordered: bool

    def in_words(self) -> str:
        """Returns a sentence on the output that moves most."""
        name = str((self.outputs.max() - self.outputs.min()).idxmax())
        means = self.outputs[name].to_numpy()
        if self.grid.nunique() < 2 or not np.ptp(means):
            return "No effect on these rows."
        if not self.is_ordered:
            high, low = (
                f"{self.grid[n]} ({plain_number(means[n], 3)})"
                for n in (means.argmax(), means.argmin())
            )
            return f"The {name} is highest for {high}, and lowest for {low}."
        # The one cut that tells most, as a regression tree would choose it.
        cuts = [n for n in range(1, len(means)) if self.grid[n] > self.grid[n - 1]]
        cut = min(cuts, key=lambda n: n * means[:n].var() + (len(means) - n) * means[n:].var())
        below, above = means[:cut].mean(), means[cut:].mean()
        verb = "raises" if above > below else "lowers"
        return (
            f"{self.column} > {format_value(self.grid[cut - 1], 4)} {verb} the {name}: "
            f"{plain_number(above, 3)}, against {plain_number(below, 3)} otherwise."
        )


def named_outputs(model: TrainedModel, inputs: Inputs) -> pd.DataFrame:
    """Returns the outputs [rows, outputs] in the user's units. Of two classes, only the second."""
    outputs, labels = model.outputs(inputs), model.classes_.tolist()
    if not model.fitted.task.gives_probabilities:
        names = labels or [model.notes.get("source", {}).get("target", "value")]
        in_units = model.target_encoder.decode(outputs).reshape(outputs.shape)
        return pd.DataFrame(in_units, columns=[f"predicted {name}" for name in names])
    frame = pd.DataFrame(outputs, columns=[f"probability of {label}" for label in labels])
    return frame.iloc[:, 1:] if len(labels) == 2 and not model.fitted.task.has_labels else frame


def trend_of_column(model: TrainedModel, inputs: pd.DataFrame | Molecules, name: str) -> Trend:
    """Computes the partial dependence on a column of a table, or on one beside molecules.

    Args:
        model: The model to ask.
        inputs: Rows, which give a numeric column's quantiles. Some are averaged over.
        name: The column. If it holds categories, all that the model knows are tried.
    """
    encoder = table_encoder_of(model.encoder)
    assert encoder is not None
    table = encoder.read(inputs.table if isinstance(inputs, Molecules) else inputs)
    column = next(c for c in encoder.numeric + encoder.categorical if c.name == name)
    is_ordered = column.kind != "category" and table[name].notna().any()
    if column.kind == "category":
        grid, labels = _categories(column, table[name])
    else:
        grid = _quantiles(table[name]) if is_ordered else table[name][:1]
        labels = grid.reset_index(drop=True) if is_ordered else pd.Series([MISSING])

    n_rows = min(len(table), _MAX_ROWS, max(_MAX_PREDICTIONS // len(grid), _MIN_ROWS))
    sample, step = np.linspace(0, len(table) - 1, n_rows).astype(int), _MAX_PREDICTIONS // n_rows
    means = []
    for tried in (grid.iloc[start : start + step] for start in range(0, len(grid), step)):
        rows = np.tile(sample, len(tried))
        changed = table.iloc[rows].copy()
        changed[name] = tried.repeat(n_rows).array
        if isinstance(inputs, Molecules):
            changed = dataclasses.replace(inputs[rows], table=changed)
        means.append(named_outputs(model, changed).groupby(np.arange(len(rows)) // n_rows).mean())
    return Trend(name, labels, pd.concat(means, ignore_index=True), bool(is_ordered))


def _quantiles(cells: pd.Series) -> pd.Series:
    rising = cells.dropna().sort_values()
    return rising.iloc[((np.arange(_N_QUANTILES) + 0.5) * len(rising) / _N_QUANTILES).astype(int)]


def _categories(column: Column, cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Returns all the model's categories and their labels, and a missing one if `cells` has any."""
    codes, is_new = column.codes(cells)
    labels = [MISSING, *column.categories]
    for code, row in zip(*np.unique(codes, return_index=True), strict=True):
        if code and not pd.isna(cells.iloc[row]):
            labels[code] = format_value(cells.iloc[row])  # "True", where the model keeps "1"
    has_missing = ((codes == 0) & ~is_new).any()
    first = 0 if has_missing or not column.categories else 1
    return pd.Series([None, *column.categories][first:], dtype=object), pd.Series(labels[first:])


def trend_of_presence(
    model: TrainedModel, rows: scipy.sparse.csr_array, column: int, name: str
) -> Trend | None:
    """Compares the sparse rows that have a value in a column with the same rows without it.

    Returns:
        The two mean outputs, under this `name`; or None if no row has such a value.
    """
    having = rows[rows[:, [column]].nonzero()[0][: 2 * _MAX_ROWS]]
    if not having.shape[0]:
        return None
    without = having.copy()
    without.data[without.indices == column] = 0
    means = [named_outputs(model, without).mean(), named_outputs(model, having).mean()]
    return Trend(name, pd.Series(["its absence", "its presence"]), pd.DataFrame(means), False)


def format_value(value: object, digits: int = 10) -> str:
    """Returns a cell of a table as text for a reader, with numbers to so many digits."""
    if isinstance(value, pd.Timestamp):
        return str(value.date() if value == value.normalize() else value.floor("s"))
    if pd.isna(value) or values.category_key(value) is None:
        return MISSING
    if isinstance(value, float | np.floating):
        return plain_number(float(value), digits)
    return str(value)
