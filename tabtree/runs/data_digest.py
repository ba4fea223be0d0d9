"""A digest of a data set and its split, which says whether two runs saw the same rows.

It follows the values alone. Names of columns, spellings of categories and classes, and the width
of floats differ between copies of one data set, and do not count.
"""

import hashlib
from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse

from tabtree.data.dataset import Dataset, Split
from tabtree.data.graphs.sets import GraphSet, Vertices


def data_digest(dataset: Dataset, split: Split) -> str:
    """Returns twelve hexadecimal digits for a data set's inputs and targets, and a split's rows."""
    targets = dataset.targets
    if dataset.task == "classification":
        targets = pd.factorize(targets)[0]
    digest = hashlib.sha256()
    for values in (dataset.inputs, targets, *split):
        for array in _arrays(values):
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:12]


def _arrays(values: object) -> Iterator[np.ndarray]:
    if isinstance(values, pd.DataFrame):
        for _, column in values.items():
            is_numeric = pd.api.types.is_numeric_dtype(column)
            yield from _arrays(column.to_numpy(float if is_numeric else object, na_value=np.nan))
    elif isinstance(values, Vertices):
        yield from _arrays(values.graph)
        yield from _arrays(values.numbers)
    elif isinstance(values, GraphSet):
        for part in (values.adjacency, values.features, values.sizes):
            yield from _arrays(part)
    elif scipy.sparse.issparse(values):
        matrix = scipy.sparse.csr_array(values).sorted_indices()
        for part in (matrix.indptr, matrix.indices, matrix.data):
            yield from _arrays(part)
    elif isinstance(values, np.ndarray):  # and not images that stay on disk
        if values.dtype == np.uint8 and values.ndim > 1:  # pixels, which floats would swell
            yield values
        elif values.dtype.kind in "biuf":
            with np.errstate(over="ignore"):
                yield np.nan_to_num(values.astype(np.float32), nan=np.inf, copy=False)
        else:
            yield pd.factorize(values.ravel())[0].astype(np.int64)
