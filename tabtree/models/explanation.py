"""Explaining any trained model, with the model's own tools where it has them.

A model may have a module `report` beside its `Config`, with any of these functions:

    importance(model, inputs) -> pd.Series
    explain_row(model, one_row) -> RowDetails
    structure(model, inputs) -> list[Section]
"""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from tabtree.core.contract import find_model
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows, from_polars, take_rows
from tabtree.data.encoding import molecules
from tabtree.data.encoding.layout import Inputs
from tabtree.data.encoding.molecule_rows import molecules_for, smiles_column_of
from tabtree.errors import InputError
from tabtree.explain.effects import N_BACKGROUND, column_effects
from tabtree.explain.molecules import on_molecule

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Explanation", "RowDetails", "Section", "overall_importance"]

MAX_SAMPLED_ROWS = 1024  # that a model's tools are given
_SAMPLED_CELLS = 2**14  # rows × columns behind an overall importance from `column_effects`
_MAX_BARS = 15


class RowDetails(NamedTuple):
    """What a model's `explain_row` says about one prediction.

    Attributes:
        text: The reasons, in the model's own terms.
        importance: Each column's share. By default, how far changing it moves the outputs.
        draw: Returns a figure. By default it has bars of the importance.
    """

    text: str = ""
    importance: pd.Series | None = None
    draw: Callable[[], Figure] | None = None


class Section(NamedTuple):
    """A part of the page that `tabtree explain` writes.

    Attributes:
        title: Its heading.
        note: A paragraph under the heading.
        text: Shown as it is, in a fixed-width font.
        figure: A matplotlib figure, or None.
    """

    title: str
    note: str
    text: str = ""
    figure: Figure | None = None


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why one row got its prediction. Print it, or call `draw()`.

    Attributes:
        prediction: What the model predicts for the row.
        importance: The share of each column, or for TREE-G of each vertex. The shares sum to one,
            or are all zero.
        text: The reasons in the model's own terms: its path, branches, trees or leaves.
    """

    prediction: Any
    importance: pd.Series
    text: str
    _draw: Callable[[], Figure] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        top = self.importance.nlargest(5)
        shares = ", ".join(f"{name} ({share:.0%})" for name, share in top[top > 0].items())
        return f"Prediction: {self.prediction}\nMost important: {shares}\n{self.text}".rstrip()

    def draw(self) -> Figure:
        """Returns a matplotlib figure: on the graph or the molecule, or else as bars."""
        return draw_importance(self.importance) if self._draw is None else self._draw()


def overall_importance(model: TrainedModel, inputs: Inputs) -> pd.Series:
    """Measures how much a model relies on each column that it uses.

    Args:
        model: Any trained model.
        inputs: Rows like the training rows. An even sample of them is looked at.

    Returns:
        Shares that sum to one, by the columns' names.
    """
    inputs = model.as_rows(inputs)
    if importance := _report_tool(model, "importance"):
        sample = sample_rows(inputs, MAX_SAMPLED_ROWS)
        return _shares(sum(importance(member, sample) for member in model.bags))
    width = getattr(model.encoder, "width", len(model.feature_names))  # of a sparse row
    n_rows = np.clip(_SAMPLED_CELLS // width, 16, 512)
    return _shares(column_effects(model, sample_rows(inputs, n_rows), 1).mean())


def explain(model: TrainedModel, inputs: Inputs, row: int) -> Explanation:
    """Explains the prediction for the row at this position among the inputs."""
    inputs = from_polars(inputs)
    takes_smiles = smiles_column_of(model.encoder, model.notes) is not None
    rows = inputs if takes_smiles else model.as_rows(inputs)  # only one molecule need be read
    if not 0 <= row < count_rows(rows):
        raise InputError(f"The rows are 0 to {count_rows(rows) - 1}, so there is no row {row}.")
    smiles = getattr(inputs[row], "smiles", None) if isinstance(inputs, list) else None
    return explain_one(model, take_rows(rows, slice(row, row + 1)), smiles)


def explain_one(model: TrainedModel, one_row: Inputs, smiles: str | None = None) -> Explanation:
    """Explains the prediction for inputs of one row. `smiles` says which molecule a graph is."""
    molecule = molecules_for(model.encoder, one_row, model.notes)
    if molecule is not None:
        one_row, (smiles,) = molecule, molecule.smiles
        if not molecule.readable.all():
            raise InputError(f"RDKit cannot read the molecule {smiles!r:.60}.")
    one_row = model.as_rows(one_row)
    explain_row = _report_tool(model, "explain_row")
    text, importance, draw = explain_row(model, one_row) if explain_row else RowDetails()
    if importance is None:
        importance = _shares(column_effects(model, one_row, N_BACKGROUND).iloc[0])
    if smiles is not None and not molecules.BIT_STRING.fullmatch(smiles):
        text, importance, draw = on_molecule(model, one_row, smiles, text, importance)
    return Explanation(model.predict(one_row)[0], importance, text, draw)


def structure(model: TrainedModel, inputs: Inputs) -> list[Section]:
    """Returns the sections in which a model describes itself, given rows that it may look at."""
    describe = _report_tool(model, "structure")
    if describe is None:
        return []
    return describe(model, sample_rows(model.as_rows(inputs), MAX_SAMPLED_ROWS))


def first_of_bag(model: TrainedModel) -> tuple[TrainedModel, str]:
    """Returns a bag's first model, and words that say so, for a tool that shows one model."""
    first, *others = model.bags
    return first, f", in the first of the bag's {1 + len(others)} models" if others else ""


def sample_rows(inputs: Inputs, max_rows: int) -> Inputs:
    """Returns at most so many rows, evenly spaced."""
    n_rows = count_rows(inputs)
    return take_rows(inputs, np.linspace(0, n_rows - 1, min(max_rows, n_rows)).astype(int))


def draw_importance(importance: pd.Series) -> Figure:
    """Draws the largest shares as bars."""
    from matplotlib.figure import Figure

    top = importance.nlargest(_MAX_BARS)[::-1]
    figure = Figure(figsize=(7, 0.9 + 0.26 * len(top)), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(top)), top)
    axes.set_yticks(range(len(top)), [f"{name!s:.40}" for name in top.index], parse_math=False)
    cut = f" (the top {len(top)} of {len(importance)})" if len(top) < len(importance) else ""
    axes.set_xlabel(f"share of importance{cut}")
    return figure


def _shares(values: pd.Series) -> pd.Series:
    return (values / (values.sum() or 1)).rename(None)


def _report_tool(model: TrainedModel, name: str) -> Callable[..., Any] | None:
    """Returns the function of this name in the model's module `report`, if there is one."""
    package: Any = find_model(model.name)
    module = f"{package.__name__}.report"
    if not hasattr(package, "__path__") or importlib.util.find_spec(module) is None:
        return None
    return getattr(importlib.import_module(module), name, None)
