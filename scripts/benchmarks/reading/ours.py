"""Our reader, which checks every cell, and pandas' own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tabtree.data.files.for_fitting import read_for_fitting
from tabtree.data.files.source import Source
from tabtree.data.files.training_data import Choices


def prepare(case: str, data: dict[str, np.ndarray]) -> Callable[[], object]:
    """Writes the file into the worker's scratch folder, and returns the function that reads it."""
    frame = pd.DataFrame(data["features"].astype(np.float64)).add_prefix("x")
    if not case.startswith("long_numbers"):
        frame = frame.round(2)
    if case.startswith("mixed_cells"):
        frame["x14"] = pd.to_datetime((1.6e9 + 3e7 * frame["x14"]).round(), unit="s")
        for name in frame.columns[15:]:
            frame[name] = "level " + (4 * frame[name]).astype(int).astype(str)
    path = Path("table.csv")
    frame.assign(label=data["classes"]).to_csv(path, index=False)
    if case.endswith("pandas"):
        return partial(pd.read_csv, path)
    return partial(read_for_fitting, Source(path), Choices(target="label"))
