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
from tabtree.data.reading import header
from tabtree.data.reading.arff import read_arff
from tabtree.data.reading.delimited import DelimitedFile
from tabtree.data.reading.options import ReadOptions, Row
from tabtree.data.reading.workbook import Workbook, workbook_kind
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
            found = self._from_table(*block) if isinstance(block, tuple) else self._from_rows(block)
            flat, lines, typed = found
            flat, count = tidy(flat), len(lines)
            columns = [flat.slice(place * count, count) for place in range(width)]
            if self.has_header:
                self._refuse_repeated_header(columns, lines)
            for place, own in typed.items():
                columns[place] = pd.Series(own, dtype=object).replace("", None).infer_objects()
            yield columns, pd.Index(lines, name="line", dtype=int)

    def _from_table(self, first: int, table: pa.Table) -> tuple[pa.Array, Any, dict]:
        flat = pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks])
        lengths = pc.binary_length(pc.utf8_trim_whitespace(table[0])).to_numpy()
        if table.num_columns == len(self.names) and lengths.all():  # so no row is empty
            return flat, np.arange(first, first + len(table)), {}
        filled = pc.binary_length(pc.utf8_trim_whitespace(flat)).to_numpy().reshape(-1, len(table))
        if filled.any(axis=0).all() and not filled[len(self.names) :].any():
            return flat[: len(self.names) * len(table)], np.arange(len(table)) + first, {}
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        return self._from_rows(list(enumerate(map(list, rows), first)))

    def _from_rows(self, rows: list[Row]) -> tuple[pa.Array, Any, dict]:
        """The text, column after column; the lines; and by place the columns of fractions."""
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
        return pa.array(list(map(str, itertools.chain(*columns))), TEXT), lines, typed

    def _refuse_repeated_header(self, columns: list[pa.Array], lines: Any) -> None:
        places = np.arange(len(lines))
        for column, name in list(zip(columns, self.names, strict=True))[self.has_index :]:
            if not (places := places[pc.equal(column.take(places), name).to_numpy(False)]).size:
                return
        line = lines[places[0]]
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
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{self.path} is not a readable Parquet file: {error}") from None


def _is_filled(cells: list[Any]) -> bool:
    return bool("".join(map(str, cells)).strip())


def _joined(parts: list[Any]) -> Any:
    if not any(isinstance(part, pd.Series) for part in parts):
        return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
    series = [part if isinstance(part, pd.Series) else part.to_pandas() for part in parts]
    whole = pd.concat(series, ignore_index=True)  # chunks may differ in their categories
    return whole.astype("category") if isinstance(series[0].dtype, pd.CategoricalDtype) else whole
