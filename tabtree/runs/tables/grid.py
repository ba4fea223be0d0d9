"""A table's entries as text, which Markdown and LaTeX both print."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from tabtree.runs.experiment import Table, markdown_table
from tabtree.runs.tables.scores import as_costs, best_methods, mean_scores, paired_runs, with_quoted

Place = tuple[str, str]  # a row and a column


class Entry(NamedTuple):
    """Holds the text at one place of a table.

    Attributes:
        ours: A name, our figure, or why there is none.
        published: The published figure, in brackets.
        remark: What a reader must know of our figure: that it is stale, or lacks some runs.
        is_best: Whether it is the best on its set.
    """

    ours: str = ""
    published: str = ""
    remark: str = ""
    is_best: bool = False


def score_grid(
    table: Table, cells: pd.DataFrame, runs: pd.DataFrame, reasons: Mapping[Place, str]
) -> list[list[Entry]]:
    """Lays a table out as rows of entries, with its header first.

    Args:
        table: The table.
        cells: Its lines of `cells_frame`.
        runs: Its lines of `runs_frame`.
        reasons: For each cell that has no score, why.
    """
    paired = paired_runs(table, runs)
    scores = with_quoted(table, mean_scores(paired))  # [sets, methods]
    costs = as_costs(scores, paired) if table.methods and len(paired) else pd.DataFrame()
    best = {
        (method, name) if table.methods == "rows" else (name, method)
        for name, set_costs in costs.iterrows()
        for method in best_methods(set_costs, table.digits)
    }

    entries: dict[Place, Entry] = {}
    for cell in cells.itertuples():
        place = cell.row, cell.column
        remarks = [f"[{cell.runs} of {cell.planned} runs]"] if 0 < cell.runs < cell.planned else []
        entries[place] = Entry(
            _figure(table, cell.mean, cell.deviation) if cell.runs else reasons[place],
            _published(table, cell.published, cell.published_deviation),
            " ".join([*remarks, "[stale]"] if cell.stale else remarks),
            place in best,
        )
    for column, figures in table.quoted.items():
        for row, figure in figures.items():
            entries[row, column] = Entry("", _published(table, figure), "", (row, column) in best)

    rows = list(cells["row"].unique())
    columns = [*cells["column"], *(table.published_means if table.mean else ()), *table.quoted]
    columns = list(dict.fromkeys(columns))
    grid = [[Entry(row), *(entries.get((row, c), Entry()) for c in columns)] for row in rows]
    if table.mean:
        grid.append(_mean_row(table, columns, scores, costs, cells))
    return [[Entry(name) for name in ("", *columns)], *grid]


def _mean_row(
    table: Table, columns: list[str], scores: pd.DataFrame, costs: pd.DataFrame, cells: pd.DataFrame
) -> list[Entry]:
    """Averages each column over the rows that all of our columns have."""
    scores = scores.T if table.methods == "rows" else scores
    ours = [column for column in scores if column not in table.quoted]
    rows = scores[ours].dropna().index
    means = scores.loc[rows].mean(skipna=False).dropna()
    best = []
    if table.methods == "columns" and len(rows):
        best = best_methods(costs.loc[rows].mean(skipna=False), table.digits)
    stale = set(cells["column"][cells["row"].isin(rows) & (cells["stale"] != "")])

    def entry(column: str) -> Entry:
        if column in table.quoted:
            return Entry("", _published(table, means.get(column)), "", column in best)
        return Entry(
            _figure(table, means[column]) if column in means else "",
            _published(table, table.published_means.get(column)),
            "[stale]" if column in stale else "",
            column in best,
        )

    return [Entry(f"Mean of {len(rows)}"), *map(entry, columns)]


def _figure(table: Table, mean: float, deviation: float | None = None) -> str:
    spread = "" if pd.isna(deviation) else f" ± {deviation:.{table.digits}f}"
    return f"{mean:.{table.digits}f}{spread}"


def _published(table: Table, mean: float | None, deviation: float | None = None) -> str:
    return "" if mean is None or pd.isna(mean) else f"({_figure(table, mean, deviation)})"


def as_markdown(table: Table, grid: list[list[Entry]]) -> str:
    """Formats a grid without bold scores, so that it reads in a terminal too."""
    texts = [
        [" ".join(filter(None, (entry.ours, entry.remark, entry.published))) for entry in row]
        for row in grid
    ]
    if table.mean:
        texts[-1][0] = f"**{texts[-1][0]}**"
    return markdown_table(texts)
