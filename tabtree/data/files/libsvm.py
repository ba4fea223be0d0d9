"""Files in the libsvm format: a label, then index:value for each feature that is not zero."""

import re
from pathlib import Path

import numpy as np
import scipy.sparse

from tabtree.data.files.options import MAX_COLUMNS
from tabtree.data.files.text_file import open_bytes
from tabtree.errors import InputError

_LINE = re.compile(rb"[-+.\de]+\s+(qid:\d+\s+)?(\d+:[-+.\de]+(\s+|$))+(#|$)", re.IGNORECASE)


def is_libsvm(path: Path) -> bool:
    """Returns whether the first lines of a file are in the libsvm format."""
    if not path.is_file():
        return False
    try:
        with open_bytes(path) as file:
            lines = [file.readline(2**22).strip() for _ in range(20)]
    except InputError:  # the reader of tables will say why
        return False
    rows = [line for line in lines if b":" in line and not line.startswith(b"#")]
    return bool(rows) and all(map(_LINE.match, rows))


def read_libsvm(
    path: Path, from_zero: bool | None = None
) -> tuple[scipy.sparse.csr_array, np.ndarray, bool]:
    """Reads a libsvm file.

    Args:
        path: The file.
        from_zero: Whether its indices count from 0, if training's file settled that.

    Returns:
        The sparse rows; their targets, float64 [rows]; and whether the indices count from 0.
    """
    from sklearn.datasets import load_svmlight_file

    with open_bytes(path) as file:
        try:
            rows, labels = load_svmlight_file(file, zero_based=True)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{path} is not a readable libsvm file: {error}") from None
    if rows.shape[1] > 100 * MAX_COLUMNS:
        raise InputError(f"{path} has the index {rows.shape[1] - 1:,}, which is beyond the limit.")
    has_zero = bool((rows.indices == 0).any())
    if has_zero and from_zero is False:
        raise InputError(f"The indices of {path} count from 0, and those of training from 1.")
    from_zero = has_zero or bool(from_zero)
    return scipy.sparse.csr_array(rows if from_zero else rows[:, 1:]), labels, from_zero
