"""Plain-text tables."""

from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("  ".join(cells).rstrip())


def print_scores(scores: dict[str, dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for found in scores.values() for name in found))
    rows = [
        [title, *(_number(found[name]) if name in found else "-" for name in names)]
        for title, found in scores.items()
    ]
    print_table([["", *names], *rows])


def _number(value: float) -> str:
    return f"{value:.4f}" if 1e-3 <= abs(value) < 1e6 or value == 0 else f"{value:.3e}"
