"""The rows of a text file, whatever its compression, encoding and separator."""

import bz2
import codecs
import csv
import gzip
import io
import itertools
import lzma
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tabtree.data.reading.options import ReadOptions, Row
from tabtree.errors import InputError

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, since a comma may be a decimal one
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # written for Excel
_FAULTS = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile)


def open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    return next((o for magic, o in _OPENERS.items() if start.startswith(magic)), open)(path, "rb")


class DelimitedFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        try:
            self.encoding = options.encoding or _find_encoding(path)
        except _FAULTS as error:
            raise InputError(f"{path} is truncated or damaged: {error}.") from None
        sample = list(itertools.islice(self._lines(), 200))
        declared = _SEPARATOR_LINE.fullmatch(sample[0]) if sample else None
        self._n_skipped = int(declared is not None)
        self.separator = options.separator or (declared[1] if declared else _find_separator(sample))

    def rows(self) -> Iterator[Row]:
        reader = _reader(itertools.islice(self._lines(), self._n_skipped, None), self.separator)
        line = self._n_skipped + 1
        try:
            for cells in reader:
                yield line, cells
                line = self._n_skipped + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"Line {line} of {self.path} cannot be read ({error}). Look for a stray quotation "
                "mark, or give --separator."
            ) from None

    def _lines(self) -> Iterator[str]:
        try:
            with open_bytes(self.path) as raw:
                lines = io.TextIOWrapper(raw, self.encoding, newline="")
                yield next(lines, "").removeprefix("\ufeff")
                yield from lines
        except (UnicodeError, LookupError, *_FAULTS) as error:
            raise InputError(
                f"{self.path} cannot be read as {self.encoding} text ({error}). "
                "If it is a text file, give its --encoding."
            ) from None


def _reader(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_encoding(path: Path) -> str:
    with open_bytes(path) as file:
        block = file.read(2**20)
        for mark, encoding in _MARKS.items():
            if block.startswith(mark):
                return encoding
        even, odd = block[0:2000:2].count(0), block[1:2000:2].count(0)
        if max(even, odd) > len(block[:2000]) / 4 and min(even, odd) < max(even, odd) / 10:
            return "utf-16-be" if even > odd else "utf-16-le"
        if len(re.findall(rb"[\x01-\x08\x0e-\x19]", block[:2000])) > 10:
            raise InputError(f"{path} is not a table in text, ARFF, Parquet or .xlsx form.")
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            while block:
                decoder.decode(block)
                block = file.read(2**20)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            warnings.warn(
                f"{path} is not UTF-8, so it is read as Windows-1252. If its letters come out "
                "wrong, give its --encoding.",
                stacklevel=2,
            )
            return "cp1252"
    return "utf-8"


def _find_separator(sample: list[str]) -> str:
    """The one that gives most lines the same number of fields."""

    def agreement(separator: str) -> float:
        try:
            rows = [row for row in _reader(sample, separator, False) if "".join(row).strip()]
        except csv.Error:
            return 0
        counts = Counter(len(row) for row in rows if len(row) > 1)
        return max(counts.values(), default=0) / max(len(rows), 1)

    best = max(_SEPARATORS, key=agreement)
    if agreement(best) > 0.2:
        return best
    has_numbers = re.search(r"\d\s+[-\d]", "".join(line.strip() + "," for line in sample))
    return " " if has_numbers and agreement(" ") > 0.9 else ","
