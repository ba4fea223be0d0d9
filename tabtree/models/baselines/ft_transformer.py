"""The FT-Transformer (Gorishniy et al., 2021)."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree._utils.settings import Count, NonNegative, Positive, Rate, settings
from tabtree.layers.noise import dropout
from tabtree.models.baselines.shared import table_networks as shared
from tabtree.models.baselines.shared.table_layers import Attention


@settings
class Config(shared.TableNetworkConfig):
    """Holds the FT-Transformer's settings. The defaults are the paper's.

    Attributes:
        n_blocks: The number of transformer blocks.
        width: The length of a column's token.
        n_heads: The number of attention heads, which must divide `width`.
        hidden_factor: A feed-forward layer has this many times `width` hidden units.
        attention_dropout: The dropout rate of the attention weights.
        dropout: The dropout rate in the feed-forward layers.
    """

    n_blocks: Count = 3
    width: Count = 192
    n_heads: Count = 8
    hidden_factor: Positive = 4 / 3
    attention_dropout: Rate = 0.2
    dropout: Rate = 0.1

    learning_rate: Positive = 1e-4
    weight_decay: NonNegative = 1e-5

    def __post_init__(self) -> None:
        if self.width % self.n_heads:
            raise ValueError(f"'n_heads' ({self.n_heads}) must divide 'width' ({self.width}).")

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        sizes = {"n_blocks": "1..4", "width": "64,128,192,256,512", "hidden_factor": "0.67..2.67"}
        dropouts = {"attention_dropout": "0.0..0.5", "dropout": "0.0..0.5"}
        return sizes | dropouts | super().search_space()


class FTTransformer(shared.TableNetwork):
    """Attends over a token for each column and a class token, which gives the prediction."""

    n_blocks: int
    width: int
    n_heads: int
    hidden_factor: float
    attention_dropout: float
    dropout: float

    @nn.compact
    def __call__(self, features: jax.Array, train: bool = False) -> jax.Array:
        """Returns the logits, [rows, outputs]."""
        tokens = self.with_class_token(self.tokens(features, self.width, "tokens"))
        sizes = self.n_heads, self.width // self.n_heads, self.attention_dropout
        for n in range(self.n_blocks):
            # The first block has no norm, and the last updates only the class token.
            context = self.norm(tokens, f"attention_norm_{n}") if n else tokens
            updated = slice(1 if n == self.n_blocks - 1 else None)
            attention = Attention(*sizes, name=f"attention_{n}")
            tokens = tokens[:, updated] + attention(context[:, updated], context, train)

            # ReGLU(a, b) = a · ReLU(b)
            hidden = self.norm(tokens, f"norm_{n}")
            hidden = self.linear(hidden, 2 * int(self.width * self.hidden_factor), f"up_{n}")
            values, gates = jnp.split(hidden, 2, axis=-1)
            hidden = dropout(self, values * nn.relu(gates), self.dropout, train)
            tokens += self.linear(hidden, self.width, f"down_{n}")
        return self.linear(nn.relu(self.norm(tokens[:, 0], "norm")), self.n_outputs, "head")


fit = partial(shared.fit_network, FTTransformer)
predict = partial(shared.predict_network, FTTransformer)
