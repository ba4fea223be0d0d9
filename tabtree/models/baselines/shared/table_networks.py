"""Training and prediction for a network on tables, and the layers that several of them have."""

import itertools
from dataclasses import dataclass
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from tabtree._utils.settings import settings
from tabtree.core.contract import Fitted
from tabtree.data.encoding.layout import Layout, Scaling
from tabtree.layers.blocks import in_blocks, sum_over_blocks
from tabtree.layers.features import dense_features
from tabtree.layers.initialisers import fan_in_uniform, initialise
from tabtree.layers.modules import call_options, declared_fields
from tabtree.layers.noise import dropout
from tabtree.layers.sowing import MUTABLE_IN_TRAINING
from tabtree.training.batches import gather
from tabtree.training.config import TrainConfig
from tabtree.training.loop import train
from tabtree.training.objective import Batch, Objective
from tabtree.training.problem import Problem, Variables
from tabtree.training.tasks import Task
from tabtree.training.tracking import Tracker

MAX_INITIAL_VALUES = 2**26  # in the sample of training rows that a network starts from


@settings
class TableNetworkConfig(TrainConfig):
    scaling: Scaling = "quantile"


class TableNetwork(nn.Module):
    """A subclass's `__call__(features, train)` gives logits [rows, outputs], or [heads, rows,
    outputs] if each of several heads has a loss of its own. Its other fields are settings.
    """

    layout: Layout
    n_outputs: int

    n_initial_rows: ClassVar[int] = 1  # the training rows that `initial_variables` is given

    def initial_variables(self, features: jax.Array, seed: int) -> Variables:
        """Returns the variables before training, given a random sample of training rows."""
        return initialise(self, seed, features)

    @property
    def max_rows(self) -> int | None:
        """The most rows that may pass at a time, if a batch would take too much memory.

        Only a network without dropout, batch statistics or attention over rows may set a limit.
        """
        return None

    @property
    def category_slices(self) -> list[slice]:
        """The features that hold each categorical column's one-hot code."""
        ends = itertools.accumulate(self.layout.cardinalities, initial=self.layout.n_numeric)
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    def joined(self, logits: jax.Array, task: Task) -> jax.Array:
        """The prediction, from the logits of all heads."""
        return task.outputs(logits.mean(axis=0))

    def linear(self, values: jax.Array, width: int, name: str) -> jax.Array:
        uniform = fan_in_uniform(values.shape[-1])
        return nn.Dense(width, kernel_init=uniform, bias_init=uniform, name=name)(values)

    def norm(self, values: jax.Array, name: str) -> jax.Array:
        return nn.LayerNorm(1e-5, name=name)(values)

    def tokens(self, features: jax.Array, width: int, name: str) -> jax.Array:
        """[rows, columns, width]: x_j·W_j + b_j for a number, and W_j[x_j] + b_j for a category."""
        layout, uniform = self.layout, fan_in_uniform(width)
        kernel = self.param(f"{name}_kernel", uniform, (layout.n_dense, width))
        bias = self.param(f"{name}_bias", uniform, (layout.n_columns, width))
        numbers = features[:, : layout.n_numeric, None] * kernel[: layout.n_numeric]
        categories = [(features[:, span] @ kernel[span])[:, None] for span in self.category_slices]
        return jnp.concatenate([numbers, *categories], axis=1) + bias

    def with_class_token(self, tokens: jax.Array) -> jax.Array:
        n_rows, _, width = tokens.shape
        first = self.param("class_token", fan_in_uniform(width), (width,))
        return jnp.concatenate([jnp.broadcast_to(first, (n_rows, 1, width)), tokens], axis=1)


class Attention(nn.Module):
    """softmax(Q·Kᵀ / √d)·V for each head, then one linear map of all heads."""

    n_heads: int
    head_width: int
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self, askers: jax.Array, others: jax.Array, train: bool, allowed: Any = None
    ) -> jax.Array:
        """[..., askers, width] and [..., others, width]; `allowed` is bool [askers, others]."""

        def heads(values: jax.Array, name: str) -> jax.Array:
            uniform, sizes = fan_in_uniform(values.shape[-1]), (self.n_heads, self.head_width)
            return nn.DenseGeneral(sizes, kernel_init=uniform, name=name)(values)

        scores = jnp.einsum("...ahd,...ohd->...hao", heads(askers, "query"), heads(others, "key"))
        shares = nn.softmax(scores / self.head_width**0.5, where=allowed)
        shares = dropout(self, shares, self.dropout, train)
        mixed = jnp.einsum("...hao,...ohd->...ahd", shares, heads(others, "value"))
        uniform = fan_in_uniform(self.n_heads * self.head_width)
        return nn.DenseGeneral(askers.shape[-1], (-2, -1), kernel_init=uniform, name="out")(mixed)


def entmax(scores: jax.Array) -> jax.Array:
    """1.5-entmax over the last axis: p = [z/2 − τ]₊², with the τ that makes it sum to 1."""
    halves = (scores - scores.max(axis=-1, keepdims=True)) / 2
    # Among the k highest, Σ (z/2 − τ)² = 1 is a quadratic in τ. The support is the largest k
    # whose root lies below all k.
    ordered = -jnp.sort(-jax.lax.stop_gradient(halves), axis=-1)
    counts = np.arange(1, scores.shape[-1] + 1)
    means, squares = (jnp.cumsum(ordered**power, axis=-1) / counts for power in (1, 2))
    roots = means - jnp.sqrt(jnp.maximum(1 / counts - (squares - means**2), 0))
    inside = halves >= jnp.where(roots <= ordered, ordered, 0).min(axis=-1, keepdims=True)

    # The same root again, on that support alone, which is what has a gradient.
    mean = halves.mean(axis=-1, keepdims=True, where=inside)
    variance = halves.var(axis=-1, keepdims=True, where=inside)
    root = mean - jnp.sqrt(jnp.maximum(1 / inside.sum(axis=-1, keepdims=True) - variance, 1e-12))
    return jnp.maximum(halves - root, 0) ** 2


@dataclass(frozen=True)
class TableLoss(Objective):
    network: TableNetwork
    task: Task

    def loss(
        self, variables: Variables, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Variables]:
        batch = batch._replace(inputs=dense_features(batch.inputs, self.network.layout))
        if self.network.max_rows is not None:
            return self._loss_in_blocks(variables["params"], batch, self.network.max_rows), {}
        logits, changed = self.network.apply(
            variables,
            batch.inputs,
            **call_options(self.network, True, batch.real),
            rngs={"dropout": key},
            mutable=MUTABLE_IN_TRAINING,
        )
        return self._mean_over_heads(logits, batch), dict(changed)

    def outputs(self, variables: Variables, inputs: Any) -> jax.Array:
        logits = self.network.apply(variables, dense_features(inputs, self.network.layout))
        return self.network.joined(_by_head(logits), self.task)

    @property
    def chunk_rows(self) -> int:
        """The number of rows that are predicted at a time."""
        return min(super().chunk_rows, self.network.max_rows or super().chunk_rows)

    def _mean_over_heads(self, logits: jax.Array, batch: Batch) -> jax.Array:
        loss_by_head = jax.vmap(self.task.loss, (0, None, None))
        return loss_by_head(_by_head(logits), batch.targets, batch.weights).mean()

    def _loss_in_blocks(self, params: Variables, batch: Batch, max_rows: int) -> jax.Array:
        """Gives the same loss and gradient, while only one block's activations exist."""

        def block_loss(params: Variables, block: Batch) -> jax.Array:
            return self._mean_over_heads(
                self.network.apply({"params": params}, block.inputs), block
            )

        size = next(size for size in range(max_rows, 0, -1) if len(batch.real) % size == 0)
        return sum_over_blocks(block_loss, params, in_blocks(batch, size))


def fit_network(
    kind: type[TableNetwork], config: TrainConfig, problem: Problem, seed: int, tracker: Tracker
) -> Variables:
    objective = _objective(kind, config, problem.task, problem.layout)
    n_rows = min(kind.n_initial_rows, MAX_INITIAL_VALUES // problem.layout.n_dense)
    rows = np.random.default_rng(seed).permutation(len(problem.train.targets))[:n_rows]
    sample = dense_features(gather(problem.train.inputs, rows), problem.layout)
    variables = objective.network.initial_variables(sample, seed)
    return train(objective, variables, problem, config, seed, tracker)


def predict_network(kind: type[TableNetwork], fitted: Fitted[Any], inputs: Any) -> np.ndarray:
    objective = _objective(kind, fitted.config, fitted.task, fitted.layout)
    return objective.predict(fitted.variables, inputs)


def _objective(kind: type[TableNetwork], config: Any, task: Task, layout: Layout) -> TableLoss:
    own = {field.name: getattr(config, field.name) for field in declared_fields(kind)[2:]}
    return TableLoss(kind(layout, task.n_outputs, **own), task)


def _by_head(logits: Any) -> jax.Array:
    return logits if logits.ndim == 3 else logits[None]
