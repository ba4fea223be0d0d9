"""Plain-text tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Prints rows of cells in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("  ".join(cells).rstrip())


def print_scores(scores: dict[str, dict[str, float]]) -> None:
    """Prints a line for each title, and a column for each of the scores that it has by name."""
    names = list(dict.fromkeys(name for by_name in scores.values() for name in by_name))
    rows = [
        [title, *(_number(by_name[name]) if name in by_name else "-" for name in names)]
        for title, by_name in scores.items()
    ]
    print_table([["", *names], *rows])


def print_comparison(summary: pd.DataFrame, metric: str) -> None:
    """Prints the frame that `comparison.summary.summarise` gives, ranked by `metric`."""
    others = list(summary.columns[2:-3])
    rows = [["", metric, *others, "fit", "predict 1,000 rows", "size"]]
    for name, score, deviation, *scores, fit, predict, n_bytes in summary.itertuples():
        form = _form(score)
        spread = "" if math.isnan(deviation) else f" ± {deviation:{form}}"
        costs = f"{fit:.2f} s", f"{1e6 * predict:,.0f} ms", f"{n_bytes / 1000:,.0f} kB"
        rows.append([str(name), f"{score:{form}}{spread}", *map(_number, scores), *costs])
    print_table(rows)


def _number(value: float) -> str:
    return format(value, _form(value))


def _form(value: float) -> str:
    return ".4f" if 1e-3 <= abs(value) < 1e6 or value == 0 else ".3e"
