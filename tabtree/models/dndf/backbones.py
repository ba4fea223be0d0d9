"""LeNet, the paper's backbone for MNIST."""

import flax.linen as nn
import jax

from tabtree._utils.types import DType
from tabtree.errors import InputError
from tabtree.layers.mlp import MLP
from tabtree.layers.modules import cast

WINDOW = 5  # the side of a convolution's window


class Convolution(nn.Module):
    """Computes an unpadded `nn.Conv`, with the kernel kept as [channels, window × inputs]."""

    channels: int
    dtype: DType = None

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        """Returns the convolved maps. Both are [rows, height, width, channels]."""
        initialiser = nn.initializers.lecun_normal(in_axis=1, out_axis=0)
        kernel = self.param("kernel", initialiser, (self.channels, WINDOW**2 * maps.shape[-1]))
        bias = self.param("bias", nn.initializers.zeros, (self.channels, 1))
        maps, kernel, bias = cast(self.dtype, maps, kernel, bias)
        windows = kernel.reshape(self.channels, WINDOW, WINDOW, -1)
        convolved = jax.lax.conv_general_dilated(
            maps, windows, (1, 1), "VALID", dimension_numbers=("NHWC", "OHWI", "NHWC")
        )
        return convolved + bias.T


class LeNet(nn.Module):
    """Computes features of images: 5 × 5 convolutions with 2 × 2 max pooling, then a dense layer.

    Attributes:
        channels: The number of output channels of each convolution.
        width: The number of units in the dense layer.
        dropout: The probability that training drops one of those units.
        dtype: The type of the computation. The parameters stay float32.
    """

    channels: tuple[int, ...] = (20, 50)
    width: int = 500
    dropout: float = 0.5
    dtype: DType = None

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        """Returns the features.

        Args:
            images: [rows, height, width, channels].
            train: Whether dropout is applied, from the random stream "dropout".

        Returns:
            The dense layer's activations, [rows, width].
        """
        min_side = WINDOW * 2 ** len(self.channels) - 4
        if images.ndim != 4 or min(images.shape[1:3]) < min_side:
            raise InputError(
                f"This LeNet needs images at least {min_side} pixels a side, but a row has the "
                f"shape {images.shape[1:]}."
            )
        return MLP((self.width,), self.dropout, dtype=self.dtype)(self.maps(images), train)

    def maps(self, images: jax.Array) -> jax.Array:
        """Returns the last pooled feature maps: [rows, channels, height, width]."""
        for channels in self.channels:
            images = Convolution(channels, self.dtype)(images)
            images = nn.relu(nn.max_pool(images, (2, 2), strides=(2, 2)))
        return images.transpose(0, 3, 1, 2)
