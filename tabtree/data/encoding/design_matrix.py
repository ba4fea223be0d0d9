"""The dense columns that a model saw, traced back to the user's names and units."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from tabtree.data.encoding.layout import Encoder, Layout
from tabtree.data.encoding.scaling import TAILS
from tabtree.data.encoding.sparse_rows import SparseEncoder
from tabtree.data.encoding.tables import TableEncoder


@dataclass(frozen=True)
class DesignMatrix:
    """Numeric columns, then one column per category: scaled = (in units − centre) × slope."""

    encoder: Encoder
    names: list[str]
    sources: np.ndarray  # for each dense column, its place in `encoder.feature_names`
    centres: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, encoder: Encoder) -> Self:
        layout = encoder.layout
        names = encoder.feature_names[: layout.n_numeric]
        centres, slopes = np.zeros(layout.n_dense), np.ones(layout.n_dense)
        if isinstance(encoder, SparseEncoder):
            slopes = 1 / encoder.scales
        elif isinstance(encoder, TableEncoder):
            if encoder.scaler.scaling in TAILS:  # not linear, so it stays in the name
                names = [f"normal_score({name})" for name in names]
            else:
                centre, spread = encoder.scaler.statistics.T
                centres[: len(names)] = centre
                slopes[: len(names)] = 1 / np.where(spread > 0, spread, np.inf)
            for column in encoder.categorical:
                names += [
                    f"[{column.name} is {value}]" for value in ("unknown", *column.categories)
                ]
        counts = [1] * layout.n_numeric + list(layout.cardinalities)
        return cls(encoder, names, np.repeat(np.arange(layout.n_columns), counts), centres, slopes)

    @property
    def spreads(self) -> np.ndarray:
        return 1 / np.where(self.slopes > 0, self.slopes, np.inf)

    def scaled(self, inputs: Any) -> Any:
        return as_matrix(self.encoder.encode(inputs), self.encoder.layout)

    def in_units_of(self, column: int, scaled: float) -> float:
        """One value of a numeric column, under any scaling."""
        if isinstance(self.encoder, TableEncoder):
            return self.encoder.scaler.in_units(column, scaled)
        return scaled * self.spreads[column]

    def in_units(self, inputs: Any) -> Any:
        scaled = self.scaled(inputs)
        if not scipy.sparse.issparse(scaled):
            return scaled * self.spreads + self.centres
        ones = scipy.sparse.csr_array(np.ones((scaled.shape[0], 1)))
        centres = ones @ scipy.sparse.csr_array(self.centres[None])  # zero but for numeric columns
        return scaled @ scipy.sparse.diags_array(self.spreads) + centres


def as_matrix(encoded: dict[str, Any], layout: Layout) -> Any:
    """float32 [rows, layout.n_dense] on the host, sparse if the inputs were, or have many
    categories."""
    if "indices" in encoded or layout.has_many_categories:
        return as_sparse_matrix(encoded, layout)
    if "pixels" in encoded:
        pixels = np.asarray(encoded["pixels"]).reshape(-1, layout.n_dense)
        return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels
    codes = zip(encoded["categorical"].T, layout.cardinalities, strict=True)
    return np.hstack([encoded["numeric"], *(np.eye(n, dtype=np.float32)[c] for c, n in codes)])


def as_sparse_matrix(encoded: dict[str, Any], layout: Layout) -> scipy.sparse.csr_array:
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
