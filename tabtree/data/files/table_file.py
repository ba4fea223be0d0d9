"""A table in a file, read a chunk at a time."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from tabtree.data.columns import numbers
from tabtree.data.columns.cells import TEXT, Cells, tidy, tidy_word
from tabtree.data.columns.names import loose
from tabtree.data.columns.reader import ColumnReader
from tabtree.data.files import header
from tabtree.data.files.arff import read_arff
from tabtree.data.files.delimited import Block, DelimitedFile
from tabtree.data.files.options import ReadOptions, Row
from tabtree.data.files.workbook import Workbook, workbook_kind
from tabtree.errors import InputError, listing

MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000  # of a table that is read whole
_CHUNK_CELLS = 2**20


class TableFile:
    def __init__(self, path: Path, options: ReadOptions, expected: Iterable[str] = ()) -> None:
        """`expected` are names that the header may hold, which help to find it."""
        if not path.is_file():
            raise InputError(f"There is no file at {path}.")
        self.path, self.options, self.has_header = path, options, True
        self.has_index = False  # whether its first column has no name, as pandas and R write one
        with path.open("rb") as file:
            start = file.read(4)
        known = {loose(name) for name in expected if np.isnan(numbers.read_one(name)[:2]).all()}
        self._source: Any = None
        self._has_empty_rows = False
        self._n_rows = 0  # where the file states it
        if start == b"PAR1" or ".arff" in (suffix.lower() for suffix in path.suffixes[-2:]):
            self._arff = None if start == b"PAR1" else read_arff(path, options.encoding)
            self.form = "Parquet" if self._arff is None else "ARFF"
            self.names = [str(name) for name in next(self._frames()).columns]
        else:
            kind = workbook_kind(path, start)
            self._source = (
                Workbook(path, kind, options, lambda cell: loose(cell) in known)
                if kind
                else DelimitedFile(path, options)
            )
            self._start = header.find_start(self._source, path, known, options.header)
            self.names, self.has_header, self.has_index = self._start[:3]
            self.form = self._source.form + f", with {'a' if self.has_header else 'no'} header"
        if len(self.names) > MAX_COLUMNS:
            raise InputError(
                f"{path} has {len(self.names):,} columns; the limit is {MAX_COLUMNS:,}."
            )
        given = {"number": options.decimal, "date": options.dates}
        has_semicolons = getattr(self._source, "separator", None) == ";"
        self.reader = ColumnReader(str(path), given, options.first_year, has_semicolons)

    def require_distinct(self, used: Iterable[str]) -> None:
        counts = Counter(self.names)
        if repeated := [name for name in dict.fromkeys(used) if counts[name] > 1]:
            raise InputError(f"In {self.path}, more than one column is named {listing(repeated)}.")

    def read(self, may_be_empty: bool = False) -> Cells:
        parts: list[Cells] = []
        n_rows, chunks = 0, self.chunks(may_be_empty)
        while max(n_rows, self._n_rows) * len(self.names) <= MAX_CELLS:
            if (chunk := next(chunks, None)) is None:
                columns = {n: _joined([part.columns[n] for part in parts]) for n in self.names}
                return Cells(columns, parts[0].rows.append([part.rows for part in parts[1:]]))
            parts.append(chunk)
            n_rows += len(chunk.rows)
        raise InputError(f"{self.path} has more than {MAX_CELLS:,} cells, the limit.")

    def chunks(self, may_be_empty: bool = False) -> Iterator[Cells]:
        n_rows = 0
        for columns, rows in self._typed_chunks() if self._source is None else self._text_chunks():
            n_rows += len(rows)
            if len(rows):
                yield Cells(dict(zip(self.names, columns, strict=True)), rows).without(
                    self.options.missing
                )
        if not n_rows:
            if not may_be_empty:
                raise InputError(f"{self.path} has a header, but no rows.")
            yield Cells(dict.fromkeys(self.names, pa.array([], TEXT)), pd.Index([], name="line"))

    def _text_chunks(self) -> Iterator[tuple[list[Any], pd.Index]]:
        start, width = self._start, len(self.names)
        if isinstance(self._source, Workbook):
            body = (row for row in self._source.rows() if row[0] >= start.line)
            blocks: Any = iter(lambda: list(itertools.islice(body, _CHUNK_CELLS // width + 1)), [])
        else:
            blocks = self._source.blocks(start.line, start.n_fields)
        for block in blocks:
            if isinstance(block, Block) and self._is_plain(block.table):
                columns = list(map(tidy, block.table.columns[:width]))
                typed: dict[int, Any] = {}
                lines: Any = block.first_line + np.arange(len(block.table))
            else:
                columns, lines, typed = self._from_rows(_as_rows(block))
            if self.has_header:
                self._refuse_repeated_header(columns, lines)
            for place, own in typed.items():
                columns[place] = pd.Series(own, dtype=object).replace("", None).infer_objects()
            yield columns, pd.Index(lines, name="line", dtype=int)

    def _is_plain(self, table: pa.Table) -> bool:
        """Whether no row is empty, and nothing lies beyond the last column."""
        is_empty = np.ones(len(table), bool)
        for column in table.columns[: len(self.names)]:
            is_empty &= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() == 0
            if not is_empty.any():
                return not any(pc.max(own).as_py() for own in table.columns[len(self.names) :])
        return False

    def _from_rows(self, rows: list[Row]) -> tuple[list[Any], Any, dict]:
        """The text of each column; the lines; and by place the columns of fractions."""
        left, width, separator = self._start.left, len(self.names), self._source.separator
        kept: list[list[Any]] = []
        lines, empty = [], None
        for line, cells in rows:
            if not (_is_filled(cells) or (width == 1 and cells == [""])):  # that is a gap
                empty = empty or (line if kept else None)
                continue
            if empty and not self._has_empty_rows:
                self._has_empty_rows = True
                self.reader.warn(f"Empty rows of {self.path} are skipped, first at line {empty}.")
            is_short = len(cells) < width and separator is not None
            if is_short or _is_filled(cells[:left] + cells[left + width :]):
                raise InputError(
                    f"Line {line} of {self.path} has {len(cells) - left} fields, but the table has "
                    f"{width} columns: {(separator or ' | ').join(map(str, cells))!r:.80}. Look "
                    f"for a stray quotation mark, or give --separator, or --skip-lines {line}."
                )
            lines.append(line)
            kept.append((cells + [""] * (left + width - len(cells)))[left : left + width])
        columns = list(zip(*kept, strict=True))
        typed = {
            place: [tidy_word(cell) if isinstance(cell, str) else cell for cell in own]
            for place, own in enumerate(columns if separator is None else ())
            if float in map(type, own)
        }
        flat = tidy(pa.array(list(map(str, itertools.chain(*columns))), TEXT))
        return [flat.slice(place * len(kept), len(kept)) for place in range(width)], lines, typed

    def _refuse_repeated_header(self, columns: list[pa.Array], lines: Any) -> None:
        repeats = np.ones(len(lines), bool)
        for column, name in list(zip(columns, self.names, strict=True))[self.has_index :]:
            repeats &= np.asarray(pc.equal(column, name))
            if not repeats.any():
                return
        line = lines[repeats.argmax()]
        raise InputError(
            f"Line {line} of {self.path} repeats the header. Give --skip-lines {line}."
        )

    def _typed_chunks(self) -> Iterator[tuple[list[Any], pd.Index]]:
        n_rows = 0
        for frame in self._frames():
            frame.index = pd.RangeIndex(n_rows + 1, (n_rows := n_rows + len(frame)) + 1, name="row")
            frame = frame[~frame.index.isin(self.options.skip_lines)]
            columns = [
                tidy(pa.array(own.to_numpy(object), TEXT, from_pandas=True))
                if pd.api.types.infer_dtype(own, skipna=True) == "string"
                else own
                for _, own in frame.items()
            ]
            yield columns, frame.index

    def _frames(self) -> Iterator[pd.DataFrame]:
        if self._arff is not None:
            yield self._arff
            return
        try:
            with pyarrow.parquet.ParquetFile(self.path) as file:
                names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
                self._n_rows = file.metadata.num_rows
                if not (self._n_rows and names):
                    raise InputError(f"{self.path} has no rows.")
                for batch in file.iter_batches(max(16, _CHUNK_CELLS // len(names)), columns=names):
                    yield batch.to_pandas(ignore_metadata=True)
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self.path} is not a readable Parquet file: {error}") from None


def _as_rows(block: Block | list[Row]) -> list[Row]:
    if not isinstance(block, Block):
        return block
    rows = zip(*(column.to_pylist() for column in block.table.columns), strict=True)
    return list(enumerate(map(list, rows), block.first_line))


def _is_filled(cells: list[Any]) -> bool:
    return bool("".join(map(str, cells)).strip())


def _joined(parts: list[Any]) -> Any:
    if not any(isinstance(part, pd.Series) for part in parts):
        return pa.chunked_array(
            [own for part in parts for own in getattr(part, "chunks", [part])], TEXT
        )
    series = [part if isinstance(part, pd.Series) else part.to_pandas() for part in parts]
    whole = pd.concat(series, ignore_index=True)  # chunks may differ in their categories
    return whole.astype("category") if isinstance(series[0].dtype, pd.CategoricalDtype) else whole
