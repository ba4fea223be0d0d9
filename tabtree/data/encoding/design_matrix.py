"""Encoded rows as one matrix with one-hot categories, traced back to the user's names and units."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse

from tabtree.data.encoding.layout import Arrays, Encoder, Inputs, Layout
from tabtree.data.encoding.molecule_rows import table_encoder_of
from tabtree.data.encoding.scaling import TAILS
from tabtree.data.encoding.sparse_rows import SparseEncoder, as_sparse_matrix

Matrix: TypeAlias = Any  # a NumPy array or a scipy CSR array, [rows, layout.n_dense]


@dataclass(frozen=True)
class DesignMatrix:
    """The columns of `as_matrix`, where  scaled = (value in the user's units − centre) × slope.

    Attributes:
        encoder: The model's encoder.
        names: The name of each column: the numeric ones, then one for each category.
        sources: For each column, its place in `encoder.feature_names`.
        centres: What was subtracted from each column: [columns].
        slopes: What each column was then multiplied by: [columns].
    """

    encoder: Encoder
    names: list[str]
    sources: np.ndarray
    centres: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, encoder: Encoder) -> Self:
        """Describes the matrix that this encoder's rows make."""
        layout, names = encoder.layout, list(encoder.feature_names)
        centres, slopes = np.zeros(layout.n_dense), np.ones(layout.n_dense)
        if isinstance(encoder, SparseEncoder):
            slopes = 1 / encoder.scales
        table = table_encoder_of(encoder)
        if table is not None:
            first = layout.n_dense - table.layout.n_dense  # a fingerprint's bits come before it
            names[first:] = table.one_hot_names
            numeric = slice(first, first + table.layout.n_numeric)
            if table.scaler.scaling in TAILS:  # not linear, so it stays in the name
                names[numeric] = [f"normal_score({name})" for name in names[numeric]]
            else:
                centres[numeric], spreads = table.scaler.statistics.T
                slopes[numeric] = 1 / np.where(spreads > 0, spreads, np.inf)
        return cls(encoder, names, layout.one_hot_sources, centres, slopes)

    @property
    def spreads(self) -> np.ndarray:
        """The inverse of `slopes`, with zero for a column that was constant."""
        return 1 / np.where(self.slopes > 0, self.slopes, np.inf)

    def scaled(self, inputs: Inputs) -> Matrix:
        """Returns the rows as the model sees them."""
        return as_matrix(self.encoder.encode(inputs), self.encoder.layout)

    def in_units_of(self, column: int, scaled: float) -> float:
        """Returns one scaled value of a numeric column in the user's units, under any scaling."""
        table = table_encoder_of(self.encoder)
        if table is not None:
            in_table = column - (len(self.names) - table.layout.n_dense)
            if 0 <= in_table < table.layout.n_numeric:
                return table.scaler.in_units(in_table, scaled)
        return scaled * self.spreads[column]

    def in_units(self, inputs: Inputs) -> Matrix:
        """Returns the rows with any linear scaling undone, as `names` describes them."""
        scaled = self.scaled(inputs)
        if not scipy.sparse.issparse(scaled):
            return scaled * self.spreads + self.centres
        ones = scipy.sparse.csr_array(np.ones((scaled.shape[0], 1)))
        centres = ones @ scipy.sparse.csr_array(self.centres[None])  # zero but for numeric columns
        return scaled @ scipy.sparse.diags_array(self.spreads) + centres


def as_matrix(encoded: Arrays, layout: Layout) -> Matrix:
    """Returns encoded rows as one matrix on the host, with each category one-hot.

    Args:
        encoded: What the encoder of a table, of sparse rows or of images gave.
        layout: That encoder's layout.

    Returns:
        float32 [rows, layout.n_dense]. It is sparse if the inputs were, or if
        `layout.has_many_categories`.
    """
    if "indices" in encoded or layout.has_many_categories:
        return as_sparse_matrix(encoded, layout)
    if "pixels" in encoded:
        pixels = np.asarray(encoded["pixels"]).reshape(-1, layout.n_dense)
        return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels
    one_hot = [
        np.eye(count, dtype=np.float32)[codes]
        for codes, count in zip(encoded["categorical"].T, layout.cardinalities, strict=True)
    ]
    return np.hstack([encoded["numeric"], *one_hot])
