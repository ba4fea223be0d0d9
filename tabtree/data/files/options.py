"""What a user may say about a file. Each is worked out from the file if it is None."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

Row = tuple[int, list[Any]]  # the line's number, and its cells


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None  # " " is any run of spaces
    encoding: str | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    sheet: str | None = None
    first_year: int | None = None
    missing: tuple[str, ...] = ()
    skip_lines: tuple[int, ...] = ()  # counted from 1

    @classmethod
    def of(cls, given: Any) -> Self:
        """From the command line's flags, or a config's keys."""
        own = {name: getattr(given, name) for name in vars(cls())}
        own |= {"missing": tuple(given.missing), "skip_lines": as_lines(given.skip_lines)}
        return cls(**own)


def as_separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError("should be one character, 'tab' or 'space'")
    return separator


def as_lines(items: Iterable[Any]) -> tuple[int, ...]:
    lines: list[int] = []
    for item in items:
        ends = re.fullmatch(r"([1-9]\d{0,9})(?:\.\.([1-9]\d{0,9}))?", str(item))
        if ends is None or not 0 <= int(ends[2] or ends[1]) - int(ends[1]) < 10**6:
            raise ValueError("should be numbers of lines from 1, or ranges such as 1..3")
        lines += range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    return tuple(lines)
