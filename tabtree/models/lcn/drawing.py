"""An oblique tree as a figure."""

import re
from typing import Any

from matplotlib.figure import Figure

from tabtree.models.lcn.tree import UNEXPANDED, ObliqueTree


def draw_tree(tree: ObliqueTree, max_depth: int, max_terms: int) -> Figure:
    visits = list(tree.walk(max_depth))
    ends = [route for child, route in visits if child < 0 or len(route) == max_depth]
    across = {route: float(place) for place, route in enumerate(ends)}
    for child, route in reversed(visits):  # a node sits midway between its children
        if route not in across:
            across[route] = sum(across[(*route, (child, side))] for side in (0, 1)) / 2

    labels = {route: _label(tree, child, route in ends, max_terms) for child, route in visits}
    lines = [label.splitlines() for label in labels.values()]
    width = 0.4 + 0.06 * max(len(line) for label in lines for line in label)
    height = 0.7 + 0.14 * max(map(len, lines))
    n_levels = max(map(len, ends)) + 1
    figure = Figure(figsize=(width * len(ends), height * n_levels))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, len(ends) - 0.5), ylim=(n_levels - 0.5, -0.5))
    axes.set_axis_off()
    centred: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, "parse_math": False}
    for child, route in visits:
        x, y = across[route], len(route)
        colour = "#e3edf7" if child >= 0 else "#eeeeee" if child == UNEXPANDED else "#e6f2df"
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "#777777"}
        axes.text(x, y, labels[route], bbox=box, **centred)
        if route:
            parent = across[route[:-1]]
            axes.plot([parent, x], [y - 1, y], color="#777777", linewidth=1, zorder=0)
            answer = "yes" if route[-1][1] else "no"
            axes.text((parent + x) / 2, y - 0.5, answer, backgroundcolor="white", **centred)
    return figure


def _label(tree: ObliqueTree, child: int, is_end: bool, max_terms: int) -> str:
    if child >= 0 and is_end:
        return "…"
    text = tree.describe(child, max_terms)
    return re.sub(r" ([-+] [\d(]|≥ )", r"\n\1", text) if child >= 0 else text.replace(", ", "\n")
