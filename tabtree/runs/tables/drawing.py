"""A table as a figure: a dot for each cell, with its deviation and the published figure."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure

from tabtree._utils.escaping import add_legend
from tabtree.runs.experiment import Table
from tabtree.runs.tables.scores import by_method

_MAX_IN_A_LEGEND, _PANELS_ACROSS = 5, 4


def draw_table(table: Table, cells: pd.DataFrame) -> Figure:
    """Draws a table's cells: a few methods on one axis, and otherwise a panel for each set."""
    cells = by_method(table, cells[cells["runs"] > 0])
    is_few = cells["method"].nunique() <= _MAX_IN_A_LEGEND and table.methods != "rows"
    draw = _on_one_axis if is_few and cells["metric"].nunique() == 1 else _in_panels
    figure = draw(table, cells)
    figure.suptitle(table.title, parse_math=False, size=11)
    return figure


def _on_one_axis(table: Table, cells: pd.DataFrame) -> Figure:
    """A table with a mean is about how its methods differ, so each set is drawn around its own."""
    sets, methods = list(cells["set"].unique()), list(cells["method"].unique())
    height = 1.3 + len(sets) * (0.14 + 0.035 * len(methods))
    figure = Figure(figsize=(8, max(height, 0.9 + 0.24 * len(methods))), layout="constrained")
    axes = figure.subplots()
    centres = cells.groupby("set")["mean"].transform("mean") * table.mean
    offsets = np.linspace(-0.4, 0.4, len(methods) + 2)[1:-1]
    handles: list[Any] = []  # what the legend shows: error bars, and a line
    for method, offset in zip(methods, offsets, strict=True):
        subset = cells[cells["method"] == method]
        handles.append(
            _dots(axes, subset, subset["set"].map(sets.index) + offset, centres[subset.index])
        )
    if cells["published"].notna().any():
        handles += axes.plot([], [], "x", color="grey")
        methods.append("published")
    _label_lines(axes, sets)
    axes.set_xlabel(cells["metric"].iloc[0] + (", less the row's mean" if table.mean else ""))
    add_legend(figure, handles, methods, loc="outside right center", frameon=False)
    return figure


def _in_panels(table: Table, cells: pd.DataFrame) -> Figure:
    methods, panels = list(cells["method"].unique()), cells.groupby(["set", "metric"], sort=False)
    down = math.ceil(len(panels) / _PANELS_ACROSS)
    across = math.ceil(len(panels) / down)
    size = 3 + 2.2 * across, 0.5 + down * (0.9 + 0.2 * len(methods))
    figure = Figure(figsize=size, layout="constrained")
    for place, ((name, metric), subset) in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1)
        _dots(axes, subset, subset["method"].map(methods.index), 0)
        _label_lines(axes, methods)
        axes.tick_params(labelleft=place % across == 0, labelsize=8)
        axes.locator_params(axis="x", nbins=4)
        axes.set_title(name, size=9, parse_math=False)
        axes.set_xlabel(
            metric + ("; × is published" if subset["published"].notna().any() else ""), size=8
        )
    return figure


def _dots(
    axes: Axes, cells: pd.DataFrame, places: pd.Series, centres: pd.Series | float
) -> ErrorbarContainer:
    deviations = cells["deviation"].fillna(0)
    drawn = axes.errorbar(cells["mean"] - centres, places, xerr=deviations, fmt="o", ms=4, lw=1)
    axes.plot(cells["published"] - centres, places, "x", color=drawn[0].get_color(), ms=6)
    return drawn


def _label_lines(axes: Axes, names: list[str]) -> None:
    for place in range(0, len(names), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
