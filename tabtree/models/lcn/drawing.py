"""Drawing a binary tree of labelled boxes."""

from typing import Any, Literal, NamedTuple

from matplotlib.figure import Figure

Answers = tuple[int, ...]  # on the way from the root to a box: 1 for "yes", and 0 for "no"
_COLOURS = {"test": "#e3edf7", "leaf": "#e6f2df", "unexpanded": "#eeeeee"}
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, "parse_math": False}


class Box(NamedTuple):
    """Holds what is drawn for one node or leaf. Its kind decides its colour."""

    label: str
    kind: Literal["test", "leaf", "unexpanded"]


def draw_tree(boxes: dict[Answers, Box]) -> Figure:
    """Draws the boxes, which come in depth-first order, with the root at the top."""
    childless = [answers for answers in boxes if (*answers, 0) not in boxes]
    x_of = {answers: float(index) for index, answers in enumerate(childless)}
    for answers in reversed(boxes):  # a node sits midway between its children
        if answers not in x_of:
            x_of[answers] = (x_of[*answers, 0] + x_of[*answers, 1]) / 2

    labels = [box.label.splitlines() for box in boxes.values()]
    box_width = 0.4 + 0.06 * max(len(line) for lines in labels for line in lines)  # in inches
    box_height = 0.7 + 0.14 * max(map(len, labels))
    n_columns, n_levels = len(childless), max(map(len, childless)) + 1
    figure = Figure(figsize=(box_width * n_columns, box_height * n_levels))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, n_columns - 0.5), ylim=(n_levels - 0.5, -0.5))
    axes.set_axis_off()
    for answers, box in boxes.items():
        x, y = x_of[answers], len(answers)
        frame = {"boxstyle": "round", "facecolor": _COLOURS[box.kind], "edgecolor": "#777777"}
        axes.text(x, y, box.label, bbox=frame, **_CENTRED)
        if answers:
            parent_x = x_of[answers[:-1]]
            axes.plot([parent_x, x], [y - 1, y], color="#777777", linewidth=1, zorder=0)
            answer = "yes" if answers[-1] else "no"
            axes.text((parent_x + x) / 2, y - 0.5, answer, backgroundcolor="white", **_CENTRED)
    return figure
