"""What a file's targets are: class labels, regression targets, or several of either."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tabtree.data.columns.cells import Cells, matches
from tabtree.data.columns.column import Column, Kind
from tabtree.data.columns.type_inference import as_categories
from tabtree.data.encoding.layout import TaskKind
from tabtree.errors import InputError

_MAX_NUMBERED_CLASSES = 10
_CLASS_NAME = re.compile("class|label|categor|type|cluster|code", re.IGNORECASE)


def target_kinds(cells: Cells, names: Sequence[str], task: TaskKind | None) -> dict[str, Kind]:
    """Returns the kinds to read the targets as. It leaves out one that its values must decide."""
    if len(names) == 1:
        return {names[0]: "number" if task == "regression" else "category"} if task else {}
    truths = r"yes|no|true|false|\?"
    are_words = {name: matches(cells.text(name).drop_null(), truths).all() for name in names}
    return {name: "category" if are_words[name] else "number" for name in names}


def read_targets(
    cells: Cells,
    columns: Sequence[Column],
    arrays: Mapping[str, np.ndarray | pd.Series],
    task: TaskKind | None,
) -> tuple[TaskKind, pd.DataFrame]:
    """Returns the task, and a column for each target, with NaN where it is missing.

    Args:
        cells: All rows of the file.
        columns: What the targets were read as.
        arrays: Their values, by name.
        task: The task, if the user chose one.
    """
    read = pd.DataFrame({column.name: arrays[column.name] for column in columns}, cells.rows)
    for column in columns:
        if column.kind == "number":
            read[column.name] = column.numbers(read[column.name])
        elif len(columns) > 1:
            words = read[column.name].astype(object).dropna().astype(str).str.lower()
            read[column.name] = words.isin(["yes", "true"]).astype(float)
    if len(columns) > 1:
        are_labels = (read.isin((0, 1)) | read.isna()).all(axis=None)
        if task == "classification" and not are_labels:
            raise InputError("Several targets that are classes must each be 0 or 1, or yes or no.")
        return "multilabel" if are_labels and task != "regression" else "multioutput", read

    (column,), values = columns, read.iloc[:, 0]
    if column.kind == "category":
        return "classification", read
    # Such labels as 2022-05 or 1.5 GB were never meant to be parsed.
    are_words = (column.kind == "date" or column.unit) and _are_few(values.dropna())
    if column.kind == "date" and not are_words:
        raise InputError(
            f"The target {column.name!r} holds dates. Give --task classification, or numbers."
        )
    if task == "regression" or not (are_words or looks_like_classes(values, column.name)):
        return "regression", read
    return "classification", as_categories(cells, column.name).to_frame()


def looks_like_classes(numbers: np.ndarray | pd.Series, name: str = "") -> bool:
    """Returns whether a numeric target has two values, or a few whole ones that are not counts.

    Example:
        >>> looks_like_classes(np.repeat([0, 1, 2, 3], [25, 25, 25, 25]))
        True
        >>> looks_like_classes(np.repeat([0, 1, 2, 3], [64, 27, 8, 1]))
        False
    """
    present = pd.Series(numbers).dropna()
    if present.head(100).nunique() > _MAX_NUMBERED_CLASSES:  # which is quick to see
        return False
    if not _are_few(present) or (present % 1 != 0).any() or present.nunique() <= 2:
        return present.nunique() <= 2
    return bool(_CLASS_NAME.search(name)) or not _are_counts(present.to_numpy())


def _are_few(present: pd.Series) -> bool:
    return present.nunique() <= min(_MAX_NUMBERED_CLASSES, len(present) / 2)


def _are_counts(numbers: np.ndarray) -> bool:
    """Returns whether whole numbers start where counts do, and thin out as they grow."""
    # Numbered classes often start at 1, so it takes a longer tail to tell them from counts there.
    lowest, highest = numbers.min(), numbers.max()
    if highest > 100 or not (lowest == 0 or (lowest == 1 and highest >= 5)):
        return False
    n_rows = np.bincount(numbers.astype(int))
    tail = n_rows[1 + n_rows[1:].argmax() :]  # zeros may be many, or few
    falls = (np.diff(tail) <= 2 + 2 * np.sqrt(tail[:-1])).all()  # but for chance
    return bool(falls and len(tail) > 1 and tail[-1] <= n_rows.max() * len(n_rows) / 50)
