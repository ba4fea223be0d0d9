"""The ResNet for tables of Gorishniy et al. (2021), with their package's defaults."""

from functools import partial

import flax.linen as nn
import jax

from tabtree._utils.settings import Count, NonNegative, Positive, Rate, settings
from tabtree.layers.noise import dropout
from tabtree.models.baselines.shared import table_networks as shared


@settings
class Config(shared.TableNetworkConfig):
    """Holds the ResNet's settings.

    Attributes:
        n_blocks: The number of residual blocks.
        width: The number of units between the blocks.
        hidden_factor: A block's hidden layer has this many times `width` units.
        dropout: The dropout rate after a block's hidden layer.
        residual_dropout: The dropout rate of a block's output, before it is added to its input.
    """

    n_blocks: Count = 2
    width: Count = 192
    hidden_factor: Positive = 2.0
    dropout: Rate = 0.15
    residual_dropout: Rate = 0.0

    learning_rate: Positive = 3e-4
    weight_decay: NonNegative = 1e-5

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        sizes = {"n_blocks": "1..8", "width": "64,128,256,512", "hidden_factor": "1.0..4.0"}
        dropouts = {"dropout": "0.0..0.5", "residual_dropout": "0.0..0.5"}
        return sizes | dropouts | super().search_space()


class ResNet(shared.TableNetwork):
    """Computes residual blocks of two dense layers each, with batch normalisation."""

    n_blocks: int
    width: int
    hidden_factor: float
    dropout: float
    residual_dropout: float

    @nn.compact
    def __call__(
        self, features: jax.Array, train: bool = False, mask: jax.Array | None = None
    ) -> jax.Array:
        """Returns the logits, [rows, outputs]."""

        def batch_norm(values: jax.Array, name: str) -> jax.Array:
            layer = nn.BatchNorm(not train, momentum=0.9, name=name)
            return layer(values, mask=None if mask is None else mask[:, None])

        rows = self.linear(features, self.width, "input")
        for n in range(self.n_blocks):
            # x ← x + Dropout(Linear(Dropout(ReLU(Linear(BatchNorm(x))))))
            hidden = batch_norm(rows, f"norm_{n}")
            hidden = nn.relu(self.linear(hidden, int(self.width * self.hidden_factor), f"up_{n}"))
            hidden = dropout(self, hidden, self.dropout, train)
            hidden = self.linear(hidden, self.width, f"down_{n}")
            rows += dropout(self, hidden, self.residual_dropout, train)
        return self.linear(nn.relu(batch_norm(rows, "norm")), self.n_outputs, "head")


fit = partial(shared.fit_network, ResNet)
predict = partial(shared.predict_network, ResNet)
