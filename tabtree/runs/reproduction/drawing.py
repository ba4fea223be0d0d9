"""A table as a figure: a dot for each cell, with its deviation and the published figure."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tabtree.plain_text import add_legend
from tabtree.runs.experiment import Table


def draw_table(table: Table, cells: pd.DataFrame) -> Figure:
    """A table with a mean is about how its columns differ, so each row is drawn around its own."""
    cells = cells[cells["runs"] > 0]
    rows, columns = list(cells["row"].unique()), list(cells["column"].unique())
    height = 1.3 + len(rows) * (0.14 + 0.035 * len(columns))
    figure = Figure(figsize=(8, max(height, 0.9 + 0.24 * len(columns))), layout="constrained")
    axes = figure.subplots()
    centres = cells.groupby("row")["mean"].transform("mean") * table.mean
    offsets = np.linspace(-0.4, 0.4, len(columns) + 2)[1:-1]
    handles: list[Any] = []
    for column, offset in zip(columns, offsets, strict=True):
        own = cells[cells["column"] == column]
        places, centre = own["row"].map(rows.index) + offset, centres[own.index]
        deviations = own["deviation"].fillna(0)
        drawn = axes.errorbar(own["mean"] - centre, places, xerr=deviations, fmt="o", ms=4, lw=1)
        handles.append(drawn)
        axes.plot(own["published"] - centre, places, "x", color=drawn[0].get_color(), ms=6)
    if cells["published"].notna().any():
        handles += axes.plot([], [], "x", color="grey")
        columns.append("published")
    for place in range(0, len(rows), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel(" or ".join(cells["metric"].unique()) + ", less the row's mean" * table.mean)
    axes.set_title(table.title, parse_math=False, size=11)
    add_legend(figure, handles, columns, loc="outside right upper", frameon=False)
    return figure
