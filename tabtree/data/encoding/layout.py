"""What every encoder offers, and what a model learns about the arrays it will get.

Models import this, so it stays free of pandas and scikit-learn.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]
Scaling = Literal["quantile", "ranks", "standard", "raw"]
TaskKind = Literal["classification", "regression", "multilabel", "multioutput"]

MAX_DENSE_CATEGORIES = 1000  # of one column, in a one-hot matrix that is not sparse


@dataclass(frozen=True)
class Layout:
    """The shape of encoded rows."""

    n_numeric: int
    cardinalities: tuple[int, ...] = ()  # per categorical column, counting the unknown slot 0
    image_shape: tuple[int, ...] | None = None  # the numeric columns as [height, width, channels]
    gap_columns: tuple[int, ...] = ()  # the numeric ones that have a flag for their gaps, if asked

    @property
    def n_columns(self) -> int:
        return self.n_numeric + len(self.cardinalities)

    @property
    def n_dense(self) -> int:
        """The width of a row once its categories are one-hot."""
        return self.n_numeric + sum(self.cardinalities)

    @property
    def has_many_categories(self) -> bool:
        """Whether a column has too many categories for all rows to be one-hot in a dense array."""
        return max(self.cardinalities, default=0) > MAX_DENSE_CATEGORIES + 1


class Encoder(Protocol):
    """Turns a user's inputs into a model's arrays. It is fitted on training rows only."""

    kind: ClassVar[str]  # names the class in a model file

    @property
    def layout(self) -> Layout: ...

    @property
    def feature_names(self) -> list[str]:
        """One name per encoded column: the numeric ones, then the categorical ones."""

    def encode(self, inputs: Any) -> Any: ...

    def state(self) -> tuple[Json, Arrays]: ...

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self: ...
