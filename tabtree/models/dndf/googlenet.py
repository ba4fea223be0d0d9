"""GoogLeNet (Szegedy et al., 2015) as a backbone, with the features of all three of its heads."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.types import DType
from tabtree.layers.noise import dropout

# Each inception module's channels: 1 × 1; the reduction and the 3 × 3; the reduction and the 5 × 5;
# after the pooling. The maps are halved before each stage.
_STAGES = (
    ((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)),
    (
        (192, 96, 208, 16, 48, 64),
        (160, 112, 224, 24, 64, 64),
        (128, 128, 256, 24, 64, 64),
        (112, 144, 288, 32, 64, 64),
        (256, 160, 320, 32, 128, 128),
    ),
    ((256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)),
)
_SIDE_HEADS = ((1, 0), (1, 3))  # stage and module: after "4a" and "4d"


class GoogLeNet(nn.Module):
    """Computes the features of GoogLeNet's three heads, for a `Forest` with `n_heads=3`.

    It has no local response normalisation.

    Attributes:
        width: The number of units in each head's dense layer.
        channel_share: The factor on every convolution's number of channels.
        dropout: The probability that training drops a feature.
        dtype: The type of the computation. The parameters stay float32.
    """

    width: int = 1024
    channel_share: float = 1.0
    dropout: float = 0.4
    dtype: DType = None

    @nn.compact
    def __call__(self, images: jax.Array, train: bool = False) -> jax.Array:
        """Maps images, [rows, height, width, channels], to features, [rows, 3 × width]."""
        maps = _halved(self.convolve(images - 0.5, 64, 7, stride=2))
        maps = self.convolve(self.convolve(maps, 64, 1), 192, 3)
        head_inputs = []
        for stage, modules in enumerate(_STAGES):
            maps = _halved(maps)
            for index, channels in enumerate(modules):
                maps = self.inception(maps, *channels)
                if (stage, index) in _SIDE_HEADS:
                    padding = "VALID" if min(maps.shape[1:3]) >= 5 else "SAME"
                    pooled = nn.avg_pool(maps, (5, 5), (3, 3), padding)
                    head_inputs.append(self.convolve(pooled, 128, 1).reshape(len(maps), -1))
        head_inputs.append(maps.mean(axis=(1, 2)))
        heads = [nn.relu(nn.Dense(self.width, dtype=self.dtype)(flat)) for flat in head_inputs]
        return dropout(self, jnp.hstack(heads), self.dropout, train)

    def inception(self, maps: jax.Array, *channels: int) -> jax.Array:
        """Returns the four branches of an inception module, joined along the channels."""
        one, before_three, three, before_five, five, after_pooling = channels
        branches = [
            self.convolve(maps, one, 1),
            self.convolve(self.convolve(maps, before_three, 1), three, 3),
            self.convolve(self.convolve(maps, before_five, 1), five, 5),
            self.convolve(nn.max_pool(maps, (3, 3), padding="SAME"), after_pooling, 1),
        ]
        return jnp.concatenate(branches, axis=-1)

    def convolve(self, maps: jax.Array, channels: int, side: int, stride: int = 1) -> jax.Array:
        """Returns a padded convolution of the maps, after a ReLU."""
        channels = max(round(channels * self.channel_share), 1)
        he_normal = nn.initializers.he_normal()
        layer = nn.Conv(channels, (side, side), stride, kernel_init=he_normal, dtype=self.dtype)
        return nn.relu(layer(maps))


def _halved(maps: jax.Array) -> jax.Array:
    return nn.max_pool(maps, (3, 3), (2, 2), "SAME")
