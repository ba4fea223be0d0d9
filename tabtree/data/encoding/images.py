"""Encoding images, which stay as bytes and may stay on disk until a batch needs them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from tabtree.data.encoding.layout import Arrays, Inputs, Json, Layout
from tabtree.errors import InputError


@dataclass(frozen=True)
class LazyImages:
    """Acts as a uint8 array [rows, height, width, channels] that reads rows only when asked.

    Indexing gives another lazy view; `np.asarray` reads.

    Attributes:
        read: Returns the images at some of the source's row numbers.
        rows: The source's row numbers that this view holds.
        image_shape: The (height, width, channels) of each image.
    """

    read: Callable[[list[int]], np.ndarray]
    rows: np.ndarray
    image_shape: tuple[int, ...]

    dtype: ClassVar[np.dtype] = np.dtype(np.uint8)
    ndim: ClassVar[int] = 4

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array that reading would give."""
        return (len(self.rows), *self.image_shape)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray | slice) -> "LazyImages":
        return LazyImages(self.read, self.rows[rows], self.image_shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        images = self.read(self.rows.tolist()) if len(self) else np.empty(self.shape, self.dtype)
        return np.asarray(images, dtype)


@dataclass(frozen=True)
class ImageEncoder:
    """Checks images against those of training. The models scale bytes to [0, 1] themselves.

    Attributes:
        image_shape: The (height, width, channels) of each image.
        in_bytes: Whether the pixels are uint8, and not floats.
    """

    kind: ClassVar[str] = "images"

    image_shape: tuple[int, ...]
    in_bytes: bool

    @classmethod
    def fit(cls, inputs: Inputs) -> Self:
        """Fits the encoder to images [rows, height, width], with or without a last of channels."""
        images = _with_channels(inputs)
        return cls(tuple(images.shape[1:]), bool(images.dtype == np.uint8))

    @property
    def layout(self) -> Layout:
        """The shape of the encoded rows."""
        return Layout(int(np.prod(self.image_shape)), image_shape=self.image_shape)

    @property
    def feature_names(self) -> list[str]:
        """The name of each pixel, with its row, column and channel."""
        return ["pixel_{}_{}_{}".format(*place) for place in np.ndindex(self.image_shape)]

    def encode(self, inputs: Inputs) -> Arrays:
        """Returns {"pixels": [rows, height, width, channels]}."""
        images = _with_channels(inputs)
        if tuple(images.shape[1:]) != self.image_shape:
            raise InputError(
                f"The images have the shape {tuple(images.shape[1:])}, but the model was fitted "
                f"on {self.image_shape}."
            )
        if (images.dtype == np.uint8) != self.in_bytes:
            fitted = "uint8" if self.in_bytes else "floating-point"
            raise InputError(
                f"The images are {images.dtype}, but the model was fitted on {fitted} images, "
                "which have another scale."
            )
        if not self.in_bytes:
            images = images.astype(np.float32)
            if not np.isfinite(images).all():
                raise InputError("The images hold NaN or infinity.")
        return {"pixels": images}

    def state(self) -> tuple[Json, Arrays]:
        """Returns what the model file keeps."""
        return {"image_shape": list(self.image_shape), "in_bytes": self.in_bytes}, {}

    @classmethod
    def from_state(cls, description: Json, arrays: Arrays) -> Self:
        """Rebuilds the encoder from what `state` returned."""
        return cls(tuple(description["image_shape"]), description["in_bytes"])


def _with_channels(inputs: Inputs) -> Any:
    images = inputs if isinstance(inputs, LazyImages) else np.asarray(inputs)
    return np.asarray(images)[..., None] if images.ndim == 3 else images
