"""The rows of a file with a separator between its fields."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from tabtree.data.columns.cells import TEXT
from tabtree.data.files.options import ReadOptions, Row
from tabtree.data.files.text_file import TextFile
from tabtree.errors import InputError

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, since a comma may be a decimal one
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # written for Excel
_BLOCK_LETTERS = 2**23


class Block(NamedTuple):
    first_line: int
    table: pa.Table  # of text, with a row for each line


class DelimitedFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._file, self._skipped = TextFile(path, options.encoding), set(options.skip_lines)
        with self._file.opened() as text:
            lines = itertools.islice(enumerate(text, start=1), 200 + len(self._skipped))
            sample = [line for number, line in lines if number not in self._skipped]
        if len(re.findall(r"[\x01-\x08\x0e-\x19]", "".join(sample)[:2000])) > 10:
            raise InputError(f"{path} is not a table in text, ARFF, Parquet or a workbook.")
        if declared := sample and _SEPARATOR_LINE.fullmatch(sample[0]):
            self._skipped.add(1)
        self.separator = options.separator or (declared[1] if declared else _find_separator(sample))
        self.form = f"{self._file.encoding}, separated by {self.separator!r}"

    def rows(self) -> Iterator[Row]:
        with self._file.opened() as text:
            yield from self._split(text, 1)

    def blocks(self, first: int, width: int) -> Iterator[Block | list[Row]]:
        """From the line `first` on: blocks, or else rows of any length."""
        with self._file.opened() as text:
            for _ in range(first - 1):
                text.readline()
            number = first
            while content := text.read(_BLOCK_LETTERS) + text.readline():
                end = number + content.count("\n") + (not content.endswith("\n"))
                is_whole = not any(number <= line < end for line in self._skipped)
                table = self._regular(content, width) if is_whole else None
                if table is not None and len(table) == end - number:
                    yield Block(number, table)
                else:  # its last row may go on into further lines, which then join the block
                    lines = list(io.StringIO(content))
                    further = (lines.append(line) or line for line in text)  # type: ignore[func-returns-value]
                    yield list(self._split(itertools.chain(lines[:], further), number, end))
                    end = number + len(lines)
                number = end

    def _regular(self, content: str, width: int) -> pa.Table | None:
        """Arrow is many times as fast as `csv`, but takes only rows of one length."""
        if width == 1 or self.separator == " " or not self.separator.isascii():
            return None
        has_quotes = '"' in content
        padded = rf'(?:^|\n|{re.escape(self.separator)}) +"'  # Arrow would keep such a quote
        if has_quotes and ' "' in content and re.search(padded, content):
            return None
        names = list(map(str, range(width)))
        data = pa.py_buffer(content.encode(errors="replace"))
        with contextlib.suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                data,
                pyarrow.csv.ReadOptions(
                    use_threads=width < 100, block_size=2**15 * max(width, 16), column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT), check_utf8=False
                ),
            )
            if len(table) and "\n" not in table[-1][-1].as_py():  # as after an unclosed quote
                return table
        return None

    def _split(self, lines: Iterable[str], first: int, end: float = float("inf")) -> Iterator[Row]:
        kept = ("" if n in self._skipped else line for n, line in enumerate(lines, first))
        ahead, behind = itertools.tee(kept)
        reader, number = _reader(ahead, self.separator), first
        while number < end and (cells := _next_row(reader)) is not None:
            own = list(itertools.islice(behind, first + reader.line_num - number))
            try:  # a stray quotation mark would swallow the lines after it
                if len(own) > 1:
                    _next_row(_reader(own, self.separator, strict=True))
            except csv.Error as error:
                raise InputError(
                    f"Line {number} of {self._file.path} cannot be read ({error}). Look for a "
                    "stray quotation mark, or give --separator or --skip-lines."
                ) from None
            if number not in self._skipped:
                yield number, cells
            number += len(own)


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _next_row(reader: Any) -> list[str] | None:
    limit = csv.field_size_limit(2**31 - 1)  # it is the whole process's, so it is put back
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(limit)


def _find_separator(sample: list[str]) -> str:
    """The one that gives most lines the same number of fields."""
    sample = sample[: max(10, 2**18 // max(map(len, sample), default=1))]

    def agreement(separator: str) -> float:
        reader = _reader(sample, separator)
        rows = [row for row in iter(lambda: _next_row(reader), None) if "".join(row).strip()]
        counts = Counter(len(row) for row in rows if len(row) > 1)
        return max(counts.values(), default=0) / max(len(rows), 1)

    best = max(_SEPARATORS, key=agreement)
    if agreement(best) > 0.2:
        return best
    has_numbers = re.search(r"\d\s+[-\d]", "".join(line.strip() + "," for line in sample))
    return " " if has_numbers and agreement(" ") > 0.9 else ","
