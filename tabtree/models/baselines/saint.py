"""SAINT (Somepalli et al., 2021), without its pre-training.

In training a row attends to the others of its batch. The authors predict in the same way, so that
a prediction depends on the rows beside it. Here it attends to itself and to a fixed context of
made-up rows, drawn from a normal distribution with the training rows' mean and covariance. So the
model file holds no training row.
"""

import dataclasses
from typing import ClassVar, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from tabtree._utils.settings import Count, NonNegative, Positive, Rate, settings
from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Arrays
from tabtree.layers.initialisers import fan_in_uniform, initialise
from tabtree.layers.noise import dropout
from tabtree.models.baselines.shared import table_networks as shared
from tabtree.models.baselines.shared.table_layers import Attention
from tabtree.training.config import BatchSize
from tabtree.training.problem import Problem, Variables
from tabtree.training.tracking import Tracker

_EMBEDDING_HIDDEN, _HEAD_HIDDEN = 100, 1000
_COLUMN_HEAD_WIDTH, _ROW_HEAD_WIDTH = 16, 64
# The attention over rows has 12·(columns × width)² parameters, so the authors narrow wide tables.
MAX_COLUMNS_AT_FULL_WIDTH = 100
N_CONTEXT_ROWS = 255  # with the row that is predicted, they make a batch of the default size


@settings
class Config(shared.TableNetworkConfig):
    """Holds SAINT's settings.

    Attributes:
        n_blocks: The number of blocks. Each attends over columns and then over rows.
        width: The length of a column's token. None takes 32, or 8 on more than 100 columns.
        n_heads: The number of attention heads.
        attention_dropout: The dropout rate of the attention weights.
        dropout: The dropout rate in the feed-forward layers.
        batch_size: The number of rows in one gradient step, which attend to each other. None takes
            256, or 64 on more than 100 columns.
    """

    n_blocks: Count = 1
    width: Count | None = None
    n_heads: Count = 8
    attention_dropout: Rate = 0.1
    dropout: Rate = 0.8
    batch_size: BatchSize | None = None  # type: ignore[assignment]

    learning_rate: Positive = 1e-4
    weight_decay: NonNegative = 0.01

    def for_columns(self, n_columns: int) -> Self:
        """Returns these settings with the authors' width and batch size in place of None."""
        width, batch_size = (32, 256) if n_columns <= MAX_COLUMNS_AT_FULL_WIDTH else (8, 64)
        return dataclasses.replace(
            self, width=self.width or width, batch_size=self.batch_size or batch_size
        )

    def search_space(self) -> dict[str, str]:
        """Returns the ranges that `tabtree tune` searches by default."""
        sizes = {"n_blocks": "1,2,3,6", "width": "8,16,32", "n_heads": "2,4,8"}
        return sizes | {"dropout": "0.0..0.8"} | super().search_space()


class SAINT(shared.TableNetwork):
    """Attends in each block over a row's tokens, and then over the rows, with tokens joined."""

    n_blocks: int
    width: int
    n_heads: int
    attention_dropout: float
    dropout: float

    n_initial_rows: ClassVar[int] = 10_000

    def initial_variables(self, features: jax.Array, seed: int) -> Variables:
        """Returns the variables before training, with a context that resembles these rows.

        The context must keep the columns' correlations. Beside rows whose columns are drawn one by
        one, which training never shows it, the network's error can grow tenfold.
        """
        rows = np.asarray(features)
        mean = rows.mean(axis=0)
        # A sum of the centred rows with normal weights has their covariance.
        weights = np.random.default_rng([seed, 1]).normal(size=(N_CONTEXT_ROWS, len(rows)))
        context = mean + np.float32(weights / len(rows) ** 0.5) @ (rows - mean)
        for span in self.category_slices:
            codes = context[:, span].argmax(axis=1, keepdims=True)
            context[:, span] = codes == np.arange(span.stop - span.start)
        return initialise(self, seed, context)

    @nn.compact
    def __call__(
        self, features: jax.Array, train: bool = False, mask: jax.Array | None = None
    ) -> jax.Array:
        """Returns the logits, [rows, outputs]."""
        n_rows = len(features)
        context = self.variable("structure", "sample", lambda: features).value
        if train:
            is_seen = np.ones(n_rows, bool) if mask is None else mask
        else:
            features = jnp.concatenate([features, context])
            is_seen = np.arange(len(features)) >= n_rows
        allowed = is_seen | np.eye(len(features), dtype=bool)

        tokens = self.with_class_token(self.embedded(features))
        for n in range(self.n_blocks):
            tokens = self.block(tokens, _COLUMN_HEAD_WIDTH, None, train, f"columns_{n}")
            rows = tokens.reshape(len(tokens), -1)
            rows = self.block(rows, _ROW_HEAD_WIDTH, allowed, train, f"rows_{n}")
            tokens = rows.reshape(tokens.shape)
        hidden = nn.relu(self.linear(tokens[:n_rows, 0], _HEAD_HIDDEN, "hidden"))
        return self.linear(hidden, self.n_outputs, "head")

    def embedded(self, features: jax.Array) -> jax.Array:
        """Returns the tokens, [rows, columns, width], from a small MLP for each column."""
        # `tokens` starts within ±1/√width, where a layer with one input starts within ±1.
        hidden = self.tokens(features, _EMBEDDING_HIDDEN, "tokens") * _EMBEDDING_HIDDEN**0.5
        shape = (self.layout.n_columns, _EMBEDDING_HIDDEN, self.width)
        kernel = self.param("embedding", fan_in_uniform(_EMBEDDING_HIDDEN), shape)
        return jnp.einsum("rch,chw->rcw", nn.relu(hidden), kernel)

    def block(
        self, items: jax.Array, head_width: int, allowed: ArrayLike | None, train: bool, name: str
    ) -> jax.Array:
        """Applies attention and GEGLU, each added to its normalised input as the authors do."""
        attention = Attention(self.n_heads, head_width, self.attention_dropout, name=name)
        items, width = self.norm(items, f"{name}_attention_norm"), items.shape[-1]
        items = self.norm(items + attention(items, items, train, allowed), f"{name}_norm")
        values, gates = jnp.split(self.linear(items, 8 * width, f"{name}_up"), 2, axis=-1)
        hidden = dropout(self, values * nn.gelu(gates), self.dropout, train)
        return items + self.linear(hidden, width, f"{name}_down")


def fit(config: Config, problem: Problem, seed: int, tracker: Tracker) -> Variables:
    """Trains SAINT at the size that suits the table's width, and returns its variables."""
    config = config.for_columns(problem.layout.n_columns)
    return shared.fit_network(SAINT, config, problem, seed, tracker)


def predict(fitted: Fitted[Config], inputs: Arrays) -> np.ndarray:
    """Returns probabilities or standardised regression values, [rows, outputs]."""
    config = fitted.config.for_columns(fitted.layout.n_columns)
    return shared.predict_network(SAINT, dataclasses.replace(fitted, config=config), inputs)
