"""Finding the rows that sum up others, by their arithmetic and so in any language.

A row summarises the block above it if its numbers are that block's sums or means. The evidence for
it is counted in digits that agree: 3 stands for a coincidence of one in a thousand.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tabtree.data.columns.cells import Cells
from tabtree.errors import InputError

_LABEL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|合计|合計):?")
_MAX_BLOCK_ROWS, _MAX_COLUMNS = 2000, 12  # in which subtotals are looked for
# The digits of evidence that it takes: for one link in a chain of subtotals; for a chain that runs
# to the table's end, or that stops before it; and for a total in one of the last three rows.
_MIN_LINK, _MIN_COMPLETE_CHAIN, _MIN_BROKEN_CHAIN, _MIN_TOTAL = 1.5, 1.5, 5, 3.3
_MAX_FOOTER_ROWS, _MIN_FOOTER = 8, 4  # for statistics below the table, and their evidence in all


def refuse_summary_rows(cells: Cells, amounts: Sequence[np.ndarray]) -> None:
    """Raises an `InputError` that lists the totals, subtotals and other statistics among the rows.

    Args:
        cells: All rows of a file.
        amounts: Its columns of numbers, each float64 [rows].
    """
    if not amounts:
        return
    table = np.stack(amounts[-_MAX_COLUMNS:]).T
    table[np.isinf(table)] = np.nan
    rows, summaries = np.arange(len(table)), []
    with np.errstate(all="ignore"):
        # A summary may also head its block. Once some are out, others may sum up the rest.
        while (
            more := _footer(table)
            or _find(table)
            or [len(table) - 1 - row for row in _find(table[::-1])]
        ):
            summaries += rows[more].tolist()
            rows, table = np.delete(rows, more), np.delete(table, more, axis=0)
    if summaries:
        _refuse(cells, sorted(summaries))


def refuse_labelled_total(cells: Cells, categories: Collection[str] = ()) -> None:
    """Refuses a last row that alone is called "Total", whose sums may be of rows not shown."""
    for text in list(cells.columns.values())[:3]:
        if isinstance(text, pd.Series) or len(text) < 2:
            return
        if label := text[-1].as_py():
            is_total = _LABEL.fullmatch(label) and label not in categories
            if is_total and label not in text[:-1].to_pylist():
                _refuse(cells, [len(text) - 1])
            return


def _refuse(cells: Cells, positions: list[int]) -> None:
    lines = [str(cells.rows[position]) for position in positions]
    raise InputError(
        f"Line {lines[0]} of {cells.file} looks like the totals or a summary of other rows. Delete "
        f"such rows, or give --skip-lines {' '.join(lines)}."
    )


def _footer(table: np.ndarray) -> list[int]:
    """Returns the last rows, if each is a statistic of those above, such as their medians."""
    if len(table) > _MAX_BLOCK_ROWS:
        return []
    for start in range(max(len(table) - _MAX_FOOTER_ROWS, 5), len(table)):
        above, footer = pd.DataFrame(table[:start]), table[start:, None]  # [rows, 1, columns]
        statistics = [above.sum(), above.mean(), above.median(), above.min(), above.max()]
        statistics += [above.count(), above.std(), above.std(ddof=0), above.var()]
        tolerance = 0.5001 * _last_digit(footer)
        agrees = (np.abs(footer - np.array(statistics)) <= tolerance) | np.isnan(footer)
        if agrees.all(axis=2).any(axis=1).all() and not np.isnan(footer[0]).all():
            # A value that many rows hold proves nothing, and nor does the copy of a row.
            is_equal = np.abs(footer - table[:start]) <= tolerance
            is_copy = (is_equal | np.isnan(footer)).all(axis=2).any(axis=1, keepdims=True)
            n_equal = is_equal.sum(axis=1)
            is_telling = (n_equal <= 2) & ~is_copy & ~np.isnan(footer[:, 0])
            if np.log10(start / (n_equal[is_telling] + 1)).sum() >= _MIN_FOOTER:
                return list(range(start, len(table)))
    return []


def _last_digit(amounts: np.ndarray) -> np.ndarray:
    """Returns the value of each number's last written digit."""
    last_digit = np.maximum(np.abs(np.nan_to_num(amounts)) * 1e-9, 1e-9)
    for decimals in range(6, -1, -1):
        last_digit[amounts.round(decimals) == amounts] = 10.0**-decimals
    return last_digit


def _find(table: np.ndarray) -> list[int]:
    """Returns a chain of subtotals, each of the rows since the last; or else a total at the end."""
    chain, start, score = [], 0, 0.0
    while subtotal := _first_summary(table[start:]):
        length, evidence = subtotal
        chain.append(start + length)
        start += length + 1
        if length > 1:  # the sum of one row is a copy of it, which proves nothing
            score += evidence - 1
    is_complete = len(chain) > 1 and start >= len(table) - 3
    is_too_short = len(chain) == 1 and chain[0] < 5  # as when 1, 2 and 3 items are sold in turn
    if score >= (_MIN_COMPLETE_CHAIN if is_complete else _MIN_BROKEN_CHAIN) and not is_too_short:
        return chain
    last = _evidence(table[-500:], table[:-500])
    return [len(table) - k for k in (3, 2, 1) if len(table) - k >= 3 and last[-k] >= _MIN_TOTAL]


def _first_summary(table: np.ndarray) -> tuple[int, float] | None:
    """Returns the first row that sums up all above it, and its evidence among so many rows."""
    for n_rows in (64, _MAX_BLOCK_ROWS):  # most blocks are short
        evidence = _evidence(table[:n_rows], table[:0])
        evidence -= np.log10(np.arange(len(evidence)).clip(1))
        if (rows := np.flatnonzero(evidence >= _MIN_LINK)).size:
            return int(rows[0]), float(evidence[rows[0]])
    return None


def _evidence(rows: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Returns [rows]: the digits in which each is the sum or mean of all above, with `earlier`."""
    if not len(rows):
        return np.zeros(0)
    is_filled, was_filled, amounts = ~np.isnan(rows), ~np.isnan(earlier), np.nan_to_num(rows)
    sums = earlier.sum(axis=0, where=was_filled) + amounts.cumsum(axis=0) - amounts
    counts = was_filled.sum(axis=0) + is_filled.cumsum(axis=0) - is_filled
    sizes, last_digit = np.abs(amounts), _last_digit(rows)
    # Each term of a sum may have been rounded after it was added.
    slack = np.where((amounts % 1).any(axis=0), last_digit * np.sqrt(counts) / 2, 0)
    is_sum = (np.abs(rows - sums) <= slack) & (rows != 0)
    is_mean = np.abs(rows - sums / counts) <= 0.5001 * last_digit

    # A sum tells more the further it lies beyond the values, and a mean the wider they spread. A
    # zero is too common to tell anything.
    spread = 2 * np.ma.median(np.abs(np.ma.masked_invalid(rows - np.median(amounts, axis=0))), 0)
    beyond = (sizes / np.quantile(sizes, 0.75, axis=0)).clip(1, 10)
    odds = np.where(is_sum, sizes / np.maximum(last_digit, 2 * slack) * beyond**2, 1)
    odds = np.where(is_mean & ~is_sum & (rows != 0), np.ma.filled(spread, 0) / last_digit, odds)
    # A value that other rows hold too, besides the one just above, is no coincidence.
    for column, values in enumerate(rows.T):
        _, positions, n_equal = np.unique(values, return_inverse=True, return_counts=True)
        odds[n_equal[positions] > 2, column] = 1
    # Nor is the copy of the only value in a longer block.
    odds[(counts == 1) & (len(earlier) + np.arange(len(rows))[:, None] > 1)] = 1
    n_filled = is_filled.sum(axis=1)
    is_summary = 2 * is_sum.sum(axis=1) >= np.count_nonzero(amounts, axis=1)
    is_summary |= (is_sum | is_mean).sum(axis=1) >= 0.75 * n_filled
    return np.where(is_summary, np.log10(np.nan_to_num(odds).clip(1)).sum(axis=1), 0)
