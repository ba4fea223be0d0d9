"""A table's rows as text, which Markdown and LaTeX both print."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from tabtree.runs.experiment import Table, markdown_table
from tabtree.runs.tables.methods import best_cells


class Entry(NamedTuple):
    text: str = ""
    beside: str = ""  # what was published
    is_best: bool = False


def score_grid(
    table: Table, cells: pd.DataFrame, gaps: Mapping[tuple[str, str], str]
) -> list[list[Entry]]:
    """`cells` are this table's lines of the summary. `gaps` say why a cell has no score."""

    def figure(mean: float, deviation: float | None = None) -> str:
        spread = "" if pd.isna(deviation) else f" ± {deviation:.{table.digits}f}"
        return f"{mean:.{table.digits}f}{spread}"

    def published(mean: float | None, deviation: float | None = None) -> str:
        return "" if mean is None or pd.isna(mean) else f"({figure(mean, deviation)})"

    entries, best = {}, best_cells(table, cells)
    for cell in cells.itertuples():
        place = cell.row, cell.column
        ours = figure(cell.mean, cell.deviation) if cell.runs else gaps[place]
        if 0 < cell.runs < cell.planned:
            ours += f" [{cell.runs} of {cell.planned} runs]"
        entries[place] = Entry(
            ours, published(cell.published, cell.published_deviation), place in best
        )

    columns = list(cells["column"].unique())
    columns += [name for name in table.published_means if table.mean and name not in columns]
    rows = {row: [entries.get((row, c), Entry()) for c in columns] for row in cells["row"].unique()}
    behind = {row: [row] for row in rows}  # the sets behind each row
    if table.mean:
        means = cells.pivot(index="row", columns="column", values="mean")
        means = means.dropna(axis="columns", how="all").dropna()
        label, found = f"Mean of {len(means)}", means.mean().dropna()
        metric = " ".join(cells["metric"].dropna()[:1])
        line = {"row": label, "column": found.index, "mean": found, "metric": metric, "runs": 1}
        best = best_cells(table, pd.DataFrame(line))
        rows[label] = [
            Entry(
                figure(found[c]) if c in found else "",
                published(table.published_means.get(c)),
                (label, c) in best,
            )
            for c in columns
        ]
        behind[label] = list(means.index)
    for row, sets in behind.items():
        for quoted in table.quoted.values():
            is_known = bool(sets) and quoted.keys() >= set(sets)
            rows[row].append(
                Entry("", published(fmean(map(quoted.__getitem__, sets)) if is_known else None))
            )
    header = [Entry(name) for name in ("", *columns, *table.quoted)]
    return [header, *([Entry(row), *own] for row, own in rows.items())]


def as_markdown(table: Table, grid: list[list[Entry]]) -> str:
    """Aligned, and without bold scores, so that it reads in a terminal too."""
    texts = [[f"{entry.text} {entry.beside}".strip() for entry in row] for row in grid]
    if table.mean:
        texts[-1][0] = f"**{texts[-1][0]}**"
    return markdown_table(texts)
