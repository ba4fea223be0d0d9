"""What a user may say about a file, and the limits on any file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from tabtree.errors import InputError

MAX_COLUMNS = 100_000


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is worked out from it.

    Attributes:
        separator: The character between fields. " " stands for any run of spaces.
        encoding: The encoding of its text.
        header: Whether a row names the columns.
        decimal: The decimal mark.
        dates: Whether 01/02/2024 has its day or its month first.
        sheet: The sheet of a workbook.
        first_year: The first of the hundred years that a two-digit year may mean.
        missing: Further words that stand for a missing value.
        skip_lines: Lines to leave out, counted from 1.
    """

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    sheet: str | None = None
    first_year: int | None = None
    missing: tuple[str, ...] = ()
    skip_lines: tuple[int, ...] = ()

    @classmethod
    def of(cls, settings: object) -> Self:
        """Returns the options among the command line's flags, or among a run's settings."""
        values = {name: getattr(settings, name) for name in vars(cls())}
        values.update(missing=tuple(values["missing"]), skip_lines=as_lines(values["skip_lines"]))
        return cls(**values)


def as_separator(text: str) -> str:
    """Returns the character that a user means, who may have typed "tab" or "space"."""
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError("should be one character, 'tab' or 'space'")
    return separator


def as_lines(items: Iterable[str | int]) -> tuple[int, ...]:
    """Returns the lines that numbers, and ranges such as "1..3", stand for."""
    lines: list[int] = []
    for item in items:
        ends = re.fullmatch(r"([1-9]\d{0,9})(?:\.\.([1-9]\d{0,9}))?", str(item))
        if ends is None or not 0 <= int(ends[2] or ends[1]) - int(ends[1]) < 10**6:
            raise ValueError("should be numbers of lines from 1, or ranges such as 1..3")
        lines += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    return tuple(lines)


def require_width(path: Path, n_columns: int) -> None:
    """Raises an `InputError` if a file has more columns than the limit."""
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{path} has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
