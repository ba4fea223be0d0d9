"""From text with a separator between its fields to grids, a block at a time, by Arrow's parser."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tabtree.data.columns.cells import TEXT, tidy
from tabtree.data.files.grid import Grid
from tabtree.data.files.options import ReadOptions, require_width
from tabtree.data.files.text_file import open_text
from tabtree.errors import InputError

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, since a comma may be a decimal one
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # written for Excel
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_BLOCK_LETTERS = 2**21  # for each 100 columns


class DelimitedFile:
    """A CSV file, or the like.

    Attributes:
        separator: The character between its fields. " " stands for any run of spaces.
    """

    def __init__(self, path: Path, encoding: str, options: ReadOptions) -> None:
        self._path, self._encoding, self._skipped = path, encoding, set(options.skip_lines)
        with open_text(path, encoding) as file:
            numbered = itertools.islice(enumerate(file, start=1), 200 + len(self._skipped))
            lines = [line for number, line in numbered if number not in self._skipped]
        if len(re.findall(r"[\x01-\x08\x0e-\x19]", "".join(lines)[:2000])) > 10:
            raise InputError(f"{path} is not a table in text, JSON, ARFF, Parquet or a workbook.")
        declared = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
        if declared:
            self._skipped.add(1)
        sample = "".join(lines)
        self.separator = options.separator or (declared[1] if declared else _find_separator(sample))
        counts = _count_fields(sample, self.separator) or Counter([1])
        # The width of most rows, and enough to show what lies beyond the table in any.
        self._width, self._max_width = counts.most_common(1)[0][0], max(counts) + 100
        require_width(path, self._width)

    def grids(self) -> Iterator[Grid]:
        """Yields all rows but the blank lines, which count only in a file of one column."""
        size, first_line, text = _BLOCK_LETTERS * (1 + self._width // 100), 1, ""
        with open_text(self._path, self._encoding) as file:
            more = file.read(size) + file.readline()
            while more:
                text, more = text + more, file.read(size) + file.readline()
                text = text if more else text.rstrip("\n") + "\n"
                n_newlines = text.count("\n")
                grid, is_kept = self._parse(text, first_line, n_newlines)
                if more:  # the last row may go on inside quotes, so it starts the next block
                    n_lines = first_line + n_newlines - grid.lines[-1]
                    text = "\n".join(text.rsplit("\n", n_lines + 1)[-n_lines - 1 :])
                    first_line, is_kept[-1] = grid.lines[-1], False
                yield grid.take(np.flatnonzero(is_kept))

    def _parse(self, text: str, first_line: int, n_newlines: int) -> tuple[Grid, np.ndarray]:
        """Returns a block's rows, and which of them are neither blank lines nor skipped."""
        if self._skipped:
            numbered = enumerate(io.StringIO(text), first_line)
            text = "".join("\n" if n in self._skipped else line for n, line in numbered)
        text, separator = _in_arrows_dialect(text, self.separator)
        table, n_fields = _split(text, separator, self._width, self._max_width)
        columns = [column.chunk(0) for column in table.combine_chunks().columns]
        n_lines = np.ones(len(table), int)
        if len(table) != n_newlines or _ends_inside_quotes(columns):
            for column in columns:
                n_lines += np.asarray(pc.count_substring(column, "\n").fill_null(0))
        starts = np.cumsum(n_lines) - n_lines
        grid = Grid(list(map(tidy, columns)), first_line + starts, n_fields)

        is_kept = ~np.isin(grid.lines, list(self._skipped))
        may_be_blank = np.flatnonzero(grid.columns[0].is_null())
        if n_lines.sum() > len(table) or len(may_be_blank):
            lines = text.split("\n")
            self._refuse_stray_quotes(lines, separator, starts, n_lines, first_line)
            if self._width > 1:
                is_kept[[row for row in may_be_blank if not lines[starts[row]].strip(" ")]] = False
        return grid, is_kept

    def _refuse_stray_quotes(
        self, lines: list[str], separator: str, starts: np.ndarray, n_lines: np.ndarray, first: int
    ) -> None:
        """Refuses rows of several lines, if nearly all those lines are rows in their own right."""
        spans = [slice(starts[r], starts[r] + n_lines[r]) for r in np.flatnonzero(n_lines > 1)]
        # In prose a space follows a comma, which it does between fields only in a padded file.
        prose = ", " if separator == "," and ", " not in lines[0] else "\n"
        n_separators = [
            line.replace(prose, "").count(separator)
            for span in spans
            for line in lines[span]
            if line
        ]
        if spans and np.mean(np.equal(n_separators, self._width - 1)) > 0.8:
            line = first + spans[0].start
            raise InputError(
                f"Line {line} of {self._path} opens a quotation mark that swallows the rows after "
                f"it. Close it, or give --skip-lines {line}."
            )


def _ends_inside_quotes(columns: list[pa.Array]) -> bool:
    return any("\n" in (column[-1].as_py() or "") for column in columns[-1:])


def _in_arrows_dialect(text: str, separator: str) -> tuple[str, str]:
    """Returns text that has one ASCII character between fields, and no space before a quote."""
    if separator == " ":
        spaces = r"^ +| +$|(?<= ) +"
        return re.sub(rf'(?m)("[^"\n]*")|{spaces}', r"\1", text.replace("\t", " ")), " "
    if not separator.isascii():
        text = re.sub(rf"({_QUOTED})|{separator}", lambda match: match[1] or "\x1f", text)
        separator = "\x1f"
    if '"' in text and (f'{separator} "' in text or '  "' in text):
        text = re.sub(rf"(?m)(^|{re.escape(separator)}) *({_QUOTED})", r"\1\2", text)
    return text, separator


def _split(text: str, separator: str, width: int, max_width: int) -> tuple[pa.Table, np.ndarray]:
    """Returns a row for each record, and its number of fields, which for most is `width`."""
    others: dict[int, dict[int, str]] = {}  # by their number of fields, and then by position

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others.setdefault(row.actual_columns, {})[row.number - 1] = row.text
        return "skip"

    # Arrow would drop a byte-order mark, and refuse a text that held nothing else.
    data, names = text.lstrip("\ufeff").encode(errors="replace"), list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
    )
    n_fields = np.full(len(table) + sum(map(len, others.values())), width)
    if not others:
        return table, n_fields
    parts = {width: table}
    for count, rows in others.items():
        n_fields[list(rows)] = count
        part, _ = _split("\n".join(rows.values()) + "\n", separator, count, max_width)
        parts[count] = part.select(range(min(count, max_width)))
    joined = pa.concat_tables([parts[count] for count in sorted(parts)], promote_options="default")
    return joined.take(np.argsort(np.argsort(n_fields, kind="stable"))), n_fields


def _count_fields(sample: str, separator: str) -> Counter[int]:
    """Returns how many of the lines that are not blank have each number of fields."""
    sample, separator = _in_arrows_dialect(sample, separator)
    unquoted = re.sub(rf"(?<![^\n{re.escape(separator)}]){_QUOTED}", "q", sample)
    return Counter(line.count(separator) + 1 for line in unquoted.split("\n")[::-1] if line.strip())


def _find_separator(sample: str) -> str:
    """Returns the separator that gives most lines the same number of fields."""
    sample = "".join(sample.splitlines(True)[:10]) if len(sample) > 2**20 else sample

    def agreement(separator: str) -> float:
        counts = _count_fields(sample, separator)
        return max((counts[n] for n in counts if n > 1), default=0) / max(counts.total(), 1)

    best = max(_SEPARATORS, key=agreement)
    if agreement(best) > 0.2:
        return best
    return " " if re.search(r'[\d"] +[-\d"]', sample) and agreement(" ") >= 0.8 else ","
