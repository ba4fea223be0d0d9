"""A binary tree of labelled boxes as a figure."""

from typing import Any

from matplotlib.figure import Figure

Route = tuple[int, ...]  # from the root: 1 for "yes", and 0 for "no"
_COLOURS = {"test": "#e3edf7", "leaf": "#e6f2df", "unexpanded": "#eeeeee"}


def draw_tree(boxes: dict[Route, tuple[str, str]]) -> Figure:
    """`boxes` gives each one's label and kind, depth first."""
    ends = [route for route in boxes if (*route, 0) not in boxes]
    across = {route: float(place) for place, route in enumerate(ends)}
    for route in reversed(boxes):  # a node sits midway between its children
        if route not in across:
            across[route] = (across[*route, 0] + across[*route, 1]) / 2

    lines = [label.splitlines() for label, _ in boxes.values()]
    width = 0.4 + 0.06 * max(len(line) for label in lines for line in label)
    height = 0.7 + 0.14 * max(map(len, lines))
    n_levels = max(map(len, ends)) + 1
    figure = Figure(figsize=(width * len(ends), height * n_levels))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, len(ends) - 0.5), ylim=(n_levels - 0.5, -0.5))
    axes.set_axis_off()
    centred: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, "parse_math": False}
    for route, (label, kind) in boxes.items():
        x, y = across[route], len(route)
        box = {"boxstyle": "round", "facecolor": _COLOURS[kind], "edgecolor": "#777777"}
        axes.text(x, y, label, bbox=box, **centred)
        if route:
            parent = across[route[:-1]]
            axes.plot([parent, x], [y - 1, y], color="#777777", linewidth=1, zorder=0)
            answer = "yes" if route[-1] else "no"
            axes.text((parent + x) / 2, y - 0.5, answer, backgroundcolor="white", **centred)
    return figure
