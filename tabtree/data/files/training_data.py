"""What the user says about the columns of a file, and the examples that are read from it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.columns.cells import Cells
from tabtree.data.columns.type_inference import as_categories
from tabtree.data.encoding.layout import TaskKind
from tabtree.data.examples import Examples, checked
from tabtree.errors import InputError, listing


@dataclass(frozen=True)
class Choices:
    """What the user said about the columns, each of which is given by its name or position.

    Attributes:
        target: The column to predict.
        task: The kind of prediction. By default it follows from the target's values.
        categorical: Columns to read as categories.
        numeric: Columns to read as numbers.
        ignored: Columns to leave out.
        more_targets: Further columns to predict.
        weight: The column that says how much each row counts.
        group: The column that names groups of rows, which are held out whole.
        order_by: The column by which the latest rows are held out.
        scaffold: Whether the molecules of one scaffold are a group.
    """

    target: str | None = None
    task: TaskKind | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignored: Sequence[str] = ()
    more_targets: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    order_by: str | None = None
    scaffold: bool = False

    @property
    def names_columns(self) -> bool:
        """Whether anything is chosen besides the target and the task."""
        return any(value for key, value in vars(self).items() if key not in ("target", "task"))


@dataclass(frozen=True)
class TrainingData:
    """The rows of a file that have a target.

    Attributes:
        inputs: A typed frame, a matrix, molecules or graphs.
        targets: An array [rows], or a frame of several targets.
        task: The kind of prediction.
        inferred: What was inferred, by its title, for the user to check.
        notes: What the model file keeps, to read later files alike.
        weights: float [rows]: how much each row counts.
        groups: int [rows]: each row's group.
        order: int [rows]: each row's rank in time.
    """

    inputs: Any
    targets: Any
    task: TaskKind
    inferred: dict[str, str]
    notes: dict[str, Any]
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    order: np.ndarray | None = None

    @property
    def examples(self) -> Examples:
        """The inputs, with their targets, weights, groups and order."""
        return Examples(self.inputs, self.targets, self.weights, self.groups, self.order)

    @property
    def summary(self) -> dict[str, str]:
        """All that was `inferred`, and the task."""
        task: str = self.task
        if task == "classification":
            task += f", into {listing(sorted(set(self.targets.tolist()), key=str))}"
        return self.inferred | {"Task": task}


def target_frame(values: np.ndarray, task: TaskKind) -> pd.DataFrame:
    """Returns labels that came without a column's name as a frame: numbers, or else classes."""
    frame = pd.DataFrame({"y": values})
    return frame if task == "regression" else as_categories(Cells.of(frame, ["y"]), "y").to_frame()


def labelled_rows(loaded: TrainingData) -> TrainingData:
    """Returns only the rows that have a target, from all rows with a frame of targets."""
    rows, targets = known_targets(loaded.targets)
    if n_missing := len(loaded.targets) - len(rows):
        warnings.warn(
            f"The target is missing in {n_missing} of {len(loaded.targets)} rows, which are "
            "neither trained on nor scored.",
            stacklevel=2,
        )
    inputs, _, *about = loaded.examples.take(rows)
    about = list(checked(Examples(rows, rows, *about))[2:])
    return TrainingData(inputs, targets, loaded.task, loaded.inferred, loaded.notes, *about)


def known_targets(targets: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | pd.DataFrame]:
    """Returns the positions of the rows that have a target, and theirs: for one, as an array."""
    rows = np.flatnonzero(targets.notna().any(axis=1))
    if not len(rows):
        raise InputError(f"The target is missing in all {len(targets)} rows.")
    return rows, targets.iloc[rows] if targets.shape[1] > 1 else np.asarray(targets.iloc[rows, 0])
