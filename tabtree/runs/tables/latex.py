"""An experiment's tables for LaTeX's booktabs."""

import re

from pylatexenc.latexencode import unicode_to_latex

from tabtree.runs.experiment import Table
from tabtree.runs.tables.grid import Entry

HEAD = (
    "% Needs \\usepackage{booktabs}. The best is in bold, and published figures are in brackets.\n"
)


def latex_table(table: Table, grid: list[list[Entry]]) -> str:
    header, *body = (" & ".join(map(_cell, row)) + r" \\" for row in grid)
    if table.mean:
        body.insert(-1, r"\midrule")
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escaped(table.title)}}}",
        rf"\begin{{tabular}}{{l{'c' * (len(grid[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _cell(entry: Entry) -> str:
    ours = rf"\textbf{{{_escaped(entry.text)}}}" if entry.is_best else _escaped(entry.text)
    # After \\ or a rule, LaTeX would take an opening bracket or a star for an option.
    return re.sub(r"^(?=[\[*])", "{}", f"{ours} {_escaped(entry.beside)}".strip())


def _escaped(text: str) -> str:
    text = " ".join(text.split())
    return unicode_to_latex(text, unknown_char_warning=False).replace(r"\ensuremath{\pm}", r"$\pm$")
