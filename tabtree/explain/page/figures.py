"""The page's figures."""

import base64
import io
import math
import warnings

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tabtree._utils.escaping import add_legend, for_xml, plain_number
from tabtree.explain.partial_dependence import Trend

_RAISES, _LOWERS = "#d55e00", "#0072b2"
_MAX_LINES = 6
_MAX_CATEGORIES = 10  # in a panel: half with the lowest output, and half with the highest


def draw_trends(trends: list[Trend]) -> Figure:
    """Draws a panel for each trend, all on one scale so that they can be compared."""
    width = min(len(trends), 3)
    height = math.ceil(len(trends) / width)
    figure = Figure(figsize=(3.1 * width + 0.3, 2.6 * height + 0.2), layout="constrained")
    moves = sum(trend.outputs.max() - trend.outputs.min() for trend in trends)
    names = list(pd.Series(moves).nlargest(_MAX_LINES).index)
    first = None
    for place, trend in enumerate(trends):
        axes = figure.add_subplot(height, width, place + 1, sharey=first)
        first, outputs = first or axes, trend.outputs[names]
        title = f"{trend.column:.32}"
        if trend.is_ordered:
            lines = axes.plot(trend.grid, outputs.to_numpy(), ".-")
            axes.tick_params("x", labelrotation=30 if trend.grid.dtype.kind == "M" else 0)
        else:
            order = np.argsort(outputs.iloc[:, 0].to_numpy())
            if len(order) > _MAX_CATEGORIES:
                half = _MAX_CATEGORIES // 2
                title += f"\n({half} lowest and highest of {len(order):,})"
                order = np.r_[order[:half], order[-half:]]
                axes.axvline(half - 0.5, color="0.6", linestyle=":")
            lines = axes.plot(outputs.to_numpy()[order], "o")
            labels = [f"{label:.16}" for label in trend.grid[order]]
            axes.set_xticks(range(len(order)), labels, parse_math=False)
            for label in axes.get_xticklabels():
                label.set(rotation=40, ha="right", rotation_mode="anchor")
            axes.set_xlim(-0.5, len(order) - 0.5)
        axes.set_title(title, size=11, parse_math=False)
        axes.grid(axis="y", color="0.92")
        if place % width == 0 and len(names) == 1:
            axes.set_ylabel(f"{names[0]:.32}", parse_math=False)
    if len(names) > 1:
        add_legend(figure, lines, names, loc="outside lower center", ncols=3, frameon=False)
    return figure


def draw_parts(parts: pd.Series, output: str) -> Figure:
    """Draws each column's part in an output as a signed bar, from the top down."""
    figure = Figure(figsize=(7, 0.8 + 0.3 * len(parts)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(range(len(parts)), parts, color=np.where(parts > 0, _RAISES, _LOWERS))
    labels = [("+" if part > 0 else "") + plain_number(part, 2) for part in parts]
    axes.bar_label(bars, labels, padding=3, size=9)
    axes.set_yticks(range(len(parts)), [f"{name:.48}" for name in parts.index], parse_math=False)
    axes.set_xlabel(f"change in the {output:.60}", parse_math=False)
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.18)
    axes.invert_yaxis()
    return figure


def as_address(figure: Figure) -> str:
    """Returns a data URL of SVG whose text stays text, so the browser's fonts cover any script."""
    content = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(content, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(for_xml(content.getvalue()).encode()).decode()
    return f"data:image/svg+xml;base64,{encoded}"
