"""Networks that make the forest's features."""

from typing import Any

import flax.linen as nn
import jax

from tabtree.errors import InputError
from tabtree.layers.mlp import MLP
from tabtree.layers.modules import cast

SIDE = 5  # of a convolution's window


class Convolution(nn.Module):
    """An unpadded `nn.Conv`, whose kernel is kept as [channels, window × input channels]."""

    channels: int
    dtype: Any = None

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        """[rows, height, width, channels], in and out."""
        initialiser = nn.initializers.lecun_normal(in_axis=1, out_axis=0)
        kernel = self.param("kernel", initialiser, (self.channels, SIDE**2 * maps.shape[-1]))
        bias = self.param("bias", nn.initializers.zeros, (self.channels, 1))
        maps, kernel, bias = cast(self.dtype, maps, kernel, bias)
        windows, axes = kernel.reshape(self.channels, SIDE, SIDE, -1), ("NHWC", "OHWI", "NHWC")
        return (
            jax.lax.conv_general_dilated(maps, windows, (1, 1), "VALID", None, None, axes) + bias.T
        )


class LeNet(nn.Module):
    """5 × 5 convolutions, each with 2 × 2 max pooling, then one dense layer."""

    channels: tuple[int, ...] = (20, 50)
    width: int = 500
    dropout: float = 0.5
    dtype: Any = None

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        least = SIDE * 2 ** len(self.channels) - 4
        if images.ndim != 4 or min(images.shape[1:3]) < least:
            raise InputError(
                f"This LeNet needs images at least {least} pixels a side, but a row has the shape "
                f"{images.shape[1:]}."
            )
        return MLP((self.width,), self.dropout, dtype=self.dtype)(self.maps(images), train)

    def maps(self, images: jax.Array) -> jax.Array:
        """[rows, channels, height, width]."""
        for channels in self.channels:
            images = Convolution(channels, self.dtype)(images)
            images = nn.relu(nn.max_pool(images, (2, 2), strides=(2, 2)))
        return images.transpose(0, 3, 1, 2)
