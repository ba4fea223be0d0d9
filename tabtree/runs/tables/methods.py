"""A table's cells as methods on data sets, and which way is better."""

import re

import pandas as pd

from tabtree.runs.experiment import Table


def lower_is_better(metric: str) -> bool:
    """scikit-learn negates its errors, so that higher is better."""
    is_cost = re.search("(^|_)(loss|error|rmse|mae|seconds)$", metric)
    return bool(is_cost) and not re.search("(^|_)neg_", metric)


def by_method(table: Table, lines: pd.DataFrame) -> pd.DataFrame:
    """Cells or runs, with `method` and `set` beside their row and column."""
    method, data = ("row", "column") if table.methods == "rows" else ("column", "row")
    return lines.assign(method=lines[method], set=lines[data])


def as_costs(scores: pd.Series, metrics: pd.Series) -> pd.Series:
    """Negated where higher is better."""
    return scores.astype(float) * [1 if lower_is_better(str(name)) else -1 for name in metrics]


def best_cells(table: Table, cells: pd.DataFrame) -> set[tuple[str, str]]:
    """The row and column of each set's best method, and of any that print the same."""
    cells = by_method(table, cells[cells["runs"] > 0])
    costs = as_costs(cells["mean"].round(table.digits), cells["metric"])
    rivals = costs.groupby([cells["set"], cells["metric"]])
    best = cells[(costs == rivals.transform("min")) & (rivals.transform("size") > 1)]
    return set(zip(best["row"], best["column"], strict=True)) if table.methods else set()
