"""A backbone with a head on it."""

import inspect
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from tabtree.models.dndf.forest import Forest


class DNDF(nn.Module):
    """Class probabilities from a `Forest` on a backbone's features, flattened to one row each.

    The backbone is any Flax module, or None for the shallow forest. If its `__call__` takes
    `train` or `mask` (bool [rows], False for padding), it is given them.
    """

    backbone: nn.Module | None
    forest: Forest

    def __call__(self, inputs: jax.Array, train: bool = False) -> jax.Array:
        return self.forest(self.features(inputs, train))

    def features(self, inputs: jax.Array, train: bool = False, mask: Any = None) -> jax.Array:
        return backbone_features(self.backbone, inputs, train, mask)

    def loss(
        self, inputs: jax.Array, classes: jax.Array, weights: jax.Array, mask: Any = None
    ) -> jax.Array:
        """The forest's loss, with the backbone in training mode."""
        return self.forest.loss(self.features(inputs, True, mask), classes, weights)


class SoftmaxNetwork(nn.Module):
    """The same backbone with the usual head, for comparison."""

    backbone: nn.Module | None
    n_classes: int

    def setup(self) -> None:
        self.head = nn.Dense(self.n_classes)

    def __call__(self, inputs: jax.Array, train: bool = False) -> jax.Array:
        return nn.softmax(self.head(backbone_features(self.backbone, inputs, train)))

    def loss(
        self, inputs: jax.Array, classes: jax.Array, weights: jax.Array, mask: Any = None
    ) -> jax.Array:
        logits = self.head(backbone_features(self.backbone, inputs, True, mask))
        return -weights @ (nn.log_softmax(logits) * nn.one_hot(classes, self.n_classes)).sum(axis=1)


def backbone_features(
    backbone: nn.Module | None, inputs: jax.Array, train: bool = False, mask: Any = None
) -> jax.Array:
    if backbone is not None:
        inputs = backbone(inputs, **accepted_options(backbone, train, mask))
    return jnp.reshape(inputs, (len(inputs), -1))


def accepted_options(backbone: nn.Module, train: bool, mask: Any) -> dict[str, Any]:
    names = inspect.signature(type(backbone).__call__).parameters
    return {name: value for name, value in (("train", train), ("mask", mask)) if name in names}
