"""Writing a small file, and reading it as `fit` and `predict` do."""

import pandas as pd

from tabtree.data.files.for_fitting import read_for_fitting
from tabtree.data.files.for_predicting import read_for_predicting
from tabtree.data.files.options import ReadOptions
from tabtree.data.files.source import Source
from tabtree.data.files.training_data import Choices


def written(folder, content, name="t.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def for_fit(path, target="y", choices=None, **options):
    return read_for_fitting(Source(path, ReadOptions(**options)), Choices(target, **choices or {}))


def rows_to_predict(path, encoder, notes, **options):
    parts = read_for_predicting(Source(path, ReadOptions(**options)), encoder, notes)
    return pd.concat([part.inputs for part in parts])


def with_column(cells, separator=","):
    """A table whose column v holds these cells."""
    rows = ([cell, n * 7 % 11, "ab"[n % 2]] for n, cell in enumerate(cells))
    return "".join(separator.join(map(str, row)) + "\n" for row in ["vwy", *rows])
