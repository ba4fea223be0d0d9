"""A table in a file, read a chunk at a time."""

import itertools
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet

from tabtree.data.reading import header, numbers
from tabtree.data.reading.arff import read_arff
from tabtree.data.reading.cells import CellReader, tidy
from tabtree.data.reading.delimited import DelimitedFile
from tabtree.data.reading.options import ReadOptions, Row
from tabtree.data.reading.workbook import Workbook
from tabtree.errors import InputError, listing

MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000  # of a table that is read whole
_CHUNK_CELLS = 2**20
_SAMPLE_ROWS = 60
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|合计|合計):?", re.I)


class TableFile:
    """Text comes as tidy strings, with "" for a gap. The index says where in the file a row is."""

    def __init__(self, path: Path, options: ReadOptions, expected: Iterable[str] = ()) -> None:
        """`expected` are names that the header may hold, which help to find it."""
        if not path.is_file():
            raise InputError(f"There is no file at {path}.")
        self.path, self.has_header, self.separator = path, True, None
        with path.open("rb") as file:
            start = file.read(4)
        wanted = tidy(pd.Series(list(expected), dtype=object))
        known = set(map(header.loose, wanted[~numbers.is_number(numbers.readings(wanted))]))

        def is_known(cell: str) -> bool:
            return header.loose(cell) in known

        self._source: DelimitedFile | Workbook | None = None
        if start == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path} is an old or encrypted workbook. Save it as .xlsx or CSV.")
        if start == b"PAR1" or path.name.lower().endswith((".arff", ".arff.gz")):
            self._arff = None if start == b"PAR1" else read_arff(path)
            self.names = [str(name) for name in next(self._typed_chunks()).columns]
        else:
            if start == b"PK\x03\x04":
                self._source = Workbook(path, options, is_known)
            else:
                self._source = DelimitedFile(path, options)
                self.separator = self._source.separator
            sample = list(itertools.islice(self._filled_rows(), _SAMPLE_ROWS))
            if not sample:
                raise InputError(f"{path} is empty.")
            self._read_start(sample, *header.find_start(sample, is_known, options.header))
        if len(self.names) > MAX_COLUMNS:
            raise InputError(
                f"{path} has {len(self.names):,} columns; the limit is {MAX_COLUMNS:,}."
            )
        if repeated := pd.Index(self.names)[pd.Index(self.names).duplicated()].tolist():
            raise InputError(f"In {path}, more than one column is named {listing(repeated)}.")
        self.cells = CellReader(path, options, self.separator)

    def describe(self) -> str:
        if self._source is None:
            return "Parquet" if self._arff is None else "ARFF"
        if isinstance(self._source, Workbook):
            form = f"sheet {self._source.sheet!r}"
        else:
            form = f"{self._source.encoding}, separated by {self.separator!r}"
        return form + (", with a header" if self.has_header else ", with no header")

    def read(self, may_be_empty: bool = False) -> pd.DataFrame:
        parts, n_cells = [], 0
        for chunk in self.chunks(may_be_empty):
            if (n_cells := n_cells + chunk.size) > MAX_CELLS:
                raise InputError(f"{self.path} has more than {MAX_CELLS:,} cells, the limit.")
            parts.append(chunk)
        table = pd.concat(parts)
        for name, column in parts[0].items():  # chunks may differ in their categories
            if isinstance(column.dtype, pd.CategoricalDtype):
                table[name] = table[name].astype("category")
        return table

    def chunks(self, may_be_empty: bool = False) -> Iterator[pd.DataFrame]:
        n_rows = 0
        for chunk in self._typed_chunks() if self._source is None else self._text_chunks():
            n_rows += len(chunk)
            if len(chunk):
                yield chunk.set_axis(self.names, axis="columns")
        if not n_rows:
            if not may_be_empty:
                raise InputError(f"{self.path} has a header, but no rows.")
            yield pd.DataFrame(columns=self.names, dtype=str)

    def _read_start(self, sample: list[Row], start: int, has_header: bool) -> None:
        if start:
            above = " / ".join(" ".join(filter(None, cells)) for _, cells in sample[:start])
            warnings.warn(
                f"Skipped what is above line {sample[start][0]} of {self.path}: {above:.200}",
                stacklevel=2,
            )
        self.has_header, self._n_skipped = has_header, start + has_header
        body = sample[self._n_skipped :]
        if has_header and body:
            header.refuse_second_header(body, str(self.path))
        # Columns at either edge with no name and no values are not part of the table.
        counted = sample[start:] if isinstance(self._source, Workbook) or not has_header else []
        first = tidy(pd.Series(sample[start][1])).tolist()
        used = [i for _, row in [sample[start], *counted] for i, c in enumerate(row) if c.strip()]
        self._left = min(used) if isinstance(self._source, Workbook) else 0
        self._right = max(used) + 1
        if not has_header and self.separator is not None and len(body) < _SAMPLE_ROWS // 2:
            self._right = len(first)  # too few rows to tell an empty column from gaps
        given = (first if has_header else []) + [""] * self._right
        self.names = [name or f"x{i}" for i, name in enumerate(given[self._left : self._right])]

    def _filled_rows(self) -> Iterator[Row]:
        assert self._source is not None
        return (row for row in self._source.rows() if "".join(row[1]).strip())

    def _text_chunks(self) -> Iterator[pd.DataFrame]:
        rows = self._checked_rows()
        size = max(256, _CHUNK_CELLS // len(self.names))
        while chunk := list(itertools.islice(rows, size)):
            lines, cells = zip(*chunk, strict=True)
            frame = pd.DataFrame(list(cells), pd.Index(lines, name="line"), dtype=object)
            yield pd.DataFrame({place: tidy(column) for place, column in frame.items()})

    def _checked_rows(self) -> Iterator[Row]:
        assert self._source is not None
        left, right, width = self._left, self._right, len(self.names)
        n_filled, empty_line, told = 0, None, False
        last: Row | None = None
        labels: set[str] = set()  # such as "Total", where rows before the last begin with them
        for line, cells in self._source.rows():
            is_gap = width == 1 and cells == [""] and n_filled  # a table of one column, with ""
            if not ("".join(cells).strip() or is_gap):
                empty_line = empty_line or (line if last else None)
                continue
            if (n_filled := n_filled + 1) <= self._n_skipped:
                continue
            if empty_line and not told:
                told = True
                message = f"Empty rows of {self.path} are skipped, the first at line {empty_line}."
                warnings.warn(message, stacklevel=2)
            is_short = len(cells) < right and self.separator is not None
            if is_short or "".join(cells[:left] + cells[right:]).strip():
                raise InputError(
                    f"Line {line} of {self.path} has {len(cells) - left} fields, but the table has "
                    f"{width} columns: {(self.separator or ' | ').join(cells)!r:.80}. Correct or "
                    "delete that line, or give --separator."
                )
            if last is not None:
                labels.update(_total_label(last[1]))
                if cells[left:right] == self.names:
                    raise InputError(f"Line {line} of {self.path} repeats the header. Delete it.")
                yield last
            last = line, (cells + [""] * (right - len(cells)))[left:right]
        if last is not None:
            if n_filled > self._n_skipped + 1 and set(_total_label(last[1])) - labels:
                raise InputError(f"Line {last[0]} of {self.path} looks like totals. Delete it.")
            yield last

    def _typed_chunks(self) -> Iterator[pd.DataFrame]:
        n_rows = 0
        for frame in self._parquet_chunks() if self._arff is None else [self._arff]:
            frame.index = pd.RangeIndex(n_rows + 1, n_rows + 1 + len(frame), name="row")
            n_rows += len(frame)
            for place, (_, column) in enumerate(frame.items()):
                if pd.api.types.infer_dtype(column, skipna=True) == "string":
                    frame.isetitem(place, tidy(column))
            yield frame

    def _parquet_chunks(self) -> Iterator[pd.DataFrame]:
        try:
            with pyarrow.parquet.ParquetFile(self.path) as file:
                names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
                if not file.metadata.num_rows:
                    raise InputError(f"{self.path} has no rows.")
                for batch in file.iter_batches(max(256, _CHUNK_CELLS // len(names)), columns=names):
                    yield batch.to_pandas(ignore_metadata=True)
        except pyarrow.ArrowException as error:
            raise InputError(f"{self.path} is not a readable Parquet file: {error}") from None


def _total_label(cells: list[str]) -> list[str]:
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    return [first] if _TOTAL.fullmatch(first) else []
