"""What every encoder offers, and what a model is told about the arrays that it will get.

Models import this, so it stays free of pandas and scikit-learn.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, Self, TypeAlias

import numpy as np

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]
# Examples as a user gives them: a frame, an array, a sparse matrix, images, molecules or graphs.
Inputs: TypeAlias = Any
# What an encoder makes of them: `Arrays` with a first axis of rows, a `GraphSet` or `Vertices`.
Encoded: TypeAlias = Any
Scaling = Literal["quantile", "ranks", "standard", "raw"]
TaskKind = Literal["classification", "regression", "multilabel", "multioutput"]

MAX_DENSE_CATEGORIES = 1000  # of one column, in a one-hot matrix that is not sparse


@dataclass(frozen=True)
class Layout:
    """The shape of encoded rows.

    Attributes:
        n_numeric: The number of numeric columns.
        cardinalities: The number of codes of each categorical column, counting 0 for unknown.
        image_shape: For images, the numeric columns as (height, width, channels).
        gap_columns: The numeric columns that come with a flag for their missing values.
    """

    n_numeric: int
    cardinalities: tuple[int, ...] = ()
    image_shape: tuple[int, ...] | None = None
    gap_columns: tuple[int, ...] = ()

    @property
    def n_columns(self) -> int:
        """The number of numeric and categorical columns."""
        return self.n_numeric + len(self.cardinalities)

    @property
    def n_dense(self) -> int:
        """The width of a row once its categories are one-hot."""
        return self.n_numeric + sum(self.cardinalities)

    @property
    def one_hot_sources(self) -> np.ndarray:
        """For each of the `n_dense` columns, which of the `n_columns` it comes from."""
        return np.repeat(np.arange(self.n_columns), [1] * self.n_numeric + [*self.cardinalities])

    @property
    def has_many_categories(self) -> bool:
        """Whether a column has too many categories for all rows to be one-hot in a dense array."""
        return max(self.cardinalities, default=0) > MAX_DENSE_CATEGORIES + 1


class Encoder(Protocol):
    """Turns a user's inputs into a model's arrays. It is fitted on training rows only."""

    kind: ClassVar[str]  # names the class in a model file

    @property
    def layout(self) -> Layout:
        """The shape of the encoded rows."""

    @property
    def feature_names(self) -> list[str]:
        """One name for each encoded column: the numeric ones, then the categorical ones."""

    def encode(self, inputs: Inputs) -> Encoded:
        """Returns the rows as a model takes them."""

    def state(self) -> tuple[Json, Arrays]:
        """Returns what the model file keeps."""

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        """Rebuilds the encoder from what `state` returned."""
