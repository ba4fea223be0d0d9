"""The cells of a table in a file of any format, a chunk at a time."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from tabtree.data.columns.cells import TEXT, TYPED, Cells, matches, tidy
from tabtree.data.columns.names import find_column, loose
from tabtree.data.columns.reader import ColumnReader
from tabtree.data.files import header, json_records, workbook
from tabtree.data.files.arff import read_arff
from tabtree.data.files.delimited import DelimitedFile
from tabtree.data.files.grid import Grid, is_filled
from tabtree.data.files.options import ReadOptions, require_width
from tabtree.data.files.text_file import CODE_PAGES, find_encoding
from tabtree.errors import InputError, listing, unknown

MAX_CELLS = 500_000_000  # of a table that is read whole
_CHUNK_CELLS = 2**20


class TableFile:
    """A table in a file, which can be read once: by `chunks`, or whole by `read`.

    Attributes:
        path: The file.
        options: What the user said about it.
        names: The names of its columns.
        has_header: Whether the file gave those names.
        has_index: Whether its first column has no name, as pandas and R write their row names.
        encoding: The encoding of its text, or None if it is not a text file.
        form: A description of its format, for the user to check.
        reader: The reader of its numbers and dates.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        expected: Iterable[str] = (),
        code_pages: Sequence[str] = CODE_PAGES,
    ) -> None:
        """Opens a file, and finds its table.

        Args:
            path: The file.
            options: What the user said about it.
            expected: Names that the header may hold, which help to find it.
            code_pages: The encodings to choose among, if its text is not in one of Unicode's.
        """
        if not path.is_file():
            raise InputError(f"There is no file at {path}.")
        self.path, self.options, self.has_header, self.has_index = path, options, True, False
        self.encoding: str | None = None
        self._separator: str | None = None
        self._start: header.TableStart | None = None  # if it is read from grids, and not frames
        self._n_rows = 0  # where the file states it
        known = {loose(name) for name in expected if not re.fullmatch(r"[-\d.,]+", name)}
        with path.open("rb") as file:
            first_bytes = file.read(4)
        if first_bytes == b"PAR1":
            self._open_frames("Parquet", _parquet_frames(path))
        elif workbook.is_workbook(path, first_bytes):
            sheet, grid = workbook.read_sheet(path, options, known)
            self._open_grids(f"sheet {sheet!r}", iter([grid]), known)
        else:
            encoding = options.encoding or find_encoding(path, code_pages)
            self.encoding = encoding.lower().replace("windows-", "cp")
            if ".arff" in (suffix.lower() for suffix in path.suffixes[-2:]):
                self._open_frames("ARFF", iter([read_arff(path, encoding)]))
            elif json_records.is_json(path, encoding):
                self._open_frames("JSON", iter([json_records.read_json(path, encoding)]))
            else:
                text = DelimitedFile(path, encoding, options)
                self._separator = text.separator
                form = f"{encoding}, separated by {text.separator!r}"
                self._open_grids(form, text.grids(), known)
        require_width(path, len(self.names))
        forms = {"number": options.decimal, "date": options.dates}
        self.reader = ColumnReader(forms, options.first_year, self._separator == ";")

    def column(self, wanted: str) -> str:
        """Returns the column that a user means: by name, by position, or as "first" or "last"."""
        if name := find_column(wanted, self.names):
            return name
        position, width = {"first": "0", "last": "-1"}.get(wanted, wanted), len(self.names)
        if re.fullmatch(r"-?\d+", position) and -width <= int(position) < width:
            return self.names[int(position)]
        if self.has_header:
            raise unknown("column", wanted, self.names)
        raise InputError(
            f"{self.path} seems to have no header, so it has no column {wanted!r}. Give a position "
            f"from 0 to {width - 1}, or 'last'; or give --header if it has one."
        )

    def require_distinct(self, used: Iterable[str]) -> None:
        """Raises an `InputError` if several columns have one of the `used` names."""
        counts = Counter(self.names)
        if repeated := [name for name in dict.fromkeys(used) if counts[name] > 1]:
            raise InputError(f"In {self.path}, more than one column is named {listing(repeated)}.")

    def read(self, keep_empty_rows: bool = False, may_be_empty: bool = False) -> Cells:
        """Returns all rows at once. The arguments are those of `chunks`."""
        parts, n_rows = [], 0
        for chunk in self.chunks(keep_empty_rows, may_be_empty):
            parts.append(chunk)
            n_rows += len(chunk.rows)
            if max(n_rows, self._n_rows) * len(self.names) > MAX_CELLS:
                raise InputError(f"{self.path} has more than {MAX_CELLS:,} cells, the limit.")
        columns = {n: _joined([part.columns[n] for part in parts]) for n in self.names}
        return Cells(columns, parts[0].rows.append([part.rows for part in parts[1:]]), chunk.file)

    def chunks(self, keep_empty_rows: bool = False, may_be_empty: bool = False) -> Iterator[Cells]:
        """Yields the table's rows in order.

        Args:
            keep_empty_rows: Whether a row of blank cells counts, unless it is below the table.
            may_be_empty: Whether a table with no rows is a chunk, and not an error.
        """
        n_rows = 0
        chunks = (
            self._from_grids(self._start, keep_empty_rows) if self._start else self._from_frames()
        )
        for columns, rows in chunks:
            if len(rows):
                n_rows += len(rows)
                columns = columns if self._separator else list(map(_with_its_type, columns))
                cells = Cells(dict(zip(self.names, columns, strict=True)), rows, str(self.path))
                yield cells.without(self.options.missing)
        if not n_rows and not may_be_empty:
            raise InputError(f"{self.path} has a header, but no rows.")
        if not n_rows:
            yield Cells(dict.fromkeys(self.names, pa.array([], TEXT)), pd.Index([], name="line"))

    def _open_grids(self, form: str, grids: Iterator[Grid], known: set[str]) -> None:
        first = next(grids, Grid([], np.zeros(0, int), np.zeros(0, int)))
        start = header.find_start(first, self.path, known, self.options.header, not self._separator)
        self.names, self.has_header, self.has_index = start[:3]
        self.form = f"{form}, with {'a' if self.has_header else 'no'} header"
        body = first.take(np.flatnonzero(first.lines >= start.line))
        self._start, self._grids = start, itertools.chain([body], grids)

    def _from_grids(
        self, start: header.TableStart, keep_empty_rows: bool
    ) -> Iterator[tuple[list[pa.Array], pd.Index]]:
        width, empty_lines = len(self.names), np.zeros(0, int)
        for grid in self._grids:
            filled = is_filled(grid.columns, len(grid.lines))
            self._check_lengths(grid, filled, start.left)
            if keep_empty_rows:
                # Empty rows wait for a later one that is filled. In one column, each is a cell.
                filled = np.logical_or.accumulate(filled[::-1])[::-1] | (width == 1)
                if filled.any():
                    blanks = [pa.nulls(len(empty_lines), TEXT)] * width
                    yield blanks, pd.Index(empty_lines, name="line")
                    empty_lines = empty_lines[:0]
                empty_lines = np.append(empty_lines, grid.lines[~filled])
            columns, lines, _ = grid.take(np.flatnonzero(filled))
            columns = columns[start.left : start.left + width]
            if self.has_header and len(lines):
                self._refuse_repeated_header(columns, lines)
            yield columns, pd.Index(lines, name="line")

    def _check_lengths(self, grid: Grid, filled: np.ndarray, left: int) -> None:
        right = left + len(self.names)
        outside = is_filled(grid.columns[:left] + grid.columns[right:], len(filled))
        if (is_wrong := outside | (filled & (grid.n_fields < right))).any():
            row = int(is_wrong.argmax())
            line, n_fields = grid.lines[row], grid.n_fields[row]
            text = ",".join(column[row].as_py() or "" for column in grid.columns[:n_fields])
            raise InputError(
                f"Line {line} of {self.path} has {n_fields - left} fields, but the table has "
                f"{right - left} columns: {text!r:.80}. Look for a stray quotation mark, or give "
                f"--separator, or --skip-lines {line}."
            )

    def _refuse_repeated_header(self, columns: list[pa.Array], lines: np.ndarray) -> None:
        repeats = np.ones(len(lines), bool)
        for column, name in list(zip(columns, self.names, strict=True))[self.has_index :]:
            repeats &= np.asarray(pc.equal(column, name).fill_null(False))
            if not repeats.any():
                return
        numbers = " ".join(map(str, lines[repeats]))
        raise InputError(
            f"Line {lines[repeats][0]} of {self.path} repeats the header. Give --skip-lines "
            f"{numbers}."
        )

    def _open_frames(self, form: str, frames: Iterator[pd.DataFrame]) -> None:
        first = next(frames)
        self.names, self.form = [str(name) for name in first.columns], form
        self._n_rows, self._frames = first.attrs.get("n_rows", 0), itertools.chain([first], frames)

    def _from_frames(self) -> Iterator[tuple[list[pa.Array | pd.Series], pd.Index]]:
        n_rows = 0
        for frame in self._frames:
            frame.index = pd.RangeIndex(n_rows + 1, n_rows + len(frame) + 1, name="row")
            n_rows += len(frame)
            frame = frame[~frame.index.isin(self.options.skip_lines)]
            columns = [
                tidy(pa.array(column.to_numpy(object), TEXT, from_pandas=True))
                if pd.api.types.infer_dtype(column) == "string"
                else column
                for _, column in frame.items()
            ]
            yield columns, frame.index


def _parquet_frames(path: Path) -> Iterator[pd.DataFrame]:
    """Yields a Parquet file's rows. The `attrs` of each frame give the number in the file."""
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            if not (file.metadata.num_rows and names):
                raise ValueError("it has no rows")
            for batch in file.iter_batches(max(16, _CHUNK_CELLS // len(names)), columns=names):
                frame = batch.to_pandas(ignore_metadata=True)
                frame.attrs["n_rows"] = file.metadata.num_rows
                yield frame
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None


def _with_its_type(column: pa.Array | pd.Series) -> pa.Array | pd.Series:
    """Returns as floats a column that a workbook or JSON had typed so. It has no unit or form."""
    if isinstance(column, pd.Series) or not pc.ends_with(column, TYPED).true_count:
        return column
    are_numbers = matches(column.drop_null(), rf"-?\d+|-?[\d.]+{TYPED}").all()
    return column.cast(pa.float64()).to_pandas() if are_numbers else column


def code_pages_for(notes: Mapping[str, Any]) -> Sequence[str]:
    """Returns the code pages that a model's later files may be in, by its notes on training's.

    A few rows tell less than training's file did, so its code page stands. The model files that
    name no encoding took all such files for Windows-1252.
    """
    encoding = notes.get("encoding", "cp1252") if notes else None
    return [encoding] if encoding in CODE_PAGES else CODE_PAGES


def _joined(parts: list[pa.Array | pd.Series]) -> pa.ChunkedArray | pd.Series:
    if not any(isinstance(part, pd.Series) for part in parts):
        return pa.chunked_array(parts, TEXT)
    series = [part if isinstance(part, pd.Series) else part.to_pandas() for part in parts]
    joined = pd.concat(series, ignore_index=True)  # chunks may differ in their categories
    return joined.astype("category") if series[0].dtype == "category" else joined
