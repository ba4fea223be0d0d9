"""How a model's output moves with one column, the others staying as some rows have them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree._utils.escaping import plain_number
from tabtree.data.columns import values

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel

_N_POINTS, _N_CATEGORIES = 20, 10
MISSING = "(missing)"


class Trend(NamedTuple):
    """Partial dependence (Friedman, 2001)."""

    column: str
    grid: pd.Series  # values of the column: rising quantiles, or categories' names
    outputs: pd.DataFrame  # [grid, outputs]: the mean when every row is given that value
    is_ordered: bool

    def in_words(self) -> str:
        """Of the output that moves most."""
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
            f"{self.column} > {shown(self.grid[cut - 1], 4)} {verb} the {name}: "
            f"{plain_number(above, 3)}, against {plain_number(below, 3)} otherwise."
        )


def named_outputs(model: TrainedModel, inputs: Any) -> pd.DataFrame:
    """In the user's units. Of two classes, only the second."""
    outputs, labels = model.outputs(inputs), model.classes_.tolist()
    if not model.fitted.task.gives_probabilities:
        names = labels or [model.notes.get("source", {}).get("target", "value")]
        in_units = model.target_encoder.decode(outputs).reshape(outputs.shape)
        return pd.DataFrame(in_units, columns=[f"predicted {name}" for name in names])
    frame = pd.DataFrame(outputs, columns=[f"probability of {label}" for label in labels])
    return frame.iloc[:, 1:] if len(labels) == 2 and not model.fitted.task.has_labels else frame


def trend_of_column(
    model: TrainedModel, whole: pd.DataFrame, sample: pd.DataFrame, name: str
) -> Trend:
    """The grid follows the `whole` table."""
    own, is_ordered = whole[name], name in [c.name for c in model.encoder.numeric]  # type: ignore[attr-defined]
    if is_ordered and own.notna().any():
        rising = own.dropna().sort_values()
        grid = rising.iloc[((np.arange(_N_POINTS) + 0.5) * len(rising) / _N_POINTS).astype(int)]
    else:
        codes, is_ordered = pd.Series(pd.factorize(own)[0]), False
        grid = own.iloc[
            [int((codes == code).idxmax()) for code in codes.value_counts().index[:_N_CATEGORIES]]
        ]
    rows = sample.iloc[np.tile(np.arange(len(sample)), len(grid))].copy()
    rows[name] = grid.repeat(len(sample)).array
    means = named_outputs(model, rows).groupby(np.arange(len(rows)) // len(sample)).mean()
    grid = grid.reset_index(drop=True)
    return Trend(name, grid if is_ordered else grid.astype(object).map(shown), means, is_ordered)


def trend_of_presence(model: TrainedModel, rows: Any, column: int, name: str) -> Trend | None:
    """Of sparse rows that have a value in this column: without it, and with it."""
    rows = scipy.sparse.csr_array(rows)
    if not (having := rows[rows[:, [column]].nonzero()[0][:200]]).shape[0]:
        return None
    without = having.copy()
    without.data[without.indices == column] = 0
    means = pd.DataFrame([named_outputs(model, own).mean() for own in (without, having)])
    return Trend(name, pd.Series(["its absence", "its presence"]), means, False)


def shown(value: Any, digits: int = 10) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value.date() if value == value.normalize() else value.floor("s"))
    if pd.isna(value) or values.category_key(value) is None:
        return MISSING
    return (
        plain_number(float(value), digits) if isinstance(value, float | np.floating) else str(value)
    )
