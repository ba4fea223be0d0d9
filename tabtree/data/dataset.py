"""A data set as it is loaded, and the catalogue entry that knows how to load it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.encoding.layout import TaskKind
from tabtree.data.storage import Download
from tabtree.errors import unknown


class Split(NamedTuple):
    """Row numbers of the three parts."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


Splitter = Callable[[int], Split]  # from the number of the repeat or fold


@dataclass(frozen=True)
class Dataset:
    inputs: Any  # anything that `preprocessing.fit_encoder` accepts, one example per row
    targets: np.ndarray | pd.DataFrame  # [rows], or a frame with one column per label
    task: TaskKind
    protocols: Mapping[str, Splitter]  # ways to split it; the first is the default
    summary: Mapping[str, str] = field(default_factory=dict)  # of a user's data, to be checked
    notes: Mapping[str, Any] = field(default_factory=dict)  # for the model file
    groups: np.ndarray | None = None  # [rows]: rows of one group are held out together
    order: np.ndarray | None = None  # [rows]: each row's time; only later rows are held out

    def split(self, number: int, protocol: str | None = None) -> Split:
        if protocol is None:
            protocol = next(iter(self.protocols))
        if protocol not in self.protocols:
            raise unknown("split protocol", protocol, self.protocols)
        return self.protocols[protocol](number)


@dataclass(frozen=True)
class Entry:
    name: str
    task: TaskKind
    credit: str
    parse: Callable[..., Dataset]  # takes the local path of each of `files`
    files: tuple[Download, ...] = ()


def take_rows(values: Any, rows: np.ndarray | slice) -> Any:
    """Rows by position, from a frame or from anything indexed like an array."""
    if scipy.sparse.issparse(values):
        return values.tocsr()[rows]
    return values.iloc[rows] if isinstance(values, pd.DataFrame | pd.Series) else values[rows]


def from_polars(values: Any) -> Any:
    """A polars frame or series as a pandas one. Anything else is returned as it is."""
    if type(values).__module__.partition(".")[0] != "polars":
        return values
    return (values.collect() if type(values).__name__ == "LazyFrame" else values).to_pandas()


def count_rows(values: Any) -> int:
    return values.shape[0] if hasattr(values, "shape") else len(values)


def read_parquet_table(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """The features, and the last column as the target."""
    frame = pd.read_parquet(path)
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
