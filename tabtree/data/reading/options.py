"""What a user may say about a file. Each is worked out from the file if it is None."""

from dataclasses import dataclass
from typing import Literal

Row = tuple[int, list[str]]  # the line's number, and its cells


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None  # " " is any run of spaces
    encoding: str | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    sheet: str | None = None


def as_separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError("should be one character, 'tab' or 'space'")
    return separator
