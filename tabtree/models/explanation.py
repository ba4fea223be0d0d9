"""Explaining any trained model, with its own tools where it has them.

A model may have a module `report` beside its `Config`, with any of these functions:

    importance(model, inputs) -> pd.Series
    explain_row(model, one_row) -> RowDetails
    structure(model, inputs) -> list[Section]
"""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabtree.core.contract import find_model
from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import count_rows, take_rows
from tabtree.data.graphs.graph import Graph
from tabtree.errors import InputError
from tabtree.explain.effects import N_BACKGROUND, column_effects
from tabtree.explain.molecules import on_molecule

__all__ = ["Explanation", "RowDetails", "Section", "overall_importance"]

_SAMPLED_CELLS = 2**14  # rows × columns behind an overall importance from `column_effects`
_MAX_BARS = 15


class RowDetails(NamedTuple):
    text: str = ""
    importance: pd.Series | None = None  # by default, from `column_effects`
    draw: Callable[[], Any] | None = None  # by default, bars of the importance


class Section(NamedTuple):
    title: str
    note: str
    text: str = ""  # shown as it is, in a fixed-width font
    figure: Any = None


@dataclass(frozen=True, eq=False)
class Explanation:
    """Of one prediction."""

    prediction: Any
    importance: pd.Series  # per column, or per vertex for TREE-G; sums to one, or is all zero
    text: str  # in the model's own terms: its path, branches, trees or leaves
    _draw: Callable[[], Any] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        top = self.importance.nlargest(5)
        shares = ", ".join(f"{name} ({share:.0%})" for name, share in top[top > 0].items())
        return f"Prediction: {self.prediction}\nMost important: {shares}\n{self.text}".rstrip()

    def draw(self) -> Any:
        """A matplotlib figure."""
        return draw_importance(self.importance) if self._draw is None else self._draw()


def overall_importance(model: TrainedModel, inputs: Any) -> pd.Series:
    """Each used column's share. Where it depends on rows, an even sample of `inputs` serves."""
    inputs = model.as_rows(inputs)
    if own := _own_tool(model, "importance"):
        return _shares(sum(own(bag, sample_rows(inputs, 1024)) for bag in model.bags))
    width = getattr(model.encoder, "width", len(model.feature_names))  # of a sparse row
    n_rows = np.clip(_SAMPLED_CELLS // width, 16, 512)
    return _shares(column_effects(model, sample_rows(inputs, n_rows), 1).mean())


def explain(model: TrainedModel, inputs: Any, row: int) -> Explanation:
    smiles = model.smiles_in(inputs)
    rows = model.as_rows(inputs) if smiles is None else smiles
    if not 0 <= row < count_rows(rows):
        raise InputError(f"The rows are 0 to {count_rows(rows) - 1}, so there is no row {row}.")
    if smiles is not None:
        molecule = Graph.from_smiles(smiles[row]).smiles  # which refuses an unreadable one
        return explain_one(model, model.as_rows([molecule]), molecule)
    molecule = getattr(inputs[row], "smiles", None) if isinstance(inputs, list) else None
    return explain_one(model, take_rows(rows, slice(row, row + 1)), molecule)


def explain_one(model: TrainedModel, one_row: Any, smiles: str | None) -> Explanation:
    own = _own_tool(model, "explain_row")
    text, importance, draw = own(model, one_row) if own else RowDetails()
    if importance is None:
        importance = _shares(column_effects(model, one_row, N_BACKGROUND).iloc[0])
    if smiles is not None:
        text, importance, draw = on_molecule(model, smiles, text, importance)
    return Explanation(model.predict(one_row)[0], importance, text, draw)


def structure(model: TrainedModel, inputs: Any) -> list[Section]:
    own = _own_tool(model, "structure")
    return own(model, sample_rows(model.as_rows(inputs), 1024)) if own else []


def first_of_bag(model: TrainedModel) -> tuple[TrainedModel, str]:
    """For a tool that shows one model: it, and words that say so."""
    first, *others = model.bags
    return first, f", in the first of the bag's {1 + len(others)} models" if others else ""


def sample_rows(inputs: Any, most: int) -> Any:
    n_rows = count_rows(inputs)
    return take_rows(inputs, np.linspace(0, n_rows - 1, min(most, n_rows)).astype(int))


def draw_importance(importance: pd.Series) -> Any:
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


def _own_tool(model: TrainedModel, name: str) -> Any:
    package: Any = find_model(model.name)
    module = f"{package.__name__}.report"
    if not hasattr(package, "__path__") or importlib.util.find_spec(module) is None:
        return None
    return getattr(importlib.import_module(module), name, None)
