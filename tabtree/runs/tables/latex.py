"""An experiment's tables for LaTeX's booktabs."""

import re

from pylatexenc.latexencode import unicode_to_latex

from tabtree.runs.experiment import Table
from tabtree.runs.tables.grid import Entry
from tabtree.runs.tables.ranks import Ranking
from tabtree.runs.tables.scores import best_methods

PREAMBLE = (
    "% Needs \\usepackage{booktabs}. Published figures are in brackets. Where methods compete, "
    "the best is in bold.\n"
)


def latex_table(table: Table, grid: list[list[Entry]], ranking: Ranking | None, label: str) -> str:
    r"""Returns a `table` environment.

    Args:
        table: The table's description.
        grid: Its entries, with the header first.
        ranking: If given, the methods' mean ranks make a last row or column.
        label: What `\ref` knows it by, after "tab:".
    """
    n_summary_rows = int(table.mean)
    if ranking is not None:
        grid = _with_ranks(table, grid, ranking)
        n_summary_rows += table.methods == "columns"
    header, *body = (" & ".join(_cell(entry, table.math) for entry in row) + r" \\" for row in grid)
    if n_summary_rows:
        body.insert(-n_summary_rows, r"\midrule")
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escaped(table.title, table.math)}}}",
        rf"\label{{tab:{label}}}",
        rf"\begin{{tabular}}{{l{'c' * (len(grid[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _with_ranks(table: Table, grid: list[list[Entry]], ranking: Ranking) -> list[list[Entry]]:
    ranks = ranking.mean_ranks
    best = best_methods(ranks, 2)
    title = Entry("Mean rank", remark="[stale]" if ranking.is_stale else "")

    def rank_of(heading: Entry) -> Entry:
        method = heading.ours
        return Entry(f"{ranks[method]:.2f}", is_best=method in best) if method in ranks else Entry()

    header, *body = grid
    if table.methods == "columns":
        return [*grid, [title, *map(rank_of, header[1:])]]
    return [[*header, title], *([*row, rank_of(row[0])] for row in body)]


def _cell(entry: Entry, math: bool) -> str:
    texts = filter(None, (entry.ours, entry.remark, entry.published))
    parts = [_escaped(text, math) for text in texts]
    if entry.is_best:
        parts[0] = rf"\textbf{{{parts[0]}}}"
    # After \\ or a rule, LaTeX would take an opening bracket or a star for an option.
    return re.sub(r"^(?=[\[*])", "{}", " ".join(parts))


def _escaped(text: str, math: bool) -> str:
    text = " ".join(text.split())
    pieces = re.split(r"(\$[^$]+\$)", text) if math else [text]  # the odd ones are maths
    pieces[::2] = [unicode_to_latex(piece, unknown_char_warning=False) for piece in pieces[::2]]
    return "".join(pieces).replace(r"\ensuremath{\pm}", r"$\pm$")
