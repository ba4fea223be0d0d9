"""A data set as it is loaded, its entry in the catalogue, and taking rows of any kind of input."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.encoding.layout import Inputs, TaskKind
from tabtree.data.storage import Download
from tabtree.errors import unknown

Table: TypeAlias = pd.DataFrame | np.ndarray | scipy.sparse.sparray  # [rows, columns]


class Split(NamedTuple):
    """The row numbers of a data set's three parts.

    Attributes:
        train: The rows to learn from: int [rows].
        validation: The rows that choose an epoch or a setting. There may be none.
        test: The rows to score.
    """

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


Splitter = Callable[[int], Split]  # from the number of the repeat or fold


@dataclass(frozen=True)
class Dataset:
    """Inputs and targets, with the ways in which they may be split.

    Attributes:
        inputs: One example a row: a table, a sparse matrix, images, molecules or graphs.
        targets: An array [rows], or a frame with a column for each target.
        task: "classification", "regression", "multilabel" or "multioutput".
        protocols: By name, functions from a split's number to a `Split`. The first is the default.
        summary: What was inferred about a user's data, for them to check.
        notes: What the model file keeps about the data's source.
        groups: Each row's group, if rows of one group must be held out together: [rows].
        order: Each row's time, if only later rows may be held out: [rows].
    """

    inputs: Inputs
    targets: np.ndarray | pd.DataFrame
    task: TaskKind
    protocols: Mapping[str, Splitter]
    summary: Mapping[str, str] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    groups: np.ndarray | None = None
    order: np.ndarray | None = None

    def split(self, number: int, protocol: str | None = None) -> Split:
        """Divides the rows into training, validation and test.

        Args:
            number: The number of the repeat or fold, from 0.
            protocol: One of `protocols`, by default the first.

        Returns:
            The row numbers of the three parts.
        """
        if protocol is None:
            protocol = next(iter(self.protocols))
        if protocol not in self.protocols:
            raise unknown("split protocol", protocol, self.protocols)
        return self.protocols[protocol](number)


@dataclass(frozen=True)
class Entry:
    """A data set in the catalogue.

    Attributes:
        name: Its name in a config, such as "sklearn/iris".
        task: What is predicted.
        credit: Who made and who prepared the data.
        parse: Builds the data set from the local path of each of `files`.
        files: The files that it needs.
    """

    name: str
    task: TaskKind
    credit: str
    parse: Callable[..., Dataset]
    files: tuple[Download, ...] = ()


def take_rows(values: Inputs, rows: np.ndarray | slice) -> Inputs:
    """Returns rows by their position, from a frame or from anything indexed like an array."""
    if scipy.sparse.issparse(values):
        return values.tocsr()[rows]
    return values.iloc[rows] if isinstance(values, pd.DataFrame | pd.Series) else values[rows]


def from_polars(values: Any) -> Any:
    """Returns a polars frame or series as a pandas one, and anything else as it is."""
    if type(values).__module__.partition(".")[0] != "polars":
        return values
    return (values.collect() if type(values).__name__ == "LazyFrame" else values).to_pandas()


def count_rows(values: Inputs) -> int:
    """Returns the number of rows, also of a sparse matrix, which has no `len`."""
    return values.shape[0] if hasattr(values, "shape") else len(values)


def read_parquet_table(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Returns a Parquet file's features, and its last column as the targets."""
    frame = pd.read_parquet(path)
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
