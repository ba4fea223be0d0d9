"""Encoding a sparse matrix as rows of equal length, so that batches have one shape."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy.sparse

from tabtree.data.encoding.layout import Arrays, Inputs, Json, Layout, Scaling
from tabtree.data.encoding.scaling import MAX_SCALED_VALUE
from tabtree.errors import InputError

MAX_PADDED_VALUES = 2**30


@dataclass(frozen=True)
class SparseEncoder:
    """Encodes a sparse matrix as each row's column numbers and values, padded with zeros.

    Centring would destroy sparsity, so columns are only divided by their largest magnitude.

    Attributes:
        scales: What each column is divided by: [columns].
        width: The length of an encoded row, which holds the fullest training row.
    """

    kind: ClassVar[str] = "sparse"

    scales: np.ndarray
    width: int

    @classmethod
    def fit(cls, inputs: Inputs, scaling: Scaling) -> Self:
        """Fits the encoder to training rows. Under the scaling "raw", no column is divided."""
        matrix = _canonical(inputs)
        largest = np.zeros(matrix.shape[1])
        if scaling != "raw":
            np.maximum.at(largest, matrix.indices, np.abs(matrix.data))
        fullest = int(np.diff(matrix.indptr).max())
        return cls(np.where(largest > 0, largest, 1), max(8, 8 * math.ceil(fullest / 8)))

    @property
    def layout(self) -> Layout:
        """The shape of the encoded rows."""
        return Layout(len(self.scales))

    @property
    def feature_names(self) -> list[str]:
        """The name of each column, from x0."""
        return [f"x{column}" for column in range(len(self.scales))]

    def encode(self, inputs: Inputs) -> Arrays:
        """Returns {"indices": int32, "values": float32}, both [rows, width or a multiple of it]."""
        matrix = _canonical(inputs)
        if matrix.shape[1] != len(self.scales):
            raise InputError(
                f"The matrix has {matrix.shape[1]} columns, but the model was fitted on "
                f"{len(self.scales)}."
            )
        counts, width = np.diff(matrix.indptr), self.width
        while width < counts.max():  # doubling keeps the number of compiled shapes small
            width *= 2
        if len(counts) * width > MAX_PADDED_VALUES:
            raise InputError(
                f"Padding {len(counts):,} sparse rows to the fullest one, which has "
                f"{counts.max():,} values, passes the limit of {MAX_PADDED_VALUES:,} values."
            )
        scaled = matrix.data / self.scales[matrix.indices]
        _refuse_extremes(matrix.indices[np.abs(scaled) > MAX_SCALED_VALUE])
        filled = np.arange(width) < counts[:, None]
        indices, values = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, np.float32)
        indices[filled], values[filled] = matrix.indices, scaled
        return {"indices": indices, "values": values}

    def state(self) -> tuple[Json, Arrays]:
        """Returns what the model file keeps."""
        return {"width": self.width}, {"scales": self.scales}

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        """Rebuilds the encoder from what `state` returned."""
        return cls(arrays["scales"], description["width"])


def as_sparse_matrix(encoded: Arrays, layout: Layout) -> scipy.sparse.csr_array:
    """Returns an encoded table or sparse rows as a float32 matrix [rows, layout.n_dense]."""
    if "indices" in encoded:
        values, indices = encoded["values"], encoded["indices"]
    else:
        numeric, codes = encoded["numeric"], encoded["categorical"]
        offsets = np.cumsum([layout.n_numeric, *layout.cardinalities])[:-1]
        values = np.hstack([numeric, np.ones(codes.shape)], dtype=np.float32)
        indices = np.hstack([np.indices(numeric.shape)[1], codes + offsets], dtype=np.int32)
    n_rows, width = indices.shape
    starts = width * np.arange(n_rows + 1, dtype=np.int32)  # scikit-learn's trees need int32
    cells = values.ravel(), indices.ravel(), starts
    matrix = scipy.sparse.csr_array(cells, shape=(n_rows, layout.n_dense), copy=True)
    matrix.eliminate_zeros()
    return matrix


def _canonical(inputs: Inputs) -> scipy.sparse.csr_array:
    """Returns a float64 copy with each cell once. A stored NaN is missing, and counts as zero."""
    try:
        matrix = scipy.sparse.csr_array(inputs, dtype=np.float64, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected a matrix of numbers: {error}") from error
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"Expected rows and columns, but got the shape {matrix.shape}.")
    matrix.sum_duplicates()
    matrix.data[np.isnan(matrix.data)] = 0
    matrix.eliminate_zeros()
    _refuse_extremes(matrix.indices[np.isinf(matrix.data)])
    return matrix


def _refuse_extremes(columns: np.ndarray) -> None:
    if columns.size:
        raise InputError(
            f"Column 'x{columns[0]}' holds infinity or values too large to compute with."
        )
